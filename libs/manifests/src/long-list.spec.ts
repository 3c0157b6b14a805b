import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { runAtOnce } from '#libs/service/pacer';
import { budgetFor } from './limits.js';
import { parseLongList } from './long-list.js';
import { parseDocuments, parseManifests, parseManifestsInSlices } from './parse.js';

const inPieces = (text: string) => runAtOnce(parseLongList({ file: 'f', line: 1, text }, budgetFor(0), 1));
const whole = (text: string) => parseDocuments(text, 'f')[0].value;

const awkward = fc.constantFrom('a', '],[', '"', '\\', 'x\n- y\nitems:\n- z', '"items": [', '# ,', "'");
const items = fc.array(fc.record({ name: awkward, items: fc.array(awkward) }), { minLength: 1 });

it.each([
  ['YAML', (list) => stringify(list)],
  ['YAML as kubectl prints it', (list) => stringify(list, { indentSeq: false })],
  ['JSON', (list) => JSON.stringify(list, null, 2)],
  ['a bare array', (list) => JSON.stringify(list.items)],
])('reads %s in pieces as it does whole', (_form, write) => {
  fc.assert(
    fc.property(items, (items) => {
      const text = write({ apiVersion: 'v1', items, kind: 'List' });
      expect(inPieces(text)).toEqual(whole(text));
    }),
  );
});

it.each([
  ['an alias of another item', 'items:\n- &a {x: 1}\n- *a\n'],
  ['an anchor that an item defines again', 'a: &a 1\nitems:\n- &a 2\nb: *a\n'],
  ['a list inside quotes', 'a: "\nitems:\n- 1\n- 2\nb"\n'],
  ["an inner object's list", '{"spec": {"items": [1, 2]}}'],
  ["an inner object's list, beside an empty one", '{"spec": {"items": [1, 2]}, "items": []}'],
  ['a comma in single quotes', "['a,b', 'c']"],
  ['a missing entry', '[1,,2]'],
  ['a fault', 'items:\n- a: 1\n  a: 2\n- b\n'],
])('leaves %s to be read whole', (_what, text) => {
  expect(inPieces(text)).toBeUndefined();
});

it('gives the objects of a long list, and the line of a bad one', async () => {
  const item = (name) => `- apiVersion: v1\n  kind: ConfigMap\n  metadata: { name: ${name} }\n`;
  const text = `kind: List\nitems:\n${Array.from({ length: 2000 }, (_, i) => item(`map-${i}`)).join('')}`;
  const valuesOf = (manifests) => manifests.map(({ value }) => value);
  expect(valuesOf(await parseManifestsInSlices(text))).toEqual(valuesOf(parseManifests(text)));
  await expect(parseManifestsInSlices(text + item('a/b'))).rejects.toThrow('manifests:6005: metadata.name');
});

it('reads a piece with more items than a call takes arguments', () => {
  expect(inPieces(`items:\n- a\n${'-\n'.repeat(150_000)}`)).toHaveProperty('items.length', 150_001);
});
