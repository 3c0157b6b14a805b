import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { textAt } from '#libs/json';
import { keyOf } from '#libs/kube';
import { KeyIndexes } from '#libs/kube/control/key-indexes';
import { InjectSettings } from '#libs/service/nest';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { EndpointIndex } from '../routes/endpoints.js';
import { type IngressRoutes, isOfClass, routesOfIngress } from '../routes/ingress.js';
import type { RouteInput } from '../routes/route.js';
import { RouteTable } from '../routes/route-table.js';
import { selectorOf } from '../routes/selection.js';
import type { RouterSettings } from '../settings/settings.js';
import { ClusterCaches } from './caches.js';
import { secretKeysOf, secretsOf } from './objects.js';
import { Secrets } from './secrets.js';

/** Keeps the route table in step with the cluster's Routes, Ingresses and Secrets, and requests a reload when it changes. */
@Injectable()
export class RouteFeed implements OnModuleInit {
  readonly table = new RouteTable(this.settings, this.endpoints);
  /** The Ingresses of this router, by `NAMESPACE/NAME`. */
  readonly ingresses = new Map<string, IngressRoutes>();

  private readonly indexes = new KeyIndexes<RouteInput>({
    secret: secretKeysOf,
    // Only an Ingress depends on its Service's ports.
    service: ({ namespace, ingress, spec }) =>
      ingress ? [keyOf({ namespace, name: textAt(spec, 'to', 'name') })] : [],
  });
  private readonly matchesSelectors = selectorOf(this.settings);

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly caches: ClusterCaches,
    private readonly secrets: Secrets,
    private readonly endpoints: EndpointIndex,
    private readonly reloads: ReloadQueue,
  ) {}

  onModuleInit(): void {
    const { routes, ingresses, classes, services, namespaces } = this.caches;
    routes.onChange(({ key }) => this.refreshRoute(key));
    ingresses.onChange(({ key }) => this.refreshIngress(key));
    classes.onChange(() => {
      for (const key of ingresses.keys()) this.refreshIngress(key);
    });
    services.onChange(({ key, before, after }) => {
      if (!isDeepStrictEqual(before?.ports, after?.ports)) this.refreshIngressesOf(key);
    });
    namespaces?.onChange(({ key: namespace }) => {
      for (const key of routes.keysBy('namespace', namespace)) this.refreshRoute(key);
      for (const key of ingresses.keysBy('namespace', namespace)) this.refreshIngress(key);
    });
    this.secrets.events.on('change', (secret) => {
      for (const key of [...this.indexes.keysAt('secret', secret)]) this.put(key, this.table.get(key)?.input);
    });
  }

  /** Whether a Route or an Ingress is in this router's shard. */
  selects(input: RouteInput): boolean {
    const { namespaces } = this.caches;
    return this.matchesSelectors(input) && (!namespaces || namespaces.get(input.namespace) === true);
  }

  private refreshRoute(key: string): void {
    const input = this.caches.routes.get(key)?.input;
    this.put(key, input && this.selects(input) ? input : undefined);
  }

  private refreshIngressesOf(service: string): void {
    const inputs = [...this.indexes.keysAt('service', service)].flatMap(
      (key) => this.table.get(key)?.input ?? [],
    );
    const keys = inputs.map(({ namespace, ingress }) => keyOf({ namespace, name: ingress?.name }));
    for (const key of new Set(keys)) this.refreshIngress(key);
  }

  private refreshIngress(key: string): void {
    const { ingresses, classes, services } = this.caches;
    const input = ingresses.get(key)?.input;
    const isOurs = input && this.selects(input) && isOfClass(input, [...classes.values()]);
    const before = this.ingresses.get(key);
    const after = isOurs
      ? routesOfIngress(
          input,
          (name) => services.get(keyOf({ namespace: input.namespace, name }))?.ports,
          this.settings,
        )
      : undefined;
    if (isDeepStrictEqual(before, after)) return;
    if (after) this.ingresses.set(key, after);
    else this.ingresses.delete(key);
    const inputs = new Map(after?.inputs.map((each) => [keyOf(each), each]));
    for (const routeKey of new Set([...inputs.keys(), ...(before?.inputs.map(keyOf) ?? [])]))
      this.put(routeKey, inputs.get(routeKey));
    // The Ingress's status may have to change even if no Route has.
    this.reloads.request();
  }

  private put(key: string, input: RouteInput | undefined): void {
    const before = this.table.get(key)?.input;
    this.indexes.update(key, before, input);
    const secrets = input && secretsOf(input, (secretKey) => this.secrets.contentOf(secretKey));
    if (this.table.set(key, input, secrets)) this.reloads.request();
    for (const secretKey of secretKeysOf(before)) {
      if (this.indexes.keysAt('secret', secretKey).size === 0) this.secrets.forget(secretKey);
    }
  }
}
