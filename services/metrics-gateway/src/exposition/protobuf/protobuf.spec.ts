import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import {
  decodeFamilies,
  encodeFamilies,
  labelPairs,
  NATIVE_HISTOGRAM,
  PROTOBUF_TYPE,
} from '#test/metric-family';
import { Relabeler } from '../../relabeling/relabeler.js';
import {
  encodeSources,
  lines,
  merge,
  OPENMETRICS,
  parse,
  samplesOf,
  type Source,
} from '../../testing/pages.js';
import { negotiate } from '../formats.js';
import { formatBound, numberOf } from '../sample.js';

const sourceOf = (...families: object[]): Source => ({ page: encodeFamilies(families), format: 'protobuf' });
const histogramOf = (name: string, histogram: object) => ({
  name,
  type: 'HISTOGRAM',
  metric: [{ histogram }],
});
const JOB = labelPairs({ job: 'a' });

async function asProtobuf(sources: (Source | string)[], userAgent = '', match?: string[]) {
  return decodeFamilies((await encodeSources(sources, negotiate(PROTOBUF_TYPE, userAgent), match)).bytes);
}
const typesIn = (families) => families.map(({ name, type }) => `${name} ${type}`);

const exemplar = { label: labelPairs({ trace: 't' }), value: 2, timestamp: { seconds: 17, nanos: 5e8 } };
const familiesWith = (label: object[]) =>
  [
    {
      name: 'c_seconds_total',
      help: 'A "counter".\n',
      type: 'COUNTER',
      unit: 'seconds',
      metric: [{ label, counter: { value: 1e-300, exemplar }, timestampMs: 1_700_000_000_123 }],
    },
    {
      name: 'g',
      type: 'GAUGE',
      metric: [{ label: [...label, ...labelPairs({ k: 'é"\\\n' })], gauge: { value: -Infinity } }],
    },
    { name: 'u', type: 'UNTYPED', metric: [{ label, untyped: { value: NaN }, timestampMs: -5 }] },
    {
      name: 's',
      type: 'SUMMARY',
      metric: [{ label, summary: { quantile: [{ quantile: 0, value: NaN }], sum: -1, count: 2 ** 40 } }],
    },
    histogramOf('h', {
      bucket: [
        { count: 1, upperBound: 1e6, exemplar },
        { count: 3, upperBound: Infinity },
      ],
      sum: 4,
      count: 3,
    }),
  ].map((family) => ({ ...family, metric: family.metric.map((metric) => ({ label, ...metric })) }));

