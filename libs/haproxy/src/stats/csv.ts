import { setImmediate } from 'node:timers/promises';
import { COLUMNS, type RowKind } from './columns.js';
import { HaproxyReadError, malformed } from './errors.js';

export interface StatsRow {
  /** Identifies the row from one read to the next. */
  readonly key: string;
  readonly kind: RowKind;
  readonly proxy: string;
  readonly name: string;
  /** Indexed by `Column.slot`. A value is NaN where the cell is empty. */
  readonly values: number[];
}

export interface StatsCsv {
  readonly rows: readonly StatsRow[];
  /** What follows the empty line that ends the table on the runtime socket; undefined without that line. */
  readonly trailer: string | undefined;
}

const MAX_LINE_BYTES = 65_536;
const MAX_ROWS = 500_000;

const [LINE_FEED, RETURN, QUOTE, COMMA, ZERO] = [0x0a, 0x0d, 0x22, 0x2c, 0x30];
// Indexed by the `type` column. Type 3, a listener, has no metrics.
const KINDS: readonly RowKind[] = ['frontend', 'backend', 'server'];
const NO_VALUES = COLUMNS.map(() => NaN);
const IS_UP = /^(UP|OPEN|no check)\b/;

/** The position of each field in a row, as the header line gives it. */
interface Layout {
  readonly cellCount: number;
  readonly proxy: number;
  readonly name: number;
  readonly type: number;
  readonly status: number;
  readonly columns: readonly { readonly cell: number; readonly slot: number }[];
}

