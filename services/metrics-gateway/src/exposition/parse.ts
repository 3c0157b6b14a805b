import { isUtf8 } from 'node:buffer';
import type { SampleLines } from '#libs/haproxy';
import type { Pacer } from '#libs/service/pacer';
import { malformed, ScrapeFailure } from './failure.js';
import type { Exposition, Family } from './family.js';
import type { Format } from './formats.js';
import { LineReader } from './line-reader.js';
import { LINE_FEED } from './line-scanner.js';
import { onlyAddsLabels, type ReadRules } from './read-rules.js';
import { regroup } from './regroup.js';

export const MAX_LINE_BYTES = 1024 * 1024;
/** How much is parsed before other work gets a chance. */
const STEP_BYTES = 64 * 1024;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

/** A source's answer. */
export interface Body {
  readonly format: Format;
  readonly chunks: AsyncIterable<Buffer> | Iterable<Buffer | SampleLines>;
  /** Set when the transport cannot tell the end of the body from a broken connection. */
  readonly mayBeCut?: boolean;
}

export interface ParsedPage extends Exposition {
  /** Duplicates included. */
  readonly samples: number;
  readonly duplicates: number;
}

/** Cuts chunks at line feeds, and keeps the unfinished line. */
class LineSplitter {
  private held: Buffer[] = [];
  private heldBytes = 0;

  get isInLine(): boolean {
    return this.heldBytes > 0;
  }

  *wholeLines(chunk: Buffer): Generator<Buffer, void> {
    const end = chunk.lastIndexOf(LINE_FEED) + 1;
    const start = this.isInLine ? chunk.indexOf(LINE_FEED) + 1 : 0;
    if (start > 0) {
      this.hold(chunk.subarray(0, start));
      yield Buffer.concat(this.held);
      this.held = [];
      this.heldBytes = 0;
    }
    if (end > start) yield chunk.subarray(start, end);
    if (end < chunk.length) this.hold(chunk.subarray(end));
  }

  private hold(part: Buffer): void {
    this.held.push(part);
    this.heldBytes += part.length;
    if (this.heldBytes > MAX_LINE_BYTES) throw malformed(`a line is longer than ${MAX_LINE_BYTES} bytes`);
  }
}

function readLines(reader: LineReader, lines: Buffer, format: Format): void {
  if (!isUtf8(lines)) throw malformed('the page is not UTF-8 text');
  const hasMark =
    format === 'text' && reader.lineNumber === 0 && BYTE_ORDER_MARK.equals(lines.subarray(0, 3));
  namingTheLine(reader, () => reader.read(hasMark ? lines.subarray(BYTE_ORDER_MARK.length) : lines));
}

function namingTheLine(reader: LineReader, read: () => void): void {
  try {
    read();
  } catch (error) {
    if (!(error instanceof ScrapeFailure)) throw error;
    throw new ScrapeFailure(error.reason, `line ${reader.lineNumber}: ${error.message}`);
  }
}

function bodyTooLarge(limit: number): ScrapeFailure {
  return new ScrapeFailure('BODY_SIZE_LIMIT', `the page is larger than body_size_limit, ${limit} bytes`);
}

/** Reads a page as it arrives. It gives all of the page or throws, at the first byte past any limit. */
export async function parsePage(
  { format, chunks, mayBeCut }: Body,
  rules: ReadRules,
  pacer: Pacer,
  signal?: AbortSignal,
): Promise<ParsedPage> {
  const reader = new LineReader(format, rules);
  const splitter = new LineSplitter();
  const feed = (bytes: Buffer): void => {
    for (const lines of splitter.wholeLines(bytes)) readLines(reader, lines, format);
  };

  let size = 0;
  for await (const chunk of chunks) {
    const [bytes, known] = 'bytes' in chunk ? [chunk.bytes, chunk] : [chunk, undefined];
    size += bytes.length;
    if (size > rules.limits.bodySizeLimit) throw bodyTooLarge(rules.limits.bodySizeLimit);
    if (known && onlyAddsLabels(rules, known.labelNames)) {
      while (pacer.isSpent()) await pacer.rest(signal);
      namingTheLine(reader, () => reader.readKnown(known));
      continue;
    }
    for (let at = 0; at < bytes.length; at += STEP_BYTES) {
      while (pacer.isSpent()) await pacer.rest();
      signal?.throwIfAborted();
      feed(bytes.subarray(at, at + STEP_BYTES));
    }
  }
  if (splitter.isInLine) {
    if (mayBeCut && format === 'text')
      throw new ScrapeFailure('BROKEN_BODY', 'the page ends in the middle of a line');
    feed(Buffer.of(LINE_FEED));
  }

  const families: Family[] = [];
  for (const family of reader.finish()) {
    families.push(family.flaw === 'shape' ? await regroup(family, pacer, signal) : family);
  }
  return { labels: rules.labels, families, samples: reader.samples, duplicates: reader.collector.duplicates };
}
