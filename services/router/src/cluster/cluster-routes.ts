import { Injectable, type OnModuleInit } from '@nestjs/common';
import { forEachYielding } from '#libs/async';
import { FileWatcher, InjectSettings } from '#libs/service/nest';
import { followDefaultTls } from '../config/default-tls.js';
import type { DefaultTls } from '../config/model.js';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { ServerSync } from '../haproxy/server-sync.js';
import { EndpointIndex } from '../routes/endpoints.js';
import { serviceKeysOf } from '../routes/route.js';
import { type RouteDecision, RouteTable } from '../routes/route-table.js';
import { usesRuntimeUpdates } from '../settings/haproxy-settings.js';
import type { RouterSettings } from '../settings/settings.js';
import { ClusterCaches } from './caches.js';
import { secretKeysOf } from './objects.js';
import { Secrets } from './secrets.js';
import { StatusWriter } from './status-writer.js';

/** Keeps the route table and the endpoint index in step with the cluster, and requests a reload when they change. */
@Injectable()
export class ClusterRoutes implements OnModuleInit {
  defaultTls!: () => DefaultTls;
  readonly table = new RouteTable(this.settings, this.endpoints);

  /** The Services whose endpoints affect the configuration. With runtime updates, only refused Routes' Services do. */
  private servicesInConfig: ReadonlySet<string> = new Set();
  /** Those of `servicesInConfig` whose endpoints have changed since the last `retryRefused`. */
  private readonly changedServices = new Set<string>();

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly caches: ClusterCaches,
    private readonly secrets: Secrets,
    private readonly status: StatusWriter,
    private readonly endpoints: EndpointIndex,
    private readonly servers: ServerSync,
    private readonly reloads: ReloadQueue,
    private readonly files: FileWatcher,
  ) {}

  async onModuleInit(): Promise<void> {
    const { routes, slices, namespaces } = this.caches;
    routes.onChange(({ key, before }) => {
      this.refreshRoute(key);
      for (const secret of secretKeysOf(before?.input)) {
        if (routes.keysBy('secret', secret).size === 0) this.secrets.forget(secret);
      }
    });
    slices.onChange(({ key, before, after }) => {
      if (before) this.endpoints.set(before.service, key, undefined);
      if (after) this.endpoints.set(after.service, key, after.subset);
      for (const slice of [before, after]) if (slice) this.serviceChanged(slice.service);
    });
    namespaces?.onChange(({ key }) => this.refreshRoutesBy('namespace', key));
    this.secrets.events.on('change', (key) => this.refreshRoutesBy('secret', key));
    for (const cache of this.caches.all) void cache.whenSynced().then(() => this.reloads.request());
    this.defaultTls = await followDefaultTls(this.files, this.settings, () => this.reloads.request());
  }

  /** Gives undefined until every Route has been listed, since a partial list could give a host to the wrong Route. */
  async decide(): Promise<RouteDecision | undefined> {
    if (!this.caches.all.every((cache) => cache.synced)) return undefined;
    await this.secrets.waitForFirstReads();
    await forEachYielding(this.caches.routes.keys(), (key) => this.table.check(key));
    const decision = this.table.decide();
    const { admitted, refused } = decision;
    const routes = usesRuntimeUpdates(this.settings) ? refused : [...admitted, ...refused];
    this.servicesInConfig = new Set(routes.flatMap(serviceKeysOf));
    return decision;
  }

  retryRefused(): void {
    this.table.retryRefused(this.changedServices);
    this.changedServices.clear();
  }

  /** Called once HAProxy serves this decision. */
  publish(decision: RouteDecision): Promise<void> {
    return this.status.publish(decision);
  }

  private serviceChanged(service: string): void {
    if (usesRuntimeUpdates(this.settings)) this.servers.serviceChanged(service);
    if (!this.servicesInConfig.has(service)) return;
    this.changedServices.add(service);
    this.reloads.request();
  }

  private refreshRoutesBy(index: 'namespace' | 'secret', value: string): void {
    for (const key of this.caches.routes.keysBy(index, value)) this.refreshRoute(key);
  }

  private refreshRoute(key: string): void {
    const { routes, namespaces } = this.caches;
    const cached = routes.get(key)?.input;
    const input = cached && (!namespaces || namespaces.get(cached.namespace)) ? cached : undefined;
    const [secret] = secretKeysOf(input).map((secretKey) => this.secrets.contentOf(secretKey));
    if (this.table.set(key, input, secret)) this.reloads.request();
  }
}
