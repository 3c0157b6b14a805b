import { expect, it } from '@jest/globals';
import { run } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { parseManifests } from './index.js';

const SCALARS =
  'yes No oN y N ~ Null 0644 089 -0x1F 0o17 0b11 1_000 +5 1e3 1E+2 .5 5. 1.10 1.2.3 12:30 2024-01-02 2024-01-02T03:04:05Z 12e45678 -x 100m = _1 0x';
const SPECS = [
  ...SCALARS.split(' ').map((scalar) => `  value: ${scalar}`),
  '  on: 1\n  80: 2\n  "no": 3',
  '  args: [\n    "a", b,\n  ]\n  next: 1',
  '  empty:\n  list: [1,\t2]\n  map:\t{a: 1,\tb: 2}',
  '  empty:\n  list: [\n\t1,\n2\n]\n  next: 1',
  '  - a: {\n  b: "one\n  two"\n  }\n    c: 1\n  - d',
  '  kept: |+\n    a\n\n  folded: >-\n    a\n    b\n\n     c\n  plain: a\n    b # note',
  '  base: &base {a: 1, b: [2]}\n  more:\n    <<: *base\n    a: 3',
  `  text: "\\u00e9\\x41\\t\\\n    b"\n  single: 'it''s'\n  tagged: !!str 1`,
];

describeWithTools(['kubectl'], 'beside the real kubectl', () => {
  it('reads the same values', async () => {
    const input = SPECS.map(
      (spec) =>
        `---\napiVersion: example.test/v1\nkind: Toy\nmetadata: {name: a, labels: {a: b}}\nspec:\n${spec}\n`,
    ).join('');
    const args = ['label', '--local', '--overwrite', '-f', '-', '-o', 'json', 'a=b'];
    const { stdout, stderr } = await run('kubectl', args, { input, env: { KUBECONFIG: '/dev/null' } });
    expect(stderr).toBe('');
    const theirs = stdout.split(/(?<=^\})\n(?=\{)/m).map((text) => JSON.parse(text));
    expect(parseManifests(input).map(({ value }) => value)).toEqual(theirs);
  });
});
