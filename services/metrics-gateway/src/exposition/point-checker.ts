import { boundLabelOf, type Family, type Flaw } from './family.js';
import { FingerprintSet } from './fingerprint-set.js';
import { type LineScanner, scannedName } from './line-scanner.js';
import { LABEL_ALPHABET } from './names.js';

/** The part that a sample plays in its family. */
export type Role = 'plain' | 'total' | 'bucket' | 'quantile' | 'count' | 'sum' | 'info' | 'state';

export function roleOf({ name, type }: Family, sampleName: string): Role {
  if (type === 'counter') return sampleName === name ? 'total' : 'plain';
  if (type === 'info') return 'info';
  if (type === 'stateset') return 'state';
  if (boundLabelOf(type) === undefined || sampleName === `${name}_created`) return 'plain';
  if (sampleName === name) return 'quantile';
  if (sampleName.endsWith('_bucket')) return 'bucket';
  return sampleName.endsWith('count') ? 'count' : 'sum';
}

const LE = Buffer.from('le');
const QUANTILE = Buffer.from('quantile');

/** What OpenMetrics calls a MetricPoint: the samples of a family that differ only in `le`, `quantile` or state. */
class Point {
  isOpen = false;
  high = 0;
  low = 0;
  timestamp: number | undefined = undefined;
  lastBound = NaN;
  lastBucket = 0;
  hasNegativeBound = false;
  count: number | undefined = undefined;
  sum: number | undefined = undefined;

  open(high: number, low: number, timestamp: number | undefined): void {
    this.isOpen = true;
    this.high = high;
    this.low = low;
    this.timestamp = timestamp;
    this.lastBound = NaN;
    this.lastBucket = 0;
    this.hasNegativeBound = false;
    this.count = this.sum = undefined;
  }
}

/** Is told how a family breaks the rules of its type. */
export type OnFlaw = (family: Family, flaw: Flaw, what: string) => void;

/** A marked family is written untyped wherever its type would make the merged page invalid. */
export const markFlaw: OnFlaw = (family, flaw) => {
  if (family.flaw !== 'shape') family.flaw = flaw;
};

/** Checks that samples fit their family's type. */
export class PointChecker {
  private readonly point = new Point();
  private readonly seenPoints = new FingerprintSet();
  private readonly salts = new Map<Family, number>();
  private salt = 0;
  private stateLabel = LE;
  private tracksPoints = false;

  constructor(
    private family: Family,
    private readonly onFlaw: OnFlaw,
  ) {
    this.enter(family);
  }

  /** Call this before a sample that may belong to another family than the previous sample. */
  moveTo(family: Family): void {
    if (family === this.family) return;
    this.closePoint();
    this.enter(family);
  }

  /** `line` gives the series. A duplicate will be dropped, so only its position and timestamp are checked. */
  check(
    line: LineScanner,
    role: Role,
    value: number,
    timestamp: number | undefined,
    isDuplicate: boolean,
  ): void {
    const label = this.findInnerLabel(line, role);
    if (this.tracksPoints) this.trackPoint(line, label, timestamp, isDuplicate);
    if (isDuplicate || role === 'plain') return;
    if (role === 'bucket') this.checkBucket(line, label, value);
    else if (role === 'quantile') this.checkQuantile(line, label, value);
    else if (role === 'sum') this.checkSum(value);
    else if (role === 'state' && label < 0) this.reportFlaw('shape', 'has a sample without its state label');
    else if (role === 'state' && value !== 0 && value !== 1)
      this.reportFlaw('values', 'has a state that is not 0 or 1');
    else if (role === 'info' && value !== 1) this.reportFlaw('values', 'has a value that is not 1');
    else if (!(value >= 0)) this.reportFlaw('values', 'has a count that is negative or NaN');
    if (role === 'count') this.point.count = value;
  }

