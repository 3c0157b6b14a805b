import { forEachYielding } from '#libs/async';
import { appendRange, type Family, INDEX_ENTRY_BYTES, type LineRange } from './family.js';
import { FingerprintSet } from './fingerprint-set.js';
import { scanner } from './line-scanner.js';
import type { OnKeep } from './line-store.js';
import { StoredLine } from './stored-line.js';

/** A series that comes more than once. */
interface Series {
  lastMs: number | undefined;
  ranges: LineRange[];
}

const seriesKey = (): string =>
  `${(scanner.nameHigh + scanner.labelsHigh) | 0} ${(scanner.nameLow + scanner.labelsLow) | 0}`;

function forEachLine(
  { ranges, format }: Family,
  signal: AbortSignal | undefined,
  visit: (line: StoredLine, block: Buffer, start: number, end: number) => void,
): Promise<void> {
  const line = new StoredLine();
  return forEachYielding(ranges, ({ block, start, end }) => {
    signal?.throwIfAborted();
    for (let at = start, next; at < end; at = next) {
      next = line.read(block, at, format);
      visit(line, block, at, next);
    }
  });
}

/**
 * Prometheus stores several samples of one series if each has a later timestamp than the one before. This brings such
 * samples together, as OpenMetrics requires, and drops the other repeats. It returns how many it dropped.
 */
export async function orderRepeats(family: Family, signal?: AbortSignal, onKeep?: OnKeep): Promise<number> {
  const seen = new FingerprintSet();
  const repeated = new Map<string, Series>();
  await forEachLine(family, signal, () => {
    if (seen.add(scanner.nameHigh + scanner.labelsHigh, scanner.nameLow + scanner.labelsLow)) return;
    onKeep?.(INDEX_ENTRY_BYTES);
    repeated.set(seriesKey(), { lastMs: undefined, ranges: [] });
  });

  // The first sample of each series is in `firsts`. A series that comes only once is in `singles` too.
  let firsts: LineRange[] = [];
  let singles: LineRange[] = [];
  let [dropped, kept] = [0, 0];
  await forEachLine(family, signal, (line, block, start, end) => {
    const [series, ms] = [repeated.get(seriesKey()), line.timestampMs()];
    const isFirst = !series?.ranges.length;
    if (!isFirst && (ms ?? -Infinity) <= (series.lastMs ?? Infinity)) {
      dropped++;
      return;
    }
    if (isFirst) firsts = appendRange(firsts, block, start, end);
    else kept++;
    if (series) Object.assign(series, { lastMs: ms, ranges: appendRange(series.ranges, block, start, end) });
    else singles = appendRange(singles, block, start, end);
  });

  family.hasRepeats = kept > 0;
  family.ranges = kept > 0 ? [...repeated.values()].flatMap(({ ranges }) => ranges).concat(singles) : firsts;
  if (family.hasRepeats) {
    // In this order, a point that is made of several series is no longer in one piece.
    const isSimple = ['counter', 'gauge', 'unknown'].includes(family.type) && family.sampleNames.length === 1;
    if (!isSimple) family.flaw = 'shape';
    else if (family.type !== 'counter') family.flaw = undefined;
  }
  return dropped;
}
