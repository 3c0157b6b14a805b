// A protobuf histogram or summary always stands for the same samples: a count, a sum, and bounds in one spelling.
// One that has other samples is written as untyped series, so that Prometheus stores exactly what the source gave.
import { forEachYielding } from '#libs/async';
import { boundLabelOf, type Exposition, type Family, type LineRange } from '../exposition/family.js';
import type { OutputFormat } from '../exposition/formats.js';
import { scanner } from '../exposition/line-scanner.js';
import { roleOf } from '../exposition/point-checker.js';
import { formatBound } from '../exposition/sample.js';
import { StoredLine } from '../exposition/stored-line.js';

interface Point {
  readonly high: number;
  readonly low: number;
  readonly timestampMs: number | undefined;
  /** How many of `_sum` and `_count` have come. */
  totals: number;
}

class FitChecker {
  private readonly line = new StoredLine();
  private readonly boundLabel: Buffer;
  private point: Point | undefined;
  private hasMisfit = false;

  constructor(
    readonly family: Family,
    private readonly keepsSpelling: boolean,
  ) {
    this.boundLabel = Buffer.from(boundLabelOf(family.type) ?? '');
  }

  /** Ask after the last line. */
  get fits(): boolean {
    return !this.hasMisfit && this.isPointWhole();
  }

  addLines({ block, start, end }: LineRange): void {
    for (let at = start; at < end && !this.hasMisfit;) {
      at = this.line.read(block, at, this.family.format);
      this.hasMisfit = !this.lineFits();
    }
  }

  private isPointWhole(): boolean {
    return !this.point || this.point.totals === 2;
  }

  private lineFits(): boolean {
    const { line } = this;
    const role = roleOf(this.family, line.name());
    // `_created` is written as a gauge of its own.
    if (role === 'plain') return true;
    const bound = scanner.findLabel(this.boundLabel);
    const [high, low] = [scanner.highWithout(bound), scanner.lowWithout(bound)];
    if (this.point?.high !== high || this.point.low !== low) {
      if (!this.isPointWhole()) return false;
      this.point = { high, low, timestampMs: line.timestampMs(), totals: 0 };
    }
    if (line.timestampMs() !== this.point.timestampMs) return false;
    const isCount = role === 'count' || role === 'bucket';
    if (isCount && !(Number.isSafeInteger(line.value()) && line.value() >= 0)) return false;
    if (role === 'count' || role === 'sum') {
      this.point.totals++;
      return bound < 0;
    }
    return !this.keepsSpelling || scanner.labelText(bound) === formatBound(scanner.labelNumber(bound));
  }
}

/** Returns the sources, with a flaw marked on each histogram or summary that protobuf's types would change. */
export async function fitToProtobuf(
  sources: readonly Exposition[],
  { prometheusVersion }: OutputFormat,
): Promise<Exposition[]> {
  // Prometheus 2 stores le="1" from a text source as it is, and would make le="1.0" of the number.
  const keepsSpelling = prometheusVersion === 2;
  const misfits = new Set<Family>();
  function* steps(): Generator<[FitChecker, LineRange], void> {
    for (const family of sources.flatMap(({ families }) => families)) {
      if (family.flaw === 'shape' || (family.type !== 'histogram' && family.type !== 'summary')) continue;
      const checker = new FitChecker(family, keepsSpelling);
      for (const range of family.ranges) yield [checker, range];
      if (!checker.fits) misfits.add(family);
    }
  }
  await forEachYielding(steps(), ([checker, range]) => checker.addLines(range));
  // Other readers may share the families, so the flaw goes on a copy.
  const marked = (family: Family): Family =>
    misfits.has(family) ? Object.assign(family.emptyCopy(), family, { flaw: 'shape' }) : family;
  return sources.map(({ labels, families }) => ({ labels, families: families.map(marked) }));
}

/** What writing protobuf takes at most: a family is sent only when it is whole, from a buffer that grows by doubling. */
export function protobufBufferBytes(sources: readonly Exposition[]): number {
  const sizes = new Map<string, number>();
  let largest = 0;
  for (const { name, ranges, natives } of sources.flatMap(({ families }) => families)) {
    const ofNatives = natives?.bytes ?? 0;
    const size = ranges.reduce(
      (sum, { start, end }) => sum + end - start,
      (sizes.get(name) ?? 0) + ofNatives,
    );
    sizes.set(name, size);
    largest = Math.max(largest, size);
  }
  return 2 * largest;
}