describe('protobuf in', () => {
  test('gives the samples that Prometheus makes of it', async () => {
    expect((await merge([sourceOf(...familiesWith([]))], OPENMETRICS)).replace(/^# TYPE.*\n/gm, '')).toBe(
      lines(
        '# HELP c_seconds A \\"counter\\".\\n',
        '# UNIT c_seconds seconds',
        'c_seconds_total{job="a"} 1e-300 1700000000.123 # {trace="t"} 2 17.5',
        'g{job="a",k="é\\"\\\\\\n"} -Inf',
        'u{job="a"} NaN -0.005',
        ...['s{job="a",quantile="0.0"} NaN', 's_sum{job="a"} -1', 's_count{job="a"} 1099511627776'],
        ...['h_bucket{job="a",le="1e+06"} 1 # {trace="t"} 2 17.5', 'h_bucket{job="a",le="+Inf"} 3'],
        ...['h_sum{job="a"} 4', 'h_count{job="a"} 3', '# EOF'],
      ),
    );
  });

  test.each([
    [1, '1.0'],
    [-0.25, '-0.25'],
    [100_000, '100000.0'],
    [1_048_576, '1.048576e+06'],
    [0.0001, '0.0001'],
    [0.00005, '5e-05'],
    [1e100, '1e+100'],
  ])('spells the bound %d as %s', (bound, text) => expect(formatBound(bound)).toBe(text));

  test('gives the classic buckets of a native histogram to a scraper of text', async () => {
    expect((await merge([sourceOf(histogramOf('h', NATIVE_HISTOGRAM))])).match(/^h.*/gm)).toEqual([
      ...[
        'h_bucket{job="a",le="1.0"} 6',
        'h_bucket{job="a",le="1e+06"} 12',
        'h_bucket{job="a",le="+Inf"} 12',
      ],
      ...['h_sum{job="a"} 18.4', 'h_count{job="a"} 12'],
    ]);
  });

  test.each([
    ['spans that do not fit', { positiveDelta: [1] }, ''],
    ['spans that overlap', { positiveSpan: [{ length: 2 }, { offset: -1, length: 1 }] }, ''],
    ['a negative count', { negativeDelta: [-3] }, ''],
    ['the unknown schema', { schema: -53 }, ''],
    ['a count unlike', { count: 11 }, 'Prometheus/2.42.0'],
    ['a count unlike', { count: 13 }, 'Prometheus/3.0.0'],
  ])(
    'refuses a native histogram with %s, over which Prometheus would fail the whole page',
    async (problem, change, userAgent) => {
      const source = sourceOf(histogramOf('h', { ...NATIVE_HISTOGRAM, ...change }));
      await expect(asProtobuf([source], userAgent)).rejects.toThrow(
        `family "h": a native histogram has ${problem}`,
      );
    },
  );

  test('counts toward the limit on the body as the text that it stands for', async () => {
    const bucket = Array.from({ length: 1000 }, (_, upperBound) => ({ upperBound }));
    const metric = [{ label: labelPairs({ k: 'v'.repeat(10_000) }), histogram: { bucket } }];
    const source = { ...sourceOf({ name: 'h', type: 'HISTOGRAM', metric }), limits: { bodySizeLimit: 1e6 } };
    expect(source.page.length).toBeLessThan(30_000);
    await expect(parse(source)).rejects.toMatchObject({ reason: 'BODY_SIZE_LIMIT' });
  });

  test('that is damaged or cut anywhere fails as a parse error, or gives a valid page', () => {
    const page = encodeFamilies([...familiesWith([]), histogramOf('n', NATIVE_HISTOGRAM)]);
    const place = fc.nat(page.length - 1);
    return fc.assert(
      fc.asyncProperty(place, fc.nat(255), fc.option(place), async (at, byte, length) => {
        const source = {
          page: Buffer.from(page)
            .fill(byte, at, at + 1)
            .subarray(0, length ?? undefined),
          format: 'protobuf' as const,
        };
        for (const serving of [
          () => merge([source], OPENMETRICS),
          () => merge([source]),
          () => asProtobuf([source]),
        ]) {
          const outcome = await serving().then(
            () => 'served',
            (error) => error.reason ?? error.stack,
          );
          expect(['served', 'PARSE_ERROR']).toContain(outcome);
        }
      }),
      { numRuns: 500 },
    );
  });
});

describe('protobuf out', () => {
  test.each([1, 7, 2 ** 20])(
    'keeps everything of a protobuf source that comes in chunks of %d bytes',
    async (chunkBytes) => {
      const natives = (label) => ({
        name: 'n',
        type: 'GAUGE_HISTOGRAM',
        metric: [{ label, histogram: NATIVE_HISTOGRAM }],
      });
      const source = { ...sourceOf(...familiesWith([]), natives([])), chunkBytes };
      expect(await asProtobuf([source])).toEqual([...familiesWith(JOB), natives(JOB)]);
    },
  );

  test('has one message for a large family', async () => {
    const page = Array.from({ length: 30_000 }, (_, i) => `x{k="${i}"} ${i}\n`).join('');
    const families = await asProtobuf([page, 'x 1\n']);
    expect([families.length, families[0].metric.length]).toEqual([1, 30_001]);
    expect(families[0].metric[29_999]).toEqual({
      label: labelPairs({ job: 'a', k: '29999' }),
      untyped: { value: 29_999 },
    });
  });

  const classic = lines(
    '# TYPE h histogram',
    'h_bucket{le="1"} 1',
    'h_bucket{le="+Inf"} 2',
    'h_sum 3',
    'h_count 2',
  );
  const UNTYPED = ['h_bucket UNTYPED', 'h_sum UNTYPED', 'h_count UNTYPED'];

  test.each([
    ['for Prometheus 3', classic, 'Prometheus/3.1.0', ['h HISTOGRAM']],
    ['for Prometheus 2, which keeps le="1"', classic, 'Prometheus/2.42.0', UNTYPED],
    [
      'for Prometheus 2, with le="1.0"',
      classic.replace('"1"', '"1.0"'),
      'Prometheus/2.42.0',
      ['h HISTOGRAM'],
    ],
    ['with a fraction in a bucket', classic.replace('} 1', '} 0.5'), '', UNTYPED],
    ['with a timestamp on one sample', classic.replace('h_sum 3', 'h_sum 3 5'), '', UNTYPED],
    ['without a sum', classic.replace('h_sum 3\n', ''), '', ['h_bucket UNTYPED', 'h_count UNTYPED']],
  ])('writes a text histogram %s', async (_, page, userAgent, types) => {
    expect(typesIn(await asProtobuf([page], userAgent))).toEqual(types);
  });

  test('keeps native histograms apart from whatever else has their name', async () => {
    const native = sourceOf(histogramOf('h', NATIVE_HISTOGRAM));
    const families = await asProtobuf([classic, native, native]);
    expect(
      families.map(({ name, metric }) => [name, metric.map(({ histogram }) => histogram.schema)]),
    ).toEqual([
      ['h', [undefined]],
      ['h', [1, 1]],
    ]);
  });

  test('selects and relabels a native histogram as one series', async () => {
    const metric = ['1', '2'].map((k) => ({
      label: labelPairs({ k }),
      histogram: { ...NATIVE_HISTOGRAM, sum: Number(k) },
    }));
    const rule = {
      action: 'replace',
      sourceLabels: [],
      separator: '',
      regex: '',
      modulus: 0,
      targetLabel: '__name__',
      replacement: 'new',
    } as const;
    const source = {
      ...sourceOf({ name: 'old', type: 'HISTOGRAM', metric }),
      relabeling: new Relabeler([rule]),
    };
    expect(await asProtobuf([source], '', ['new{k="2"}'])).toEqual([
      { name: 'new', type: 'HISTOGRAM', metric: [{ ...metric[1], label: labelPairs({ job: 'a', k: '2' }) }] },
    ]);
  });

  test('has the samples that text has, for any mix of sources', () => {
    const name = fc.constantFrom('x', 'x_total', 'x_count', 'x_sum', 'x_bucket', 'x_created');
    const header = fc
      .tuple(name, fc.constantFrom('counter', 'gauge', 'histogram', 'summary'))
      .map((words) => `# TYPE ${words.join(' ')}`);
    const sample = fc
      .tuple(
        name,
        fc.constantFrom('', 'k="1"', 'le="1"', 'le="+Inf"', 'quantile="0.5"'),
        fc.constantFrom('2', '0.5', '-1', '2 5', '2 6'),
      )
      .map(([metric, inside, value]) => `${metric}{${inside}} ${value}`);
    const whole = fc.constantFrom(
      classic
        .replace(/\bh(?=[_ ])/g, 'x')
        .replace('"1"', '"1.0"')
        .trim(),
      '# TYPE x summary\nx_sum 1\nx_count 2',
    );
    const page = fc
      .array(fc.oneof(header, sample, sample, whole), { maxLength: 6 })
      .map((texts) => lines(...texts));
    const keysOf = (text: string) =>
      samplesOf(text)
        .map(({ name, labels, value, timestamp }) =>
          [name, labels.toSorted(), numberOf(value), timestamp].join(),
        )
        .sort();
    return fc.assert(
      fc.asyncProperty(fc.array(page, { maxLength: 3 }), async (pages) => {
        const { bytes } = await encodeSources(pages, negotiate(PROTOBUF_TYPE, 'Prometheus/2.42.0'));
        const readBack = await merge([{ page: bytes, format: 'protobuf', honorLabels: true }]);
        expect(keysOf(readBack)).toEqual(keysOf(await merge(pages)));
      }),
      { numRuns: 500 },
    );
  });
});
