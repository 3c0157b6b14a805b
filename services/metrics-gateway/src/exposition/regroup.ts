import { forEachYielding } from '#libs/async';
import { boundLabelOf, type Family, INDEX_ENTRY_BYTES, type LineRange, appendRange } from './family.js';
import { scanner } from './line-scanner.js';
import { LineStore, type OnKeep } from './line-store.js';
import { labelValue, numberOf, type Sample } from './sample.js';
import { SampleCollector } from './sample-collector.js';

const MAX_SORTED_LINES = 2000;

/** Sorts the samples of one histogram or summary: its buckets or quantiles in rising order, then the rest. */
function sortPoint(family: Family, samples: readonly Sample[]): Sample[] {
  const boundLabel = boundLabelOf(family.type) ?? '';
  const boundName = boundLabel === 'le' ? `${family.name}_bucket` : family.name;
  const bounded = samples
    .filter(({ name }) => name === boundName)
    .map((sample) => ({ sample, bound: numberOf(labelValue(sample.labels, boundLabel)) }))
    .sort((a, b) => a.bound - b.bound);
  const rest = samples.filter(({ name }) => name !== boundName);
  return [...bounded.map(({ sample }) => sample), ...rest];
}

interface PointLines {
  count: number;
  ranges: LineRange[];
}

/** Files each line of the range under its histogram or summary. */
function indexPoints(
  points: Map<string, PointLines>,
  family: Family,
  { block, start, end }: LineRange,
): void {
  const boundLabel = Buffer.from(boundLabelOf(family.type) ?? '');
  for (let at = start, next; at < end; at = next) {
    next = scanner.scanStored(block, at, family.format);
    const bound = scanner.findLabel(boundLabel);
    const key = [scanner.highWithout(bound), scanner.lowWithout(bound)].join();
    const point = points.get(key) ?? { count: 0, ranges: [] };
    point.count++;
    point.ranges = appendRange(point.ranges, block, at, next);
    points.set(key, point);
  }
}

/** Brings the samples of each point together and in order, and checks the family again. A family with a huge point is left as it is. */
export async function regroup(family: Family, signal?: AbortSignal, onKeep?: OnKeep): Promise<Family> {
  const points = new Map<string, PointLines>();
  await forEachYielding(family.ranges, (range) => {
    const before = points.size;
    indexPoints(points, family, range);
    onKeep?.((points.size - before) * INDEX_ENTRY_BYTES);
  });
  if ([...points.values()].some(({ count }) => count > MAX_SORTED_LINES)) return family;

  const sorted = Object.assign(family.emptyCopy(), { flaw: undefined });
  const collector = new SampleCollector(new LineStore(onKeep));
  await forEachYielding(points.values(), ({ ranges }) => {
    signal?.throwIfAborted();
    const samples = ranges.flatMap((range) => family.samplesIn(range));
    for (const sample of sortPoint(family, samples)) collector.addSample(sorted, sample, true);
  });
  collector.finish();
  return sorted;
}