  closePoint(): void {
    const { point } = this;
    if (!point.isOpen) return;
    point.isOpen = false;
    const { type } = this.family;
    if (type !== 'histogram' && type !== 'gaugehistogram') return;
    const { count, sum } = point;
    if (point.lastBound !== Infinity) this.reportFlaw('shape', 'has no +Inf bucket');
    if (count !== undefined && count !== point.lastBucket)
      this.reportFlaw('shape', 'has a count unlike its +Inf bucket');
    if ((count === undefined) !== (sum === undefined))
      this.reportFlaw('values', 'has only one of a sum and a count');
    if (sum === undefined) return;
    if (type === 'histogram' && point.hasNegativeBound)
      this.reportFlaw('values', 'has negative buckets and a sum');
    if (sum < 0 && !point.hasNegativeBound)
      this.reportFlaw('values', 'has a negative sum without negative buckets');
  }

  private enter(family: Family): void {
    this.family = family;
    this.tracksPoints = family.format === 'openmetrics' || boundLabelOf(family.type) !== undefined;
    if (!this.tracksPoints) return;
    // One set holds the points of all families, so each family mixes its own salt into the fingerprints.
    this.salt = this.salts.get(family) ?? Math.imul(this.salts.size + 1, 0x9e3779b1);
    this.salts.set(family, this.salt);
    if (family.type === 'stateset') this.stateLabel = Buffer.from(scannedName(family.name, LABEL_ALPHABET));
  }

  private findInnerLabel(line: LineScanner, role: Role): number {
    if (role === 'bucket') return line.findLabel(LE);
    if (role === 'quantile') return line.findLabel(QUANTILE);
    return role === 'state' ? line.findLabel(this.stateLabel) : -1;
  }

  private trackPoint(
    line: LineScanner,
    label: number,
    timestamp: number | undefined,
    isDuplicate: boolean,
  ): void {
    const { point } = this;
    const high = line.highWithout(label) ^ this.salt;
    const low = line.lowWithout(label);
    if (point.isOpen && high === point.high && low === point.low) {
      if (timestamp !== point.timestamp) this.checkTime(timestamp, isDuplicate);
      return;
    }
    this.closePoint();
    if (!this.seenPoints.add(high, low))
      this.reportFlaw('shape', 'has samples with the same labels that are not together');
    point.open(high, low, timestamp);
  }

  private checkTime(timestamp: number | undefined, isDuplicate: boolean): void {
    const { point, family } = this;
    if (timestamp === undefined || point.timestamp === undefined) {
      this.reportFlaw('values', 'has timestamps on only some samples with the same labels');
    } else if (timestamp < point.timestamp && family.type !== 'info') {
      this.reportFlaw('values', 'has timestamps that go back');
    } else if (!isDuplicate && boundLabelOf(family.type) === 'le') {
      this.reportFlaw('values', 'has a histogram whose samples differ in time');
    }
    point.timestamp = timestamp;
  }

  private checkBucket(line: LineScanner, label: number, value: number): void {
    const { point } = this;
    const bound = label < 0 ? NaN : line.labelNumber(label);
    if (Number.isNaN(bound)) this.reportFlaw('shape', 'has a bucket without a number in le');
    if (bound === Infinity && line.labelText(label) !== '+Inf')
      this.reportFlaw('values', 'spells +Inf another way');
    if (bound <= point.lastBound) this.reportFlaw('shape', 'has buckets that are out of order');
    if (!(value >= point.lastBucket))
      this.reportFlaw('shape', 'has a bucket that holds less than the one before');
    point.hasNegativeBound ||= bound < 0;
    point.lastBound = bound;
    point.lastBucket = value;
  }

  private checkQuantile(line: LineScanner, label: number, value: number): void {
    const quantile = label < 0 ? NaN : line.labelNumber(label);
    if (!(quantile >= 0 && quantile <= 1))
      this.reportFlaw('shape', 'has a sample without a quantile from 0 to 1');
    if (value < 0) this.reportFlaw('values', 'has a negative quantile');
  }

  private checkSum(value: number): void {
    const mayBeNegative = this.family.type === 'gaugehistogram';
    if (Number.isNaN(value) || (value < 0 && !mayBeNegative))
      this.reportFlaw('values', 'has a sum that is negative or NaN');
    this.point.sum = value;
  }

  private reportFlaw(flaw: Flaw, what: string): void {
    this.onFlaw(this.family, flaw, what);
  }
}
