import { boundLabelOf, type Exposition } from '../exposition/family.js';
import { FingerprintSet } from '../exposition/fingerprint-set.js';
import type { LineScanner } from '../exposition/line-scanner.js';
import { labelValue } from '../exposition/sample.js';
import type { MergedFamily } from './plan.js';

const identities = new WeakMap<Exposition, string>();

function identityOf(source: Exposition): string {
  let identity = identities.get(source);
  if (identity === undefined) {
    identity = JSON.stringify([labelValue(source.labels, 'job'), labelValue(source.labels, 'instance')]);
    identities.set(source, identity);
  }
  return identity;
}

/** Each part holds a series once, and most sources differ in `job` or `instance`, so most families need no look. */
export function mayHaveDuplicates({ parts }: MergedFamily): boolean {
  if (parts.some(({ family }) => family.hasForeignNames)) return true;
  if (parts.length === 1) return false;
  if (parts.some(({ family }) => family.overridesLabels)) return true;
  return new Set(parts.map(({ source }) => identityOf(source))).size < parts.length;
}

/** Lets through the first of each series of one merged family, and the first part's of each histogram or summary. */
export class FirstComers {
  private readonly series = new FingerprintSet();
  private readonly points = new FingerprintSet();
  private readonly groupsPoints: boolean;
  private readonly innerLabel: Buffer | undefined;
  private point: { readonly high: number; readonly low: number; readonly isFirst: boolean } | undefined;

  constructor({ name, type }: MergedFamily) {
    this.groupsPoints = type !== 'gauge' && type !== 'unknown';
    const label = type === 'stateset' ? name : boundLabelOf(type);
    this.innerLabel = label === undefined ? undefined : Buffer.from(label);
  }

  startPart(): void {
    this.point = undefined;
  }

  admits(line: LineScanner): boolean {
    if (this.groupsPoints && !this.isOfFirstPoint(line)) return false;
    return this.series.add(line.nameHigh + line.labelsHigh, line.nameLow + line.labelsLow);
  }

  private isOfFirstPoint(line: LineScanner): boolean {
    const label = this.innerLabel ? line.findLabel(this.innerLabel) : -1;
    const high = line.highWithout(label);
    const low = line.lowWithout(label);
    if (this.point?.high !== high || this.point.low !== low) {
      this.point = { high, low, isFirst: this.points.add(high, low) };
    }
    return this.point.isFirst;
  }
}
