import { malformed } from '../failure.js';
import type { Message } from './message.js';
import { HISTOGRAM, SPAN } from './schema.js';

/** Prometheus lowers a schema above 8, and refuses one outside this range. */
const SCHEMAS = { lowest: -4, highest: 52 };

type Side = typeof HISTOGRAM.negative | typeof HISTOGRAM.positive;

/** A native histogram has a zero bucket or spans. It may have classic buckets as well. */
export function isNative(histogram: Message): boolean {
  return (
    histogram.has(HISTOGRAM.positive.span) ||
    histogram.has(HISTOGRAM.negative.span) ||
    histogram.double(HISTOGRAM.zeroThreshold) > 0 ||
    histogram.unsigned(HISTOGRAM.zeroCount) > 0
  );
}

/** Checks the buckets on one side of zero, and returns how much they hold. */
function totalOfSide(histogram: Message, side: Side, isFloat: boolean): number {
  let running = 0;
  const integers = histogram.zigzags(side.delta).map((delta) => (running += delta));
  const floats = histogram.doubles(side.floatCount);
  const counts = isFloat ? floats : integers;
  const spans = histogram.messages(side.span);
  if (spans.map((span) => span.zigzag(SPAN.offset)).some((offset, index) => index > 0 && offset < 0))
    throw malformed('a native histogram has spans that overlap');
  if (spans.reduce((sum, span) => sum + span.unsigned(SPAN.length), 0) !== counts.length)
    throw malformed('a native histogram has spans that do not fit its buckets');
  if (counts.some((count) => count < 0)) throw malformed('a native histogram has a negative count');
  return counts.reduce((sum, count) => sum + count, 0);
}

/**
 * Refuses a native histogram that Prometheus would refuse. Prometheus fails a whole scrape over one such histogram, so
 * passing it on would take down all the gateway's targets.
 */
export function checkNative(histogram: Message, prometheusVersion = 0): void {
  const schema = histogram.zigzag(HISTOGRAM.schema);
  if (schema < SCHEMAS.lowest || schema > SCHEMAS.highest)
    throw malformed(`a native histogram has the unknown schema ${schema}`);
  const floats = [histogram.double(HISTOGRAM.floatCount), histogram.double(HISTOGRAM.floatZeroCount)];
  if (floats.some((count) => count < 0)) throw malformed('a native histogram has a negative count');
  const isFloat = floats.some((count) => count > 0);
  const inBuckets =
    totalOfSide(histogram, HISTOGRAM.negative, isFloat) + totalOfSide(histogram, HISTOGRAM.positive, isFloat);
  const [count, zeros] = [histogram.unsigned(HISTOGRAM.count), histogram.unsigned(HISTOGRAM.zeroCount)];
  // An observation of NaN is counted, and falls into no bucket. Prometheus 2 long allowed any surplus.
  const mayHaveSurplus = Number.isNaN(histogram.double(HISTOGRAM.sum)) || prometheusVersion < 3;
  const fits = mayHaveSurplus ? inBuckets + zeros <= count : inBuckets + zeros === count;
  if (!isFloat && !fits) throw malformed('a native histogram has a count unlike that of its buckets');
}
