// Decides which families the merged page has, and under which name and type. It reads no sample.
import {
  boundLabelOf,
  type Exposition,
  type Family,
  type MetricType,
  SUFFIXES,
  textSuffixOf,
} from '../exposition/family.js';
import type { OutputFormat } from '../exposition/formats.js';
import { type Escaping, escapeName, LABEL_ALPHABET, METRIC_ALPHABET } from '../exposition/names.js';

/** The samples of one source's family that go under one header. */
export interface Part {
  /** The header's name. */
  readonly name: string;
  readonly type: MetricType;
  readonly source: Exposition;
  readonly family: Family;
  /** Some or all of the family's sample names. */
  readonly sampleNames: readonly string[];
}

export interface MergedFamily {
  readonly name: string;
  type: MetricType;
  /** In the order of the sources. */
  readonly parts: Part[];
}

export interface Plan {
  readonly families: Iterable<MergedFamily>;
  /** How many names lost their type because another family has the name too. */
  readonly conflicts: number;
}

/** A sample's name on the page. Only escaping ever changes it. */
export function writtenName(family: Family, sampleName: string, escaping: Escaping): string {
  if (!family.hasUtf8Names) return sampleName;
  const stem = sampleName.startsWith(family.name) ? family.name : sampleName;
  return escapeName(stem, METRIC_ALPHABET, escaping) + sampleName.slice(stem.length);
}

/** Makes a separate part, with its own header, of each sample name. */
function splitByName(part: Part, type: MetricType, { escaping }: OutputFormat): Part[] {
  return part.sampleNames.map((sampleName) => ({
    ...part,
    name: writtenName(part.family, sampleName, escaping),
    type,
    sampleNames: [sampleName],
  }));
}

/** Text and protobuf have the same types. */
function textParts(whole: Part, output: OutputFormat): Part[] {
  const { family, type, sampleNames } = whole;
  if (type === 'info' || type === 'stateset' || type === 'gaugehistogram')
    return splitByName(whole, 'gauge', output);
  const created = sampleNames.filter((name) => name !== family.name && name.endsWith('_created'));
  if (created.length === 0) return [whole];
  const others = sampleNames.filter((name) => !created.includes(name));
  const gauges = splitByName({ ...whole, sampleNames: created }, 'gauge', output);
  return others.length === 0 ? gauges : [{ ...whole, sampleNames: others }, ...gauges];
}

function openMetricsParts(whole: Part, output: OutputFormat): Part[] {
  const { name, type, family } = whole;
  const suffix = textSuffixOf(type);
  // A state is a label named after its family, and the two alphabets escape differently.
  const losesStates =
    type === 'stateset' && escapeName(family.name, LABEL_ALPHABET, output.escaping) !== name;
  if (family.flaw || losesStates || !family.name.endsWith(suffix) || name === suffix) {
    return splitByName(whole, 'unknown', output);
  }
  return [suffix === '' ? whole : { ...whole, name: name.slice(0, -suffix.length) }];
}

function partsOf(source: Exposition, family: Family, output: OutputFormat): Part[] {
  const name = writtenName(family, family.name, output.escaping);
  const whole = { name, type: family.type, source, family, sampleNames: family.sampleNames };
  if (family.flaw === 'shape') return splitByName(whole, 'unknown', output);
  return output.format === 'openmetrics' ? openMetricsParts(whole, output) : textParts(whole, output);
}

/** Whether the header also covers samples with other names, such as `x_bucket` under the header `x`. */
function isCompound({ type }: Part, { format }: OutputFormat): boolean {
  return boundLabelOf(type) !== undefined || (format === 'openmetrics' && textSuffixOf(type) !== '');
}

function claimedNames(part: Part, output: OutputFormat): string[] {
  // A protobuf family holds its samples itself, so no suffix is needed to find them.
  if (!isCompound(part, output) || output.format === 'protobuf') return [part.name];
  const suffixes = SUFFIXES[part.type].filter((suffix) => output.format !== 'text' || suffix !== '_created');
  return [part.name, ...suffixes.map((suffix) => part.name + suffix)];
}

/** The names that more than one header would claim. */
function conflictingNames(parts: readonly Part[], output: OutputFormat): Set<string> {
  const claimants = new Map<string, Part>();
  const conflicting = new Set<string>();
  for (const part of parts) {
    if (part.family.natives) continue;
    const claimant = claimants.get(part.name);
    if (claimant?.name === part.name && claimant.type === part.type) continue;
    for (const name of claimedNames(part, output)) {
      const first = claimants.get(name) ?? part;
      claimants.set(name, first);
      if (first.name !== part.name || first.type !== part.type) conflicting.add(name);
    }
  }
  return conflicting;
}

/**
 * Parts with one key share a header. Native histograms cannot be written untyped, and Prometheus 2 takes a family for
 * native or classic by its first metric, so they have a protobuf family of their own even if another has their name.
 */
function headerKeyOf(part: Part, output: OutputFormat): string {
  const { natives } = part.family;
  if (output.format !== 'protobuf') return part.name;
  if (natives) return `${natives.isGauge ? 'native-gauge' : 'native'} ${part.name}`;
  return `${isCompound(part, output) ? part.type : 'scalar'} ${part.name}`;
}

/** No sample is lost or renamed. Where families conflict, they are written untyped. */
export function planPage(sources: readonly Exposition[], output: OutputFormat): Plan {
  const parts = sources.flatMap((source) =>
    source.families.flatMap((family) => partsOf(source, family, output)),
  );
  const conflicting = conflictingNames(parts, output);
  const mustSplit = (part: Part): boolean =>
    conflicting.size > 0 &&
    isCompound(part, output) &&
    claimedNames(part, output).some((name) => conflicting.has(name));

  const families = new Map<string, MergedFamily>();
  const addPart = (part: Part): void => {
    const key = headerKeyOf(part, output);
    const merged = families.get(key);
    if (!merged) return void families.set(key, { name: part.name, type: part.type, parts: [part] });
    merged.parts.push(part);
    if (merged.type !== part.type) merged.type = 'unknown';
  };
  for (const part of parts) {
    if (mustSplit(part)) splitByName(part, 'unknown', output).forEach(addPart);
    else addPart(part);
  }
  return { families: families.values(), conflicts: conflicting.size };
}
