import { quote } from '#libs/service';
import { malformed, ScrapeFailure } from './failure.js';
import type { OutputFormat } from './formats.js';
import { type Label, labelValue, type Sample, takeFreeName } from './sample.js';
import { MAX_LABELS } from './syntax.js';

/** The limits are named as in Prometheus. Infinity means no limit. */
export interface Limits {
  readonly bodySizeLimit: number;
  readonly sampleLimit: number;
  readonly labelLimit: number;
  readonly labelNameLengthLimit: number;
  readonly labelValueLengthLimit: number;
}

export const NO_LIMITS: Limits = {
  bodySizeLimit: Infinity,
  sampleLimit: Infinity,
  labelLimit: Infinity,
  labelNameLengthLimit: Infinity,
  labelValueLengthLimit: Infinity,
};

/** A list of Prometheus' relabeling rules. */
export interface Relabeling {
  /** Changes the labels in place, and returns whether they are kept. */
  apply(labels: Map<string, string>): boolean;
  /** True if the rules change nothing, and keep or drop by `__name__` alone. */
  readonly onlyFiltersNames: boolean;
}

/** What is done to a source's samples as they are read. */
export interface ReadRules {
  /** The labels to add: `job`, `instance` and the configured labels. There must be at least one. */
  readonly labels: readonly Label[];
  readonly honorLabels: boolean;
  readonly honorTimestamps: boolean;
  readonly limits: Limits;
  /** The target's `metric_relabel_configs`. */
  readonly relabeling?: Relabeling | undefined;
  /** How the samples will be written. Native histograms are kept only for protobuf. */
  readonly output?: OutputFormat | undefined;
}

/** The rules for pages that the gateway writes itself. */
export function ownPageRules(labels: readonly Label[]): ReadRules {
  return { labels, honorLabels: false, honorTimestamps: true, limits: NO_LIMITS };
}

/** Whether a sample whose labels are all in `ownNames` needs no label renamed, and cannot exceed a label limit. */
export function onlyAddsLabels(
  { labels, limits, relabeling }: ReadRules,
  ownNames: readonly string[],
): boolean {
  return (
    !relabeling &&
    limits.labelNameLengthLimit === Infinity &&
    limits.labelValueLengthLimit === Infinity &&
    labels.length + ownNames.length < Math.min(limits.labelLimit, MAX_LABELS) &&
    labels.every(([name]) => !ownNames.includes(name))
  );
}

/** Whether the labels of a finished sample differ from the target's in one of the target's names. */
export function overridesAny(served: readonly Label[], { labels }: ReadRules): boolean {
  return labels.some(([name, value]) => labelValue(served, name) !== value);
}

/**
 * Returns the target's labels followed by the source's. If both have a label of one name, the source's label wins
 * with `honorLabels`, and otherwise gets the prefix `exported_`.
 */
export function withTargetLabels(own: readonly Label[], { labels: added, honorLabels }: ReadRules): Label[] {
  const isConflicting = ([name]: Label): boolean => added.some((label) => label[0] === name);
  const kept = own.filter((label) => label[1] !== '' || !isConflicting(label));
  if (honorLabels) return [...added.filter(([name]) => labelValue(kept, name) === ''), ...kept];
  if (!kept.some(isConflicting)) return [...added, ...kept];

  const present = kept.filter(([, value]) => value !== '');
  const taken = new Set([...added, ...present].map(([name]) => name));
  // Prometheus renames the shortest names first.
  const conflicting = present.filter(isConflicting).sort((a, b) => a[0].length - b[0].length);
  const renamed = conflicting.map(([name, value]): Label => [takeFreeName(name, taken), value]);
  return [...added, ...renamed, ...present.filter((label) => !isConflicting(label))];
}

/** Returns undefined if the rules drop the sample. */
export function relabelSample(sample: Sample, relabeling: Relabeling): Sample | undefined {
  const labels = new Map([['__name__', sample.name], ...sample.labels.filter(([, value]) => value !== '')]);
  if (!relabeling.apply(labels) || labels.size === 0) return undefined;
  const name = labels.get('__name__');
  if (name === undefined)
    throw malformed(`metric_relabel_configs leave ${quote(sample.name)} without a name`);
  labels.delete('__name__');
  return { ...sample, name, labels: [...labels] };
}

export function checkBodySize(bytes: number, { bodySizeLimit }: Limits): void {
  if (bytes <= bodySizeLimit) return;
  throw new ScrapeFailure(
    'BODY_SIZE_LIMIT',
    `the page is larger than body_size_limit, ${bodySizeLimit} bytes`,
  );
}

/** Checks the labels as the source sent them, or as relabeling left them. The metric's name counts as a label value. */
export function checkLabelLengths({ name, labels }: Sample, limits: Limits): void {
  const { labelNameLengthLimit: nameLimit, labelValueLengthLimit: valueLimit } = limits;
  if (nameLimit === Infinity && valueLimit === Infinity) return;
  const present = labels.filter(([, value]) => value !== '');
  if (present.some((label) => Buffer.byteLength(label[0]) > nameLimit)) {
    const message = `${quote(name)} has a label name longer than label_name_length_limit, ${nameLimit} bytes`;
    throw new ScrapeFailure('LABEL_NAME_LENGTH_LIMIT', message);
  }
  if ([name, ...present.map((label) => label[1])].some((value) => Buffer.byteLength(value) > valueLimit)) {
    const message = `${quote(name)} has a name or label value longer than label_value_length_limit, ${valueLimit} bytes`;
    throw new ScrapeFailure('LABEL_VALUE_LENGTH_LIMIT', message);
  }
}

/** Checks the labels as they will be served. As in Prometheus, the metric's name counts as a label. */
export function checkLabelCount({ name, labels }: Sample, { labelLimit }: Limits): void {
  if (labels.length > MAX_LABELS) {
    throw new ScrapeFailure('LABEL_LIMIT', `${quote(name)} has more than ${MAX_LABELS} labels`);
  }
  if (labels.length < labelLimit || labels.filter(([, value]) => value !== '').length < labelLimit) return;
  throw new ScrapeFailure('LABEL_LIMIT', `${quote(name)} has more labels than label_limit, ${labelLimit}`);
}
