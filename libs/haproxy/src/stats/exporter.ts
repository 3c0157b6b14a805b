import PQueue from 'p-queue';
import { type Clock, pause, runIn, unlessAborted } from '#libs/async';
import { messageOf } from '#libs/service';
import type { HaproxyMetricsSettings } from '../settings.js';
import { HaproxyReadError } from './errors.js';
import { type PageParts, pagePartsOf, writePage } from './page.js';
import type { Statistics, StatsSource } from './sources.js';

export interface HaproxyScrapeOptions {
  readonly signal: AbortSignal;
  /** Bounds both the CSV that is read and the page that is made. */
  readonly maxBytes?: number;
}

/** Several callers may get the same result, so do not change its buffers. */
export interface HaproxyScrape {
  readonly parts: PageParts;
  /** Why HAProxy could not be read. The page then has only the exporter's own metrics, with `haproxy_up 0`. */
  readonly failure?: Error;
}

const ROWS_PER_INTERVAL = 1000;

/** One HAProxy's statistics as Prometheus metrics. */
export class HaproxyExporter {
  private readonly queue = new PQueue({ concurrency: 1 });
  /** Callers that share a read share its page too, however many they are. */
  private readonly pages = new WeakMap<HaproxyScrape, Promise<Buffer>>();
  private callers = 0;
  private reads = 0;
  private parseFailures = 0;
  private serverCount = 0;
  private intervalMs: number;
  private last: { scrape: HaproxyScrape; read: number; freshUntilMs: number } | undefined;

  constructor(
    private readonly source: StatsSource,
    private readonly settings: HaproxyMetricsSettings,
    private readonly clock: Clock,
  ) {
    this.intervalMs = settings.haproxyScrapeInterval;
  }

  /** Like `scrapeParts`, with the page in one piece. */
  async scrape(options: HaproxyScrapeOptions): Promise<HaproxyScrape & { readonly page: Buffer }> {
    const scrape = await this.scrapeParts(options);
    const page = this.pages.get(scrape) ?? writePage(scrape.parts);
    this.pages.set(scrape, page);
    return { ...scrape, page: await page };
  }

  /** Rejects only when the signal aborts. */
  async scrapeParts({ signal, maxBytes = Infinity }: HaproxyScrapeOptions): Promise<HaproxyScrape> {
    const readsOnArrival = this.reads;
    this.callers++;
    try {
      // The queue starts a job at once. Waiting here lets callers that arrive in the same tick share one read.
      await Promise.resolve();
      const scrape = runIn(this.queue, () => this.reuseOrRead(readsOnArrival, signal, maxBytes));
      return await unlessAborted(scrape, signal);
    } finally {
      if (--this.callers === 0 && !this.isFresh()) this.last = undefined;
    }
  }

  private async reuseOrRead(
    readsOnArrival: number,
    signal: AbortSignal,
    maxBytes: number,
  ): Promise<HaproxyScrape> {
    signal.throwIfAborted();
    // Even with the cache turned off, a caller may use any read that began after the caller arrived.
    if (this.last && (this.last.read > readsOnArrival || this.isFresh())) return this.last.scrape;
    this.last = undefined;
    const startedMs = this.clock.nowMs();
    const scrape = await this.read(signal, maxBytes);
    this.last = { scrape, read: this.reads, freshUntilMs: scrape.failure ? 0 : startedMs + this.intervalMs };
    return scrape;
  }

  private isFresh(): boolean {
    const leftMs = (this.last?.freshUntilMs ?? 0) - this.clock.nowMs();
    // More than the interval is left only if the clock was set back.
    return leftMs > 0 && leftMs <= this.intervalMs;
  }

  private async read(signal: AbortSignal, maxBytes: number): Promise<HaproxyScrape> {
    const { haproxyServerThreshold, haproxyExported, haproxyFullBackends } = this.settings;
    this.reads++;
    try {
      const statistics = await this.readInTime(signal, maxBytes);
      this.serverCount = statistics.serverCount;
      this.intervalMs = this.intervalAfter(statistics);
      const parts = await pagePartsOf(statistics.series, {
        head: this.ownMetrics(1),
        columnNumbers: haproxyExported,
        fullBackends: haproxyFullBackends || statistics.serverCount > haproxyServerThreshold,
        maxBytes,
      });
      return { parts };
    } catch (cause) {
      signal.throwIfAborted();
      if (cause instanceof HaproxyReadError && cause.kind === 'malformed') this.parseFailures++;
      return { parts: [Buffer.from(this.ownMetrics(0))], failure: new Error(messageOf(cause), { cause }) };
    }
  }

  private async readInTime(callerSignal: AbortSignal, maxBytes: number): Promise<Statistics> {
    const { haproxyTimeout, haproxyServerThreshold: serverThreshold } = this.settings;
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    callerSignal.addEventListener('abort', abort);
    void pause(this.clock, haproxyTimeout, stop.signal).then(abort);
    try {
      return await this.source({ signal: stop.signal, maxBytes, serverThreshold });
    } catch (cause) {
      if (!stop.signal.aborted) throw cause;
      const message = `HAProxy gave no full answer within ${haproxyTimeout} ms (--haproxy-timeout).`;
      throw new HaproxyReadError('too-slow', message, { cause });
    } finally {
      callerSignal.removeEventListener('abort', abort);
      abort();
    }
  }

  private intervalAfter({ series, serverCount }: Statistics): number {
    const { haproxyServerThreshold, haproxyScrapeInterval } = this.settings;
    const rows =
      series.frontend.length + series.backend.length + Math.min(serverCount, haproxyServerThreshold);
    return Math.round((rows / ROWS_PER_INTERVAL + 1) * haproxyScrapeInterval);
  }

  private ownMetrics(up: 0 | 1): string {
    const family = (name: string, type: string, help: string, ...samples: string[]): string =>
      `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${samples.map((sample) => `${name}${sample}\n`).join('')}`;
    const upHelp = '1 if the last read of HAProxy worked.';
    return [
      family('haproxy_up', 'gauge', upHelp, ` ${up}`),
      family('haproxy_exporter_up', 'gauge', upHelp, ` ${up}`),
      family('haproxy_exporter_total_scrapes', 'counter', 'Reads of HAProxy so far.', ` ${this.reads}`),
      family(
        'haproxy_exporter_csv_parse_failures',
        'counter',
        'Reads that gave malformed CSV.',
        ` ${this.parseFailures}`,
      ),
      family(
        'haproxy_exporter_scrape_interval',
        'gauge',
        'Seconds for which a reading is reused.',
        ` ${Math.floor(this.intervalMs / 1000)}`,
      ),
      family(
        'haproxy_exporter_server_threshold',
        'gauge',
        'How many servers there are, and above how many they are not reported.',
        `{type="current"} ${this.serverCount}`,
        `{type="limit"} ${this.settings.haproxyServerThreshold}`,
      ),
    ].join('');
  }
}
