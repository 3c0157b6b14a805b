import { randomInt } from 'node:crypto';
import type { Format } from './formats.js';
import { type Alphabet, escapeName, METRIC_ALPHABET, unescapeText } from './names.js';
import { escapeLabels, formatSample, hasUtf8Names, numberOf, type Sample } from './sample.js';
import { MAX_LABELS, parseSample } from './syntax.js';

const { imul, max } = Math;

const codeOf = (character: string): number => character.charCodeAt(0);
export const LINE_FEED = 10;
const SPACE = codeOf(' ');
const QUOTE = codeOf('"');
const PLUS = codeOf('+');
const COMMA = codeOf(',');
const MINUS = codeOf('-');
const DOT = codeOf('.');
const ZERO = codeOf('0');
const NINE = codeOf('9');
const EQUALS = codeOf('=');
const BACKSLASH = codeOf('\\');
const LETTER_N = codeOf('n');
const OPEN_BRACE = codeOf('{');
const CLOSE_BRACE = codeOf('}');

const tableOf = (pattern: RegExp): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
const IN_METRIC_NAME = tableOf(/[\w:]/);
const IN_LABEL_NAME = tableOf(/\w/);
const isDigit = (byte: number): boolean => byte >= ZERO && byte <= NINE;

// A fingerprint is two 32-bit hashes. Seeds differ from run to run, so that no page can be made to collide.
const HIGH_SEED = randomInt(2 ** 30);
const LOW_SEED = randomInt(2 ** 30);
const HIGH_FACTOR = 0x2c1b3c6d;
const LOW_FACTOR = 0x297a2d39;

