import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { describeWithConformanceData } from '#test/tools';
import { lines, merge, OPENMETRICS, parse, samplesOf, seriesOf, TEXT } from '../testing/pages.js';
import { checkOpenMetrics } from '../testing/strict-openmetrics.js';
import { MAX_LINE_BYTES } from './line-reader.js';
import { LineScanner } from './line-scanner.js';
import { parsePage } from './parse.js';
import { NO_LIMITS, ownPageRules } from './read-rules.js';
import { formatSample, type Label, numberOf } from './sample.js';
import { parseSample } from './syntax.js';

const body = async (...sources: Parameters<typeof merge>[0]) =>
  (await merge(sources)).replace(/^#.*\n/gm, '');

describeWithConformanceData("OpenMetrics' parser cases", (folder) => {
  const cases: { name: string; shouldParse: boolean; text: string }[] = JSON.parse(
    fs.readFileSync(path.join(folder, 'data/openmetrics/parser-cases.json'), 'utf8'),
  );

  test('are all here', () => expect(cases).toHaveLength(211));

  test.each(cases.filter(({ shouldParse }) => !shouldParse))(
    '$name is refused by the check of our output, and as a source it is refused or served as a valid page',
    async ({ text }) => {
      expect(() => checkOpenMetrics(text)).toThrow();
      const source = { page: text, format: 'openmetrics' as const };
      const outcome = await merge([source], OPENMETRICS).then(
        () => merge([source], TEXT).then(() => 'served'),
        (error) => error.reason ?? error.message,
      );
      expect(['served', 'PARSE_ERROR']).toContain(outcome);
    },
  );

  test.each(cases.filter(({ shouldParse }) => shouldParse))(
    '$name is read, and served in both formats',
    async ({ text }) => {
      checkOpenMetrics(text);
      const { samples, duplicates } = await parse(text);
      expect(samples).toBe(samplesOf(text, 'openmetrics').length);
      expect(samplesOf(await merge([text], OPENMETRICS), 'openmetrics')).toHaveLength(samples - duplicates);
      expect(samplesOf(await merge([text], TEXT))).toHaveLength(samples - duplicates);
    },
  );
});

describe('text', () => {
  test.each([
    ['comments and blank lines', '# hello\n\n \t\n  # there\nx 1\n', 'x{job="a"} 1'],
    ['spare blanks', '  x \t{ k = "v" , }\t 1  5 \n', 'x{job="a",k="v"} 1 5'],
    ['a trailing comma', 'x{k="v",} 1\n', 'x{job="a",k="v"} 1'],
    ['empty braces', 'x{} 1\n', 'x{job="a"} 1'],
    ['no last line feed', 'x 1', 'x{job="a"} 1'],
    ['a byte order mark', '\ufeffx 1\n', 'x{job="a"} 1'],
    ['syntax inside a value', 'x{k="# ,{}\\"\\\\\\n é"} 1\n', 'x{job="a",k="# ,{}\\"\\\\\\n é"} 1'],
    ['a backslash that escapes nothing', 'x{k="c:\\temp"} 1\n', 'x{job="a",k="c:\\\\temp"} 1'],
    ['an integer above 2^53', 'x 18446744073709551615\n', 'x{job="a"} 18446744073709551615'],
    ['NaN', 'x nan\n', 'x{job="a"} NaN'],
    ["JavaScript's infinity", 'x -Infinity\n', 'x{job="a"} -Inf'],
    ['a label named like a property', 'x{__proto__="v"} 1\n', 'x{job="a",__proto__="v"} 1'],
    ['labels without commas', 'x{k="1" l="2"m="3"} 1\n', 'x{job="a",k="1",l="2",m="3"} 1'],
    ['a raw line feed in a value', 'x{k="a\n# b\ny 1\n"} 1\n', 'x{job="a",k="a\\n# b\\ny 1\\n"} 1'],
    ['a value that touches the name', 'x-1\n', 'x{job="a"} -1'],
    ['a NUL byte at the end', 'x 1\n\0junk\ny 2', 'x{job="a"} 1'],
    ['a comment in Latin-1', Buffer.from('# caf\xe9\r\nx 1\n', 'latin1'), 'x{job="a"} 1'],
    ['HELP for a name that cannot be', '# HELP x-y z\nx 1\n', 'x{job="a"} 1'],
    ['a classic name in quotes', '{"x","k"="v"} 1\n', 'x{job="a",k="v"} 1'],
  ])('takes %s', async (_, page, line) => expect(await body({ page })).toBe(`${line}\n`));

  test('an empty page has no series', async () => expect(await merge([''])).toBe(''));

  test.each([
    ['x 1\r\n', 'line 1: the line ends in CRLF'],
    ['x 1\nx{k="1",k="2"} 1\n', 'line 2: label "k" is given twice'],
    ['x{__name__="y"} 1\n', 'reserved'],
    ['x{k="v} 1\n', 'a label value in double quotes'],
    ['x\n', 'a space and a value'],
    ['x 1e999\n', 'expected a number'],
    ['x 0x10\n', 'expected a number'],
    ['x 1 1.5\n', 'a time in milliseconds'],
    ['# TYPE x meh\n', 'not a metric type'],
    ['<html>\n', 'expected a metric name'],
    ['# EOF\nx 1\n', 'more after # EOF'],
    ['x 1 9223372036854775808\n', 'a time in milliseconds'],
    [Buffer.from('x{k="\xff"} 1\n', 'latin1'), 'not UTF-8'],
  ])('refuses %j', async (page, message) => {
    await expect(parse({ page })).rejects.toMatchObject({
      reason: 'PARSE_ERROR',
      message: expect.stringContaining(message),
    });
  });
});

describe('OpenMetrics that breaks its specification', () => {
  test.each([
    [
      '_total in the header of a counter',
      ['# HELP m_total Mails.', '# TYPE m_total counter', 'm_total 7 # {t="1"} 1'],
      ['# HELP m Mails.', '# TYPE m counter', 'm_total{job="a"} 7 # {t="1"} 1'],
    ],
    ['a counter without _total', ['# TYPE x counter', 'x 1'], ['# TYPE x unknown', 'x{job="a"} 1']],
    [
      'a repeated family',
      ['# TYPE x gauge', 'x{k="1"} 1', 'y 1', '# TYPE x gauge', 'x{k="2",} 2'],
      ['# TYPE x gauge', 'x{job="a",k="1"} 1', 'x{job="a",k="2"} 2', '# TYPE y unknown', 'y{job="a"} 1'],
    ],
    [
      '_created after all the totals',
      ['# TYPE x counter', 'x_total{k="1"} 1', 'x_total{k="2"} 2', 'x_created{k="1"} 3'],
      [
        '# TYPE x counter',
        'x_total{job="a",k="1"} 1',
        'x_created{job="a",k="1"} 3',
        'x_total{job="a",k="2"} 2',
      ],
    ],
    ['an exemplar on a gauge', ['# TYPE x gauge', 'x 1 # {t="1"} 1'], ['# TYPE x gauge', 'x{job="a"} 1']],
    [
      'an exemplar that is too long',
      ['# TYPE x counter', `x_total 1 # {t="${'é'.repeat(128)}"} 1`],
      ['# TYPE x counter', 'x_total{job="a"} 1'],
    ],
    [
      'a unit on an info',
      ['# TYPE x_y info', '# UNIT x_y y', 'x_y_info 1'],
      ['# TYPE x_y info', 'x_y_info{job="a"} 1'],
    ],
  ])('with %s is served as a valid page', async (_, given, served) => {
    expect(await merge([lines(...given, '# EOF')], OPENMETRICS)).toBe(lines(...served, '# EOF'));
  });

  test("Go's gauge and counter of one stem keep their own HELP", async () => {
    const page = lines(
      '# HELP x Now.',
      '# TYPE x gauge',
      'x 1',
      '# HELP x Ever.',
      '# TYPE x counter',
      'x_total 2',
      '# EOF',
    );
    expect((await merge([page])).match(/^# HELP.*/gm)).toEqual(['# HELP x Now.', '# HELP x_total Ever.']);
  });
});

describe('series identity', () => {
  test('ignores the order of labels, empty labels and spelling, and the first sample wins', async () => {
    const page = lines(
      'x{k="1",l="2"} 1',
      'x{l="2",k="1"} 2',
      'x{k="1",m="",l="2"} 3',
      'x{ k="1", l="2" } 4',
      'x{k="2",l="1"} 5',
    );
    expect(await body(page)).toBe(lines('x{job="a",k="1",l="2"} 1', 'x{job="a",k="2",l="1"} 5'));
    expect(await parse(page)).toMatchObject({ samples: 5, duplicates: 3 });
  });

  test('keeps the samples of a series whose timestamps rise, and brings them together', async () => {
    const page = lines(
      '# TYPE x gauge',
      'x{k="1"} 1 10',
      'x{k="2"} 2 10',
      'x{k="1"} 3 20',
      'x{k="1"} 4 20',
      'x{k="1"} 5 15',
      'x{k="2"} 6',
    );
    const sources = [page, { page: 'x{k="1"} 7 30\n', job: 'a' }];
    expect(await body(...sources)).toBe(
      lines('x{job="a",k="1"} 1 10', 'x{job="a",k="1"} 3 20', 'x{job="a",k="2"} 2 10'),
    );
    expect(await merge([page], OPENMETRICS)).toContain('# TYPE x gauge');
    expect(await parse(page)).toMatchObject({ samples: 6, duplicates: 3 });
  });

  test('tells apart series that differ only in where their digits are', async () => {
    const page = Array.from(
      { length: 30_000 },
      (_, i) => `x${i % 3}{k="${Math.floor(i / 3) % 100}",l="${Math.floor(i / 300)}"} 1\n`,
    );
    expect(await parse(page.join(''))).toMatchObject({ samples: 30_000, duplicates: 0 });
  });
});

describe("the target's labels", () => {
  test.each([
    [false, 'x{job="x"} 1', 'x{job="a",exported_job="x"} 1'],
    [false, 'x{job="x",exported_job="y"} 1', 'x{job="a",exported_exported_job="x",exported_job="y"} 1'],
    [false, 'x{job=""} 1', 'x{job="a"} 1'],
    [true, 'x{job="x"} 1', 'x{job="x"} 1'],
    [true, 'x{job=""} 1', 'x{job="a"} 1'],
    [true, 'x 1\nx{job="a"} 2', 'x{job="a"} 1'],
  ])('with honor_labels %s, %j gives %j', async (honorLabels, page, line) => {
    expect(await body({ page, honorLabels })).toBe(`${line}\n`);
  });

  test('timestamps are dropped if they are not honoured', async () => {
    expect(await body({ page: 'x 1 5\ny  2 6\n', honorTimestamps: false })).toBe(
      lines('x{job="a"} 1', 'y{job="a"} 2'),
    );
  });
});

describe('limits', () => {
  const page = lines('x{key="válue"} 1', 'y 2');

  test.each([
    ['bodySizeLimit', Buffer.byteLength(page), 'BODY_SIZE_LIMIT'],
    ['sampleLimit', 2, 'SAMPLE_LIMIT'],
    ['labelLimit', 3, 'LABEL_LIMIT'],
    ['labelNameLengthLimit', 3, 'LABEL_NAME_LENGTH_LIMIT'],
    ['labelValueLengthLimit', 6, 'LABEL_VALUE_LENGTH_LIMIT'],
  ])('%s of %i is just met, and one less fails the page', async (name, limit, reason) => {
    expect((await parse({ page, limits: { [name]: limit } })).samples).toBe(2);
    await expect(parse({ page, limits: { [name]: limit - 1 } })).rejects.toMatchObject({ reason });
  });

  test.each([
    ['bytes', { bodySizeLimit: 100_000 }, () => '# filler\n'.repeat(1000), 'body_size_limit'],
    ['samples', { sampleLimit: 5000 }, () => 'x 1\n'.repeat(1000), 'sample_limit'],
    [
      'one value with line feeds',
      {},
      (n) => (n === 0 ? 'x{k="' : 'a\n'.repeat(MAX_LINE_BYTES / 16)),
      'a line is longer',
    ],
    ['one line', {}, () => 'x'.repeat(MAX_LINE_BYTES / 8), 'a line is longer'],
    ['names', {}, (n) => Array.from({ length: 20_000 }, (_, i) => `x${n}_${i} 1\n`).join(''), 'metric names'],
  ])('an endless page of %s is refused at the limit', async (_, limits, chunk, message) => {
    let sent = 0;
    function* chunks() {
      for (;;) yield Buffer.from(chunk(sent++));
    }
    const rules = { ...ownPageRules([['job', 'a']]), limits: { ...NO_LIMITS, ...limits } };
    await expect(parsePage({ format: 'text', chunks: chunks() }, rules)).rejects.toThrow(message);
    expect(sent).toBeLessThan(13);
  });

  test.each([
    ['HELP texts', (i) => `# HELP x${i} ${'h'.repeat(200)}\n`],
    ['series that come twice', (i) => `x{k="${i}"} 1 1\nx{k="${i}"} 1 2\n`],
    ['histograms that must be sorted', (i) => `${i === 0 ? '# TYPE x histogram\n' : ''}x_sum{k="${i}"} 1\n`],
  ])('the memory of %s is counted', async (_, line) => {
    const chunks = [Buffer.from(Array.from({ length: 1000 }, (_, i) => line(i)).join(''))];
    let kept = 0;
    await parsePage(
      { format: 'text', chunks },
      ownPageRules([['job', 'a']]),
      undefined,
      (bytes) => (kept += bytes),
    );
    expect(kept).toBeGreaterThan(200_000);
  });

  test('a series with a thousand labels is refused', async () => {
    const labels = Array.from({ length: 1000 }, (_, i) => `k${i}="v"`).join(',');
    await expect(parse(`x{${labels}} 1\n`)).rejects.toThrow('more than 1000 labels');
  });
});

describe('properties', () => {
  const anyText = fc.string({ unit: fc.constantFrom(...'ab \\"\n,{}#=é☃\0') });
  const labels = fc.uniqueArray(fc.tuple(fc.constantFrom('k', 'l', 'long_name', 'a.b'), anyText), {
    selector: ([name]) => name,
  });
  const value = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
    fc.nat().map(String),
    fc.constantFrom('NaN', '+Inf', '-Inf', '0.25'),
  );
  const sample = fc.record({ name: fc.constantFrom('x', 'y:z', 'a.b'), labels, value });

  test('a sample comes through as it was, however the page is cut into chunks', () =>
    fc.assert(
      fc.asyncProperty(sample, fc.integer({ min: 1, max: 40 }), async (given, chunkBytes) => {
        const page = await merge(
          [{ page: formatSample(given), chunkBytes, format: 'text' }],
          `${TEXT};escaping=allow-utf-8`,
        );
        expect(samplesOf(page)).toEqual([{ ...given, labels: [['job', 'a'] as Label, ...given.labels] }]);
      }),
    ));

  test("a line gets the target's labels alike, and is the same series, whether or not it takes the shortcut", () => {
    const names = fc.shuffledSubarray(['job', 'exported_job', 'exported_exported_job', 'k']);
    const inside = fc
      .tuple(names, fc.array(fc.constantFrom('', 'a', 'b'), { minLength: 4 }))
      .map(([chosen, values]) => chosen.map((name, i) => `${name}="${values[i]}"`).join(','));
    return fc.assert(
      fc.asyncProperty(inside, fc.boolean(), async (text, honorLabels) => {
        const [plain, spaced] = [`x{${text}} 1\n`, `x{ ${text} } 1\n`];
        expect(seriesOf(await merge([{ page: plain, honorLabels }]))).toEqual(
          seriesOf(await merge([{ page: spaced, honorLabels }])),
        );
        expect((await parse({ page: plain + spaced, honorLabels })).duplicates).toBe(1);
      }),
    );
  });

  test('whatever the scanner takes, the full grammar takes and reads alike', () => {
    const scanner = new LineScanner();
    const damaged = fc
      .tuple(
        sample,
        fc.constantFrom('', ' 12', ' 1.5'),
        fc.nat(40),
        fc.nat(1),
        fc.oneof(fc.constant(''), fc.constantFrom(...' ,"{}=\\.e-+1x')),
      )
      .map(([given, time, at, cut, added]) => {
        const line = formatSample(given).slice(0, -1).replaceAll('"a.b"=', 'm=') + time;
        return line.slice(0, at) + added + line.slice(at + cut);
      });
    let taken = 0;
    fc.assert(
      fc.property(damaged, fc.constantFrom('text' as const, 'openmetrics' as const), (line, format) => {
        if (!scanner.scan(Buffer.from(`${line}\n`), 0, format)) return;
        taken++;
        const parsed = parseSample(line, format);
        const scanned = [scanner.name(), scanner.labelCount, scanner.value(), scanner.timestamp()];
        expect(scanned).toEqual([
          parsed.name,
          parsed.labels.length,
          numberOf(parsed.value),
          parsed.timestamp && Number(parsed.timestamp),
        ]);
      }),
      { numRuns: 3000 },
    );
    expect(taken).toBeGreaterThan(100);
  });
});