function layoutOf(headerLine: string): Layout {
  const headers = headerLine
    .replace(/^\uFEFF?#\s*/, '')
    .trimEnd()
    .split(',');
  const required = (header: string): number => {
    if (headers.includes(header)) return headers.indexOf(header);
    const hint = /^\s*</.test(headerLine)
      ? 'It is a web page: check the stats URL.'
      : `It has no ${header} column.`;
    throw malformed(`The answer is not HAProxy's CSV statistics. ${hint}`);
  };
  return {
    cellCount: headers.at(-1) === '' ? headers.length - 1 : headers.length,
    proxy: required('pxname'),
    name: required('svname'),
    type: required('type'),
    status: required('status'),
    columns: COLUMNS.map(({ header, slot }) => ({ cell: headers.indexOf(header), slot })).filter(
      ({ cell }) => cell >= 0,
    ),
  };
}

/** Parses bytes and makes strings of only three cells per row, because most of a row's hundred cells are unused. */
class CsvReader {
  private readonly rows: StatsRow[] = [];
  private layout: Layout | undefined;
  private ended = false;
  private lineNumber = 0;
  private buffer: Buffer = Buffer.alloc(0);
  /** The part of `buffer` that has not been parsed. */
  private bytes = this.buffer;
  /** Cell i of the current line lies between separators i and i + 1. */
  private readonly separators = new Int32Array(MAX_LINE_BYTES + 2);
  private cellCount = 0;

  constructor(private readonly spareRows: readonly StatsRow[]) {}

  push(chunk: Uint8Array): void {
    this.append(chunk);
    let start = 0;
    while (!this.ended) {
      const end = this.splitLine(start);
      if (end < 0) break;
      this.takeLine(start, end);
      start = end + 1;
    }
    this.bytes = this.bytes.subarray(start);
    if (this.bytes.length >= MAX_LINE_BYTES) {
      throw malformed(`Line ${this.lineNumber + 1} of HAProxy's CSV is over ${MAX_LINE_BYTES} bytes.`);
    }
  }

  finish(): StatsCsv {
    if (!this.layout && this.bytes.length === 0) throw malformed('HAProxy gave an empty answer.');
    this.layout ??= layoutOf(this.bytes.toString());
    if (!this.ended && this.bytes.length > 0) {
      throw malformed(`HAProxy's CSV breaks off in line ${this.lineNumber + 1}.`);
    }
    return { rows: this.rows, trailer: this.ended ? this.bytes.toString() : undefined };
  }

  private append(chunk: Uint8Array): void {
    const length = this.bytes.length + chunk.length;
    if (length > this.buffer.length) this.buffer = Buffer.allocUnsafe(2 * length);
    this.buffer.set(chunk, this.bytes.copy(this.buffer));
    this.bytes = this.buffer.subarray(0, length);
  }

  /** Records where the line's cells end. Returns the position of the line feed, or -1 if the line is incomplete. */
  private splitLine(start: number): number {
    const { bytes, separators } = this;
    const limit = Math.min(bytes.length, start + MAX_LINE_BYTES);
    // An unpaired quote in what should be the header must not swallow the rest.
    const mayQuote = this.layout !== undefined;
    let count = 0;
    let quoted = false;
    separators[0] = start - 1;
    for (let at = start; at < limit; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) quoted = mayQuote && !quoted;
      else if (quoted) continue;
      else if (byte === COMMA) separators[++count] = at;
      else if (byte === LINE_FEED) {
        separators[++count] = bytes[at - 1] === RETURN ? at - 1 : at;
        this.cellCount = count;
        return at;
      }
    }
    return -1;
  }

  private takeLine(start: number, end: number): void {
    this.lineNumber++;
    if (!this.layout) this.layout = layoutOf(this.bytes.toString('utf8', start, end));
    else if (this.separators[this.cellCount] === start) this.ended = true;
    else this.takeRow(this.layout);
  }

  private takeRow(layout: Layout): void {
    if (this.cellCount < layout.cellCount) {
      throw malformed(
        `Line ${this.lineNumber} of HAProxy's CSV has ${this.cellCount} columns, and its header ${layout.cellCount}.`,
      );
    }
    const kind = KINDS[this.numberIn(layout.type)];
    if (!kind) return;
    if (this.rows.length === MAX_ROWS)
      throw new HaproxyReadError('too-large', `HAProxy's CSV has more than ${MAX_ROWS} rows.`);
    const proxy = this.textIn(layout.proxy);
    const name = this.textIn(layout.name);
    // HAProxy itself refuses such names. If we accepted them, two rows could get the same key or the same labels.
    if (proxy === '' || proxy.includes('/'))
      throw malformed(`Line ${this.lineNumber} of HAProxy's CSV has no valid proxy name.`);
    const row = this.emptyRow(kind, proxy, name);
    for (const { cell, slot } of layout.columns) {
      row.values[slot] = cell === layout.status ? this.upValueIn(cell) : this.numberIn(cell);
    }
    this.rows.push(row);
  }

  private emptyRow(kind: RowKind, proxy: string, name: string): StatsRow {
    const spare = this.spareRows[this.rows.length];
    if (spare?.kind !== kind || spare.proxy !== proxy || spare.name !== name)
      return { key: `${kind}/${proxy}/${name}`, kind, proxy, name, values: NO_VALUES.slice() };
    spare.values.fill(NaN);
    return spare;
  }

  private textIn(cell: number): string {
    const text = this.bytes.toString('utf8', (this.separators[cell] ?? 0) + 1, this.separators[cell + 1]);
    return text.startsWith('"') ? text.slice(1, -1).replaceAll('""', '"') : text;
  }

  /** Looks only at the first word, since a server between two states reads `UP -1/3` or `DOWN 1/2`. */
  private upValueIn(cell: number): number {
    const status = this.textIn(cell);
    return status === '' ? NaN : Number(IS_UP.test(status));
  }

  private numberIn(cell: number): number {
    const start = (this.separators[cell] ?? 0) + 1;
    const end = this.separators[cell + 1] ?? 0;
    if (start >= end) return NaN;
    let value = 0;
    for (let at = start; at < end; at++) {
      const digit = (this.bytes[at] ?? 0) - ZERO;
      if (digit < 0 || digit > 9 || at - start > 14) return this.unusualNumberIn(cell);
      value = value * 10 + digit;
    }
    return value;
  }

  private unusualNumberIn(cell: number): number {
    const text = this.textIn(cell);
    if (/^-?\d{1,20}(\.\d+)?$/.test(text)) return Number(text);
    throw malformed(`Column ${cell} in line ${this.lineNumber} of HAProxy's CSV is not a number.`);
  }
}

/**
 * Reads the statistics as they arrive, and yields to the event loop after each chunk. `spareRows` may be the rows of
 * the last read, which are then overwritten. New rows for every read would be garbage that only a full collection frees.
 */
export async function readStatsCsv(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  maxBytes = Infinity,
  spareRows: readonly StatsRow[] = [],
): Promise<StatsCsv> {
  const reader = new CsvReader(spareRows);
  let totalBytes = 0;
  for await (const chunk of chunks) {
    totalBytes += chunk.length;
    if (totalBytes > maxBytes)
      throw new HaproxyReadError('too-large', `HAProxy's CSV is over the limit of ${maxBytes} bytes.`);
    reader.push(chunk);
    await setImmediate();
  }
  return reader.finish();
}