function mixBits(hash: number): number {
  const once = imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const twice = imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/** One of 30 bits, which few of a line's label names share. */
function bitOfName(bytes: Buffer, start: number, length: number): number {
  return 1 << (((bytes[start] ?? 0) + 7 * length) % 30);
}

const REFUSED = -1;
const EXACT_DIGITS = 15;
const LONGEST_PLAIN_NUMBER = 100;
const LONGEST_PLAIN_TIMESTAMP = 18;

/** The scanner knows only the classic alphabet, so it sees a UTF-8 name in this escaped form. */
export function scannedName(name: string, alphabet: Alphabet): string {
  return escapeName(name, alphabet, 'values');
}

/**
 * Finds the parts of a sample's line and fingerprints its series, without making a string or an object. It
 * accepts only valid lines in the usual spelling, and leaves all other lines to `parseSample`.
 */
export class LineScanner {
  bytes: Buffer = Buffer.alloc(0);
  start = 0;
  nameEnd = 0;
  /** Where the last label ends, before any comma; `nameEnd` if there is none. */
  labelsEnd = 0;
  valueStart = 0;
  valueEnd = 0;
  /** Where the line feed is. A timestamp lies between the value and here. */
  end = 0;

  labelCount = 0;
  longestLabelName = 0;
  longestLabelValue = 0;
  /** Whether the value of some label has a backslash. */
  hasEscapes = false;

  nameHigh = 0;
  nameLow = 0;
  /** The sums of the labels' hashes, so the order of labels does not matter. An empty label adds nothing. */
  labelsHigh = 0;
  labelsLow = 0;

  /** The bits of the line's label names. Most searches are for a name that is absent, and end at this mask. */
  private nameBits = 0;
  private readonly highs = new Int32Array(MAX_LABELS);
  private readonly lows = new Int32Array(MAX_LABELS);
  private readonly nameStarts = new Int32Array(MAX_LABELS);
  private readonly nameLengths = new Int32Array(MAX_LABELS);
  private readonly valueEnds = new Int32Array(MAX_LABELS);

  /** Returns whether the line was accepted. `bytes` must hold a line feed after `start`. */
  scan(bytes: Buffer, start: number, format: Format): boolean {
    this.bytes = bytes;
    this.start = start;
    this.labelCount = this.longestLabelName = this.longestLabelValue = this.labelsHigh = this.labelsLow = 0;
    this.hasEscapes = false;
    this.nameBits = 0;
    let at = this.scanName();
    if (at === REFUSED) return false;
    if (bytes[at] === OPEN_BRACE) at = this.scanLabels(at + 1, format);
    if (at === REFUSED || bytes[at] !== SPACE) return false;
    this.valueStart = at + 1;
    at = this.valueEnd = this.skipNumber(at + 1);
    if (at === REFUSED) return false;
    if (bytes[at] === SPACE) at = this.skipTimestamp(at + 1, format);
    this.end = at;
    return at !== REFUSED && bytes[at] === LINE_FEED;
  }

  /** Fingerprints a parsed sample, by scanning a simple line of the same series. */
  scanSample(sample: Sample): void {
    const { name, labels } = sample;
    const plain = hasUtf8Names(sample)
      ? {
          name: scannedName(name, METRIC_ALPHABET),
          labels: escapeLabels(labels, 'values'),
          value: '0',
        }
      : { name, labels, value: '0' };
    if (!this.scan(Buffer.from(formatSample(plain)), 0, 'text')) {
      throw new Error('A parsed sample cannot be scanned.');
    }
  }

  /** Scans any valid line, and returns the start of the next line. Afterwards, use only the name and the labels. */
  scanStored(bytes: Buffer, start: number, format: Format): number {
    if (this.scan(bytes, start, format)) return this.end + 1;
    const end = bytes.indexOf(LINE_FEED, start);
    this.scanSample(parseSample(bytes.toString('utf8', start, end), format));
    return end + 1;
  }

  /** The index of the label with this name, or -1. */
  findLabel(name: Buffer, from = 0, length = name.length): number {
    if ((this.nameBits & bitOfName(name, from, length)) === 0) return -1;
    for (let label = 0; label < this.labelCount; label++) {
      if (this.nameLengths[label] !== length) continue;
      const start = this.nameStarts[label] ?? 0;
      let same = 0;
      while (same < length && this.bytes[start + same] === name[from + same]) same++;
      if (same === length) return label;
    }
    return -1;
  }

  /** The high half of the labels' fingerprint without the label at this index. With -1, no label is left out. */
  highWithout(label: number): number {
    return label < 0 ? this.labelsHigh : (this.labelsHigh - (this.highs[label] ?? 0)) | 0;
  }

  lowWithout(label: number): number {
    return label < 0 ? this.labelsLow : (this.labelsLow - (this.lows[label] ?? 0)) | 0;
  }

  labelStart(label: number): number {
    return this.nameStarts[label] ?? 0;
  }

  labelNameEnd(label: number): number {
    return this.labelStart(label) + (this.nameLengths[label] ?? 0);
  }

  labelValueStart(label: number): number {
    return this.labelNameEnd(label) + '="'.length;
  }

  labelValueEnd(label: number): number {
    return this.valueEnds[label] ?? 0;
  }

  isLabelEmpty(label: number): boolean {
    return this.labelValueStart(label) === this.valueEnds[label];
  }

  labelText(label: number): string {
    return unescapeText(this.bytes.toString('utf8', this.labelValueStart(label), this.valueEnds[label]));
  }

  labelNumber(label: number): number {
    return this.numberAt(this.labelValueStart(label), this.valueEnds[label] ?? 0);
  }

  name(): string {
    return this.bytes.toString('latin1', this.start, this.nameEnd);
  }

  value(): number {
    return this.numberAt(this.valueStart, this.valueEnd);
  }

  /** A cheap way to tell that the value is neither negative nor NaN. */
  startsWithDigit(): boolean {
    return isDigit(this.bytes[this.valueStart] ?? 0);
  }

  timestamp(): number | undefined {
    return this.end > this.valueEnd ? this.numberAt(this.valueEnd + 1, this.end) : undefined;
  }

  private scanName(): number {
    const { bytes, start } = this;
    let at = start;
    let high = HIGH_SEED;
    let low = LOW_SEED;
    for (let byte = bytes[at] ?? 0; IN_METRIC_NAME[byte] === 1; byte = bytes[++at] ?? 0) {
      high = imul(high ^ byte, HIGH_FACTOR);
      low = imul(low + byte, LOW_FACTOR);
    }
    this.nameHigh = mixBits(high);
    this.nameLow = mixBits(low);
    this.nameEnd = this.labelsEnd = at;
    return at === start || isDigit(bytes[start] ?? 0) ? REFUSED : at;
  }

  private scanLabels(from: number, format: Format): number {
    const { bytes } = this;
    let at = from;
    while (bytes[at] !== CLOSE_BRACE) {
      at = this.labelsEnd = this.scanLabel(at);
      if (at === REFUSED) return REFUSED;
      if (bytes[at] === CLOSE_BRACE) break;
      if (bytes[at++] !== COMMA || (bytes[at] === CLOSE_BRACE && format !== 'text')) return REFUSED;
    }
    return at + 1;
  }

  private scanLabel(start: number): number {
    const { bytes, labelCount: label } = this;
    let at = start;
    let high = HIGH_SEED;
    let low = LOW_SEED;
    for (let byte = bytes[at] ?? 0; IN_LABEL_NAME[byte] === 1; byte = bytes[++at] ?? 0) {
      high = imul(high ^ byte, HIGH_FACTOR);
      low = imul(low + byte, LOW_FACTOR);
    }
    const nameLength = at - start;
    if (nameLength === 0 || isDigit(bytes[start] ?? 0) || label === MAX_LABELS) return REFUSED;
    if (bytes[at] !== EQUALS || bytes[at + 1] !== QUOTE) return REFUSED;
    if (this.findLabel(bytes, start, nameLength) >= 0) return REFUSED;

    high = mixBits(high);
    low = mixBits(low);
    const valueStart = (at += 2);
    for (let byte = bytes[at] ?? LINE_FEED; byte !== QUOTE; byte = bytes[++at] ?? LINE_FEED) {
      if (byte === LINE_FEED) return REFUSED;
      if (byte === BACKSLASH) {
        const escaped = bytes[++at] ?? 0;
        if (escaped !== BACKSLASH && escaped !== QUOTE && escaped !== LETTER_N) return REFUSED;
        byte = escaped + 256;
        this.hasEscapes = true;
      }
      high = imul(high ^ byte, HIGH_FACTOR);
      low = imul(low + byte, LOW_FACTOR);
    }

    const valueLength = at - valueStart;
    this.highs[label] = high = valueLength === 0 ? 0 : mixBits(high + valueLength);
    this.lows[label] = low = valueLength === 0 ? 0 : mixBits(low + valueLength);
    this.labelsHigh = (this.labelsHigh + high) | 0;
    this.labelsLow = (this.labelsLow + low) | 0;
    this.nameStarts[label] = start;
    this.nameLengths[label] = nameLength;
    this.valueEnds[label] = at;
    this.longestLabelName = max(this.longestLabelName, nameLength);
    this.longestLabelValue = max(this.longestLabelValue, valueLength);
    this.nameBits |= bitOfName(bytes, start, nameLength);
    this.labelCount++;
    return at + 1;
  }

  private skipDigits(from: number): number {
    let at = from;
    while (isDigit(this.bytes[at] ?? 0)) at++;
    return at;
  }

  /** Accepts only numbers that are too short to overflow. */
  private skipNumber(from: number): number {
    const { bytes } = this;
    const digits = bytes[from] === MINUS ? from + 1 : from;
    let at = this.skipDigits(digits);
    if (at === digits) return this.skipNonFinite(from);
    if (bytes[at] === DOT) at = this.skipDigits(at + 1);
    if (bytes[at] === codeOf('e') || bytes[at] === codeOf('E')) {
      const exponent = bytes[at + 1] === PLUS || bytes[at + 1] === MINUS ? at + 2 : at + 1;
      at = this.skipDigits(exponent);
      if (at === exponent || at > exponent + 2) return REFUSED;
    }
    return at - from > LONGEST_PLAIN_NUMBER ? REFUSED : at;
  }

  private skipNonFinite(from: number): number {
    const word = /^(NaN|[+-]Inf)/.exec(this.bytes.toString('latin1', from, from + 4))?.[0];
    return word === undefined ? REFUSED : from + word.length;
  }

  private skipTimestamp(from: number, format: Format): number {
    const at = this.skipDigits(from);
    if (at === from || at - from > LONGEST_PLAIN_TIMESTAMP) return REFUSED;
    return format === 'openmetrics' && this.bytes[at] === DOT ? this.skipDigits(at + 1) : at;
  }

  private numberAt(start: number, end: number): number {
    const { bytes } = this;
    let digits = 0;
    let divisor = 0;
    let at = start;
    for (; at < end && at - start < EXACT_DIGITS; at++) {
      const byte = bytes[at] ?? 0;
      if (isDigit(byte)) {
        digits = digits * 10 + byte - ZERO;
        divisor *= 10;
      } else if (byte === DOT && divisor === 0 && at > start) divisor = 1;
      else break;
    }
    if (at === end && end > start) return divisor > 1 ? digits / divisor : digits;
    const text = bytes.toString('latin1', start, end);
    return text === '+Inf' ? Infinity : numberOf(text);
  }
}

/** The one scanner that all code shares. Never await between a scan and the use of its result. */
export const scanner = new LineScanner();
