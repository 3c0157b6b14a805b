import { boundLabelOf, type Exposition } from '../exposition/family.js';
import { FingerprintSet } from '../exposition/fingerprint-set.js';
import type { LineScanner } from '../exposition/line-scanner.js';
import { labelValue } from '../exposition/sample.js';
import type { MergedFamily, Part } from './plan.js';

const identities = new WeakMap<Exposition, string>();

/** Empty for the targets of another gateway, whose series may have any `job` and `instance`. */
function identityOf(source: Exposition): string {
  let identity = identities.get(source);
  if (identity === undefined) {
    identity = `${labelValue(source.labels, 'job')} ${labelValue(source.labels, 'instance')}`.trim();
    identities.set(source, identity);
  }
  return identity;
}

/** A part has no duplicates of its own, and most sources differ in `job` or `instance`, so most families have none. */
export function mayHaveDuplicates({ parts }: MergedFamily): boolean {
  if (parts.some(({ family }) => family.hasUtf8Names)) return true;
  if (parts.length === 1) return false;
  if (parts.some(({ family }) => family.overridesLabels)) return true;
  const distinct = new Set(parts.map(({ source }) => identityOf(source)));
  return distinct.size < parts.length || distinct.has('');
}

/**
 * Accepts only the first sample of each series in a merged family. A histogram or summary is taken whole from the
 * first part that has it, so that the buckets of two sources are never mixed.
 */
export class Deduplicator {
  private readonly series = new FingerprintSet();
  private readonly points = new FingerprintSet();
  private readonly groupsPoints: boolean;
  private readonly innerLabel: Buffer | undefined;
  private point: { readonly high: number; readonly low: number; readonly isFirst: boolean } | undefined;
  /** The series of the line that was admitted last, if the part may have further samples of a series. */
  private repeatable: { readonly high: number; readonly low: number } | undefined;
  private hasRepeats = false;

  constructor({ name, type }: MergedFamily) {
    this.groupsPoints = type !== 'gauge' && type !== 'unknown';
    const label = type === 'stateset' ? name : boundLabelOf(type);
    this.innerLabel = label === undefined ? undefined : Buffer.from(label);
  }

  startPart({ family }: Part): void {
    this.point = this.repeatable = undefined;
    this.hasRepeats = family.hasRepeats;
  }

  admits(line: LineScanner): boolean {
    if (this.groupsPoints && !this.belongsToFirstPoint(line)) return false;
    const [high, low] = [line.nameHigh + line.labelsHigh, line.nameLow + line.labelsLow];
    if (!this.series.add(high, low)) return this.repeatable?.high === high && this.repeatable.low === low;
    if (this.hasRepeats) this.repeatable = { high, low };
    return true;
  }

  private belongsToFirstPoint(line: LineScanner): boolean {
    const label = this.innerLabel ? line.findLabel(this.innerLabel) : -1;
    const high = line.highWithout(label);
    const low = line.lowWithout(label);
    if (this.point?.high !== high || this.point.low !== low) {
      this.point = { high, low, isFirst: this.points.add(high, low) };
    }
    return this.point.isFirst;
  }
}
