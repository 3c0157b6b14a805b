import { Readable } from 'node:stream';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { HaproxyExporter, haproxyMetricsSettings, urlSource } from '#libs/haproxy';
import { readSettings } from '#libs/service';
import { ManualClock } from '#test/manual-clock';
import { parsePage } from './parse.js';
import { NO_LIMITS } from './read-rules.js';

const HEADER = '# pxname,svname,type,status,stot,scur,hrsp_2xx,bin,\n';

const number = fc.constantFrom('', '0', '7', '-1', '1.5', '99999999999999999999');
const row = fc.tuple(
  fc.constantFrom('web', 'be_http:shop:web', 'be_tcp:shop:web', 'é"\\\n}'),
  fc.constantFrom('', 'one', 'pod:a:web:http:10.0.0.1:80', 'pod:a:web:alt:10.0.0.1:80', '"\\\n} 1'),
  fc.constantFrom('0', '1', '2'),
  fc.constantFrom('', 'UP', 'DOWN'),
  ...[number, number, number, number],
);
const limit = (most) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(Infinity) }, fc.integer({ min: 1, max: most }));
const rules = fc.record({
  labels: fc
    .subarray(['instance', 'zone', 'pod', 'code', 'frontend'], { maxLength: 2 })
    .map((names) => ['job', ...names].map((name) => [name, 'ours'])),
  honorLabels: fc.boolean(),
  honorTimestamps: fc.boolean(),
  limits: fc.record({
    bodySizeLimit: fc.constant(Infinity),
    sampleLimit: limit(30),
    labelLimit: limit(14),
    labelNameLengthLimit: limit(10),
    labelValueLengthLimit: limit(50),
  }),
});

function scrape(rows) {
  const lineOf = (cells) =>
    `${cells.map((cell) => (/["\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell))},\n`;
  const csv = Buffer.from(HEADER + rows.map(lineOf).join(''));
  const source = urlSource(new URL('http://haproxy.test/'), async () => Readable.from([csv]));
  const exporter = new HaproxyExporter(
    source,
    readSettings(haproxyMetricsSettings, [], {}),
    new ManualClock(),
  );
  return exporter.scrape({ signal: new AbortController().signal });
}

async function resultOf(chunks, given) {
  try {
    const page = await parsePage({ format: 'text', chunks }, given);
    const textOf = (ranges) =>
      ranges.map(({ block, start, end }) => block.toString('utf8', start, end)).join('');
    return {
      ...page,
      blocks: undefined,
      families: page.families.map((family) => ({ ...family, ranges: textOf(family.ranges) })),
    };
  } catch (error) {
    return { reason: error.reason, message: error.message };
  }
}

test("HAProxy's lines, copied unscanned, give what parsing its page gives", () =>
  fc.assert(
    fc.asyncProperty(fc.array(row, { maxLength: 12 }), rules, async (rows, given) => {
      const { page, parts, failure } = await scrape(rows);
      expect(failure).toBeUndefined();
      expect(await resultOf(parts, given)).toEqual(await resultOf([page], given));
    }),
    { numRuns: 400 },
  ));

test('they count toward the limit on the body', async () => {
  const { page, parts } = await scrape([['web', 'one', '2', 'UP', '1', '1', '1', '1']]);
  const within = (bodySizeLimit) =>
    resultOf(parts, { labels: [['job', 'a']], limits: { ...NO_LIMITS, bodySizeLimit } });
  expect((await within(page.length)).reason).toBeUndefined();
  expect((await within(page.length - 1)).reason).toBe('BODY_SIZE_LIMIT');
});
