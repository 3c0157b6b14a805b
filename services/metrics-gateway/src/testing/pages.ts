import { negotiate, type Format, type OutputFormat, type WireFormat } from '../exposition/formats.js';
import { parsePage } from '../exposition/parse.js';
import { NO_LIMITS, type Relabeling } from '../exposition/read-rules.js';
import { formatLabels, type Label } from '../exposition/sample.js';
import { parseSample } from '../exposition/syntax.js';
import { PageEncoder } from '../merge/encode.js';
import { selectSeries } from '../merge/filter.js';
import { planPage } from '../merge/plan.js';
import { fitToProtobuf } from '../merge/protobuf-fit.js';
import { parseSelectors } from '../merge/selector.js';
import { checkOpenMetrics } from './strict-openmetrics.js';

export const TEXT = 'text/plain;version=0.0.4';
export const OPENMETRICS = 'application/openmetrics-text;version=1.0.0';

export interface Source {
  page: string | Buffer;
  format?: WireFormat;
  relabeling?: Relabeling;
  job?: string;
  honorLabels?: boolean;
  honorTimestamps?: boolean;
  limits?: Partial<typeof NO_LIMITS>;
  chunkBytes?: number;
}

/** A page that ends in `# EOF` is OpenMetrics unless `format` says otherwise. Its only added label is `job`. */
export function parse(given: Source | string, output?: OutputFormat) {
  const source = typeof given === 'string' ? { page: given } : given;
  const {
    page,
    job = 'a',
    honorLabels = false,
    honorTimestamps = true,
    limits,
    chunkBytes = 2 ** 30,
  } = source;
  const bytes = Buffer.from(page);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, i) =>
    bytes.subarray(i * chunkBytes, (i + 1) * chunkBytes),
  );
  const format = source.format ?? (bytes.includes('# EOF') ? 'openmetrics' : 'text');
  const rules = {
    labels: [['job', job] as const],
    honorLabels,
    honorTimestamps,
    limits: { ...NO_LIMITS, ...limits },
    relabeling: source.relabeling,
    output,
  };
  return parsePage({ format, chunks }, rules);
}

/** Sources are given the jobs a, b, c… */
export async function encodeSources(sources: (Source | string)[], output: OutputFormat, match?: string[]) {
  const selectors = match && (await parseSelectors(match));
  const pages = [];
  for (const [index, source] of sources.entries()) {
    const page = await parse(
      {
        job: 'abcdefgh'[index],
        ...(typeof source === 'string' ? { page: source } : source),
      },
      output,
    );
    pages.push(selectors ? await selectSeries(page, selectors) : page);
  }
  const plan = planPage(output.format === 'protobuf' ? await fitToProtobuf(pages, output) : pages, output);
  const encoder = new PageEncoder(output);
  const bytes = Buffer.concat(Array.from(encoder.encode(plan), (chunk) => Buffer.from(chunk)));
  return { bytes, conflicts: plan.conflicts, duplicates: encoder.duplicates };
}

export async function mergeWithCounts(sources: (Source | string)[], accept = TEXT, match?: string[]) {
  const output = negotiate(accept);
  const { bytes, ...counts } = await encodeSources(sources, output, match);
  await assertValid(String(bytes), output.format as Format);
  return { page: String(bytes), ...counts };
}

export async function merge(sources: (Source | string)[], accept = TEXT, match?: string[]) {
  return (await mergeWithCounts(sources, accept, match)).page;
}

export function lines(...texts: string[]) {
  return texts.map((text) => `${text}\n`).join('');
}

export function samplesOf(page: string, format: Format = 'text') {
  return page
    .split('\n')
    .filter((line) => /^[^#]/.test(line))
    .map((line) => parseSample(line, format));
}

/** Equal for the same labels in any order. An empty value is an absent label. */
function labelsKey(labels: readonly Label[]) {
  return formatLabels(labels.filter(([, value]) => value !== '').sort((a, b) => (a[0] < b[0] ? -1 : 1)));
}

export function seriesOf(page: string, format: Format = 'text') {
  return samplesOf(page, format).map(({ name, labels }) => `${name}{${labelsKey(labels)}}`);
}

/** It parses, OpenMetrics strictly; no header and no sample is repeated; and every type fits its samples. */
export async function assertValid(page: string, format: Format) {
  if (format === 'openmetrics') checkOpenMetrics(page);
  const { families, duplicates } = await parse({ page, format, honorLabels: true });
  const headers = page.match(/^# TYPE (".*"|\S+)/gm) ?? [];
  if (new Set(headers).size < headers.length) throw new Error(`A family is repeated in:\n${page}`);
  if (duplicates > 0) throw new Error(`A series is repeated in:\n${page}`);
  if (families.length !== headers.length || families.some(({ flaw }) => flaw === 'shape')) {
    throw new Error(`The headers do not fit the samples in:\n${page}`);
  }
}
