import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { jsonPatchBetween, mergePatchBetween, mergePatched } from './patches.js';

const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(0, 1, '', 'a', false),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('object'),
  ),
  object: fc.dictionary(fc.constantFrom('a', 'b/c', '~1', '', '__proto__', 'constructor'), tie('value'), {
    maxKeys: 3,
  }),
}));

/** Objects without a prototype, in which any key is plain data. */
const bare = (value) =>
  JSON.parse(JSON.stringify(value), (_key, part) =>
    typeof part === 'object' && part && !Array.isArray(part) ? Object.setPrototypeOf(part, null) : part,
  );

function applyJsonPatch(target, operations) {
  for (const { op, path, value } of operations) {
    const steps = path
      .split('/')
      .slice(1)
      .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = steps.pop();
    const parent = steps.reduce((at, step) => at[step], target);
    expect(Object.hasOwn(parent, last)).toBe(op !== 'add');
    if (op !== 'remove') parent[last] = value;
    else if (Array.isArray(parent)) parent.splice(Number(last), 1);
    else delete parent[last];
  }
  return target;
}

function applyMergePatch(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = typeof target === 'object' && !Array.isArray(target) ? target : Object.create(null);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = applyMergePatch(result[key], value);
  }
  return result;
}

it('derives patches that turn one object into the other, and none between equals', () => {
  fc.assert(
    fc.property(object, object, (before, after) => {
      expect(applyJsonPatch(bare(before), bare(jsonPatchBetween(before, after)))).toEqual(bare(after));
      expect(applyMergePatch(bare(before), bare(mergePatchBetween(before, after) ?? {}))).toEqual(
        bare(after),
      );
      expect(bare(mergePatched(before, mergePatchBetween(before, after) ?? {}))).toEqual(bare(after));
      expect([jsonPatchBetween(after, bare(after)), mergePatchBetween(after, bare(after))]).toEqual([
        [],
        undefined,
      ]);
    }),
  );
});

it('touches only what changed', () => {
  const [before, after] = [
    { env: ['own'], unknown: 1 },
    { env: ['own', 'ours'], unknown: 1, unset: undefined },
  ];
  expect(jsonPatchBetween(before, after)).toEqual([{ op: 'add', path: '/env/1', value: 'ours' }]);
  expect(mergePatchBetween(before, after)).toEqual({ env: ['own', 'ours'] });
});
