import { quote } from '#libs/service';
import { malformed } from './failure.js';
import type { Family } from './family.js';
import { FingerprintSet } from './fingerprint-set.js';
import { scanner } from './line-scanner.js';
import { LineStore } from './line-store.js';
import { PointChecker, type Role, roleOf } from './point-checker.js';
import { formatSample, hasForeignNames, numberOf, type Sample } from './sample.js';

/** The samples that follow, until told otherwise. */
export interface Heading {
  readonly family: Family;
  readonly role: Role;
  readonly checker: PointChecker;
}

/** Checks samples and files them under their families, keeping the first of each series. */
export class Collector {
  duplicates = 0;
  readonly store = new LineStore();

  private readonly series = new FingerprintSet();
  private heading: Heading | undefined;

  /** Says whose the next samples are. */
  turnTo(family: Family, sampleName: string): Heading {
    const checker = this.heading?.checker ?? new PointChecker(family);
    checker.moveTo(family);
    family.addSampleName(sampleName);
    return (this.heading = { family, role: roleOf(family, sampleName), checker });
  }

  /** Takes the line that the scanner is on. Its fingerprint must already count `addedLabels`. */
  addScanned({ family, role, checker }: Heading, addedLabels: Buffer, keepTimestamp: boolean): void {
    const line = scanner;
    const isNew = this.noteSeries();
    const isSurelyValid = role === 'plain' || (role === 'total' && line.startsWithDigit());
    const timestamp = line.timestamp();
    checker.check(line, role, isSurelyValid ? 0 : line.value(), timestamp, !isNew);
    if (!isNew) return;
    family.hasTimestamps ||= keepTimestamp && timestamp !== undefined;
    this.store.addScanned(family, line, addedLabels, keepTimestamp ? line.end : line.valueEnd);
  }

  addSample(family: Family, sample: Sample, keepTimestamp: boolean): void {
    const { role, checker } = this.turnTo(family, sample.name);
    if (sample.exemplar && role !== 'total' && role !== 'bucket') {
      throw malformed(`${quote(sample.name)} has an exemplar, which only a counter or a bucket may have`);
    }
    scanner.scanSample(sample);
    const isNew = this.noteSeries();
    const timestamp = sample.timestamp === undefined ? undefined : Number(sample.timestamp);
    checker.check(scanner, role, numberOf(sample.value), timestamp, !isNew);
    if (!isNew) return;
    family.hasTimestamps ||= keepTimestamp && timestamp !== undefined;
    family.hasExemplars ||= sample.exemplar !== undefined;
    family.hasForeignNames ||= hasForeignNames(sample);
    this.store.addLine(family, formatSample(keepTimestamp ? sample : { ...sample, timestamp: undefined }));
  }

  finish(): void {
    this.heading?.checker.closePoint();
  }

  private noteSeries(): boolean {
    const { nameHigh, nameLow, labelsHigh, labelsLow } = scanner;
    const isNew = this.series.add(nameHigh + labelsHigh, nameLow + labelsLow);
    if (!isNew) this.duplicates++;
    return isNew;
  }
}
