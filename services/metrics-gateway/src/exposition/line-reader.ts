import { isUtf8 } from 'node:buffer';
import type { SampleLines } from '#libs/haproxy';
import { malformed, ScrapeFailure } from './failure.js';
import { FamilyIndex } from './family-index.js';
import type { Family } from './family.js';
import type { Format } from './formats.js';
import { LINE_FEED, type LineScanner, scanner } from './line-scanner.js';
import { LineStore, type OnKeep } from './line-store.js';
import {
  checkLabelCount,
  checkLabelLengths,
  overridesAny,
  type ReadRules,
  relabelSample,
  withTargetLabels,
} from './read-rules.js';
import { SampleCollector, type SampleContext } from './sample-collector.js';
import { endsInQuotes, MAX_LABELS, type Metadata, parseMetadata, parseSample } from './syntax.js';
import { type AddedLabels, TargetLabels } from './target-labels.js';

export const MAX_LINE_BYTES = 1024 * 1024;

const COMMENT = /^[ \t]*#/;
const BLANK = /^[ \t]*$/;
const OPENS_LABELS = /^[ \t]*(?:[\w:]+[ \t]*)?\{/;

export function lineTooLong(): ScrapeFailure {
  return malformed(`a line is longer than ${MAX_LINE_BYTES} bytes`);
}

/** Turns the lines of one page into families. */
export class LineReader {
  /** The number of the line that is being read. */
  lineNumber = 0;
  /** How many samples have been read, including duplicates. */
  samples = 0;
  /** How many of the samples relabeling has dropped. */
  dropped = 0;
  /** Whether the page has said that it ends: by `# EOF` in OpenMetrics, or by a NUL byte in text. */
  hasEnded = false;
  readonly collector: SampleCollector;
  readonly index: FamilyIndex;

  private readonly targetLabels: TargetLabels;
  /** Reused while lines have the same metric name, whose fingerprint is `nameHigh` and `nameLow`. Null if relabeling drops that name. */
  private context: SampleContext | null | undefined;
  private nameHigh = 0;
  private nameLow = 0;
  /** The start of a sample in which a label's value has a raw line feed. */
  private unfinished: string | undefined;

  constructor(
    private readonly format: Format,
    private readonly rules: ReadRules,
    onKeep?: OnKeep,
  ) {
    this.collector = new SampleCollector(new LineStore(onKeep));
    this.index = new FamilyIndex(format);
    this.targetLabels = new TargetLabels(rules);
  }

  /** `bytes` must be whole lines. */
  read(bytes: Buffer): void {
    const { format } = this;
    const isText = isUtf8(bytes);
    const mayScan = isText && (this.rules.relabeling?.onlyFiltersNames ?? true);
    this.context = undefined;
    for (let at = 0; at < bytes.length;) {
      this.lineNumber++;
      const isScanned =
        mayScan && !this.hasEnded && this.unfinished === undefined && scanner.scan(bytes, at, format);
      const end = isScanned ? scanner.end : bytes.indexOf(LINE_FEED, at);
      const added = isScanned && this.isWithinLimits(scanner) && this.targetLabels.labelsFor(scanner, format);
      if (added) this.readScanned(scanner, added);
      else this.readLine(bytes.toString('utf8', at, end), isText || isUtf8(bytes.subarray(at, end)));
      at = end + 1;
    }
    this.collector.store.report();
  }

  /** Stores lines from libs/haproxy without checking them. Scanning them would take longer than writing them does. */
  copyTrusted(lines: SampleLines): void {
    const family = this.index.familyOf(lines.name);
    this.collector.startSamples(family, lines.name);
    for (let line = 0; line < lines.count; line++) {
      this.lineNumber++;
      this.countSample();
    }
    this.collector.store.addSampleLines(family, lines.withLabels(this.targetLabels.all.bytes.toString()));
    this.collector.store.report();
  }

  declare(metadata: Metadata): void {
    this.collector.store.count(metadata.name.length + metadata.text.length);
    this.index.declare(metadata);
  }

  finish(): Family[] {
    // This fails, and the message names the quote that was never closed.
    if (this.unfinished !== undefined) this.readSample(this.unfinished);
    this.collector.finish();
    return this.index.finish();
  }

  /** A fast check that may refuse a line which is within the limits. `readSample` then checks that line exactly. */
  private isWithinLimits(line: LineScanner): boolean {
    const { labels, limits } = this.rules;
    return (
      line.labelCount + labels.length < Math.min(limits.labelLimit, MAX_LABELS) &&
      line.longestLabelName <= limits.labelNameLengthLimit &&
      Math.max(line.longestLabelValue, line.nameEnd - line.start) <= limits.labelValueLengthLimit
    );
  }

  private readScanned(line: LineScanner, added: AddedLabels): void {
    if (this.context === undefined || line.nameHigh !== this.nameHigh || line.nameLow !== this.nameLow) {
      const name = line.name();
      const isKept = this.rules.relabeling?.apply(new Map([['__name__', name]])) ?? true;
      this.context = isKept ? this.collector.startSamples(this.index.familyOf(name), name) : null;
      this.nameHigh = line.nameHigh;
      this.nameLow = line.nameLow;
    }
    if (this.context === null) return this.countDropped();
    this.countSample();
    line.labelsHigh = (line.labelsHigh + added.high) | 0;
    line.labelsLow = (line.labelsLow + added.low) | 0;
    if (added.isPartial) this.context.family.overridesLabels = true;
    this.collector.addScanned(this.context, added.bytes, this.rules.honorTimestamps);
  }

  private readLine(line: string, isText: boolean): void {
    const { format, unfinished } = this;
    this.context = undefined;
    if (unfinished === undefined) {
      this.hasEnded ||= format === 'text' && line.startsWith('\0');
      if (BLANK.test(line) || (this.hasEnded && format === 'text')) return;
      if (this.hasEnded) throw malformed('there is more after # EOF');
      if (COMMENT.test(line)) return this.readComment(line);
    }
    if (!isText) throw malformed('the page is not UTF-8 text');
    const whole = unfinished === undefined ? line : `${unfinished}\n${line}`;
    if (whole.length > MAX_LINE_BYTES) throw lineTooLong();
    const mayGoOn = unfinished !== undefined || (format === 'text' && OPENS_LABELS.test(line));
    this.unfinished = mayGoOn && endsInQuotes(line, unfinished !== undefined) ? whole : undefined;
    if (this.unfinished === undefined) this.readSample(whole);
  }

  private readComment(line: string): void {
    this.hasEnded = this.format === 'openmetrics' && line === '# EOF';
    const metadata = parseMetadata(line, this.format);
    if (metadata) this.declare(metadata);
  }

  private readSample(line: string): void {
    const { rules, index } = this;
    if (line.endsWith('\r')) throw malformed('the line ends in CRLF, and Prometheus formats allow only LF');
    const given = parseSample(line, this.format);
    const labelled = { ...given, labels: withTargetLabels(given.labels, rules) };
    const sample = rules.relabeling ? relabelSample(labelled, rules.relabeling) : labelled;
    if (!sample) return this.countDropped();
    this.countSample();
    checkLabelLengths(rules.relabeling?.onlyFiltersNames === false ? sample : given, rules.limits);
    checkLabelCount(sample, rules.limits);
    const declared = index.familyOf(given.name);
    const family =
      sample.name === given.name ? declared : index.familyOfRenamed(declared, given.name, sample.name);
    family.overridesLabels ||= overridesAny(sample.labels, rules);
    this.collector.addSample(family, sample, rules.honorTimestamps);
  }

  private countDropped(): void {
    this.samples++;
    this.dropped++;
  }

  private countSample(): void {
    const { sampleLimit } = this.rules.limits;
    if (++this.samples - this.dropped > sampleLimit) {
      throw new ScrapeFailure('SAMPLE_LIMIT', `the page has more samples than sample_limit, ${sampleLimit}`);
    }
  }
}
