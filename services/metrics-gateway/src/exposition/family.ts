import type { Format } from './formats.js';
import type { Label, Sample } from './sample.js';
import { parseSample } from './syntax.js';

/** What follows a family's OpenMetrics name in the names of its samples. */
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

/** What a family's name has in text, and lacks in OpenMetrics. */
export function textSuffixOf(type: MetricType): string {
  return type === 'counter' || type === 'info' ? SUFFIXES[type][0] : '';
}

/** The label that tells apart the samples of one histogram or summary. */
export function boundLabelOf(type: MetricType): string | undefined {
  if (type === 'histogram' || type === 'gaugehistogram') return 'le';
  return type === 'summary' ? 'quantile' : undefined;
}

/** `values`: text allows it, and OpenMetrics does not. `shape`: it is not of its type in either format. */
export type Flaw = 'values' | 'shape';

/** Whole lines, with the target's labels already in them. */
export interface Run {
  readonly block: Buffer;
  readonly start: number;
  end: number;
}

/** Extends the last run if the lines follow it. It may change `runs`, or give another array. */
export function withLines(runs: Run[], block: Buffer, start: number, end: number): Run[] {
  // A first push would reserve room for seventeen.
  if (runs.length === 0) return [{ block, start, end }];
  const last = runs[runs.length - 1];
  if (last?.block === block && last.end === start) last.end = end;
  else runs.push({ block, start, end });
  return runs;
}

/** One source's samples of one metric. They are kept as bytes, so that most can be sent on by copying. */
export class Family {
  help = '';
  unit = '';
  sampleNames: string[] = [];
  runs: Run[] = [];
  flaw: Flaw | undefined = undefined;
  hasTimestamps = false;
  hasExemplars = false;
  hasForeignNames = false;
  /** Whether a label of the source took the place of one of the target's. */
  overridesLabels = false;

  constructor(
    /** As text names it: a counter's has its `_total`. */
    readonly name: string,
    readonly type: MetricType,
    /** The format of its lines, which gives the unit of their timestamps. */
    readonly format: Format,
  ) {}

  /** The same metric, with no samples yet. */
  emptyCopy(): Family {
    const empty = { sampleNames: [], runs: [] };
    return Object.assign(new Family(this.name, this.type, this.format), this, empty);
  }

  addSampleName(name: string): void {
    if (!this.sampleNames.includes(name)) this.sampleNames = this.sampleNames.concat(name);
  }

  addLines(block: Buffer, start: number, end: number): void {
    this.runs = withLines(this.runs, block, start, end);
  }

  samplesIn({ block, start, end }: Run): Sample[] {
    const lines = block.toString('utf8', start, end - 1).split('\n');
    return lines.map((line) => parseSample(line, this.format));
  }
}

/** What one read of one source gave. */
export interface Exposition {
  /** The target's labels, which every series has unless its family overrides them. */
  readonly labels: readonly Label[];
  /** Only those with samples. */
  readonly families: readonly Family[];
}
