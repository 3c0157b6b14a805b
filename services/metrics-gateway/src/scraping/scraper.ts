import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Clock, pause } from '#libs/async';
import { Logger } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { ScrapeFailure } from '../exposition/failure.js';
import type { OnKeep } from '../exposition/line-store.js';
import type { ParsedPage } from '../exposition/page-parser.js';
import { parsePage } from '../exposition/parse.js';
import { ownPageRules } from '../exposition/read-rules.js';
import { paced } from '../exposition/turns.js';
import type { GatewaySettings } from '../settings.js';
import type { ActiveTarget } from '../targets/active-target.js';
import { Deadline } from './deadline.js';
import { DnsResolver } from './dns-resolver.js';
import { findEndpoints, instanceNameOf } from './endpoints.js';
import { failureOf } from './failures.js';
import { readGatewayTargets, readGrpc } from './grpc-transport.js';
import { HaproxyTransport } from './haproxy-transport.js';
import { readHttp } from './http-transport.js';
import { PageMemory, type Usage } from './page-memory.js';
import { MAX_GATEWAYS_IN_CHAIN, NO_REQUESTER, type Requester, requestKeyOf } from './requester.js';
import { ScrapeMetrics } from './scrape-metrics.js';
import { reportOf, type ScrapeResult } from './scrape-result.js';
import type { InstanceRequest, InstanceResponse } from './transport.js';

/** A caller joins a running scrape only if that scrape got at least this share of the caller's own timeout. */
const JOINABLE_SHARE = 0.95;
const REFRESH_WAIT_MS = 2000;

interface Outcome {
  readonly failure: ScrapeFailure | undefined;
  readonly pages: readonly ParsedPage[];
}

interface RunningScrape {
  readonly requestKey: string;
  readonly deadline: Deadline;
  readonly usage: Usage;
  readonly results: Promise<ScrapeResult[]>;
}

/** Scrapes targets on demand. Callers that ask for one target in the same way at the same time share a scrape. */
@Injectable()
export class Scraper implements OnApplicationShutdown {
  /** Tells this process from the other gateways in a chain. */
  private readonly id = randomUUID();
  private readonly running = new Map<ActiveTarget, Set<RunningScrape>>();
  /** For each HAProxy target, the transports by instance. */
  private readonly haproxies = new WeakMap<ActiveTarget, Map<string, HaproxyTransport>>();
  private readonly lastBytes = new WeakMap<ActiveTarget, number>();

