import { boundLabelOf, type Exposition, type Family } from '../exposition/family.js';
import { LINE_FEED } from '../exposition/line-scanner.js';
import { type Label, labelsKey, labelValue, type Sample } from '../exposition/sample.js';
import type { Pacer } from '../pacer.js';
import type { Selector } from './selector.js';

/** What is left to ask of each sample once its name and its target's labels are known; undefined if it cannot match. */
function narrow(selector: Selector, known: readonly Label[]): Selector | undefined {
  const valueOf = (label: string): string | undefined => known.find(([name]) => name === label)?.[1];
  const fails = selector.some(({ label, accepts }) => {
    const value = valueOf(label);
    return value !== undefined && !accepts(value);
  });
  return fails ? undefined : selector.filter(({ label }) => valueOf(label) === undefined);
}

function matches(selectors: readonly Selector[], { labels }: Sample): boolean {
  return selectors.some((selector) =>
    selector.every(({ label, accepts }) => accepts(labelValue(labels, label))),
  );
}

async function siftSamples(
  family: Family,
  tests: ReadonlyMap<string, readonly Selector[]>,
  pacer: Pacer,
): Promise<Family> {
  const kept = family.emptyCopy();
  const boundLabel = boundLabelOf(family.type);
  let last: { readonly point: string; readonly isKept: boolean } | undefined;
  for (const run of family.runs) {
    let at = run.start;
    await pacer.each(family.samplesIn(run), (sample) => {
      const start = at;
      at = run.block.indexOf(LINE_FEED, start) + 1;
      const isKept = matches(tests.get(sample.name) ?? [], sample);
      if (isKept) {
        kept.addSampleName(sample.name);
        kept.addLines(run.block, start, at);
      }
      if (boundLabel === undefined || kept.flaw === 'shape') return;
      const point = labelsKey(sample.labels, boundLabel);
      if (last?.point === point && last.isKept !== isKept) kept.flaw = 'shape';
      last = { point, isKept };
    });
  }
  if (family.type === 'counter' && !kept.sampleNames.includes(family.name)) kept.flaw = 'shape';
  return kept;
}

/** The series that any selector matches. A histogram or summary that is kept only in part loses its type. */
export async function selectSeries(
  source: Exposition,
  selectors: readonly Selector[],
  pacer: Pacer,
): Promise<Exposition> {
  const families: Family[] = [];
  for (const family of source.families) {
    while (pacer.isSpent()) await pacer.rest();
    const known = family.overridesLabels ? [] : source.labels;
    const testsOf = (name: string): Selector[] =>
      selectors
        .map((selector) => narrow(selector, [['__name__', name], ...known]))
        .filter((rest) => rest !== undefined);
    const tests = new Map(family.sampleNames.map((name) => [name, testsOf(name)]));
    const open = [...tests.values()];
    if (open.every((rests) => rests.length === 0)) continue;
    const keepsAll = open.every((rests) => rests.some((rest) => rest.length === 0));
    const kept = keepsAll ? family : await siftSamples(family, tests, pacer);
    if (kept.runs.length > 0) families.push(kept);
  }
  return { labels: source.labels, families };
}
