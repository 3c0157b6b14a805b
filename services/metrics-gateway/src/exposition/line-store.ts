import type { SampleLines } from '#libs/haproxy';
import type { Family } from './family.js';
import { LINE_FEED, type LineScanner } from './line-scanner.js';
import { PageBlocks } from './page-blocks.js';

const FIRST_BLOCK_BYTES = 1024;
const LARGEST_BLOCK_BYTES = 128 * 1024;
const OPEN_BRACE = '{'.charCodeAt(0);
const COMMA = ','.charCodeAt(0);
const CLOSE_BRACE = '}'.charCodeAt(0);

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** For a few dozen bytes a loop is quicker than `Buffer.copy`, which makes a view first. */
function copy(from: DataView, start: number, end: number, to: DataView, offset: number): number {
  const shift = offset - start;
  let at = start;
  for (; at + 4 <= end; at += 4) to.setInt32(at + shift, from.getInt32(at, true), true);
  for (; at < end; at++) to.setUint8(at + shift, from.getUint8(at));
  return end + shift;
}

/** Is told of memory as it is taken, or of a negative amount as it is given back. It may throw to end the read. */
export type OnKeep = (bytes: number) => void;

/** Keeps the lines of one source in blocks outside the JavaScript heap. */
export class LineStore {
  readonly blocks = new PageBlocks();

  private block = this.blocks.take(FIRST_BLOCK_BYTES);
  private blockView = viewOf(this.block);
  private used = 0;
  /** The buffer that the last line was copied from. It is remembered so that its view can be reused. */
  private input: Buffer = this.block;
  private inputView = this.blockView;
  private unreportedBytes = 0;

  constructor(private readonly onKeep?: OnKeep) {}

  /** Tells `onKeep` of the lines that were added since it was last told. Each new block does this too. */
  report(): void {
    const bytes = this.unreportedBytes;
    this.unreportedBytes = 0;
    this.onKeep?.(bytes);
  }

  /** Counts memory that the page keeps outside the store. */
  count(bytes: number): void {
    this.unreportedBytes += bytes;
  }

  addLine(family: Family, line: string): void {
    this.reserve(Buffer.byteLength(line));
    this.commit(family, this.used + this.block.write(line, this.used));
  }

  addSampleLines(family: Family, lines: SampleLines): void {
    for (let row = 0; row < lines.rows; row++) {
      const length = lines.lengthOf(row);
      if (length === 0) continue;
      this.reserve(length);
      this.commit(family, lines.write(row, this.block, this.used));
    }
  }

  /** Copies a scanned line up to `end`, with `addedLabels` in front of the line's own labels. */
  addScanned(family: Family, line: LineScanner, addedLabels: Buffer, end: number): void {
    const { bytes, start, nameEnd, labelsEnd, valueStart } = line;
    this.reserve(end - start + addedLabels.length + '{}\n'.length);
    const from = this.viewOfInput(bytes);
    const { block, blockView: to } = this;
    let at = copy(from, start, nameEnd, to, this.used);
    block[at++] = OPEN_BRACE;
    block.set(addedLabels, at);
    at += addedLabels.length;
    if (labelsEnd > nameEnd) {
      if (addedLabels.length > 0) block[at++] = COMMA;
      at = copy(from, nameEnd + 1, labelsEnd, to, at);
    }
    block[at++] = CLOSE_BRACE;
    at = copy(from, valueStart - 1, end, to, at);
    block[at++] = LINE_FEED;
    this.commit(family, at);
  }

  private viewOfInput(bytes: Buffer): DataView {
    if (bytes !== this.input) this.inputView = viewOf((this.input = bytes));
    return this.inputView;
  }

  private reserve(length: number): void {
    if (this.used + length <= this.block.length) return;
    this.report();
    // Sizes are powers of two, so that a block fits the next page too.
    let size = Math.min(this.block.length * 2, LARGEST_BLOCK_BYTES);
    while (size < length) size *= 2;
    this.block = this.blocks.take(size);
    this.blockView = viewOf(this.block);
    this.used = 0;
  }

  private commit(family: Family, end: number): void {
    family.addLines(this.block, this.used, end);
    this.unreportedBytes += end - this.used;
    this.used = end;
  }
}
