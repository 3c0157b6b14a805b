// Makes a source's lines right for the page that is being written. Most need nothing.
import type { Run } from '../exposition/family.js';
import type { Dialect, Format } from '../exposition/formats.js';
import {
  convertTimestamp,
  escapeLabels,
  formatSample,
  isForeignLabel,
  type Sample,
} from '../exposition/sample.js';
import { type MergedFamily, type Part, writtenName } from './plan.js';

/** A stored line always has labels, and without an exemplar only its value and timestamp follow them. */
const TIMESTAMP = /(?<=\} [^ }"\n]+ )[^ }"\n]+(?=\n)/g;

function runOf(block: Buffer): Run {
  return { block, start: 0, end: block.length };
}

function convertTimestamps({ block, start, end }: Run, from: Format, to: Format): Run {
  const lines = block.toString('latin1', start, end);
  return runOf(
    Buffer.from(
      lines.replace(TIMESTAMP, (timestamp) => convertTimestamp(timestamp, from, to)),
      'latin1',
    ),
  );
}

function convertSample(
  sample: Sample,
  { family }: Part,
  { escaping, format }: Dialect,
  keepsExemplars: boolean,
): Sample {
  const { exemplar } = sample;
  // An escaped name can be longer and push an exemplar past its limit, so such an exemplar is left out.
  const isExemplarWritable = escaping === 'allow-utf-8' || !exemplar?.labels.some(isForeignLabel);
  return {
    name: writtenName(family, sample.name, escaping),
    labels: family.hasForeignNames ? escapeLabels(sample.labels, escaping) : sample.labels,
    value: sample.value,
    timestamp: sample.timestamp && convertTimestamp(sample.timestamp, family.format, format),
    exemplar: keepsExemplars && isExemplarWritable ? exemplar : undefined,
  };
}

interface Converted {
  readonly run: Run;
  /** Whether the run may still hold lines of the family's other parts. */
  readonly hasOthers: boolean;
}

export function convertRun(run: Run, part: Part, { type }: MergedFamily, dialect: Dialect): Converted {
  const { family, sampleNames } = part;
  const keepsExemplars = dialect.format === 'openmetrics' && type !== 'unknown';
  if (family.hasForeignNames || (family.hasExemplars && !keepsExemplars)) {
    const samples = family.samplesIn(run).filter(({ name }) => sampleNames.includes(name));
    const lines = samples.map((sample) => formatSample(convertSample(sample, part, dialect, keepsExemplars)));
    return { run: runOf(Buffer.from(lines.join(''))), hasOthers: false };
  }
  const hasOtherUnit = family.hasTimestamps && family.format !== dialect.format;
  return {
    run: hasOtherUnit ? convertTimestamps(run, family.format, dialect.format) : run,
    hasOthers: sampleNames.length < family.sampleNames.length,
  };
}
