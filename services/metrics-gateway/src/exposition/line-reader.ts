import type { SampleLines } from '#libs/haproxy';
import { Collector, type Heading } from './collector.js';
import { malformed, ScrapeFailure } from './failure.js';
import { type FamilyIndex, OpenMetricsFamilies, TextFamilies } from './family-index.js';
import type { Family } from './family.js';
import type { Format } from './formats.js';
import { LINE_FEED, type LineScanner, scanner } from './line-scanner.js';
import { checkLabelCount, checkLabelLengths, overridesAny, type ReadRules, relabel } from './read-rules.js';
import { MAX_LABELS, parseMetadata, parseSample } from './syntax.js';
import { type Addition, TargetLabels } from './target-labels.js';

/** Turns the lines of one page into families. */
export class LineReader {
  /** The number of the line that is being read. */
  lineNumber = 0;
  /** Duplicates included. */
  samples = 0;
  readonly collector = new Collector();

  private readonly index: FamilyIndex;
  private readonly targetLabels: TargetLabels;
  /** Holds for as long as lines have the name with this fingerprint. */
  private heading: Heading | undefined;
  private nameHigh = 0;
  private nameLow = 0;
  private hasEnded = false;

  constructor(
    private readonly format: Format,
    private readonly rules: ReadRules,
  ) {
    this.index = format === 'text' ? new TextFamilies() : new OpenMetricsFamilies();
    this.targetLabels = new TargetLabels(rules);
  }

  /** `bytes` is whole lines of valid UTF-8. */
  read(bytes: Buffer): void {
    const { format } = this;
    for (let at = 0; at < bytes.length;) {
      this.lineNumber++;
      if (this.hasEnded) throw malformed('there is more after # EOF');
      const isScanned = scanner.scan(bytes, at, format);
      const end = isScanned ? scanner.end : bytes.indexOf(LINE_FEED, at);
      const addition = isScanned && this.isWithinLimits(scanner) && this.targetLabels.fit(scanner, format);
      if (addition) this.readScanned(scanner, addition);
      else this.readLine(bytes.toString('utf8', at, end));
      at = end + 1;
    }
  }

  /** Copies lines that we wrote ourselves, since scanning them again would take as long as making them. */
  readKnown({ name, bytes }: SampleLines): void {
    const family = this.index.familyOf(name);
    this.collector.turnTo(family, name);
    this.heading = undefined;
    for (let at = 0; at < bytes.length;) {
      this.lineNumber++;
      this.countSample();
      const end = bytes.indexOf(LINE_FEED, at) + 1;
      this.collector.store.addLabelled(
        family,
        bytes,
        at,
        at + name.length,
        end,
        this.targetLabels.whole.bytes,
      );
      at = end;
    }
  }

  finish(): Family[] {
    if (this.format === 'openmetrics' && !this.hasEnded) throw malformed('the page does not end with # EOF');
    this.collector.finish();
    return this.index.finish().filter(({ runs }) => runs.length > 0);
  }

  /** A quick look that may say no too often; `readSample` then gives the exact answer. */
  private isWithinLimits(line: LineScanner): boolean {
    const { labels, limits } = this.rules;
    return (
      line.labelCount + labels.length < Math.min(limits.labelLimit, MAX_LABELS) &&
      line.longestLabelName <= limits.labelNameLengthLimit &&
      Math.max(line.longestLabelValue, line.nameEnd - line.start) <= limits.labelValueLengthLimit
    );
  }

  private readScanned(line: LineScanner, addition: Addition): void {
    this.countSample();
    if (!this.heading || line.nameHigh !== this.nameHigh || line.nameLow !== this.nameLow) {
      const name = line.name();
      this.heading = this.collector.turnTo(this.index.familyOf(name), name);
      this.nameHigh = line.nameHigh;
      this.nameLow = line.nameLow;
    }
    line.labelsHigh = (line.labelsHigh + addition.high) | 0;
    line.labelsLow = (line.labelsLow + addition.low) | 0;
    if (addition.isPartial) this.heading.family.overridesLabels = true;
    this.collector.addScanned(this.heading, addition.bytes, this.rules.honorTimestamps);
  }

  private readLine(line: string): void {
    const { format } = this;
    this.heading = undefined;
    if (line.endsWith('\r') && !line.startsWith('# HELP ')) {
      throw malformed('the line ends in CRLF, and Prometheus formats allow only LF');
    }
    if (format === 'openmetrics' && line === '# EOF') this.hasEnded = true;
    else if (/^[ \t]*#/.test(line)) {
      const metadata = parseMetadata(line, format);
      if (metadata) this.index.declare(metadata);
    } else if (format === 'openmetrics' || !/^[ \t]*$/.test(line)) this.readSample(line);
  }

  private readSample(line: string): void {
    const { rules } = this;
    this.countSample();
    const given = parseSample(line, this.format);
    const sample = { ...given, labels: relabel(given.labels, rules) };
    checkLabelLengths(given, rules.limits);
    checkLabelCount(sample, rules.limits);
    const family = this.index.familyOf(sample.name);
    family.overridesLabels ||= overridesAny(given.labels, rules);
    this.collector.addSample(family, sample, rules.honorTimestamps);
  }

  private countSample(): void {
    const { sampleLimit } = this.rules.limits;
    if (++this.samples > sampleLimit) {
      throw new ScrapeFailure('SAMPLE_LIMIT', `the page has more samples than sample_limit, ${sampleLimit}`);
    }
  }
}
