import type { SampleLines } from '#libs/haproxy';
import { quote } from '#libs/service';
import { malformed } from '../failure.js';
import type { NativeHistograms } from '../family.js';
import { LineReader, MAX_LINE_BYTES } from '../line-reader.js';
import type { OnKeep } from '../line-store.js';
import { failingAt, finishPage, type PageParser, type ParsedPage, STEP_BYTES } from '../page-parser.js';
import { checkBodySize, type ReadRules } from '../read-rules.js';
import { asBytes, type Field, fieldsOf, Message, notProtobuf } from './message.js';
import { exemplarIn, MetricLines, secondsIn } from './metric-lines.js';
import { checkNative, isNative } from './native-histogram.js';
import { FAMILY, FAMILY_TYPES, type FamilyType, HISTOGRAM, METRIC } from './schema.js';

const LONGEST_LENGTH_PREFIX = 5;
/** What one field counts for in a step, as bytes of text that take about as long. */
const FIELD_WORK = 32;
/** The Buffer object of a native histogram. */
const NATIVE_OVERHEAD_BYTES = 128;

/** Splits chunks into messages, each of which follows its length. It holds an unfinished message until the next chunk. */
class MessageSplitter {
  private prefixBytes = 0;
  private missingBytes = 0;
  private held: Buffer[] | undefined;

  get isInMessage(): boolean {
    return this.prefixBytes > 0;
  }

  *wholeMessages(chunk: Buffer): Generator<Buffer, void> {
    for (let at = 0; at < chunk.length;) {
      if (!this.held) this.readPrefix(chunk[at++] ?? 0);
      if (!this.held) continue;
      const part = chunk.subarray(at, at + this.missingBytes);
      at += part.length;
      this.missingBytes -= part.length;
      this.held.push(part);
      if (this.missingBytes > 0) continue;
      const message = this.held.length === 1 ? part : Buffer.concat(this.held);
      this.held = undefined;
      this.prefixBytes = 0;
      yield message;
    }
  }

  private readPrefix(byte: number): void {
    if (this.prefixBytes === LONGEST_LENGTH_PREFIX) throw notProtobuf();
    this.missingBytes += (byte & 0x7f) * 128 ** this.prefixBytes++;
    if (byte < 0x80) this.held = [];
  }
}

/**
 * Parses Prometheus' protobuf format. Each metric becomes lines, so that limits, relabeling, selectors and merging have
 * one form of sample to work on. A native histogram becomes one line, which points to its message.
 */
export class ProtobufParser implements PageParser {
  private readonly reader: LineReader;
  private readonly splitter = new MessageSplitter();
  /** Set while a family is read whose native histograms are kept. */
  private natives: NativeHistograms | undefined;
  private familyName = '';
  private readonly place = (): string => `family ${quote(this.familyName)}`;
  private lines: string[] = [];
  private receivedBytes = 0;
  private textBytes = 0;
  /** How much has been done since the last yield, in bytes of text. */
  private work = 0;

  constructor(
    private readonly rules: ReadRules,
    private readonly onKeep?: OnKeep,
  ) {
    this.reader = new LineReader('openmetrics', rules, onKeep);
  }

  *write(chunk: Buffer | SampleLines): Generator<void, void> {
    const bytes = Buffer.isBuffer(chunk) ? chunk : chunk.toBuffer();
    checkBodySize((this.receivedBytes += bytes.length), this.rules.limits);
    this.onKeep?.(bytes.length);
    this.work = 0;
    for (const message of this.splitter.wholeMessages(bytes)) {
      yield* this.readFamily(message);
      this.onKeep?.(-message.length);
    }
  }

  end(): ParsedPage {
    if (this.splitter.isInMessage) throw notProtobuf();
    return finishPage(this.reader, this.rules);
  }

