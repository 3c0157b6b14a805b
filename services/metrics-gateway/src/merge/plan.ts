// Decides which families the merged page has, and under which name and type. It reads no sample.
import type { Pacer } from '#libs/service/pacer';
import {
  boundLabelOf,
  type Exposition,
  type Family,
  type MetricType,
  SUFFIXES,
  textSuffixOf,
} from '../exposition/family.js';
import type { Dialect } from '../exposition/formats.js';
import { type Escaping, escapeName, LABEL_ALPHABET, METRIC_ALPHABET } from '../exposition/names.js';

/** The samples of one source's family that go under one header. */
export interface Part {
  /** The header's name. */
  readonly name: string;
  readonly type: MetricType;
  readonly source: Exposition;
  readonly family: Family;
  /** Some or all of the family's. */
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
  if (!family.hasForeignNames) return sampleName;
  const stem = sampleName.startsWith(family.name) ? family.name : sampleName;
  return escapeName(stem, METRIC_ALPHABET, escaping) + sampleName.slice(stem.length);
}

/** Each sample name as a family of its own. */
function scatter(part: Part, type: MetricType, { escaping }: Dialect): Part[] {
  return part.sampleNames.map((sampleName) => ({
    ...part,
    name: writtenName(part.family, sampleName, escaping),
    type,
    sampleNames: [sampleName],
  }));
}

function textParts(whole: Part, dialect: Dialect): Part[] {
  const { family, type, sampleNames } = whole;
  if (type === 'info' || type === 'stateset' || type === 'gaugehistogram')
    return scatter(whole, 'gauge', dialect);
  const created = sampleNames.filter((name) => name !== family.name && name.endsWith('_created'));
  if (created.length === 0) return [whole];
  const others = sampleNames.filter((name) => !created.includes(name));
  const gauges = scatter({ ...whole, sampleNames: created }, 'gauge', dialect);
  return others.length === 0 ? gauges : [{ ...whole, sampleNames: others }, ...gauges];
}

function openMetricsParts(whole: Part, dialect: Dialect): Part[] {
  const { name, type, family } = whole;
  const suffix = textSuffixOf(type);
  // A state is a label named after its family, and the two alphabets escape differently.
  const losesStates =
    type === 'stateset' && escapeName(family.name, LABEL_ALPHABET, dialect.escaping) !== name;
  if (family.flaw || losesStates || !family.name.endsWith(suffix) || name === suffix) {
    return scatter(whole, 'unknown', dialect);
  }
  return [suffix === '' ? whole : { ...whole, name: name.slice(0, -suffix.length) }];
}

function partsOf(source: Exposition, family: Family, dialect: Dialect): Part[] {
  const name = writtenName(family, family.name, dialect.escaping);
  const whole = { name, type: family.type, source, family, sampleNames: family.sampleNames };
  if (family.flaw === 'shape') return scatter(whole, 'unknown', dialect);
  return dialect.format === 'text' ? textParts(whole, dialect) : openMetricsParts(whole, dialect);
}

/** Whether a reader of the format takes other names than the header's to be this part's. */
function isCompound({ type }: Part, { format }: Dialect): boolean {
  return boundLabelOf(type) !== undefined || (format === 'openmetrics' && textSuffixOf(type) !== '');
}

function claimedNames(part: Part, dialect: Dialect): string[] {
  if (!isCompound(part, dialect)) return [part.name];
  const suffixes = SUFFIXES[part.type].filter((suffix) => dialect.format !== 'text' || suffix !== '_created');
  return [part.name, ...suffixes.map((suffix) => part.name + suffix)];
}

/** The names that more than one header would claim. */
async function contestedNames(parts: readonly Part[], dialect: Dialect, pacer: Pacer): Promise<Set<string>> {
  const claimants = new Map<string, Part>();
  const contested = new Set<string>();
  await pacer.each(parts, (part) => {
    const twin = claimants.get(part.name);
    if (twin?.name === part.name && twin.type === part.type) return;
    for (const name of claimedNames(part, dialect)) {
      const first = claimants.get(name) ?? part;
      claimants.set(name, first);
      if (first.name !== part.name || first.type !== part.type) contested.add(name);
    }
  });
  return contested;
}

/** No sample is lost or renamed: where families clash, the types give way. */
export async function planPage(
  sources: readonly Exposition[],
  dialect: Dialect,
  pacer: Pacer,
): Promise<Plan> {
  const parts: Part[] = [];
  for (const source of sources) {
    await pacer.each(source.families, (family) => parts.push(...partsOf(source, family, dialect)));
  }
  const contested = await contestedNames(parts, dialect, pacer);
  const mustScatter = (part: Part): boolean =>
    contested.size > 0 &&
    isCompound(part, dialect) &&
    claimedNames(part, dialect).some((name) => contested.has(name));

  const families = new Map<string, MergedFamily>();
  const file = (part: Part): void => {
    const merged = families.get(part.name);
    if (!merged) return void families.set(part.name, { name: part.name, type: part.type, parts: [part] });
    merged.parts.push(part);
    if (merged.type !== part.type) merged.type = 'unknown';
  };
  await pacer.each(parts, (part) =>
    mustScatter(part) ? scatter(part, 'unknown', dialect).forEach(file) : file(part),
  );
  return { families: families.values(), conflicts: contested.size };
}
