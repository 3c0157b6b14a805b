import type { Format } from './formats.js';
import { type LineScanner, scanner } from './line-scanner.js';
import type { ReadRules } from './read-rules.js';
import { formatLabels } from './sample.js';

const METRIC_NAME = Buffer.from('__name__');
const EXPORTED = Buffer.from('exported_');
/** Labels are tracked by the bits of one small integer. */
const MOST_TRACKED = 30;
const MOST_REMEMBERED = 64;

/** Labels ready to be copied into a line, and what they add to its fingerprint. */
export interface Addition {
  readonly bytes: Buffer;
  readonly high: number;
  readonly low: number;
  /** Whether some of the target's are missing, because the source's own are honoured. */
  readonly isPartial: boolean;
}

/** Does on a scanned line's bytes what `relabel` does on a sample, for the usual cases. */
export class TargetLabels {
  readonly whole: Addition;

  private readonly names: readonly Buffer[];
  /** What each name gives way to in a source, unless the target has that name too. */
  private readonly exportedNames: readonly (Buffer | undefined)[];
  private readonly hashes: readonly { readonly high: number; readonly low: number }[];
  private readonly partial = new Map<number, Addition>();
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
    this.whole = this.additionWithout(0);
  }

  /** What to add to the line, or undefined to leave it to `relabel`. It may move the scanner to a renamed copy. */
  fit(line: LineScanner, format: Format): Addition | undefined {
    if (line.findLabel(METRIC_NAME) >= 0) return undefined;
    const { names } = this;
    let contested = 0;
    for (let index = 0; index < names.length; index++) {
      const label = line.findLabel(names[index] ?? METRIC_NAME);
      if (label < 0) continue;
      if (index >= MOST_TRACKED || line.isLabelEmpty(label)) return undefined;
      contested |= 1 << index;
    }
    if (contested === 0) return this.whole;
    if (this.rules.honorLabels) return this.honour(contested);
    return this.rename(line, contested, format) ? this.whole : undefined;
  }

  private honour(contested: number): Addition | undefined {
    if (!this.partial.has(contested) && this.partial.size < MOST_REMEMBERED) {
      this.partial.set(contested, this.additionWithout(contested));
    }
    return this.partial.get(contested);
  }

  private rename(line: LineScanner, contested: number, format: Format): boolean {
    const starts: number[] = [];
    for (const [index, name] of this.names.entries()) {
      if (!hasBit(contested, index)) continue;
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

  private additionWithout(contested: number): Addition {
    const isKept = (_: unknown, index: number): boolean => !hasBit(contested, index);
    const hashes = this.hashes.filter(isKept);
    return {
      bytes: Buffer.from(formatLabels(this.rules.labels.filter(isKept))),
      high: hashes.reduce((sum, { high }) => (sum + high) | 0, 0),
      low: hashes.reduce((sum, { low }) => (sum + low) | 0, 0),
      isPartial: contested !== 0,
    };
  }
}

function hasBit(bits: number, index: number): boolean {
  return index < MOST_TRACKED && (bits & (1 << index)) !== 0;
}
