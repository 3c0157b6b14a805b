import { boundLabelOf, type LineRange } from '../exposition/family.js';
import { scanner } from '../exposition/line-scanner.js';
import {
  BUCKET,
  EXEMPLAR,
  FAMILY,
  FAMILY_TYPES,
  type FamilyType,
  HISTOGRAM,
  LABEL,
  METRIC,
  QUANTILE,
  SCALAR,
  SUMMARY,
  TIMESTAMP,
} from '../exposition/protobuf/schema.js';
import { type Label, millisecondsOf, numberOf } from '../exposition/sample.js';
import { StoredLine } from '../exposition/stored-line.js';
import { type FamilyWriter, helpOf, unitOf } from './family-writer.js';
import type { OutputBuffer } from './output-buffer.js';
import type { MergedFamily, Part } from './plan.js';

function familyTypeOf({ type, parts }: MergedFamily): FamilyType {
  const natives = parts[0]?.family.natives;
  if (natives) return natives.isGauge ? 'gaugehistogram' : 'histogram';
  return FAMILY_TYPES.find((known) => known === type) ?? 'unknown';
}

/** Writes Prometheus' protobuf format. Histograms and summaries must have passed `fitToProtobuf`. */
export class ProtobufWriter implements FamilyWriter {
  /** A family follows its length, which is known only at its end. */
  readonly streamsFamilies = false;

  private readonly line = new StoredLine();
  private type: FamilyType = 'unknown';
  private name = '';
  private boundLabel: Buffer | undefined;
  /** The histogram or summary whose message is open. */
  private point: { readonly high: number; readonly low: number } | undefined;

  constructor(private readonly out: OutputBuffer) {}

  startFamily(merged: MergedFamily): void {
    const { out } = this;
    const [help, unit, boundLabel] = [helpOf(merged), unitOf(merged), boundLabelOf(merged.type)];
    this.name = merged.name;
    this.type = familyTypeOf(merged);
    this.boundLabel = boundLabel === undefined ? undefined : Buffer.from(boundLabel);
    out.open();
    out.stringField(FAMILY.name, merged.name);
    if (help !== undefined) out.stringField(FAMILY.help, help);
    out.integerField(FAMILY.type, FAMILY_TYPES.indexOf(this.type));
    if (unit !== undefined) out.stringField(FAMILY.unit, unit);
  }

  addLines({ block, start, end }: LineRange, { family }: Part): void {
    for (let at = start; at < end;) {
      at = this.line.read(block, at, family.format);
      if (this.boundLabel) this.addToPoint(scanner.findLabel(this.boundLabel));
      else this.addMetric(family.natives?.messages[this.line.value()]);
    }
  }

  endFamily(): void {
    this.closePoint();
    this.out.close();
  }

  endPage(): void {
    // The format has no mark for the end.
  }

  private addMetric(nativeHistogram: Buffer | undefined): void {
    const { out } = this;
    this.openMetric(-1);
    if (nativeHistogram) out.bytesField(METRIC.histogram, nativeHistogram);
    else {
      out.open(METRIC[this.type]);
      out.doubleField(SCALAR.value, this.line.value());
      if (this.type === 'counter') this.addExemplar(SCALAR.exemplar);
      out.close();
    }
    out.close();
  }

  /** `bound` is the index of the line's `le` or `quantile` label, or -1. */
  private addToPoint(bound: number): void {
    const { out, line } = this;
    const [high, low] = [scanner.highWithout(bound), scanner.lowWithout(bound)];
    if (this.point?.high !== high || this.point.low !== low) {
      this.closePoint();
      this.point = { high, low };
      this.openMetric(bound);
      out.open(METRIC[this.type]);
    }
    const fields = this.type === 'summary' ? SUMMARY : HISTOGRAM;
    if (bound < 0) {
      if (line.name() === `${this.name}_sum`) out.doubleField(fields.sum, line.value());
      else out.integerField(fields.count, line.value());
    } else if (this.type === 'summary') {
      out.open(SUMMARY.quantile);
      out.doubleField(QUANTILE.quantile, scanner.labelNumber(bound));
      out.doubleField(QUANTILE.value, line.value());
      out.close();
    } else {
      out.open(HISTOGRAM.bucket);
      out.integerField(BUCKET.count, line.value());
      out.doubleField(BUCKET.upperBound, scanner.labelNumber(bound));
      this.addExemplar(BUCKET.exemplar);
      out.close();
    }
  }

  private closePoint(): void {
    if (!this.point) return;
    this.point = undefined;
    this.out.close();
    this.out.close();
  }

  /** Writes the line's timestamp, and its labels without the one at the index `except`. */
  private openMetric(except: number): void {
    const { out, line } = this;
    out.open(FAMILY.metric);
    for (let label = 0; label < scanner.labelCount; label++) {
      if (label === except || scanner.isLabelEmpty(label)) continue;
      const parsed = line.parsed?.labels[label];
      if (parsed) this.addLabel(METRIC.label, parsed);
      else this.addScannedLabel(label);
    }
    const ms = line.timestampMs();
    if (ms !== undefined) out.integerField(METRIC.timestampMs, ms);
  }

  private addScannedLabel(label: number): void {
    const { out } = this;
    const { bytes } = scanner;
    out.open(METRIC.label);
    out.bytesField(LABEL.name, bytes, scanner.labelStart(label), scanner.labelNameEnd(label));
    if (scanner.hasEscapes) out.stringField(LABEL.value, scanner.labelText(label));
    else out.bytesField(LABEL.value, bytes, scanner.labelValueStart(label), scanner.labelValueEnd(label));
    out.close();
  }

  private addLabel(field: number, [name, value]: Label): void {
    const { out } = this;
    out.open(field);
    out.stringField(LABEL.name, name);
    out.stringField(LABEL.value, value);
    out.close();
  }

  private addExemplar(field: number): void {
    const { out } = this;
    const exemplar = this.line.parsed?.exemplar;
    if (!exemplar) return;
    out.open(field);
    for (const label of exemplar.labels) this.addLabel(EXEMPLAR.label, label);
    out.doubleField(EXEMPLAR.value, numberOf(exemplar.value));
    if (exemplar.timestamp !== undefined) {
      const ms = millisecondsOf(Number(exemplar.timestamp), 'openmetrics');
      const seconds = Math.floor(ms / 1000);
      out.open(EXEMPLAR.timestamp);
      out.integerField(TIMESTAMP.seconds, seconds);
      out.integerField(TIMESTAMP.nanos, (ms - seconds * 1000) * 1e6);
      out.close();
    }
    out.close();
  }
}
