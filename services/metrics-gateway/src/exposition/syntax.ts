// The whole grammar of a line, in both formats, as lenient as that of any Prometheus.
// Most lines take the shortcut in line-scanner.ts and never get here.
import { quote } from '#libs/service';
import { malformed } from './failure.js';
import type { Format } from './formats.js';
import { unescapeText } from './names.js';
import { DECIMAL, type Exemplar, type Label, normalizeNumber, type Sample } from './sample.js';

const METRIC_NAME = /[a-zA-Z_:][\w:]*/y;
const LABEL_NAME = /[a-zA-Z_]\w*/y;
const QUOTED = /"[^"\\]*(?:\\.[^"\\]*)*"/sy;
const WORD = /[^ \t]+/y;
const KEYWORD = /[ \t]*#[ \t]+(HELP|TYPE|UNIT)[ \t]+/y;
const MAX_EXEMPLAR_CHARACTERS = 128;

export const MAX_LABELS = 1000;

/** Reads a line from left to right. Blanks may stand between any two tokens. */
class Cursor {
  private at = 0;

  constructor(
    private readonly line: string,
    readonly format: Format,
  ) {}

  isAtEnd(): boolean {
    return this.at === this.line.length;
  }

  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.line)) return undefined;
    return this.line.slice(this.at, (this.at = pattern.lastIndex));
  }

  takeQuoted(): string | undefined {
    const quoted = this.take(QUOTED);
    return quoted && unescapeText(quoted.slice(1, -1));
  }

  /** Reads a name in the classic alphabet, or any name in quotes. */
  takeName(classic: RegExp): string {
    const name = this.take(classic) ?? this.takeQuoted();
    return name === undefined || name === '' ? this.fail('a name') : name;
  }

  sees(text: string): boolean {
    return this.line.startsWith(text, this.at);
  }

  skip(text: string): boolean {
    const found = this.sees(text);
    if (found) this.at += text.length;
    return found;
  }

  skipBlanks(): boolean {
    const start = this.at;
    while (this.line[this.at] === ' ' || this.line[this.at] === '\t') this.at++;
    return this.at > start;
  }

  rest(): string {
    return this.line.slice(this.at);
  }

  fail(expected: string, found = this.rest()): never {
    throw malformed(`expected ${expected}, found ${found === '' ? 'the end of the line' : quote(found)}`);
  }
}

/**
 * Reads from after the opening brace. A quoted name with no value is the metric's name, returned as `__name__`.
 * Prometheus does not need the commas between labels.
 */
function readPairs(cursor: Cursor): Label[] {
  const labels: Label[] = [];
  for (cursor.skipBlanks(); !cursor.skip('}'); cursor.skipBlanks()) {
    const isQuoted = cursor.sees('"');
    const name = cursor.takeName(LABEL_NAME);
    cursor.skipBlanks();
    const label = isQuoted && !cursor.sees('=') ? (['__name__', name] as const) : readValueOf(name, cursor);
    if (labels.push(label) > MAX_LABELS) throw malformed(`a sample has more than ${MAX_LABELS} labels`);
    cursor.skipBlanks();
    cursor.skip(',');
  }
  return labels;
}

function readValueOf(name: string, cursor: Cursor): Label {
  if (name === '__name__') throw malformed('the label __name__ is reserved');
  if (!cursor.skip('=')) cursor.fail('an equals sign');
  cursor.skipBlanks();
  return [name, cursor.takeQuoted() ?? cursor.fail('a label value in double quotes')];
}

function readLabels(cursor: Cursor): Label[] {
  const labels = readPairs(cursor);
  const twice = labels.find((label) => labels.find(([name]) => name === label[0]) !== label);
  if (twice) throw malformed(`label ${quote(twice[0])} is given twice`);
  return labels;
}

function readSeries(cursor: Cursor): Pick<Sample, 'name' | 'labels'> {
  cursor.skipBlanks();
  const name = cursor.take(METRIC_NAME);
  if (name === undefined) {
    if (!cursor.skip('{')) cursor.fail('a metric name');
    const labels = readLabels(cursor);
    const inner = labels.find((label) => label[0] === '__name__');
    if (!inner) throw malformed('the sample has no metric name');
    return { name: inner[1], labels: labels.filter((label) => label !== inner) };
  }
  cursor.skipBlanks();
  const labels = cursor.skip('{') ? readLabels(cursor) : [];
  if (labels.some((label) => label[0] === '__name__')) throw malformed('the sample has two metric names');
  return { name, labels };
}

function readNumber(cursor: Cursor): string {
  cursor.skipBlanks();
  const word = cursor.take(WORD) ?? cursor.fail('a space and a value');
  return normalizeNumber(word) ?? cursor.fail('a number', word);
}

function readTimestamp(cursor: Cursor): string | undefined {
  cursor.skipBlanks();
  const word = cursor.sees('#') ? undefined : cursor.take(WORD);
  if (word === undefined) return undefined;
  if (cursor.format === 'text') {
    const isInt64 = /^0*\d{1,19}$/.test(word) && BigInt(word) < 2n ** 63n;
    return isInt64 ? word : cursor.fail('a time in milliseconds', word);
  }
  return DECIMAL.test(word) && Number.isFinite(Number(word)) ? word : cursor.fail('a time in seconds', word);
}

/** Prometheus keeps the sample of an exemplar that it cannot store. So such an exemplar is left out, and fails nothing. */
function readExemplar(cursor: Cursor): Exemplar | undefined {
  cursor.skipBlanks();
  if (cursor.format === 'text' || !cursor.skip('# {')) return undefined;
  const labels = readPairs(cursor);
  const exemplar = { labels, value: readNumber(cursor), timestamp: readTimestamp(cursor) };
  const names = new Set(['__name__', ...labels.map(([name]) => name)]);
  const isShort = Array.from(labels.flat().join('')).length <= MAX_EXEMPLAR_CHARACTERS;
  return isShort && names.size > labels.length ? exemplar : undefined;
}

/** Reads a sample's line, given without its line feed. */
export function parseSample(line: string, format: Format): Sample {
  const cursor = new Cursor(line, format);
  const { name, labels } = readSeries(cursor);
  const value = readNumber(cursor);
  const sample = { name, labels, value, timestamp: readTimestamp(cursor), exemplar: readExemplar(cursor) };
  cursor.skipBlanks();
  return cursor.isAtEnd() ? sample : cursor.fail('the end of the line');
}

/** Whether a quote is open at the end of the text. In the text format, a label's value may go on in the next line. */
export function endsInQuotes(text: string, startsInQuotes: boolean): boolean {
  let isInQuotes = startsInQuotes;
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"') isInQuotes = !isInQuotes;
    else if (text[at] === '\\') at++;
  }
  return isInQuotes;
}

export interface Metadata {
  readonly keyword: string;
  readonly name: string;
  readonly text: string;
}

/** Reads a line that starts with `#`. Returns undefined for a plain comment. */
export function parseMetadata(line: string, format: Format): Metadata | undefined {
  const cursor = new Cursor(line, format);
  const keyword = cursor.take(KEYWORD)?.trim().slice(-4);
  if (keyword === undefined || (keyword === 'UNIT' && format === 'text')) return undefined;
  const name = cursor.take(METRIC_NAME) ?? cursor.takeQuoted();
  if (!name || !(cursor.skipBlanks() || cursor.isAtEnd())) return undefined;
  return { keyword, name, text: unescapeText(cursor.rest(), format === 'text' ? /\\([\\n])/g : undefined) };
}
