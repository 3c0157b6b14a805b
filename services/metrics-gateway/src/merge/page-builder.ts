import { hostname } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { DEFAULT_SCRAPE_TIMEOUT_MS, FleetError, MIB, quote } from '#libs/service';
import { MetricsPage } from '#libs/service/nest';
import type { Exposition } from '../exposition/family.js';
import { parseOwnPage } from '../exposition/page-parser.js';
import { scrapeTimeMs } from '../scraping/deadline.js';
import { PageMemory } from '../scraping/page-memory.js';
import { MAX_GATEWAYS_IN_CHAIN, type Requester } from '../scraping/requester.js';
import { ScrapeMetrics } from '../scraping/scrape-metrics.js';
import type { ScrapeResult } from '../scraping/scrape-result.js';
import { Scraper } from '../scraping/scraper.js';
import type { ActiveTarget } from '../targets/active-target.js';
import { TargetCatalog, targetNotFound } from '../targets/target-catalog.js';
import { PageEncoder } from './encode.js';
import { maySelect, selectSeries } from './filter.js';
import { planPage } from './plan.js';
import { fitToProtobuf, protobufBufferBytes } from './protobuf-fit.js';
import type { Selector } from './selector.js';

export interface PageRequest extends Requester {
  /** Leaves out the gateway's own metrics. */
  readonly targetsOnly?: boolean;
  /** If undefined, the page has every series. */
  readonly selectors?: readonly Selector[] | undefined;
  /** How long the caller waits; Infinity if the caller did not say. */
  readonly timeoutMs: number;
  /** Aborts when the page has been sent, or the caller has left. */
  readonly signal: AbortSignal;
}

/** Each chunk is overwritten by the next. */
export type Chunks = AsyncGenerator<Buffer, void>;

/** The buffers for encoding and compressing one page. */
const BYTES_PER_READER = MIB;
/** A family's entry in a page's plan, and its share of the parsed page. */
const BYTES_PER_FAMILY = 600;

function planBytesOf(sources: readonly Exposition[], { output }: PageRequest): number {
  const bufferBytes = output.format === 'protobuf' ? protobufBufferBytes(sources) : 0;
  return sources.reduce((sum, { families }) => sum + BYTES_PER_FAMILY * families.length, bufferBytes);
}

/** The reports come first, so that the gateway's `up` wins if a source sends an `up` of its own. */
function sourcesOf(results: readonly ScrapeResult[]): Exposition[] {
  return [...results.map(({ report }) => report), ...results.flatMap(({ pages }) => pages)];
}

/** After the last chunk, the memory of the targets' pages may be used for other pages. */
async function* thenRecycling(chunks: Chunks, results: readonly ScrapeResult[]): Chunks {
  yield* chunks;
  for (const { pages } of results) for (const { blocks } of pages) blocks.finishReading();
}

/** Builds a page: it scrapes the targets, merges their families, and encodes the result. */
@Injectable()
export class PageBuilder {
  constructor(
    private readonly catalog: TargetCatalog,
    private readonly scraper: Scraper,
    private readonly metrics: ScrapeMetrics,
    private readonly ownMetrics: MetricsPage,
    private readonly memory: PageMemory,
  ) {}

  /** The page of every target and of the gateway's own metrics. A target that is down does not fail the page. */
  async mergedPage(request: PageRequest): Promise<Chunks> {
    const { selectors, signal } = request;
    // A slow target must not delay a page to which it can add nothing.
    const targets = (await this.catalog.known()).filter(
      (target) => !selectors || maySelect(selectors, target.fixedLabels),
    );
    const countPlan = this.admit(request);
    const results = await this.scrape(targets, request);
    const sources = sourcesOf(results);
    if (!request.targetsOnly) {
      const own = await this.ownMetrics.scrape({ signal, timeoutMs: DEFAULT_SCRAPE_TIMEOUT_MS });
      sources.push(
        parseOwnPage(own, [
          ['job', 'metrics-gateway'],
          ['instance', hostname()],
        ]),
      );
    }
    countPlan(planBytesOf(sources, request));
    return thenRecycling(this.encode(sources, request), results);
  }

  /** The page of one target, or of the targets that one job has found. It fails if no instance of them is up. */
  async targetPage(name: string, request: PageRequest): Promise<Chunks> {
    const known = await this.catalog.known();
    const named = known.filter(({ spec }) => spec.name === name || spec.name.startsWith(`${name}/`));
    if (named.length === 0) throw targetNotFound(name);
    const countPlan = this.admit(request);
    const results = await this.scrape(named, request);
    const failure = results[0]?.status.failure;
    if (failure && results.every(({ status }) => status.failure)) {
      const message = `Target ${quote(name)} is down (${failure.reason}): ${failure.message}`;
      throw new FleetError('UNAVAILABLE', 'TARGET_DOWN', message);
    }
    const sources = sourcesOf(results);
    countPlan(planBytesOf(sources, request));
    return thenRecycling(this.encode(sources, request), results);
  }

  /** Throws unless the request may be served. The function that is returned counts the memory of its plan. */
  private admit(request: PageRequest): (bytes: number) => void {
    if (!this.scraper.isLoop(request)) return this.memory.admit(BYTES_PER_READER, request.signal);
    const message = `This request has already passed through this gateway, or through ${MAX_GATEWAYS_IN_CHAIN} others. Remove the target that closes the loop.`;
    throw new FleetError('FAILED_PRECONDITION', 'GATEWAY_LOOP', message);
  }

  private async scrape(targets: readonly ActiveTarget[], request: PageRequest): Promise<ScrapeResult[]> {
    const maxMs = scrapeTimeMs(request.timeoutMs, targets.length, request.output.format);
    const scrapes = targets.map((target) => this.scraper.scrape(target, maxMs, request.signal, request));
    return (await Promise.all(scrapes)).flat();
  }

  /** Yields to the event loop after each source that is filtered and each chunk that is encoded. */
  private async *encode(sources: readonly Exposition[], { output, selectors, signal }: PageRequest): Chunks {
    const selected: Exposition[] = [];
    for (const source of sources) {
      selected.push(selectors ? await selectSeries(source, selectors, signal) : source);
      if (selectors) await setImmediate();
    }
    const plan = planPage(
      output.format === 'protobuf' ? await fitToProtobuf(selected, output) : selected,
      output,
    );
    this.metrics.conflicts.inc(plan.conflicts);
    const encoder = new PageEncoder(output);
    for (const chunk of encoder.encode(plan)) {
      if (chunk.length > 0) yield chunk;
      await setImmediate();
    }
    this.metrics.duplicates.inc(encoder.duplicates);
  }
}
