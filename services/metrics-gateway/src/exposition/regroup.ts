import type { Pacer } from '../pacer.js';
import { Collector } from './collector.js';
import { boundLabelOf, type Family } from './family.js';
import { labelsKey, labelValue, numberOf, type Sample } from './sample.js';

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

/** Puts a text family of histograms or summaries in order, and checks it again. */
export async function regroup(family: Family, pacer: Pacer): Promise<Family> {
  const boundLabel = boundLabelOf(family.type) ?? '';
  const points = new Map<string, Sample[]>();
  await pacer.each(family.runs, (run) => {
    for (const sample of family.samplesIn(run)) {
      const key = labelsKey(sample.labels, boundLabel);
      const point = points.get(key);
      if (point) point.push(sample);
      else points.set(key, [sample]);
    }
  });

  function* inOrder(): Generator<Sample> {
    for (const samples of points.values()) yield* arrange(family, samples, boundLabel);
  }
  const ordered = Object.assign(family.emptyCopy(), { flaw: undefined });
  const collector = new Collector();
  await pacer.each(inOrder(), (sample) => collector.addSample(ordered, sample, true));
  collector.finish();
  return ordered;
}
