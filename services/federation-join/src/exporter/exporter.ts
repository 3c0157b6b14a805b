import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Clock, pause, unlessAborted } from '#libs/async';
import { Logger, type ScrapeOptions } from '#libs/service';
import { BackgroundTasks, InjectSettings, MetricsPage } from '#libs/service/nest';
import { Clients } from '../neuvector/clients.js';
import { LoginRefused } from '../neuvector/login-guard.js';
import type { ConnectedSettings } from '../settings.js';
import { ExpectedStores } from '../stores/expected-stores.js';
import { Collection } from './collection.js';
import { sourcesFor } from './sources.js';

/** The share of a scraper's timeout that is reserved for encoding and sending the page. */
const SENDING_SHARE = 0.2;
const MAX_SENDING_MS = 1000;

/** A running collection, shared by the scrapes that arrive while it runs. */
interface SharedCollection {
  readonly collection: Collection;
  readonly page: Promise<Buffer>;
  scrapers: number;
}

/** Serves NeuVector's metrics. It knows nothing of the join. */
@Injectable()
export class Exporter implements OnApplicationBootstrap {
  private running: SharedCollection | undefined;
  private cached: { readonly page: Promise<Buffer>; readonly untilMs: number } | undefined;
  private readonly failing = new Set<string>();

  constructor(
    @InjectSettings() private readonly settings: ConnectedSettings,
    private readonly clients: Clients,
    private readonly page: MetricsPage,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly expectedStores: ExpectedStores,
  ) {}

  onApplicationBootstrap(): void {
    // A scrape logs in too, so both wait for every listener. A crash loop could otherwise use up the account's logins.
    this.tasks.runOnceStarted('exporter', async (signal) => {
      this.page.addSource((options) => this.scrape(options));
      // Logs in ahead of the first scrape, so that wrong credentials show in the log at once.
      const login = this.clients.exporter.session.authenticate().catch((err: unknown) => {
        // The session has already logged a refusal.
        if (!(err instanceof LoginRefused)) this.logger.warn({ err }, 'could not log in yet');
      });
      await unlessAborted(login, signal);
    });
  }

  /** Answers within the scraper's timeout, with whatever has been read by then. */
  async scrape({ signal, timeoutMs }: ScrapeOptions): Promise<Buffer> {
    const { clock } = this;
    if (this.cached && clock.nowMs() < this.cached.untilMs) return this.cached.page;
    const budgetMs = Math.min(
      this.settings.exporterTimeout,
      timeoutMs - Math.min(timeoutMs * SENDING_SHARE, MAX_SENDING_MS),
    );
    const shared = (this.running ??= this.collect(budgetMs));
    shared.scrapers++;
    const served = new AbortController();
    try {
      const outOfTime = pause(clock, budgetMs, served.signal).then(() => false);
      const done = shared.collection.done.then(() => true);
      const isDone = await unlessAborted(Promise.race([done, outOfTime]), signal);
      return await (isDone ? shared.page : shared.collection.page());
    } finally {
      served.abort();
      if (--shared.scrapers === 0) this.end(shared);
    }
  }

  /**
   * The first scrape's deadline ends the collection for every scrape. Otherwise a chain of overlapping scrapes could
   * keep a hung collection, and its old data, alive for ever.
   */
  private collect(budgetMs: number): SharedCollection {
    const { clock } = this;
    const { exporterMetrics, enforcerStats, exporterCache: cacheMs } = this.settings;
    const { ids } = this.expectedStores;
    const groups = exporterMetrics.flat();
    // The metric of the expected stores comes from this group, so naming those stores selects it.
    if (ids && groups.length > 0) groups.push('federation');
    const sources = sourcesFor(groups, enforcerStats);
    const collection = new Collection(this.clients.exporter, sources, clock, this.settings, ids ?? []);
    const finished = new AbortController();
    void pause(clock, budgetMs, finished.signal).then(() => this.end(shared));
    const page: Promise<Buffer> = collection.done.then(() => {
      finished.abort();
      this.end(shared);
      this.logChanges(collection);
      if (cacheMs > 0 && shared.scrapers > 0) this.cached = { page, untilMs: clock.nowMs() + cacheMs };
      return collection.page();
    });
    const shared: SharedCollection = { collection, page, scrapers: 0 };
    return shared;
  }

  private end(shared: SharedCollection): void {
    if (this.running !== shared) return;
    this.running = undefined;
    shared.collection.cancellation.abort(new Error('The scrape ended before the controller had answered.'));
  }

  /** A source that stays down is logged once, and sources with the same cause share a line. */
  private logChanges({ results }: Collection): void {
    const { logger } = this;
    const sourcesByCause = new Map<string, string[]>();
    const recovered: string[] = [];
    for (const [source, { failure }] of results) {
      if (failure === undefined) {
        if (this.failing.delete(source)) recovered.push(source);
      } else if (!this.failing.has(source)) {
        sourcesByCause.set(failure, [...(sourcesByCause.get(failure) ?? []), source]);
        this.failing.add(source);
      }
    }
    for (const [cause, sources] of sourcesByCause)
      logger.warn({ sources }, `Some NeuVector metrics are missing. ${cause}`);
    if (recovered.length > 0) logger.info({ sources: recovered }, 'these NeuVector metrics are back');
  }
}
