import type { Family } from './family.js';
import { LINE_FEED, type LineScanner } from './line-scanner.js';

const FIRST_BLOCK_BYTES = 1024;
const LARGEST_BLOCK_BYTES = 128 * 1024;
const OPEN_BRACE = '{'.charCodeAt(0);
const COMMA = ','.charCodeAt(0);
const CLOSE_BRACE = '}'.charCodeAt(0);

/** For a few dozen bytes a loop is quicker than `Buffer.copy`, which makes a view first. */
function copy(from: Buffer, start: number, end: number, to: Buffer, offset: number): number {
  let at = offset;
  for (let index = start; index < end; index++) to[at++] = from[index] ?? 0;
  return at;
}

/** Keeps the lines of one source in blocks outside the JavaScript heap. */
export class LineStore {
  private block = Buffer.allocUnsafe(FIRST_BLOCK_BYTES);
  private used = 0;

  addLine(family: Family, line: string): void {
    this.reserve(Buffer.byteLength(line));
    this.commit(family, this.used + this.block.write(line, this.used));
  }

  /** Copies a scanned line up to `end`, with `addedLabels` before its own. */
  addScanned(family: Family, line: LineScanner, addedLabels: Buffer, end: number): void {
    const { bytes, start, nameEnd, labelsEnd, valueStart } = line;
    this.reserve(end - start + addedLabels.length + '{}\n'.length);
    const { block } = this;
    let at = copy(bytes, start, nameEnd, block, this.used);
    block[at++] = OPEN_BRACE;
    block.set(addedLabels, at);
    at += addedLabels.length;
    if (labelsEnd > nameEnd) {
      block[at++] = COMMA;
      at = copy(bytes, nameEnd + 1, labelsEnd, block, at);
    }
    block[at++] = CLOSE_BRACE;
    at = copy(bytes, valueStart - 1, end, block, at);
    block[at++] = LINE_FEED;
    this.commit(family, at);
  }

  private reserve(length: number): void {
    if (this.used + length <= this.block.length) return;
    this.block = Buffer.allocUnsafe(Math.max(length, Math.min(this.block.length * 4, LARGEST_BLOCK_BYTES)));
    this.used = 0;
  }

  private commit(family: Family, end: number): void {
    family.addLines(this.block, this.used, end);
    this.used = end;
  }
}
