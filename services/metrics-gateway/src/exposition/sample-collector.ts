import type { Family } from './family.js';
import { FingerprintSet } from './fingerprint-set.js';
import { scanner } from './line-scanner.js';
import { LineStore } from './line-store.js';
import { markFlaw, PointChecker, type Role, roleOf } from './point-checker.js';
import { formatSample, hasUtf8Names, numberOf, type Sample } from './sample.js';

/** What consecutive samples of one name have in common. */
export interface SampleContext {
  readonly family: Family;
  readonly role: Role;
  readonly checker: PointChecker;
}

/**
 * Checks samples and stores each under its family. Of several samples of one series, only the first is kept,
 * unless they have timestamps: `orderRepeats` decides on those.
 */
export class SampleCollector {
  duplicates = 0;

  private readonly series = new FingerprintSet();
  private context: SampleContext | undefined;

  constructor(
    readonly store = new LineStore(),
    private readonly onFlaw = markFlaw,
  ) {}

  /** Call this before adding samples of another name or family. */
  startSamples(family: Family, sampleName: string): SampleContext {
    const checker = this.context?.checker ?? new PointChecker(family, this.onFlaw);
    checker.moveTo(family);
    family.addSampleName(sampleName);
    return (this.context = { family, role: roleOf(family, sampleName), checker });
  }

  /** Adds the line that was scanned last. The scanner's fingerprint must already include `addedLabels`. */
  addScanned({ family, role, checker }: SampleContext, addedLabels: Buffer, keepTimestamp: boolean): void {
    const line = scanner;
    const isNew = this.recordSeries();
    const isSurelyValid = role === 'plain' || (role === 'total' && line.startsWithDigit());
    const timestamp = line.timestamp();
    checker.check(line, role, isSurelyValid ? 0 : line.value(), timestamp, !isNew);
    if (!this.admit(family, isNew, keepTimestamp && timestamp !== undefined)) return;
    this.store.addScanned(family, line, addedLabels, keepTimestamp ? line.end : line.valueEnd);
  }

  addSample(family: Family, sample: Sample, keepTimestamp: boolean): void {
    const { role, checker } = this.startSamples(family, sample.name);
    scanner.scanSample(sample);
    const isNew = this.recordSeries();
    const timestamp = sample.timestamp === undefined ? undefined : Number(sample.timestamp);
    checker.check(scanner, role, numberOf(sample.value), timestamp, !isNew);
    if (!this.admit(family, isNew, keepTimestamp && timestamp !== undefined)) return;
    // Only a counter or a bucket may have an exemplar on a valid page.
    const exemplar = role === 'total' || role === 'bucket' ? sample.exemplar : undefined;
    family.hasExemplars ||= exemplar !== undefined;
    family.hasUtf8Names ||= hasUtf8Names(sample);
    this.store.addLine(
      family,
      formatSample({ ...sample, timestamp: keepTimestamp ? sample.timestamp : undefined, exemplar }),
    );
  }

  finish(): void {
    this.context?.checker.closePoint();
  }

  private recordSeries(): boolean {
    const { nameHigh, nameLow, labelsHigh, labelsLow } = scanner;
    return this.series.add(nameHigh + labelsHigh, nameLow + labelsLow);
  }

  private admit(family: Family, isNew: boolean, hasTimestamp: boolean): boolean {
    if (!isNew && !hasTimestamp) {
      this.duplicates++;
      return false;
    }
    if (!isNew) family.hasRepeats = true;
    if (hasTimestamp) family.hasTimestamps = true;
    return true;
  }
}
