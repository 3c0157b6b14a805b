import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { answerRequests, Clock, forEachYielding, pause, Wakeup } from '#libs/async';
import { KeyIndexes } from '#libs/kube/control/key-indexes';
import { BackgroundTasks, FileWatcher, InjectSettings, Readiness } from '#libs/service/nest';
import { followDefaultTls } from '../config/default-tls.js';
import type { DefaultTls } from '../config/plan.js';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { ServerSync } from '../haproxy/server-sync.js';
import { RevocationLists } from '../revocation/revocation-lists.js';
import { EndpointIndex } from '../routes/endpoints.js';
import { hostKeyOf } from '../routes/hosts.js';
import { type Route, routesByService, serviceKeysOf } from '../routes/route.js';
import type { RouteDecision, RouteTable } from '../routes/route-table.js';
import type { RouterSettings } from '../settings/settings.js';
import { ClusterCaches } from './caches.js';
import { HostDates } from './host-dates.js';
import { IngressStatus } from './ingress-status.js';
import { LastRun } from './last-run.js';
import type { Slice } from './objects.js';
import { RouteFeed } from './route-feed.js';
import { type SavedRoute, SavedRoutes, type SavedSlice } from './saved-routes.js';
import { Secrets } from './secrets.js';
import { StatusWriter } from './status-writer.js';

/** How long a start waits for the cluster before it serves the saved Routes, whose endpoints may be out of date. */
const PATIENCE_MS = 2000;
/** How long a decision waits if it may only find room for more Routes. The changes meanwhile share that one decision. */
const LOOK_FOR_ROOM_MS = 5000;

