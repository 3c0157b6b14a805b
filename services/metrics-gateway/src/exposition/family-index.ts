import { quote } from '#libs/service';
import { malformed } from './failure.js';
import {
  Family,
  isMetricType,
  type MetricType,
  type NativeHistograms,
  SUFFIXES,
  textSuffixOf,
} from './family.js';
import type { Format } from './formats.js';
import { METRIC_ALPHABET, quoteIfNeeded } from './names.js';
import type { Metadata } from './syntax.js';

/** Each name takes far more heap than it takes bytes on the page, so the body size limit is not enough. */
const MAX_METRIC_NAMES = 200_000;

function checkNameCount(count: number): void {
  if (count >= MAX_METRIC_NAMES) throw malformed(`the page has more than ${MAX_METRIC_NAMES} metric names`);
}

function typeOf(text: string, format: Format): MetricType {
  const word = text.trim().toLowerCase();
  if (word === 'untyped') return 'unknown';
  if (!isMetricType(word)) throw malformed(`${quote(text)} is not a metric type`);
  const isInText = word === 'counter' || word === 'gauge' || word === 'histogram' || word === 'summary';
  return isInText || format === 'openmetrics' ? word : 'unknown';
}

/**
 * Finds the family of each sample. Prometheus reads samples without regard to headers, so headers may be repeated, missing
 * or wrong, and families may be scattered. A sample that no header covers is untyped, and a name that is declared with
 * two types is two families.
 */
export class FamilyIndex {
  /** Each family, and the name under which the page gives its HELP and UNIT. */
  private readonly headerNames = new Map<Family, string>();
  private readonly byKindAndName = new Map<string, Family>();
  private readonly bySampleName = new Map<string, Family>();
  private readonly helps = new Map<string, string>();
  private readonly units = new Map<string, string>();

  constructor(private readonly format: Format) {}

  declare({ keyword, name, text }: Metadata): void {
    if (keyword !== 'TYPE') {
      const texts = keyword === 'HELP' ? this.helps : this.units;
      checkNameCount(texts.size);
      texts.set(name, text);
      return;
    }
    const type = typeOf(text, this.format);
    if (this.format === 'text') return this.declareType(name, type);
    const suffix = textSuffixOf(type);
    // Many exporters name a counter x_total in its header, as the text format does.
    const stems = suffix !== '' && name.endsWith(suffix) ? [name, name.slice(0, -suffix.length)] : [name];
    for (const stem of stems) {
      const family = this.open(stem + suffix, type, name);
      for (const ending of SUFFIXES[type]) this.bySampleName.set(stem + ending, family);
    }
  }

  /** Declares a family that is named as in text and protobuf, where `_created` belongs to no other family. */
  declareType(name: string, type: MetricType): void {
    const family = this.open(name, type, name);
    this.bySampleName.set(type === 'histogram' ? `${name}_bucket` : name, family);
    if (type !== 'histogram' && type !== 'summary') return;
    this.bySampleName.set(`${name}_count`, family).set(`${name}_sum`, family);
  }

  /** Returns the list to which the family's messages are to be added. */
  declareNative(name: string, isGauge: boolean): NativeHistograms {
    const fresh = { isGauge, messages: [], bytes: 0 };
    const family = this.open(name, 'unknown', name, fresh);
    this.bySampleName.set(name, family);
    return family.natives ?? fresh;
  }

  isDeclared(sampleName: string): boolean {
    return this.bySampleName.has(sampleName);
  }

  familyOf(sampleName: string): Family {
    const family = this.bySampleName.get(sampleName) ?? this.open(sampleName, 'unknown', sampleName);
    // In OpenMetrics, Go's client writes a gauge x and then a counter x, each with a HELP of its own.
    if (family.ranges.length === 0) this.describe(family);
    return family;
  }

  /** The family of a sample that relabeling has renamed. The type stays if the sample keeps its suffix. */
  familyOfRenamed(from: Family, oldName: string, newName: string): Family {
    const headerName = this.headerNames.get(from) ?? from.name;
    if (from.natives) return this.open(newName, 'unknown', headerName, from.natives);
    const suffix = oldName.slice(from.name.length);
    const stem = newName.slice(0, newName.length - suffix.length);
    return oldName.startsWith(from.name) && newName.endsWith(suffix) && stem !== ''
      ? this.open(stem, from.type, headerName)
      : this.open(newName, 'unknown', headerName);
  }

  /** Returns the families that have samples, in the order in which they appeared. */
  finish(): Family[] {
    const families = [...this.headerNames.keys()].filter(({ ranges }) => ranges.length > 0);
    for (const family of families) this.describe(family);
    return families;
  }

  private describe(family: Family): void {
    const name = this.headerNames.get(family) ?? family.name;
    family.help ||= this.helps.get(name) ?? '';
    family.unit ||= this.units.get(name) ?? '';
  }

  private open(name: string, type: MetricType, headerName: string, natives?: NativeHistograms): Family {
    // Relabeling may give native histograms of two families one name, and each family has its own list of messages.
    const kind = natives ? `native ${natives.isGauge} ${quoteIfNeeded(headerName, METRIC_ALPHABET)}` : type;
    const key = `${kind} ${name}`;
    let family = this.byKindAndName.get(key);
    if (!family) {
      checkNameCount(this.byKindAndName.size);
      family = new Family(name, type, this.format);
      family.natives = natives;
      this.byKindAndName.set(key, family);
      this.headerNames.set(family, headerName);
    }
    return family;
  }
}
