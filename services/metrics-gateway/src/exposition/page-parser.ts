import type { SampleLines } from '#libs/haproxy';
import { malformed, ScrapeFailure } from './failure.js';
import type { Exposition } from './family.js';
import type { Format } from './formats.js';
import { LineReader, lineTooLong, MAX_LINE_BYTES } from './line-reader.js';
import { LINE_FEED } from './line-scanner.js';
import type { OnKeep } from './line-store.js';
import type { PageBlocks } from './page-blocks.js';
import { checkBodySize, onlyAddsLabels, ownPageRules, type ReadRules } from './read-rules.js';
import type { Label } from './sample.js';

/** About the most that is parsed without yielding to the event loop. */
export const STEP_BYTES = 128 * 1024;
/** Every gateway has this metric, and no other Fleetport service has. */
export const GATEWAY_METRIC = 'fleetport_gateway_reads_total';
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

export interface ParsedPage extends Exposition {
  /** How many samples the source sent, including duplicates. */
  readonly samples: number;
  /** How many of them relabeling dropped. */
  readonly dropped: number;
  readonly duplicates: number;
  /** Whether the page declares GATEWAY_METRIC, even if relabeling dropped its samples. */
  readonly isOfGateway: boolean;
  readonly blocks: PageBlocks;
}

/** Parses one page, chunk by chunk. It throws a ScrapeFailure as soon as the page is invalid or exceeds a limit. */
export interface PageParser {
  /** Parses the chunk as the result is iterated. The generator yields between steps. */
  write(chunk: Buffer | SampleLines): Generator<void, void>;
  end(): ParsedPage;
}

export function finishPage(reader: LineReader, { labels }: ReadRules): ParsedPage {
  const families = reader.finish();
  const { samples, dropped, collector, index } = reader;
  const isOfGateway = index.isDeclared(GATEWAY_METRIC);
  const { duplicates, store } = collector;
  return { labels, families, samples, dropped, duplicates, isOfGateway, blocks: store.blocks };
}

/** Runs `read`, and says in its failure where on the page that was. */
export function failingAt<T>(place: () => string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ScrapeFailure)) throw error;
    throw new ScrapeFailure(error.reason, `${place()}: ${error.message}`);
  }
}

/** Splits chunks at line feeds, and holds an unfinished line until the next chunk. */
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
    if (this.heldBytes > MAX_LINE_BYTES) throw lineTooLong();
  }
}

/** Parses text or OpenMetrics. */
export class TextParser implements PageParser {
  private readonly reader: LineReader;
  private readonly splitter = new LineSplitter();
  private readonly place = (): string => `line ${this.reader.lineNumber}`;
  private size = 0;

  constructor(
    private readonly format: Format,
    private readonly rules: ReadRules,
    onKeep?: OnKeep,
  ) {
    this.reader = new LineReader(format, rules, onKeep);
  }

  *write(chunk: Buffer | SampleLines): Generator<void, void> {
    checkBodySize((this.size += chunk.length), this.rules.limits);
    if (!Buffer.isBuffer(chunk) && onlyAddsLabels(this.rules, chunk.labelNames)) {
      failingAt(this.place, () => this.reader.copyTrusted(chunk));
      return;
    }
    const bytes = Buffer.isBuffer(chunk) ? chunk : chunk.toBuffer();
    for (let at = 0; at < bytes.length; at += STEP_BYTES) {
      if (at > 0) yield;
      this.readLines(bytes.subarray(at, at + STEP_BYTES));
    }
  }

  end(): ParsedPage {
    const { reader } = this;
    if (this.splitter.isInLine) this.readLines(Buffer.of(LINE_FEED));
    if (this.format === 'openmetrics' && !reader.hasEnded)
      throw malformed('the page does not end with # EOF');
    return failingAt(this.place, () => finishPage(reader, this.rules));
  }

  private readLines(bytes: Buffer): void {
    const { reader } = this;
    for (const lines of this.splitter.wholeLines(bytes)) {
      const hasMark = reader.lineNumber === 0 && BYTE_ORDER_MARK.equals(lines.subarray(0, 3));
      failingAt(this.place, () => reader.read(hasMark ? lines.subarray(BYTE_ORDER_MARK.length) : lines));
    }
  }
}

/** Parses a small text page that the gateway wrote itself. */
export function parseOwnPage(text: Buffer, labels: readonly Label[]): Exposition {
  const parser = new TextParser('text', ownPageRules(labels));
  Array.from(parser.write(text));
  return parser.end();
}
