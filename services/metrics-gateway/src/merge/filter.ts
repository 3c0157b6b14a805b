import type { Pacer } from '#libs/service/pacer';
import { boundLabelOf, type Exposition, type Family } from '../exposition/family.js';
import { type LineScanner, scannedName, scanner } from '../exposition/line-scanner.js';
import { LABEL_ALPHABET, METRIC_ALPHABET } from '../exposition/names.js';
import type { Label } from '../exposition/sample.js';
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

/** Whether any series that has these labels could be selected. */
export function maySelect(selectors: readonly Selector[], known: readonly Label[]): boolean {
  return selectors.some((selector) => narrow(selector, known) !== undefined);
}

/** Whether the scanned line passes any of the selectors. */
function lineTest(selectors: readonly Selector[]): (line: LineScanner) => boolean {
  const prepared = selectors.map((selector) =>
    selector.map(({ label, accepts }) => ({
      name: Buffer.from(scannedName(label, LABEL_ALPHABET)),
      accepts,
    })),
  );
  return (line) =>
    prepared.some((matchers) =>
      matchers.every(({ name, accepts }) => {
        const label = line.findLabel(name);
        return accepts(label < 0 ? '' : line.labelText(label));
      }),
    );
}

async function siftSamples(
  family: Family,
  tests: ReadonlyMap<string, readonly Selector[]>,
  pacer: Pacer,
  signal?: AbortSignal,
): Promise<Family> {
  const kept = family.emptyCopy();
  const byScannedName = new Map(
    [...tests].map(([name, selectors]) => [
      scannedName(name, METRIC_ALPHABET),
      { name, passes: lineTest(selectors) },
    ]),
  );
  const boundName = boundLabelOf(family.type);
  const boundLabel = boundName === undefined ? undefined : Buffer.from(boundName);
  let last: { readonly high: number; readonly low: number; readonly isKept: boolean } | undefined;

  for (const { block, start, end } of family.runs) {
    for (let at = start, next; at < end; at = next) {
      // A caller's pattern may be slow, so a turn can end after any line.
      while (pacer.isSpent()) await pacer.rest(signal);
      next = scanner.scanStored(block, at, family.format);
      const test = byScannedName.get(scanner.name());
      const isKept = test?.passes(scanner) ?? false;
      if (test && isKept) {
        kept.addSampleName(test.name);
        kept.addLines(block, at, next);
      }
      if (!boundLabel) continue;
      const bound = scanner.findLabel(boundLabel);
      const point = { high: scanner.highWithout(bound), low: scanner.lowWithout(bound), isKept };
      if (last?.high === point.high && last.low === point.low && last.isKept !== isKept) kept.flaw = 'shape';
      last = point;
    }
  }
  if (family.type === 'counter' && !kept.sampleNames.includes(family.name)) kept.flaw = 'shape';
  return kept;
}

/** The series that any selector matches. A histogram or summary that is kept only in part loses its type. */
export async function selectSeries(
  source: Exposition,
  selectors: readonly Selector[],
  pacer: Pacer,
  signal?: AbortSignal,
): Promise<Exposition> {
  const families: Family[] = [];
  for (const family of source.families) {
    while (pacer.isSpent()) await pacer.rest(signal);
    const known = family.overridesLabels ? [] : source.labels;
    const testsOf = (name: string): Selector[] =>
      selectors
        .map((selector) => narrow(selector, [['__name__', name], ...known]))
        .filter((rest) => rest !== undefined);
    const tests = new Map(family.sampleNames.map((name) => [name, testsOf(name)]));
    const open = [...tests.values()];
    if (open.every((rests) => rests.length === 0)) continue;
    const keepsAll = open.every((rests) => rests.some((rest) => rest.length === 0));
    const kept = keepsAll ? family : await siftSamples(family, tests, pacer, signal);
    if (kept.runs.length > 0) families.push(kept);
  }
  return { labels: source.labels, families };
}
