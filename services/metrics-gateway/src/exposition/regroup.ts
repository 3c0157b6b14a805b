import type { Pacer } from '#libs/service/pacer';
import { Collector } from './collector.js';
import { boundLabelOf, type Family, type Run, withLines } from './family.js';
import { scanner } from './line-scanner.js';
import { labelValue, numberOf, type Sample } from './sample.js';

const MOST_LINES_SORTED = 2000;

/** One histogram or summary: its buckets or quantiles in rising order, then the rest. */
function arrange(family: Family, samples: readonly Sample[], boundLabel: string): Sample[] {
  const boundName = family.type === 'histogram' ? `${family.name}_bucket` : family.name;
  const bounded = samples
    .filter(({ name }) => name === boundName)
    .map((sample) => ({ sample, bound: numberOf(labelValue(sample.labels, boundLabel)) }))
    .sort((a, b) => a.bound - b.bound);
  const rest = samples.filter(({ name }) => name !== boundName);
  const count = rest.find(({ name }) => name === `${family.name}_count`);
  // By definition the last bucket holds the count, so one that was left out can be told exactly.
  if (family.type === 'histogram' && count && bounded.at(-1)?.bound !== Infinity) {
    const labels = [...count.labels.filter(([name]) => name !== 'le'), ['le', '+Inf'] as const];
    bounded.push({ sample: { ...count, name: boundName, labels }, bound: Infinity });
  }
  return [...bounded.map(({ sample }) => sample), ...rest];
}

/** Where each histogram's or summary's lines are. Undefined if one has too many to sort in a turn. */
async function findPoints(
  family: Family,
  boundLabel: string,
  pacer: Pacer,
  signal?: AbortSignal,
): Promise<Iterable<Run[]> | undefined> {
  const boundName = Buffer.from(boundLabel);
  const points = new Map<string, { lines: number; runs: Run[] }>();
  for (const { block, start, end } of family.runs) {
    while (pacer.isSpent()) await pacer.rest(signal);
    for (let at = start, next; at < end; at = next) {
      next = scanner.scanStored(block, at, family.format);
      const bound = scanner.findLabel(boundName);
      const key = [scanner.highWithout(bound), scanner.lowWithout(bound)].join();
      const point = points.get(key) ?? { lines: 0, runs: [] };
      if (++point.lines > MOST_LINES_SORTED) return undefined;
      point.runs = withLines(point.runs, block, at, next);
      points.set(key, point);
    }
  }
  return Array.from(points.values(), ({ runs }) => runs);
}

/** Puts a text family of histograms or summaries in order, and checks it again. */
export async function regroup(family: Family, pacer: Pacer, signal?: AbortSignal): Promise<Family> {
  const boundLabel = boundLabelOf(family.type) ?? '';
  const points = await findPoints(family, boundLabel, pacer, signal);
  if (!points) return family;
  const ordered = Object.assign(family.emptyCopy(), { flaw: undefined });
  const collector = new Collector();
  for (const runs of points) {
    while (pacer.isSpent()) await pacer.rest(signal);
    const samples = runs.flatMap((run) => family.samplesIn(run));
    for (const sample of arrange(family, samples, boundLabel)) collector.addSample(ordered, sample, true);
  }
  collector.finish();
  return ordered;
}
