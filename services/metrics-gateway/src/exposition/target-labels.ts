import type { Format } from './formats.js';
import { type LineScanner, scanner } from './line-scanner.js';
import type { ReadRules } from './read-rules.js';
import { formatLabels } from './sample.js';

const METRIC_NAME = Buffer.from('__name__');
const EXPORTED = Buffer.from('exported_');
/** Conflicting labels are recorded as the bits of one small integer. */
const MAX_TRACKED_LABELS = 30;
const MAX_CACHED_SUBSETS = 64;

/** Labels ready to be copied into a line, and what they add to its fingerprint. */
export interface AddedLabels {
  readonly bytes: Buffer;
  readonly high: number;
  readonly low: number;
  /** Whether some of the target's labels are left out, because `honor_labels` keeps the source's. */
  readonly isPartial: boolean;
}

/** The fast path of `withTargetLabels`: it handles the usual cases directly on the bytes of a scanned line. */
export class TargetLabels {
  readonly all: AddedLabels;

  private readonly names: readonly Buffer[];
  /** The `exported_` name for each of the target's labels; undefined if the target has a label of that name too. */
  private readonly exportedNames: readonly (Buffer | undefined)[];
  private readonly hashes: readonly { readonly high: number; readonly low: number }[];
  private readonly subsets = new Map<number, AddedLabels>();
  private scratch = Buffer.alloc(0);

  constructor(private readonly rules: ReadRules) {
    const names = rules.labels.map(([name]) => name);
    this.names = names.map((name) => Buffer.from(name));
    this.exportedNames = names.map((name) =>
      names.includes(`exported_${name}`) ? undefined : Buffer.from(`exported_${name}`),
    );
    this.hashes = rules.labels.map((label) => {
      scanner.scanSample({ name: 'any', labels: [label], value: '0' });
      return { high: scanner.labelsHigh, low: scanner.labelsLow };
    });
    this.all = this.labelsWithout(0);
  }

  /**
   * Returns the labels to add to the line, or undefined if the line needs `withTargetLabels`. If one of the line's own labels
   * must be renamed, this moves the scanner to a renamed copy of the line.
   */
  labelsFor(line: LineScanner, format: Format): AddedLabels | undefined {
    if (line.findLabel(METRIC_NAME) >= 0) return undefined;
    const { names } = this;
    let conflicting = 0;
    for (let index = 0; index < names.length; index++) {
      const label = line.findLabel(names[index] ?? METRIC_NAME);
      if (label < 0) continue;
      if (index >= MAX_TRACKED_LABELS || line.isLabelEmpty(label)) return undefined;
      conflicting |= 1 << index;
    }
    if (conflicting === 0) return this.all;
    if (this.rules.honorLabels) return this.subsetWithout(conflicting);
    return this.rename(line, conflicting, format) ? this.all : undefined;
  }

  private subsetWithout(conflicting: number): AddedLabels | undefined {
    if (!this.subsets.has(conflicting) && this.subsets.size < MAX_CACHED_SUBSETS) {
      this.subsets.set(conflicting, this.labelsWithout(conflicting));
    }
    return this.subsets.get(conflicting);
  }

  private rename(line: LineScanner, conflicting: number, format: Format): boolean {
    const starts: number[] = [];
    for (const [index, name] of this.names.entries()) {
      if (!hasBit(conflicting, index)) continue;
      const exported = this.exportedNames[index];
      if (!exported || line.findLabel(exported) >= 0) return false;
      starts.push(line.labelStart(line.findLabel(name)));
    }

    const { bytes, start, end } = line;
    const length = end + 1 - start + starts.length * EXPORTED.length;
    if (this.scratch.length < length) this.scratch = Buffer.allocUnsafe(2 * length);
    let [from, at] = [start, 0];
    for (const labelStart of starts.sort((a, b) => a - b)) {
      at += bytes.copy(this.scratch, at, from, labelStart);
      at += EXPORTED.copy(this.scratch, at);
      from = labelStart;
    }
    bytes.copy(this.scratch, at, from, end + 1);
    return line.scan(this.scratch, 0, format);
  }

  private labelsWithout(conflicting: number): AddedLabels {
    const isKept = (_: unknown, index: number): boolean => !hasBit(conflicting, index);
    const hashes = this.hashes.filter(isKept);
    return {
      bytes: Buffer.from(formatLabels(this.rules.labels.filter(isKept))),
      high: hashes.reduce((sum, { high }) => (sum + high) | 0, 0),
      low: hashes.reduce((sum, { low }) => (sum + low) | 0, 0),
      isPartial: conflicting !== 0,
    };
  }
}

function hasBit(bits: number, index: number): boolean {
  return index < MAX_TRACKED_LABELS && (bits & (1 << index)) !== 0;
}
