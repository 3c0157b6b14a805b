import { LABEL_NAMES } from './labels.js';

const [LINE_FEED, SPACE, CLOSING_BRACE] = [0x0a, 0x20, 0x7d];
const ALL_LABEL_NAMES = ['code', ...LABEL_NAMES];

/**
 * Sample lines of one metric that a reader may copy without checking them: each line is valid and has labels, no
 * series is repeated, and no counter is negative. A line is written only where it is needed, because the text is many
 * times as large as the values.
 */
export class SampleLines {
  /** Every label name that may occur in the lines. */
  readonly labelNames: readonly string[] = ALL_LABEL_NAMES;
  /** The size of all the lines in bytes. */
  readonly length: number = 0;

  private readonly lineStart: Buffer;

  constructor(
    readonly name: string,
    /** The labels that every line begins with, each followed by a comma. */
    private readonly commonLabels: string,
    /** The other labels of each line. */
    private readonly labels: readonly Uint8Array[],
    private readonly values: readonly string[],
  ) {
    this.lineStart = Buffer.from(`${name}{${commonLabels}`);
    for (let line = 0; line < this.count; line++) this.length += this.lengthOf(line);
  }

  get count(): number {
    return this.values.length;
  }

  /** The same samples with more labels, such as `job="edge"`, in front of their own. */
  withLabels(added: string): SampleLines {
    return new SampleLines(this.name, `${added},${this.commonLabels}`, this.labels, this.values);
  }

  lengthOf(line: number): number {
    const ownLength = (this.labels[line]?.length ?? 0) + (this.values[line]?.length ?? 0);
    return this.lineStart.length + ownLength + '} \n'.length;
  }

  /** Returns where the line ends. Copying ready-made bytes is several times as quick as building a string. */
  write(line: number, target: Buffer, start: number): number {
    const labels = this.labels[line] ?? [];
    const value = this.values[line] ?? '';
    target.set(this.lineStart, start);
    let at = start + this.lineStart.length;
    target.set(labels, at);
    at += labels.length;
    target[at++] = CLOSING_BRACE;
    target[at++] = SPACE;
    for (let digit = 0; digit < value.length; digit++) target[at++] = value.charCodeAt(digit);
    target[at++] = LINE_FEED;
    return at;
  }

  /** Writes every line, like `Buffer.copy`, and returns the number of bytes. */
  copy(target: Buffer, start: number): number {
    for (let line = 0, at = start; line < this.count; line++) at = this.write(line, target, at);
    return this.length;
  }

  toBuffer(): Buffer {
    const bytes = Buffer.allocUnsafe(this.length);
    this.copy(bytes, 0);
    return bytes;
  }
}
