// Converts a source's stored lines to the output format. Most lines need no change.
import { boundLabelOf, type Family, type LineRange } from '../exposition/family.js';
import type { OutputFormat, Format } from '../exposition/formats.js';
import {
  convertTimestamp,
  escapeLabels,
  formatBound,
  formatSample,
  hasUtf8Name,
  type Label,
  numberOf,
  type Sample,
} from '../exposition/sample.js';
import { type MergedFamily, type Part, writtenName } from './plan.js';

/** If a stored line has no exemplar, only its value and timestamp follow its labels, or its name if it has no labels. */
const TIMESTAMP = /(?<=(?:\}|^[\w:]+) [^ }"\n]+ )[^ }"\n]+(?=\n)/gm;

/** The format of converted lines. The protobuf writer reads either format. */
export function lineFormatOf(family: Family, { format }: OutputFormat): Format {
  return format === 'protobuf' ? family.format : format;
}

/**
 * Prometheus 3 stores le="1" as le="1.0" if the family is a histogram, and does the like with a summary's quantile. If
 * such a family loses its type here, this names the label that the gateway must respell in Prometheus' stead.
 */
function labelToRespell({ type }: Family, merged: MergedFamily, output: OutputFormat): string | undefined {
  const losesType = merged.type === 'unknown' && type !== 'gaugehistogram';
  return losesType && (output.prometheusVersion ?? 0) >= 3 ? boundLabelOf(type) : undefined;
}

function respell(labels: readonly Label[], boundLabel: string | undefined): readonly Label[] {
  if (boundLabel === undefined) return labels;
  return labels.map(([name, value]) => {
    const bound = name === boundLabel ? numberOf(value) : NaN;
    return [name, Number.isNaN(bound) ? value : formatBound(bound)];
  });
}

function keepsExemplars({ type }: MergedFamily, { format }: OutputFormat): boolean {
  return format !== 'text' && type !== 'unknown' && type !== 'gauge';
}

function rangeOf(block: Buffer): LineRange {
  return { block, start: 0, end: block.length };
}

function convertTimestamps({ block, start, end }: LineRange, from: Format, to: Format): LineRange {
  const lines = block.toString('latin1', start, end);
  return rangeOf(
    Buffer.from(
      lines.replace(TIMESTAMP, (timestamp) => convertTimestamp(timestamp, from, to)),
      'latin1',
    ),
  );
}

function convertSample(sample: Sample, { family }: Part, merged: MergedFamily, output: OutputFormat): Sample {
  const { escaping } = output;
  const labels = respell(sample.labels, labelToRespell(family, merged, output));
  const { exemplar } = sample;
  // An escaped name can be longer and push an exemplar past its limit, so such an exemplar is left out.
  const isExemplarWritable = escaping === 'allow-utf-8' || !exemplar?.labels.some(hasUtf8Name);
  return {
    name: writtenName(family, sample.name, escaping),
    labels: family.hasUtf8Names ? escapeLabels(labels, escaping) : labels,
    value: sample.value,
    timestamp:
      sample.timestamp && convertTimestamp(sample.timestamp, family.format, lineFormatOf(family, output)),
    exemplar: keepsExemplars(merged, output) && isExemplarWritable ? exemplar : undefined,
  };
}

interface Converted {
  readonly range: LineRange;
  /** Whether the range may still hold lines that belong to another part of the family. */
  readonly hasOthers: boolean;
}

export function convertRange(
  range: LineRange,
  part: Part,
  merged: MergedFamily,
  output: OutputFormat,
): Converted {
  const { family, sampleNames } = part;
  const format = lineFormatOf(family, output);
  const dropsExemplars = family.hasExemplars && !keepsExemplars(merged, output);
  if (family.hasUtf8Names || dropsExemplars || labelToRespell(family, merged, output) !== undefined) {
    const samples = family.samplesIn(range).filter(({ name }) => sampleNames.includes(name));
    const lines = samples.map((sample) => formatSample(convertSample(sample, part, merged, output)));
    return { range: rangeOf(Buffer.from(lines.join(''))), hasOthers: false };
  }
  const hasOtherUnit = family.hasTimestamps && family.format !== format;
  return {
    range: hasOtherUnit ? convertTimestamps(range, family.format, format) : range,
    hasOthers: sampleNames.length < family.sampleNames.length,
  };
}
