import { Pacer } from '#libs/service/pacer';
import { type Column, COLUMNS, type RowKind } from './columns.js';
import { HaproxyReadError } from './errors.js';
import type { Series, SeriesByKind } from './tally.js';

export interface PageOptions {
  /** Text that goes first. */
  readonly head: string;
  readonly columnNumbers: ReadonlySet<number>;
  readonly fullBackends: boolean;
  readonly maxBytes: number;
}

/** One column of one kind of row. */
interface Block {
  readonly family: string;
  readonly comments: string;
  readonly lineStart: Buffer;
  readonly slot: number;
  readonly series: readonly Series[];
}

const [LINE_FEED, SPACE, ZERO, CLOSING_BRACE] = [0x0a, 0x20, 0x30, 0x7d];
// The brace, a space, the longest number that JavaScript prints, and the line feed.
const LONGEST_LINE_END = 28;
const SAMPLES_PER_PIECE = 1024;

function blockOf(kind: RowKind, column: Column, series: readonly Series[]): Block {
  const family = `haproxy_${kind}_${column.suffix}`;
  return {
    family,
    comments: `# HELP ${family} ${column.help}\n# TYPE ${family} ${column.isCounter ? 'counter' : 'gauge'}\n`,
    lineStart: Buffer.from(column.code ? `${family}{code="${column.code}",` : `${family}{`),
    slot: column.slot,
    series,
  };
}

function blocksOf(series: SeriesByKind, { columnNumbers, fullBackends }: PageOptions): Block[] {
  const blocks = (kind: RowKind, use: RegExp): Block[] =>
    COLUMNS.filter((column) => columnNumbers.has(column.number) && use.test(column.use))
      .filter(({ slot }) => series[kind].some(({ values }) => !Number.isNaN(values[slot])))
      .map((column) => blockOf(kind, column, series[kind]));
  return [
    ...blocks('frontend', /F/),
    ...blocks('backend', fullBackends ? /[Bb]/ : /B/),
    ...blocks('server', /S/),
  ];
}

function mostBytesFor(blocks: readonly Block[]): number {
  let bytes = 0;
  for (const { comments, lineStart, series } of blocks) {
    bytes += comments.length + series.length * (lineStart.length + LONGEST_LINE_END);
    for (const { labels } of series) bytes += labels.length;
  }
  return bytes;
}

/** Copies ready-made bytes into one buffer: building a string per sample takes several times as long. */
class PageWriter {
  private readonly page: Buffer;
  length = 0;

  constructor(
    mostBytes: number,
    private readonly maxBytes: number,
  ) {
    this.page = Buffer.allocUnsafe(Math.min(mostBytes, maxBytes + LONGEST_LINE_END));
  }

  text(text: string): void {
    this.makeSureOfRoom(text.length);
    this.length += this.page.write(text, this.length);
  }

  sample(lineStart: Uint8Array, labels: Uint8Array, value: number): void {
    if (Number.isNaN(value)) return;
    this.makeSureOfRoom(lineStart.length + labels.length);
    const { page } = this;
    let at = this.length;
    page.set(lineStart, at);
    page.set(labels, (at += lineStart.length));
    at += labels.length;
    page[at++] = CLOSING_BRACE;
    page[at++] = SPACE;
    if (value === 0) page[at++] = ZERO;
    else for (const digit of String(value)) page[at++] = digit.charCodeAt(0);
    page[at++] = LINE_FEED;
    this.length = at;
  }

  finish(): Buffer {
    this.makeSureOfRoom(0);
    return this.page.subarray(0, this.length);
  }

  private makeSureOfRoom(bytes: number): void {
    if (this.length + bytes <= this.maxBytes) return;
    throw new HaproxyReadError(
      'too-large',
      `HAProxy's metrics are over the limit of ${this.maxBytes} bytes. Raise it, or lower --haproxy-server-threshold.`,
    );
  }
}

/** Prometheus text 0.0.4. */
export async function writePage(series: SeriesByKind, options: PageOptions): Promise<Buffer> {
  const blocks = blocksOf(series, options);
  const writer = new PageWriter(options.head.length + mostBytesFor(blocks), options.maxBytes);
  writer.text(options.head);
  const pacer = new Pacer();
  for (const [index, { family, comments, lineStart, slot, series: rows }] of blocks.entries()) {
    if (family !== blocks[index - 1]?.family) writer.text(comments);
    // In pieces, since reading the clock costs as much as writing a sample.
    for (let start = 0; start < rows.length; start += SAMPLES_PER_PIECE) {
      for (const { labels, values } of rows.slice(start, start + SAMPLES_PER_PIECE))
        writer.sample(lineStart, labels, values[slot] ?? NaN);
      while (pacer.isSpent()) await pacer.rest();
    }
  }
  return writer.finish();
}