/** What the Reloader sees of the cluster: it gives the decision on every Route, and publishes it once it is served. */
@Injectable()
export class ClusterRoutes implements OnModuleInit, OnApplicationBootstrap {
  private tlsOfSettings!: () => DefaultTls;
  private readonly progress = new Wakeup(this.clock);
  private readonly mayHaveRoom = new Wakeup(this.clock);
  /** Whether the cluster has been listed. From then on, the caches are used even while the API server is away. */
  private isLive = false;
  private decision: RouteDecision | undefined;
  /** The admitted Routes that send traffic to each Service. */
  private routesByService = routesByService([]);
  /** The Services of refused Routes, and those of them whose endpoints have changed since the last `retryRefused`. */
  private refusedServices: ReadonlySet<string> = new Set();
  private readonly changedServices = new Set<string>();
  /** The slices that are only stubs, by their Service. */
  private readonly stubs = new KeyIndexes<Slice>({ service: ({ service }) => [service] });

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly caches: ClusterCaches,
    private readonly feed: RouteFeed,
    private readonly secrets: Secrets,
    private readonly revocationLists: RevocationLists,
    private readonly dates: HostDates,
    private readonly lastRun: LastRun,
    private readonly saved: SavedRoutes,
    private readonly routeStatus: StatusWriter,
    private readonly ingressStatus: IngressStatus,
    private readonly endpoints: EndpointIndex,
    private readonly servers: ServerSync,
    private readonly reloads: ReloadQueue,
    private readonly files: FileWatcher,
    private readonly readiness: Readiness,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
  ) {}

  private get table(): RouteTable {
    return this.lastRun.table ?? this.feed.table;
  }

  async onModuleInit(): Promise<void> {
    const { routes, ingresses, slices, services, claims, events } = this.caches;
    slices.onChange(({ key, before, after }) => {
      this.stubs.update(key, before, slices.isStub(key) ? after : undefined);
      if (before) this.endpoints.set(before.service, key, undefined);
      if (after) this.endpoints.set(after.service, key, after.subset);
      for (const slice of [before, after]) if (slice) this.endpointsChanged(slice.service);
    });
    this.endpoints.serviceExists = (key) => (services.synced ? services.get(key) !== undefined : undefined);
    this.endpoints.isIncomplete = (key) => services.isStub(key) || this.stubs.keysAt('service', key).size > 0;
    services.onChange(({ key, before, after }) => {
      this.endpoints.setIdled(key, after?.idled);
      const isSettled = !services.isStub(key) && !this.refusedServices.has(key);
      if (isSettled && isDeepStrictEqual(before?.idled, after?.idled)) this.checkMessages(key);
      else this.endpointsChanged(key);
    });
    // Another replica may have recorded another date for a claim, and all must go by the same.
    claims.onChange(() => this.reloads.request());
    routes.onChange(({ key, after }) => {
      if (after && this.dates.disagrees(after.status, this.decision?.verdicts.get(key)?.verdict))
        this.reloads.request();
    });
    // An edit may leave a stub the same, and yet make the whole object small enough.
    for (const cache of [routes, ingresses])
      cache.onChange(({ key }) => {
        if (cache.isStub(key)) this.mayHaveRoom.notify();
      });
    events.on('progress', () => {
      this.progress.notify();
      if (this.caches.isListed && !this.isLive) this.reloads.request();
    });
    this.readiness.addCheck(() => (this.decision ? undefined : this.caches.obstacle()));
    this.tlsOfSettings = await followDefaultTls(this.files, this.settings, () => this.reloads.request());
  }

  onApplicationBootstrap(): void {
    this.tasks.run('room for Routes', async (signal) => {
      while ((await this.mayHaveRoom.wait(signal)) && (await pause(this.clock, LOOK_FOR_ROOM_MS, signal)))
        this.reloads.request();
    });
  }

  /** `--mutual-tls-crl` takes the place of the lists that the clients' authorities name. */
  async defaultTls(): Promise<DefaultTls> {
    const tls = this.tlsOfSettings();
    if (!tls.clientCa || tls.clientCrl) return tls;
    return { ...tls, clientCrl: await this.revocationLists.fileFor(tls.clientCa) };
  }

  /** Never decides on a partial list, which could give a host to the wrong Route. Gives undefined if it has no list at all. */
  async decide(): Promise<RouteDecision | undefined> {
    if (this.lastRun.hasRoutes && !this.decision) await this.waitForCluster();
    let decision: RouteDecision;
    if (this.isLive || this.caches.isListed) decision = await this.decideLive();
    else if (this.lastRun.hasRoutes) decision = await this.lastRun.decide();
    else return undefined;
    this.decision = decision;
    this.routesByService = routesByService(decision.admitted);
    this.refusedServices = new Set(decision.refused.flatMap(serviceKeysOf));
    return decision;
  }

  refuse(route: Route, message: string): void {
    this.table.refuse(route, message);
  }

  retryRefused(): void {
    this.table.retryRefused(this.changedServices);
    this.changedServices.clear();
  }

  /** Called once HAProxy serves this decision. */
  async publish(decision: RouteDecision): Promise<void> {
    if (!this.isLive) return;
    for (const { key, uid, certificate } of decision.admitted)
      this.table.keepCertificate(key, uid, certificate);
    this.saved.save('routes', () => this.routesToSave(decision));
    this.saved.save('slices', () => this.slicesToSave());
    await this.routeStatus.publish(decision);
    await this.ingressStatus.publish(decision);
  }

  private async waitForCluster(): Promise<void> {
    const { caches, clock, progress, tasks } = this;
    const deadlineMs = clock.nowMs() + PATIENCE_MS;
    while (!caches.isListed && !caches.isFailing && clock.nowMs() < deadlineMs) {
      if (!(await progress.wait(tasks.signal, deadlineMs - clock.nowMs()))) return;
    }
  }

  private async decideLive(): Promise<RouteDecision> {
    const { table } = this.feed;
    if (!(await this.caches.balance())) this.mayHaveRoom.notify();
    await this.secrets.waitForFirstReads();
    if (!this.isLive) for (const service of this.lastRun.end()) this.servers.serviceChanged(service);
    this.isLive = true;
    await forEachYielding(table.keys(), (key) => table.check(key));
    const hosts = table.settleHosts((wanted) => this.dates.dateAll(wanted));
    await answerRequests();
    return table.decide(hosts);
  }

  private endpointsChanged(service: string): void {
    this.servers.serviceChanged(service);
    this.checkMessages(service);
    if (this.isLive && this.routesByService.has(service))
      this.saved.save('slices', () => this.slicesToSave());
    if (this.routesByService.has(service) && this.endpoints.isIncomplete(service)) this.reloads.request();
    if (this.decision?.isFullOfEndpoints && this.caches.isServiceNamed(service)) this.mayHaveRoom.notify();
    if (!this.refusedServices.has(service)) return;
    this.changedServices.add(service);
    this.reloads.request();
  }

  /** Asks for a new decision if what the status of a Service's Routes says about the Service is no longer true. */
  private checkMessages(service: string): void {
    const isStale = (route: Route): boolean =>
      this.decision?.verdicts.get(route.key)?.verdict.message !== this.table.messageOf(route);
    if (this.routesByService.get(service)?.some(isStale)) this.reloads.request();
  }

  private *routesToSave({ verdicts }: RouteDecision): Generator<SavedRoute> {
    for (const [key, { input, verdict }] of verdicts) {
      const { secret, caSecret, lastCertificate } = this.feed.table.get(key) ?? {};
      const { host, wildcard, hostChangedMs } = verdict;
      yield {
        key,
        input,
        secret,
        caSecret,
        lastCertificate,
        hostKey: hostKeyOf(host, wildcard),
        hostChangedMs,
      };
    }
  }

  private slicesToSave(): SavedSlice[] {
    const { slices } = this.caches;
    return [...slices.watch.keys()].flatMap((key) => {
      const slice = slices.get(key);
      return slice && this.routesByService.has(slice.service) ? { key, ...slice } : [];
    });
  }
}
