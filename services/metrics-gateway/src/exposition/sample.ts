import type { Format } from './formats.js';
import {
  type Escaping,
  escapeName,
  escapeText,
  LABEL_ALPHABET,
  METRIC_ALPHABET,
  quoteIfNeeded,
} from './names.js';

export type Label = readonly [name: string, value: string];

export interface Exemplar {
  readonly labels: readonly Label[];
  readonly value: string;
  readonly timestamp: string | undefined;
}

/** Numbers stay text, which keeps integers above 2^53 exact. The timestamp is in its format's unit. */
export interface Sample {
  readonly name: string;
  readonly labels: readonly Label[];
  readonly value: string;
  readonly timestamp?: string | undefined;
  readonly exemplar?: Exemplar | undefined;
}

export const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** Gives the usual spelling of a number, or undefined if Prometheus would not read it. */
export function normalizeNumber(text: string): string | undefined {
  if (DECIMAL.test(text)) return Number.isFinite(Number(text)) ? text : undefined;
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? '-Inf' : '+Inf';
  return /^nan$/i.test(text) ? 'NaN' : undefined;
}

/** Returns NaN for text that is not a number. */
export function numberOf(text: string): number {
  const normal = normalizeNumber(text);
  return normal === '+Inf' ? Infinity : normal === '-Inf' ? -Infinity : Number(normal);
}

export function formatNumber(value: number): string {
  if (Math.abs(value) === Infinity) return value > 0 ? '+Inf' : '-Inf';
  return Object.is(value, -0) ? '-0' : String(value);
}

/** Spells a bucket's bound or a quantile as Prometheus does when it makes the label from a number: 1.0, 0.25 or 1e+06. */
export function formatBound(bound: number): string {
  if (!Number.isFinite(bound)) return formatNumber(bound);
  const size = Math.abs(bound);
  if (size !== 0 && (size < 1e-4 || size >= 1e6))
    return bound
      .toExponential()
      .replace(/e([+-])(\d)$/, (_, sign: string, digit: string) => `e${sign}0${digit}`);
  return Number.isInteger(bound) ? `${bound}.0` : String(bound);
}

export function labelValue(labels: readonly Label[], name: string): string {
  return labels.find((label) => label[0] === name)?.[1] ?? '';
}

export function formatLabels(labels: readonly Label[]): string {
  return labels
    .map(([name, value]) => `${quoteIfNeeded(name, LABEL_ALPHABET)}="${escapeText(value)}"`)
    .join(',');
}

export function formatSeries({ name, labels }: Pick<Sample, 'name' | 'labels'>): string {
  const inside = formatLabels(labels);
  if (METRIC_ALPHABET.name.test(name)) return inside === '' ? name : `${name}{${inside}}`;
  return `{"${escapeText(name)}"${inside === '' ? '' : ','}${inside}}`;
}

function formatPoint({ value, timestamp }: Sample | Exemplar): string {
  return timestamp === undefined ? value : `${value} ${timestamp}`;
}

/** What follows a sample's timestamp on its line. */
export function formatExemplar(exemplar: Exemplar | undefined): string {
  return exemplar ? ` # {${formatLabels(exemplar.labels)}} ${formatPoint(exemplar)}` : '';
}

/** One line, with its line feed. */
export function formatSample(sample: Sample): string {
  return `${formatSeries(sample)} ${formatPoint(sample)}${formatExemplar(sample.exemplar)}\n`;
}

export function hasUtf8Name([name]: Label): boolean {
  return !LABEL_ALPHABET.name.test(name);
}

export function hasUtf8Names({ name, labels, exemplar }: Sample): boolean {
  return (
    !METRIC_ALPHABET.name.test(name) ||
    labels.some(hasUtf8Name) ||
    (exemplar?.labels.some(hasUtf8Name) ?? false)
  );
}

/** Puts `exported_` in front of a name until the name is not in `taken`, and adds the result to `taken`. */
export function takeFreeName(name: string, taken: Set<string>): string {
  let free = name;
  while (taken.has(free)) free = `exported_${free}`;
  taken.add(free);
  return free;
}

/** If escaping makes two label names equal, the escaped name gets the prefix `exported_`. */
export function escapeLabels(labels: readonly Label[], escaping: Escaping): readonly Label[] {
  const taken = new Set(['__name__', ...labels.map(([name]) => name)]);
  return labels.map(([name, value]) => {
    const escaped = escapeName(name, LABEL_ALPHABET, escaping);
    return [escaped === name ? name : takeFreeName(escaped, taken), value];
  });
}

/** Text counts milliseconds, and OpenMetrics seconds. Prometheus cuts off what is finer than a millisecond. */
export function millisecondsOf(timestamp: number, format: Format): number {
  const ms = format === 'text' ? timestamp : Math.trunc(timestamp * 1000);
  return Math.min(Math.max(ms, Number.MIN_SAFE_INTEGER), Number.MAX_SAFE_INTEGER);
}

export function convertTimestamp(timestamp: string, from: Format, to: Format): string {
  if (from === to) return timestamp;
  if (to === 'openmetrics') {
    const digits = timestamp.padStart(4, '0');
    return `${digits.slice(0, -3)}.${digits.slice(-3)}`;
  }
  // Prometheus fails a whole text page over one timestamp that is negative or does not fit.
  return String(Math.max(millisecondsOf(Number(timestamp), from), 0));
}