  constructor(
    @InjectSettings() private readonly settings: GatewaySettings,
    private readonly dns: DnsResolver,
    private readonly metrics: ScrapeMetrics,
    private readonly memory: PageMemory,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  onApplicationShutdown(): void {
    for (const scrapes of this.running.values()) for (const { deadline } of scrapes) deadline.end();
  }

  /** Whether reading the targets for this requester could lead to the same request again. */
  isLoop({ via }: Requester): boolean {
    return via.includes(this.id) || via.length >= MAX_GATEWAYS_IN_CHAIN;
  }

  /**
   * Returns a result for each instance, within the target's own timeout and within `maxMs`. It never rejects. The pages
   * count as in memory until `heldUntil` aborts, and the caller counts as a reader of their blocks.
   */
  async scrape(
    target: ActiveTarget,
    maxMs = Infinity,
    heldUntil?: AbortSignal,
    asker = NO_REQUESTER,
  ): Promise<ScrapeResult[]> {
    // An HAProxy's statistics are the same for everyone.
    const requester = target.location.protocol.startsWith('haproxy') ? NO_REQUESTER : asker;
    const key = requestKeyOf(requester);
    const timeoutMs = Math.min(target.spec.timeoutMs ?? this.settings.scrapeTimeout, maxMs);
    const endMs = this.clock.nowMs() + timeoutMs;
    const scrapes = this.running.get(target) ?? new Set();
    const joinable = [...scrapes].find(
      ({ deadline, requestKey }) =>
        requestKey === key && deadline.endMs <= endMs && deadline.timeoutMs >= timeoutMs * JOINABLE_SHARE,
    );
    const { usage, results } = joinable ?? this.start(target, requester, timeoutMs, scrapes);
    if (heldUntil) this.memory.hold(usage, heldUntil);
    for (const { pages } of await results) for (const { blocks } of pages) blocks.addReader();
    return results;
  }

  private start(
    target: ActiveTarget,
    requester: Requester,
    timeoutMs: number,
    scrapes: Set<RunningScrape>,
  ): RunningScrape {
    const usage = this.memory.open(this.lastBytes.get(target));
    const deadline = new Deadline(this.clock, timeoutMs);
    const results = this.scrapeInstances(target, requester, deadline, usage).finally(() => {
      this.lastBytes.set(target, usage.bytes);
      usage.expectedBytes = 0;
      this.memory.release(usage);
      deadline.end();
      scrapes.delete(scrape);
      if (scrapes.size === 0) this.running.delete(target);
    });
    const scrape = { requestKey: requestKeyOf(requester), deadline, usage, results };
    this.running.set(target, scrapes.add(scrape));
    return scrape;
  }

  /** Updates the targets' statuses. A slow scrape is left running, because ending it would mark its target as down. */
  async refresh(targets: readonly ActiveTarget[]): Promise<void> {
    const done = new AbortController();
    const scrapes = Promise.all(targets.map((target) => this.scrape(target)));
    await Promise.race([scrapes, pause(this.clock, REFRESH_WAIT_MS, done.signal)]);
    done.abort();
  }

  /** Returns a request for each instance that the target has now. */
  async requestsFor(
    target: ActiveTarget,
    deadline: Deadline,
    { output, via } = NO_REQUESTER,
  ): Promise<InstanceRequest[]> {
    if (target.isLocked) {
      const message =
        'Its credentials were stored under another key. Give that as --credentials-key, or apply the target again.';
      throw new ScrapeFailure('CREDENTIALS_LOCKED', message);
    }
    const endpoints = await deadline.race(findEndpoints(target.location, target.origin, this.dns.resolve));
    const { signal, leftMs: timeoutMs } = deadline;
    const requester = { output, via: [...via, this.id] };
    return endpoints.map((endpoint) => ({ target, endpoint, requester, signal, timeoutMs }));
  }

  private async scrapeInstances(
    target: ActiveTarget,
    requester: Requester,
    deadline: Deadline,
    usage: Usage,
  ): Promise<ScrapeResult[]> {
    const calledMs = performance.now();
    const resultOf = (instance: string, { failure, pages }: Outcome, startedMs = calledMs): ScrapeResult => {
      const seconds = Math.round((performance.now() - startedMs) * 1000) / 1e6;
      const samples = failure ? 0 : pages.reduce((sum, page) => sum + page.samples, 0);
      const status = { instance, failure, samples, seconds, endedMs: this.clock.nowMs() };
      return { target, status, pages, report: reportOf(target, status, pages) };
    };
    const scrapeInstance = async (request: InstanceRequest): Promise<ScrapeResult> => {
      let keptBytes = 0;
      const onKeep = (bytes: number): void => {
        if (bytes > 0) this.memory.checkRoom();
        this.memory.add(usage, bytes);
        keptBytes += bytes;
      };
      // The wait for admission says nothing about the target, so it is not part of the scrape's duration.
      let startedMs = calledMs;
      const read = (): Promise<Outcome> => {
        startedMs = performance.now();
        return this.read({ ...request, timeoutMs: deadline.leftMs }, deadline, onKeep);
      };
      try {
        const outcome = await deadline.race(paced(read, request.signal));
        return resultOf(request.endpoint.instance, outcome, startedMs);
      } catch (error) {
        this.memory.add(usage, -keptBytes);
        return resultOf(request.endpoint.instance, { failure: failureOf(error), pages: [] }, startedMs);
      }
    };

    let results: ScrapeResult[];
    try {
      const requests = await this.requestsFor(target, deadline, requester);
      this.forgetGoneHaproxies(target, requests);
      results = await Promise.all(requests.map(scrapeInstance));
    } catch (error) {
      results = [resultOf(instanceNameOf(target.location), { failure: failureOf(error), pages: [] })];
    }
    this.record(target, results);
    return results;
  }

  private async read(request: InstanceRequest, deadline: Deadline, onKeep: OnKeep): Promise<Outcome> {
    const { target, endpoint, requester, signal } = request;
    const rules = { ...target.readRulesOf(endpoint.instance, this.settings), output: requester.output };
    const response = await this.send(request, rules.limits.bodySizeLimit);
    const { failure } = response;
    const page = await parsePage(response, failure ? ownPageRules(rules.labels) : rules, signal, onKeep);
    if (!target.wantsItsTargets) return { failure, pages: [page] };

    target.isGateway = page.isOfGateway;
    if (!target.isGateway) return { failure, pages: [page] };
    const targets = await readGatewayTargets({ ...request, timeoutMs: deadline.leftMs });
    const targetsRules = { ...rules, labels: target.labelsOfItsTargets() };
    return { failure, pages: [page, await parsePage(targets, targetsRules, signal, onKeep)] };
  }

  private send(request: InstanceRequest, maxBytes: number): Promise<InstanceResponse> {
    const { target, endpoint } = request;
    if (target.location.protocol === 'http') return readHttp(request);
    if (target.location.protocol === 'grpc') return readGrpc(request);
    const transports = this.haproxies.get(target) ?? new Map<string, HaproxyTransport>();
    const transport =
      transports.get(endpoint.instance) ?? new HaproxyTransport(request, this.settings, this.clock);
    this.haproxies.set(target, transports.set(endpoint.instance, transport));
    return transport.read(request, maxBytes);
  }

  private forgetGoneHaproxies(target: ActiveTarget, requests: readonly InstanceRequest[]): void {
    const transports = this.haproxies.get(target);
    const present = new Set(requests.map(({ endpoint }) => endpoint.instance));
    for (const instance of transports?.keys() ?? []) if (!present.has(instance)) transports?.delete(instance);
  }

  /** Logs only changes of status, because a target that is down fails again at every scrape. */
  private record(target: ActiveTarget, results: readonly ScrapeResult[]): void {
    const { logger, metrics } = this;
    const earlier = new Map(target.statuses.map(({ instance, failure }) => [instance, failure?.reason]));
    target.statuses = results.map(({ status }) => status);
    for (const { status, pages } of results) {
      const { instance, failure } = status;
      metrics.reads.inc({ result: failure ? 'down' : 'up' });
      for (const { duplicates } of pages) metrics.duplicates.inc(duplicates);
      if (failure?.reason === earlier.get(instance)) continue;
      const fields = { target: target.spec.name, instance };
      if (failure)
        logger.warn({ ...fields, reason: failure.reason, problem: failure.message }, 'a target is down');
      else logger.info(fields, 'a target is up again');
    }
  }
}
