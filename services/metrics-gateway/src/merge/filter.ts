import { forEachYielding } from '#libs/async';
import { boundLabelOf, type Exposition, type Family, type LineRange } from '../exposition/family.js';
import { LINE_FEED, type LineScanner, scannedName, scanner } from '../exposition/line-scanner.js';
import { LABEL_ALPHABET, METRIC_ALPHABET } from '../exposition/names.js';
import type { Label } from '../exposition/sample.js';
import type { Selector } from './selector.js';

/** Returns the selector's matchers that the known labels do not decide, or undefined if a known label fails one. */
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

/** Selects the samples of one family. */
class FamilyFilter {
  /** False if the sample names and the target's labels decide for the whole family. If true, add every line. */
  readonly needsLines: boolean;

  private readonly selected: Family;
  private readonly tests = new Map<string, { name: string; passes: (line: LineScanner) => boolean }>();
  private readonly boundLabel: Buffer | undefined;
  private lastPoint: { readonly high: number; readonly low: number; readonly isKept: boolean } | undefined;

  constructor(
    readonly family: Family,
    targetLabels: readonly Label[],
    selectors: readonly Selector[],
  ) {
    const known = family.overridesLabels ? [] : targetLabels;
    const names = family.sampleNames.map((name) => ({
      name,
      remaining: selectors
        .map((selector) => narrow(selector, [['__name__', name], ...known]))
        .filter((matchers) => matchers !== undefined),
    }));
    const keepsAll = names.every(({ remaining }) => remaining.some((matchers) => matchers.length === 0));
    this.selected = keepsAll ? family : family.emptyCopy();
    this.needsLines = !keepsAll && names.some(({ remaining }) => remaining.length > 0);
    if (!this.needsLines) return;
    for (const { name, remaining } of names) {
      this.tests.set(scannedName(name, METRIC_ALPHABET), { name, passes: lineTest(remaining) });
    }
    const boundName = boundLabelOf(family.type);
    this.boundLabel = boundName === undefined ? undefined : Buffer.from(boundName);
  }

  addLine({ block, start, end }: LineRange): void {
    const { selected, lastPoint: last } = this;
    scanner.scanStored(block, start, this.family.format);
    const test = this.tests.get(scanner.name());
    const isKept = test?.passes(scanner) ?? false;
    if (test && isKept) {
      selected.addSampleName(test.name);
      selected.addLines(block, start, end);
    }
    if (!this.boundLabel) return;
    const bound = scanner.findLabel(this.boundLabel);
    const point = { high: scanner.highWithout(bound), low: scanner.lowWithout(bound), isKept };
    if (last?.high === point.high && last.low === point.low && last.isKept !== isKept)
      selected.flaw = 'shape';
    this.lastPoint = point;
  }

  /** Returns the selected samples. A counter of which only `_created` is selected loses its type. */
  finish(): Family {
    const { selected } = this;
    if (this.needsLines && selected.type === 'counter' && !selected.sampleNames.includes(selected.name))
      selected.flaw = 'shape';
    return selected;
  }
}

function* linesToTest(filters: readonly FamilyFilter[]): Generator<[FamilyFilter, LineRange], void> {
  for (const filter of filters) {
    for (const { block, start, end } of filter.needsLines ? filter.family.ranges : []) {
      for (let at = start, next; at < end; at = next) {
        next = block.indexOf(LINE_FEED, at) + 1;
        yield [filter, { block, start: at, end: next }];
      }
    }
  }
}

/**
 * Returns the series that any selector matches. A histogram or summary that is selected only in part loses its type.
 * A caller's pattern can be slow, so this may yield to the event loop after any family or line.
 */
export async function selectSeries(
  { labels, families }: Exposition,
  selectors: readonly Selector[],
  signal?: AbortSignal,
): Promise<Exposition> {
  // The usual selector names only a job, and so takes the whole source.
  const takesAll = selectors.some((selector) => narrow(selector, labels)?.length === 0);
  if (takesAll && !families.some(({ overridesLabels }) => overridesLabels)) return { labels, families };

  const filters: FamilyFilter[] = [];
  await forEachYielding(families, (family) => {
    signal?.throwIfAborted();
    filters.push(new FamilyFilter(family, labels, selectors));
  });
  await forEachYielding(linesToTest(filters), ([filter, line]) => {
    signal?.throwIfAborted();
    filter.addLine(line);
  });
  return {
    labels,
    families: filters.map((filter) => filter.finish()).filter(({ ranges }) => ranges.length > 0),
  };
}
