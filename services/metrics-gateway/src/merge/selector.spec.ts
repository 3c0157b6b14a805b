import { expect, test } from '@jest/globals';
import { lines, merge, OPENMETRICS, samplesOf, TEXT } from '../testing/pages.js';
import { parseSelectors } from './selector.js';

const SOURCES = [
  lines('x{k="one"} 1', 'x{k="two",job="own"} 2', 'y 3', '{"a.b",k="q\\"\\n"} 4'),
  { page: lines('x{k="one"} 5', 'x{job="own"} 6'), honorLabels: true },
];

test.each([
  [['x'], [1, 2, 5, 6]],
  [[' x { k = "one" , } '], [1, 5]],
  [["{k!='one'}"], [2, 3, 4, 6]],
  [['{k=~"o|tw."}'], [2]],
  [['x{k!~`\\w+`}'], [6]],
  [['{k=""}'], [3, 6]],
  [['{__name__=~"y|a\\\\.b"}'], [3, 4]],
  [['{"a.b"}'], [4]],
  [['{k="\\x71\\"\\n"}'], [4]],
  [['{job="b"}'], [5]],
  [['{job="own"}'], [6]],
  [['{exported_job="own"}'], [2]],
  [['{job=~".*"}'], [1, 2, 3, 4, 5, 6]],
  [
    ['x{job="a"}', '{k="one"}', 'x{job="a"}'],
    [1, 2, 5],
  ],
  [['{}'], []],
  [[], []],
])('%j selects %j', async (match, values) => {
  const page = await merge(SOURCES, TEXT, match);
  expect(
    samplesOf(page)
      .map(({ value }) => Number(value))
      .sort(),
  ).toEqual(values);
});

test.each([
  '',
  'rate(a[1m])',
  'a[5m]',
  'a + b',
  'a{',
  'a{k}',
  'a{k=v}',
  'a{k="v"} b',
  '{k=~"("}',
  '{k=~"(?=a)"}',
  '{k="\\d"}',
  'a{__name__="b"}',
  `{k="${'x'.repeat(5000)}"}`,
  `{${'k=~".{999}",'.repeat(6)}}`,
])('selector %# is refused', async (text) => {
  await expect(parseSelectors([text])).rejects.toMatchObject({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_SELECTOR',
  });
});

test.each([String.raw`\xc3\xa9`, String.raw`\303\251`, String.raw`\xc3\251`, String.raw`\u00e9`])(
  '"%s" is é, as in Go',
  async (escapes) => {
    const [[matcher]] = await parseSelectors([`{k="caf${escapes}"}`]);
    expect(matcher.accepts('café')).toBe(true);
  },
);

test('a pattern that would make a backtracking engine hang is answered', async () => {
  expect(await merge([`x{k="${'a'.repeat(200)}!"} 1\n`], TEXT, ['{k=~"(a+)+"}'])).toBe('');
});

const histogram = (k: string) => [
  `h_bucket{k="${k}",le="1"} 1`,
  `h_bucket{k="${k}",le="+Inf"} 2`,
  `h_sum{k="${k}"} 3`,
  `h_count{k="${k}"} 2`,
];

test.each([
  ['h', []],
  ['{k="1"}', ['h histogram']],
  ['h_bucket', ['h_bucket unknown']],
  ['{le!="1"}', ['h_bucket unknown', 'h_sum unknown', 'h_count unknown']],
])('of a histogram, %s leaves %j', async (selector, types) => {
  const page = await merge([lines('# TYPE h histogram', ...histogram('1'), ...histogram('2'))], OPENMETRICS, [
    selector,
  ]);
  expect([...page.matchAll(/^# TYPE (.*)/gm)].map(([, rest]) => rest)).toEqual(types);
});