  private *readFamily(message: Buffer): Generator<void, void> {
    if (this.isDue(FIELD_WORK)) yield;
    // Fields may come in any order, so the header is read in a pass of its own.
    const headerFields = new Map<number, Field>();
    let hasMetrics = false;
    for (const field of fieldsOf(message)) {
      if (field.number === FAMILY.metric) hasMetrics = true;
      else if (field.number <= FAMILY.unit) headerFields.set(field.number, field);
      if (this.isDue(FIELD_WORK)) yield;
    }
    if (!hasMetrics) return;
    const type = this.declare(new Message([...headerFields.values()]));
    for (const { number, value } of fieldsOf(message)) {
      if (this.isDue(FIELD_WORK)) yield;
      if (number !== FAMILY.metric) continue;
      for (const line of this.linesOf(asBytes(value), type)) {
        // A page counts as the text that it stands for, which is what it takes in memory.
        checkBodySize((this.textBytes += line.length), this.rules.limits);
        this.lines.push(line);
        if (this.isDue(line.length)) yield;
      }
    }
    this.flush();
  }

  private declare(header: Message): FamilyType {
    const { index } = this.reader;
    const name = (this.familyName = header.string(FAMILY.name));
    const type = FAMILY_TYPES[header.unsigned(FAMILY.type)];
    if (name === '' || !type) throw malformed(`${this.place()} has no name, or an unknown type`);
    if (name.length + header.bytes(FAMILY.help).length + header.bytes(FAMILY.unit).length > MAX_LINE_BYTES)
      throw malformed(`${this.place()} has a header of more than ${MAX_LINE_BYTES} bytes`);
    for (const [keyword, field] of [
      ['HELP', FAMILY.help],
      ['UNIT', FAMILY.unit],
    ] as const) {
      if (header.has(field)) this.reader.declare({ keyword, name, text: header.string(field) });
    }
    // Prometheus names the samples of a classic gauge histogram as it names a histogram's, which no type of ours allows.
    if (type !== 'gaugehistogram') index.declareType(name, type);
    else for (const suffix of ['_bucket', '_sum', '_count']) index.declareType(name + suffix, 'gauge');
    const keepsNatives = METRIC[type] === METRIC.histogram && this.rules.output?.format === 'protobuf';
    this.natives = keepsNatives ? index.declareNative(name, type === 'gaugehistogram') : undefined;
    return type;
  }

  private linesOf(bytes: Buffer, type: FamilyType): Iterable<string> {
    if (bytes.length > MAX_LINE_BYTES)
      throw malformed(`${this.place()}: a metric is larger than ${MAX_LINE_BYTES} bytes`);
    this.work += bytes.length;
    const metric = Message.of(bytes);
    const lines = new MetricLines(this.familyName, metric);
    const { natives } = this;
    if (!natives) return lines.lines(type);
    const histogram = metric.message(METRIC.histogram);
    if (!isNative(histogram)) return lines.histogramLines(histogram);

    failingAt(this.place, () => checkNative(histogram, this.rules.output?.prometheusVersion));
    // The message is passed on as it is, so the rest of it is read too, to find any damage.
    for (const line of lines.histogramLines(histogram)) this.work += Math.min(line.length, FIELD_WORK);
    histogram.messages(HISTOGRAM.exemplar).forEach(exemplarIn);
    histogram.double(HISTOGRAM.zeroThreshold);
    secondsIn(histogram.message(HISTOGRAM.created));
    const copy = Buffer.from(metric.bytes(METRIC.histogram));
    this.onKeep?.(copy.length + NATIVE_OVERHEAD_BYTES);
    natives.bytes += copy.length;
    return [lines.plainLine(natives.messages.push(copy) - 1)];
  }

  /** Counts work, and says whether a step is over. */
  private isDue(work: number): boolean {
    if ((this.work += work) < STEP_BYTES) return false;
    this.flush();
    this.work = 0;
    return true;
  }

  private flush(): void {
    const bytes = Buffer.from(this.lines.join(''));
    this.lines = [];
    failingAt(this.place, () => this.reader.read(bytes));
  }
}
