import { LABEL_NAMES } from './labels.js';

const [LINE_FEED, SPACE, CLOSING_BRACE] = [0x0a, 0x20, 0x7d];
const ALL_LABEL_NAMES = ['code', ...LABEL_NAMES];
const PUNCTUATION_BYTES = '} \n'.length;

/** The value of each row that has one. `bytes` is the size of these values and of their rows' labels. */
interface Values {
  readonly texts: (string | undefined)[];
  count: number;
  bytes: number;
}

/**
 * Sample lines of one metric that a reader may copy without checking them: each line is valid and has labels, no
 * series is repeated, and no counter is negative. A line is written only where it is needed, because the text is many
 * times as large as the values.
 */
export class SampleLines {
  /** Every label name that may occur in the lines. */
  readonly labelNames: readonly string[] = ALL_LABEL_NAMES;

  private readonly lineStart: Buffer;

  constructor(
    readonly name: string,
    /** The labels that every line begins with, each followed by a comma. */
    private readonly commonLabels: string,
    /** The other labels of each row. */
    private readonly labels: readonly Uint8Array[],
    private readonly values: Values = { texts: new Array<string>(labels.length), count: 0, bytes: 0 },
  ) {
    this.lineStart = Buffer.from(`${name}{${commonLabels}`);
  }

  get rows(): number {
    return this.labels.length;
  }

  /** How many lines there are. Only a row with a value has a line. */
  get count(): number {
    return this.values.count;
  }

  /** The size of all the lines in bytes. */
  get length(): number {
    return this.values.bytes + this.count * (this.lineStart.length + PUNCTUATION_BYTES);
  }

  /** Call this at most once for each row. */
  set(row: number, value: number): void {
    const text = String(value);
    this.values.texts[row] = text;
    this.values.count++;
    this.values.bytes += (this.labels[row]?.length ?? 0) + text.length;
  }

  /** The same samples with more labels, such as `job="edge"`, in front of their own. */
  withLabels(added: string): SampleLines {
    return new SampleLines(this.name, `${added},${this.commonLabels}`, this.labels, this.values);
  }

  /** The size of a row's line, or 0 if the row has none. */
  lengthOf(row: number): number {
    const value = this.values.texts[row];
    if (value === undefined) return 0;
    return this.lineStart.length + (this.labels[row]?.length ?? 0) + value.length + PUNCTUATION_BYTES;
  }

  /** Returns where the row's line ends. Copying ready-made bytes is several times as quick as building a string. */
  write(row: number, target: Buffer, start: number): number {
    const labels = this.labels[row] ?? [];
    const value = this.values.texts[row];
    if (value === undefined) return start;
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
    for (let row = 0, at = start; row < this.rows; row++) at = this.write(row, target, at);
    return this.length;
  }

  toBuffer(): Buffer {
    const bytes = Buffer.allocUnsafe(this.length);
    this.copy(bytes, 0);
    return bytes;
  }
}
