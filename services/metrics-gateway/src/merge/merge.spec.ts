import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { run } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { negotiate } from '../exposition/formats.js';
import {
  encodeSources,
  lines,
  merge,
  mergeWithCounts,
  OPENMETRICS,
  seriesOf,
  TEXT,
} from '../testing/pages.js';

const typesIn = (page: string) => [...page.matchAll(/^# TYPE (.*)/gm)].map(([, rest]) => rest);
const HISTOGRAM = lines(
  '# TYPE h histogram',
  'h_bucket{le="1"} 1',
  'h_bucket{le="+Inf"} 2',
  'h_sum 3',
  'h_count 2',
);
const EVERY_TYPE = lines(
  '# TYPE c_seconds counter',
  '# UNIT c_seconds seconds',
  '# HELP c_seconds A \\"counter\\".',
  'c_seconds_total 1 1700000000.5 # {trace="t"} 1',
  'c_seconds_created 5 1700000000.5',
  '# TYPE build info',
  'build_info{version="1"} 1',
  '# TYPE door stateset',
  'door{door="open"} 1',
  '# TYPE q gaugehistogram',
  'q_bucket{le="+Inf"} 2',
  'q_gcount 2',
  'q_gsum 3',
  '# EOF',
);

describe('one family from several sources', () => {
  test("has one header, with the first source's HELP, and all samples", async () => {
    const sources = ['x 0\n', '# HELP x Bytes used.\nx 1\n', '# HELP x Bytes Used.\nx 2\n'];
    expect(await merge(sources)).toBe(
      lines('# HELP x Bytes used.', '# TYPE x untyped', 'x{job="a"} 0', 'x{job="b"} 1', 'x{job="c"} 2'),
    );
  });

  test('is regrouped if a source repeats its header', async () => {
    const header = lines('# HELP x Help.', '# TYPE x gauge');
    expect(await merge([`${header}x{k="1"} 1\ny 2\n${header}x{k="2"} 3\n`])).toBe(
      header + lines('x{job="a",k="1"} 1', 'x{job="a",k="2"} 3', '# TYPE y untyped', 'y{job="a"} 2'),
    );
  });

  test('loses a UNIT on which they disagree', async () => {
    const withUnit = (unit: string) =>
      lines('# TYPE x_kilo_bytes gauge', `# UNIT x_kilo_bytes ${unit}`, 'x_kilo_bytes 1', '# EOF');
    expect(await merge([withUnit('bytes'), withUnit('bytes')], OPENMETRICS)).toContain(
      '# UNIT x_kilo_bytes bytes\n',
    );
    expect(await merge([withUnit('bytes'), withUnit('kilo_bytes')], OPENMETRICS)).not.toContain('UNIT');
  });

  test('keeps the first of a series that two sources honour, and counts the other', async () => {
    const sources = ['1', '2'].map((value) => ({
      page: `x{job="same"} ${value}\nx ${value}\n`,
      honorLabels: true,
    }));
    expect(await mergeWithCounts(sources)).toMatchObject({
      page: lines('# TYPE x untyped', 'x{job="same"} 1', 'x{job="a"} 1', 'x{job="b"} 2'),
      duplicates: 1,
    });
  });

  test("never mixes two sources' buckets", async () => {
    const page = await merge([HISTOGRAM, { page: HISTOGRAM.replace('le="1"', 'le="7"'), job: 'a' }]);
    expect(page).toBe(await merge([HISTOGRAM]));
  });
});

describe('clashing names', () => {
  test.each([
    ['two types', ['# TYPE x gauge\nx 1\n', '# TYPE x counter\nx 2\n'], TEXT, ['x untyped']],
    [
      'a histogram and a gauge',
      [HISTOGRAM, '# TYPE h gauge\nh 1\n'],
      TEXT,
      ['h_bucket untyped', 'h_sum untyped', 'h_count untyped', 'h gauge'],
    ],
    [
      'a suffix',
      [HISTOGRAM, '# TYPE h_count gauge\nh_count 1\n'],
      TEXT,
      ['h_bucket untyped', 'h_sum untyped', 'h_count untyped'],
    ],
    [
      'x_created in OpenMetrics',
      ['# TYPE x_total counter\nx_total 1\n', '# TYPE x_created gauge\nx_created 2\n'],
      OPENMETRICS,
      ['x_total unknown', 'x_created gauge'],
    ],
  ])('%s: the types give way, and the conflict is counted', async (_, sources, accept, types) => {
    const { page, conflicts } = await mergeWithCounts(sources, accept);
    expect(typesIn(page)).toEqual(types);
    expect(conflicts).toBe(1);
  });

  test.each([
    lines('# TYPE x_bytes gauge', 'x_bytes 1', '# TYPE x_bytes_total counter', 'x_bytes_total 2'),
    lines('# TYPE x_bytes gauge', 'x_bytes 1', '# TYPE x_bytes counter', 'x_bytes_total 2', '# EOF'),
  ])("Go's gauge and counter of one stem both arrive, from %j", async (source) => {
    expect(typesIn(await merge([source], TEXT))).toEqual(['x_bytes gauge', 'x_bytes_total counter']);
    expect(typesIn(await merge([source], OPENMETRICS))).toEqual(['x_bytes gauge', 'x_bytes_total unknown']);
  });
});

describe('converting', () => {
  test('OpenMetrics to OpenMetrics keeps everything', async () => {
    const page = await merge([EVERY_TYPE], OPENMETRICS);
    expect(
      page
        .replace(/\{job="a"\}|job="a",/g, '')
        .split('\n')
        .sort(),
    ).toEqual(EVERY_TYPE.split('\n').sort());
  });

  test('OpenMetrics to text', async () => {
    const page = await merge([EVERY_TYPE], TEXT);
    expect(typesIn(page)).toEqual([
      'c_seconds_total counter',
      ...['c_seconds_created', 'build_info', 'door', 'q_bucket', 'q_gcount', 'q_gsum'].map(
        (name) => `${name} gauge`,
      ),
    ]);
    expect(page).toContain('# HELP c_seconds_total A "counter".\n');
    expect(page).toContain('c_seconds_total{job="a"} 1 1700000000500\n');
    expect(page).not.toMatch(/UNIT|EOF|trace/);
  });

  test('text to OpenMetrics renames no sample, and ends once', async () => {
    const source = lines(
      '# HELP a_total Say "a".',
      '# TYPE a_total counter',
      'a_total 1 1700000000050',
      '# TYPE scrapes counter',
      'scrapes 2 7',
    );
    expect(await merge([source, '# EOF\n'], OPENMETRICS)).toBe(
      lines(
        '# HELP a Say \\"a\\".',
        '# TYPE a counter',
        'a_total{job="a"} 1 1700000000.050',
        '# TYPE scrapes unknown',
        'scrapes{job="a"} 2 0.007',
        '# EOF',
      ),
    );
  });

  test.each([
    ['a negative counter', '# TYPE x_total counter\nx_total -1\n', 'x_total'],
    ['a summary whose sum is NaN', '# TYPE x summary\nx_sum NaN\n', 'x_sum'],
  ])('%s keeps its type in text only', async (_, source, name) => {
    expect(await merge([source], TEXT)).not.toContain('untyped');
    expect(typesIn(await merge([source], OPENMETRICS))).toEqual([`${name} unknown`]);
  });

  test('a time that text cannot hold does not break the page', async () => {
    expect(await merge(['x 1 -5\ny 1 1e30\n# EOF\n'])).toMatch(
      /x\{job="a"\} 1 0\n.*\ny\{job="a"\} 1 9007199254740991\n/,
    );
  });
});

describe('histograms in text', () => {
  test('are put together and in numeric order, with le as it was written', async () => {
    const source = lines(
      '# TYPE h histogram',
      ...[
        'h_count{k="1"} 3',
        'h_bucket{k="1",le="+Inf"} 3',
        'h_bucket{k="2",le="+Inf"} 0',
        'h_bucket{k="1",le="10"} 2',
      ],
      ...['h_bucket{k="1",le="2.0"} 1', 'h_sum{k="1"} 9'],
    );
    expect((await merge([source], OPENMETRICS)).replaceAll('job="a",', '')).toBe(
      lines(
        '# TYPE h histogram',
        ...[
          'h_bucket{k="1",le="2.0"} 1',
          'h_bucket{k="1",le="10"} 2',
          'h_bucket{k="1",le="+Inf"} 3',
          'h_count{k="1"} 3',
        ],
        ...['h_sum{k="1"} 9', 'h_bucket{k="2",le="+Inf"} 0', '# EOF'],
      ),
    );
  });

  test('lose their type, and gain no sample, if they have no +Inf bucket', async () => {
    const page = await merge([HISTOGRAM.replace('h_bucket{le="+Inf"} 2\n', '')]);
    expect(typesIn(page)).toEqual(['h_bucket untyped', 'h_sum untyped', 'h_count untyped']);
    expect(page).not.toContain('Inf');
  });

  test.each([
    ['Prometheus/2.55.1', 'le="1"'],
    ['Prometheus/3.5.0', 'le="1.0"'],
  ])('that lose their type have le as %s would have stored it: %s', async (userAgent, label) => {
    const { bytes } = await encodeSources(
      [HISTOGRAM, '# TYPE h gauge\nh{le="2"} 1\n'],
      negotiate(TEXT, userAgent),
    );
    expect(String(bytes).match(/le="[^"]*"/g)).toEqual([label, 'le="+Inf"', 'le="2"']);
  });

  test('keep their samples and lose their type if one has thousands of buckets out of order', async () => {
    const buckets = Array.from({ length: 2001 }, (_, i) => `h_bucket{le="${i === 0 ? '+Inf' : i}"} 0`);
    const page = await merge([lines('# TYPE h histogram', ...buckets)]);
    expect([typesIn(page), seriesOf(page).length]).toEqual([['h_bucket untyped'], 2001]);
  });

  test('lose their type if the count and the +Inf bucket differ', async () => {
    const page = await merge([HISTOGRAM.replace('h_count 2', 'h_count 5')]);
    expect(typesIn(page)).toEqual(['h_bucket untyped', 'h_sum untyped', 'h_count untyped']);
  });
});

describe('names outside the classic alphabet', () => {
  const source = lines('# TYPE "a.b_c" gauge', '{"a.b_c","k.é"="v"} 1');

  test.each([
    ['', 'a_b_c', 'a_b_c{job="a",k__="v"} 1'],
    [';escaping=allow-utf-8', '"a.b_c"', '{"a.b_c",job="a","k.é"="v"} 1'],
    [';escaping=dots', 'a_dot_b__c', 'a_dot_b__c{job="a",k_dot___="v"} 1'],
    [';escaping=values', 'U__a_2e_b__c', 'U__a_2e_b__c{job="a",U__k_2e__e9_="v"} 1'],
  ])('with %j', async (parameter, name, line) => {
    expect(await merge([source], TEXT + parameter)).toBe(lines(`# TYPE ${name} gauge`, line));
  });

  test('conflicts are found after escaping', async () => {
    const clashing = lines(
      '# TYPE a_b counter',
      'a_b 1',
      '# TYPE "a.b" gauge',
      '{"a.b"} 2',
      '{"a.b","k.l"="1",k_l="2"} 3',
    );
    expect(await mergeWithCounts([clashing])).toEqual({
      page: lines('# TYPE a_b untyped', 'a_b{job="a"} 1', 'a_b{job="a",exported_k_l="1",k_l="2"} 3'),
      conflicts: 1,
      duplicates: 1,
    });
  });
});

describe('any mix of sources', () => {
  const name = fc.constantFrom('x', 'x_total', 'x_count', 'x_sum', 'x_bucket', 'x_created', 'x_info', 'y');
  const header = fc
    .tuple(name, fc.constantFrom('counter', 'gauge', 'histogram', 'summary', 'untyped'))
    .map((words) => `# TYPE ${words.join(' ')}`);
  const labels = fc.subarray(['k="1"', 'le="1"', 'quantile="0.5"'], { maxLength: 2 }).map(String);
  const sample = fc
    .tuple(
      name,
      fc.oneof(labels, fc.constant('le="+Inf"')),
      fc.constantFrom('0', '1', '-1', 'NaN', '1 5', '2 6'),
    )
    .map(([metric, inside, value]) => `${metric}{${inside}} ${value}`);
  const text = fc.array(fc.oneof(header, sample, sample), { maxLength: 12 }).map((texts) => lines(...texts));
  const whole = fc.constantFrom(
    HISTOGRAM.replace(/\bh(?=[_ ])/g, 'x'),
    EVERY_TYPE.replace(/build/g, 'x'),
    lines('# TYPE x counter', 'x_total 1', 'x_created 2', '# EOF'),
  );
  const openMetrics = text.map((page) => `${page}# EOF\n`);
  const sources = fc.array(fc.oneof(text, openMetrics, whole), { maxLength: 4 });

  test('gives a valid page in both formats, with every series under its own name', () =>
    fc.assert(
      fc.asyncProperty(sources, async (pages) => {
        const given = pages.flatMap((page, index) =>
          seriesOf(page, page.includes('# EOF') ? 'openmetrics' : 'text').map(
            (series) => `${'abcd'[index]} ${series}`,
          ),
        );
        for (const [accept, format] of [
          [TEXT, 'text'],
          [OPENMETRICS, 'openmetrics'],
        ] as const) {
          const served = seriesOf(await merge(pages, accept), format).map((series) =>
            series.replace(
              /(.*?),?job="(.)",?(.*)/,
              (_, before, job, after) =>
                `${job} ${before}${before.endsWith('{') || after === '}' ? '' : ','}${after}`,
            ),
          );
          expect(new Set(served)).toEqual(new Set(given));
        }
      }),
      { numRuns: 500 },
    ));

  test('gives a valid page when they all have one identity', () =>
    fc.assert(
      fc.asyncProperty(sources, fc.constantFrom(TEXT, OPENMETRICS), async (pages, accept) => {
        await expect(
          merge(
            pages.map((page) => ({ page, job: 'a' })),
            accept,
          ),
        ).resolves.toEqual(expect.any(String));
      }),
      { numRuns: 300 },
    ));

  describeWithTools(['promtool'], 'promtool', () => {
    test.each(fc.sample(sources, 8).map((pages) => [pages]))('parses the text made of %j', async (pages) => {
      const { code, stderr } = await run('promtool', ['check', 'metrics'], {
        input: await merge([EVERY_TYPE, ...pages]),
      });
      // Status 3 is advice on style.
      expect({ code, stderr }).toMatchObject({ code: 3 });
    });
  });
});
