import type { Format } from './formats.js';
import type { Label, Sample } from './sample.js';
import { parseSample } from './syntax.js';

/** For each type, the suffixes that turn a family's OpenMetrics name into the names of its samples. */
export const SUFFIXES = {
  counter: ['_total', '_created'],
  gauge: [''],
  histogram: ['_bucket', '_count', '_sum', '_created'],
  gaugehistogram: ['_bucket', '_gcount', '_gsum'],
  summary: ['', '_count', '_sum', '_created'],
  info: ['_info'],
  stateset: [''],
  unknown: [''],
} as const satisfies Record<string, readonly string[]>;

export type MetricType = keyof typeof SUFFIXES;

export function isMetricType(word: string): word is MetricType {
  return Object.hasOwn(SUFFIXES, word);
}

/** The suffix that a family's name has in the text format but not in OpenMetrics. */
export function textSuffixOf(type: MetricType): string {
  return type === 'counter' || type === 'info' ? SUFFIXES[type][0] : '';
}

/** The label that tells apart the samples of one histogram or summary. */
export function boundLabelOf(type: MetricType): string | undefined {
  if (type === 'histogram' || type === 'gaugehistogram') return 'le';
  return type === 'summary' ? 'quantile' : undefined;
}

/**
 * How a family breaks the rules of its type. `values`: its values are valid in the text format but not in OpenMetrics.
 * `shape`: its samples fit the type in neither format, as when a histogram has no +Inf bucket.
 */
export type Flaw = 'values' | 'shape';

/** Adjacent whole lines in a block of memory. The lines already have the target's labels. */
export interface LineRange {
  readonly block: Buffer;
  readonly start: number;
  end: number;
}

/** About what it takes to keep the ranges of one series or point in a Map, while a family is put in order. */
export const INDEX_ENTRY_BYTES = 256;

/** Adds lines, by extending the last range if they directly follow it. Use the returned array in place of `ranges`. */
export function appendRange(ranges: LineRange[], block: Buffer, start: number, end: number): LineRange[] {
  // Most families have one range, and a push onto an empty array would allocate room for seventeen.
  if (ranges.length === 0) return [{ block, start, end }];
  const last = ranges[ranges.length - 1];
  if (last?.block === block && last.end === start) last.end = end;
  else ranges.push({ block, start, end });
  return ranges;
}

/** What a family of native histograms has beside its lines. The value of each line is an index into `messages`. */
export interface NativeHistograms {
  readonly isGauge: boolean;
  /** Each is a protobuf Histogram as the source sent it. */
  readonly messages: Buffer[];
  /** The size of all the messages. */
  bytes: number;
}

/** One source's samples of one metric. They are kept as bytes, so that most can be sent on by copying. */
export class Family {
  help = '';
  unit = '';
  sampleNames: string[] = [];
  ranges: LineRange[] = [];
  flaw: Flaw | undefined = undefined;
  hasTimestamps = false;
  hasExemplars = false;
  hasUtf8Names = false;
  /** Whether some series lacks one of the target's labels, or has another value for it. */
  overridesLabels = false;
  /** Whether some series has several samples, each with a timestamp. */
  hasRepeats = false;
  natives: NativeHistograms | undefined = undefined;

  constructor(
    /** The name in the text format, in which a counter's name includes `_total`. */
    readonly name: string,
    readonly type: MetricType,
    /** The format of its lines, which gives the unit of their timestamps. */
    readonly format: Format,
  ) {}

  /** The same metric, with no samples yet. */
  emptyCopy(): Family {
    const empty = { sampleNames: [], ranges: [] };
    return Object.assign(new Family(this.name, this.type, this.format), this, empty);
  }

  addSampleName(name: string): void {
    if (!this.sampleNames.includes(name)) this.sampleNames = this.sampleNames.concat(name);
  }

  addLines(block: Buffer, start: number, end: number): void {
    this.ranges = appendRange(this.ranges, block, start, end);
  }

  samplesIn({ block, start, end }: LineRange): Sample[] {
    const lines = block.toString('utf8', start, end - 1).split('\n');
    return lines.map((line) => parseSample(line, this.format));
  }
}

/** The parsed page of one source. */
export interface Exposition {
  /** The target's labels, which every series has unless its family overrides them. */
  readonly labels: readonly Label[];
  /** Families without samples are left out. */
  readonly families: readonly Family[];
}
