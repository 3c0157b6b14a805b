// Turns a protobuf Metric into the samples that Prometheus makes of it, as OpenMetrics lines.
import {
  type Exemplar,
  formatBound,
  formatExemplar,
  formatNumber,
  formatSeries,
  type Label,
} from '../sample.js';
import type { Message } from './message.js';
import {
  BUCKET,
  EXEMPLAR,
  type FamilyType,
  HISTOGRAM,
  LABEL,
  METRIC,
  QUANTILE,
  SCALAR,
  SUMMARY,
  TIMESTAMP,
} from './schema.js';

function labelsIn(message: Message, field: number): Label[] {
  return message.messages(field).map((pair) => [pair.string(LABEL.name), pair.string(LABEL.value)]);
}

export function secondsIn(timestamp: Message): string {
  const ms = timestamp.signed(TIMESTAMP.seconds) * 1000 + Math.trunc(timestamp.signed(TIMESTAMP.nanos) / 1e6);
  return String(ms / 1000);
}

export function exemplarIn(message: Message): Exemplar {
  return {
    labels: labelsIn(message, EXEMPLAR.label),
    value: formatNumber(message.double(EXEMPLAR.value)),
    timestamp: message.has(EXEMPLAR.timestamp) ? secondsIn(message.message(EXEMPLAR.timestamp)) : undefined,
  };
}

function optionalExemplar(owner: Message, field: number): Exemplar | undefined {
  return owner.has(field) ? exemplarIn(owner.message(field)) : undefined;
}

/** Makes the lines of one metric. They are made one by one, as each repeats all of the metric's labels. */
export class MetricLines {
  private readonly labels: readonly Label[];
  private readonly time: string;

  constructor(
    private readonly name: string,
    private readonly metric: Message,
  ) {
    this.labels = labelsIn(metric, METRIC.label);
    const ms = metric.signed(METRIC.timestampMs);
    this.time = ms === 0 ? '' : ` ${ms / 1000}`;
  }

  /** The line of the series that has the family's own name. */
  plainLine(value: number, exemplar?: Exemplar): string {
    return this.line(this.series(''), value, exemplar);
  }

  /** A native histogram gives its classic buckets here, or only +Inf if it has none. */
  *lines(type: FamilyType): Generator<string, void> {
    const value = this.metric.message(METRIC[type]);
    if (type === 'summary') yield* this.summaryLines(value);
    else if (type === 'histogram' || type === 'gaugehistogram') yield* this.histogramLines(value);
    else {
      const exemplar = type === 'counter' ? optionalExemplar(value, SCALAR.exemplar) : undefined;
      yield this.plainLine(value.double(SCALAR.value), exemplar);
    }
  }

  private *summaryLines(summary: Message): Generator<string, void> {
    const seriesOf = this.boundedSeries('', 'quantile');
    for (const quantile of summary.messages(SUMMARY.quantile))
      yield this.line(seriesOf(quantile.double(QUANTILE.quantile)), quantile.double(QUANTILE.value));
    yield this.line(this.series('_sum'), summary.double(SUMMARY.sum));
    yield this.line(this.series('_count'), summary.unsigned(SUMMARY.count));
  }

  *histogramLines(histogram: Message): Generator<string, void> {
    const seriesOf = this.boundedSeries('_bucket', 'le');
    const count = histogram.double(HISTOGRAM.floatCount) || histogram.unsigned(HISTOGRAM.count);
    let bound = NaN;
    for (const bucket of histogram.messages(HISTOGRAM.bucket)) {
      bound = bucket.double(BUCKET.upperBound);
      const inBucket = bucket.double(BUCKET.floatCount) || bucket.unsigned(BUCKET.count);
      yield this.line(seriesOf(bound), inBucket, optionalExemplar(bucket, BUCKET.exemplar));
      if (bound === Infinity) break;
    }
    if (bound !== Infinity) yield this.line(seriesOf(Infinity), count);
    yield this.line(this.series('_sum'), histogram.double(HISTOGRAM.sum));
    yield this.line(this.series('_count'), count);
  }

  private series(suffix: string): string {
    return formatSeries({ name: this.name + suffix, labels: this.labels });
  }

  /** Formats the labels once for all the buckets or quantiles. */
  private boundedSeries(suffix: string, label: string): (bound: number) => string {
    const series = formatSeries({ name: this.name + suffix, labels: [...this.labels, [label, '']] });
    const start = series.slice(0, -'"}'.length);
    return (bound) => `${start}${formatBound(bound)}"}`;
  }

  private line(series: string, value: number, exemplar?: Exemplar): string {
    return `${series} ${formatNumber(value)}${this.time}${formatExemplar(exemplar)}\n`;
  }
}
