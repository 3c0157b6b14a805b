import type { Format } from './formats.js';
import { LINE_FEED, scanner } from './line-scanner.js';
import { millisecondsOf, numberOf, type Sample } from './sample.js';
import { parseSample } from './syntax.js';

/** Reads the values of stored lines one after another. It uses the shared scanner, so never await while using a line. */
export class StoredLine {
  /** Set only for a line that the scanner does not take. The scanner then has only the line's name and labels. */
  parsed: Sample | undefined;
  private format: Format = 'text';

  /** Returns the start of the next line. */
  read(block: Buffer, start: number, format: Format): number {
    this.format = format;
    this.parsed = undefined;
    if (scanner.scan(block, start, format)) return scanner.end + 1;
    const end = block.indexOf(LINE_FEED, start);
    this.parsed = parseSample(block.toString('utf8', start, end), format);
    scanner.scanSample(this.parsed);
    return end + 1;
  }

  name(): string {
    return this.parsed?.name ?? scanner.name();
  }

  value(): number {
    return this.parsed ? numberOf(this.parsed.value) : scanner.value();
  }

  timestampMs(): number | undefined {
    const timestamp = this.parsed ? this.parsed.timestamp : scanner.timestamp();
    return timestamp === undefined ? undefined : millisecondsOf(Number(timestamp), this.format);
  }
}
