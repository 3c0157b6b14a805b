import { forEachYielding } from '#libs/async';
import { numberOf } from '../neuvector/fields.js';
import { FAMILIES, type Family } from './families.js';

export type Labels = Readonly<Record<string, string>>;

const CHUNK_LENGTH = 64 * 1024;
const ESCAPES: Readonly<Record<string, string>> = { '\\': '\\\\', '"': '\\"', '\n': '\\n' };

function escape(value: string): string {
  // Few values need escaping, and a test is much cheaper than a replacement.
  return /[\\"\n]/.test(value) ? value.replace(/[\\"\n]/g, (character) => ESCAPES[character] ?? '') : value;
}

function formatLabels(labels: Labels): string {
  let text = '';
  for (const name in labels) text += `${text === '' ? '{' : ','}${name}="${escape(labels[name] ?? '')}"`;
  return text === '' ? '' : `${text}}`;
}

/** A large family takes long, so this yields to the event loop. */
async function encodeFamily(family: Family, series: ReadonlyMap<string, number>): Promise<Buffer[]> {
  const chunks: Buffer[] = [];
  let text = `# HELP ${family} ${FAMILIES[family]}\n# TYPE ${family} gauge\n`;
  await forEachYielding(series, ([labels, value]) => {
    text += `${family}${labels} ${value}\n`;
    if (text.length < CHUNK_LENGTH) return;
    chunks.push(Buffer.from(text));
    text = '';
  });
  return [...chunks, Buffer.from(text)];
}

/**
 * The gauges of one page. They bypass prom-client, which sorts and hashes every label set and is too slow for that.
 */
export class Samples {
  private readonly families = new Map<Family, Map<string, number>>();
  private readonly encoded = new Map<Family, Promise<Buffer[]>>();
  /** One record often gives several samples with the same labels, so the last formatted labels are reused. */
  private latest: { readonly labels: Labels; readonly key: string } | undefined;
  private pageBytes = 0;

  constructor(private readonly maxBytes = Infinity) {}

  /**
   * Ignores a value that is not a number. Prometheus refuses a repeated series, so the greatest value is kept.
   * Throws once the page is full.
   */
  add(family: Family, labels: Labels, value: unknown): void {
    const number = numberOf(value);
    if (number === undefined) return;
    const series = this.families.get(family) ?? new Map<string, number>();
    if (this.latest?.labels !== labels) this.latest = { labels, key: formatLabels(labels) };
    const { key } = this.latest;
    const earlier = series.get(key);
    if (earlier === undefined && (this.pageBytes += family.length + key.length) > this.maxBytes)
      throw new Error(
        `The page is longer than ${this.maxBytes} bytes. Raise --max-answer-size and the memory limit, or shorten EXPORTER_METRICS.`,
      );
    this.families.set(family, series.set(key, Math.max(number, earlier ?? -Infinity)));
    this.encoded.delete(family);
  }

  /** Encodes the samples as Prometheus text 0.0.4. A family is encoded again only if it has changed. */
  async encode(families = Object.keys(FAMILIES) as Iterable<Family>): Promise<Buffer[]> {
    const parts: Buffer[][] = [];
    for (const family of families) {
      const series = this.families.get(family);
      if (!series) continue;
      const chunks = this.encoded.get(family) ?? encodeFamily(family, series);
      this.encoded.set(family, chunks);
      parts.push(await chunks);
    }
    return parts.flat();
  }
}
