import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import PQueue from 'p-queue';
import { Clock, pause } from '#libs/async';
import { type Overview, readJoin, readPorts, readPropagation } from '#libs/overview';
import { Scraper } from '../scraping/scraper.js';
import type { ActiveTarget } from '../targets/active-target.js';
import { messageOfTarget } from '../targets/messages.js';
import { TargetCatalog } from '../targets/target-catalog.js';
import { CALL_TIMEOUT_MS, ServiceCaller } from './service-caller.js';

const MAX_CALLS_IN_FLIGHT = 64;
/** Long enough for a call that began at once to time out. */
const WAIT_MS = CALL_TIMEOUT_MS + 250;
/** What a target said is reused for longer in a larger fleet, so that an open page asks about 50 targets a second. */
const REUSE_MS_PER_TARGET = 20;
const LONGEST_REUSE_MS = 60_000;

/** Most targets of a large fleet are stores, so that API is tried first. */
const APIS = ['join', 'pools', 'propagation'] as const;
type Api = (typeof APIS)[number];
type Replies = { readonly [Key in Api]?: Overview[Key][number] | undefined };

/** What is known of one target. */
interface Knowledge {
  /** The API that it last answered to. */
  api?: Api | undefined;
  storeId?: string | undefined;
  replies: Replies;
  /** Undefined until the first answer, or failure. */
  askedMs?: number;
  asking?: Promise<void> | undefined;
  scraping?: Promise<void> | undefined;
}

export interface Collected extends Overview {
  /** How many targets are still waiting for their turn, and have no answer or only an old one. */
  readonly unasked: number;
}

/**
 * Asks the other services among the gateway's targets for their state. A large fleet takes longer than a visitor waits,
 * so the calls go on in the background, and a page shows each target's latest answer.
 */
@Injectable()
export class OverviewCollector implements OnApplicationShutdown {
  private readonly known = new WeakMap<ActiveTarget, Knowledge>();
  private readonly queue = new PQueue({ concurrency: MAX_CALLS_IN_FLIGHT });
  /** Concurrent visitors share one round of calls. */
  private round: Promise<Collected> | undefined;

  constructor(
    private readonly catalog: TargetCatalog,
    private readonly scraper: Scraper,
    private readonly caller: ServiceCaller,
    private readonly clock: Clock,
  ) {}

  collect(): Promise<Collected> {
    return (this.round ??= this.collectOnce().finally(() => (this.round = undefined)));
  }

  onApplicationShutdown(): void {
    this.queue.clear();
  }

  private async collectOnce(): Promise<Collected> {
    const targets = await this.catalog.known();
    const nowMs = this.clock.nowMs();
    const reuseMs = Math.min(targets.length * REUSE_MS_PER_TARGET, LONGEST_REUSE_MS);
    const isDue = (atMs = -Infinity): boolean => nowMs - atMs >= reuseMs;
    // Only an answer that is long overdue is waited for, so that a store that hangs does not slow every click.
    const isOverdue = (atMs = -Infinity): boolean => nowMs - atMs >= 2 * reuseMs;
    const work: Promise<void>[] = [];
    const renew = (atMs: number | undefined, start: () => Promise<void>): void => {
      if (isOverdue(atMs)) work.push(start());
      else if (isDue(atMs)) void start();
    };
    const services = targets.filter(({ location }) => location.protocol === 'grpc');
    for (const target of services) renew(this.knowledgeOf(target).askedMs, () => this.enqueue(target));
    for (const target of targets) renew(target.statuses[0]?.endedMs, () => this.enqueueScrape(target));
    const done = new AbortController();
    await Promise.race([Promise.all(work), pause(this.clock, WAIT_MS, done.signal)]);
    done.abort();

    const all = services.map((target) => this.knowledgeOf(target));
    return {
      targets: [{ source: '', data: targets.map(messageOfTarget) }],
      join: all.flatMap(({ replies }) => replies.join ?? []),
      pools: all.flatMap(({ replies }) => replies.pools ?? []),
      propagation: all.flatMap(({ replies }) => replies.propagation ?? []),
      unasked: all.filter(({ askedMs }) => isOverdue(askedMs)).length,
    };
  }

  private knowledgeOf(target: ActiveTarget): Knowledge {
    const knowledge = this.known.get(target) ?? { replies: {} };
    this.known.set(target, knowledge);
    return knowledge;
  }

  private enqueue(target: ActiveTarget): Promise<void> {
    const knowledge = this.knowledgeOf(target);
    const priority = knowledge.api === 'pools' || knowledge.api === 'propagation' ? 2 : 1;
    return (knowledge.asking ??= this.queue
      .add(() => this.ask(target, knowledge), { priority })
      .finally(() => (knowledge.asking = undefined)));
  }

  /** Updates the health of a target that Prometheus has not had read lately. */
  private enqueueScrape(target: ActiveTarget): Promise<void> {
    const knowledge = this.knowledgeOf(target);
    return (knowledge.scraping ??= this.queue
      .add(() => this.scraper.refresh([target]))
      .finally(() => (knowledge.scraping = undefined)));
  }

  /** A service is recognized by its API, and not by its target's name. One that has never answered is in no table. */
  private async ask(target: ActiveTarget, knowledge: Knowledge): Promise<void> {
    const { api: lastApi } = knowledge;
    let found: Pick<Knowledge, 'api' | 'replies'> = { api: undefined, replies: {} };
    for (const api of new Set(lastApi ? [lastApi, ...APIS] : APIS)) {
      const replies = await this.call(target, api);
      const reply = replies[api];
      if (!reply) continue;
      if ('data' in reply || api === lastApi) found = { api, replies };
      break;
    }
    const { join } = found.replies;
    if (join && 'data' in join) knowledge.storeId = join.data.status.storeId || undefined;
    else if (join) found.replies = { join: { ...join, storeId: knowledge.storeId } };
    Object.assign(knowledge, found, { askedMs: this.clock.nowMs() });
  }

  /** The other services' contracts are loaded on first use, because a gateway that is only scraped never needs them. */
  private async call(target: ActiveTarget, api: Api): Promise<Replies> {
    const { caller } = this;
    switch (api) {
      case 'join': {
        const { connectFederation } = await import('#libs/contracts/federation');
        return { join: await caller.call(target, connectFederation, readJoin) };
      }
      case 'pools': {
        const { connectPorts } = await import('#libs/contracts/ports');
        return { pools: await caller.call(target, connectPorts, readPorts) };
      }
      case 'propagation': {
        const { connectPolicy } = await import('#libs/contracts/policy');
        return { propagation: await caller.call(target, connectPolicy, readPropagation) };
      }
    }
  }
}
