import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { keyOf } from '#libs/kube';
import { KeyIndexes } from '#libs/kube/control/key-indexes';
import { InjectSettings } from '#libs/service/nest';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { EndpointIndex } from '../routes/endpoints.js';
import { type IngressRoutes, routesOfIngress } from '../routes/ingress.js';
import type { RouteInput } from '../routes/route.js';
import { RouteTable } from '../routes/route-table.js';
import type { RouterSettings } from '../settings/settings.js';
import { ClusterCaches } from './caches.js';
import { secretKeysOf, secretsOf, servicesNamedBy } from './objects.js';
import { Secrets } from './secrets.js';

/** Keeps the route table in step with the cluster's Routes, Ingresses and Secrets, and requests a reload when it changes. */
@Injectable()
export class RouteFeed implements OnModuleInit {
  readonly table = new RouteTable(this.settings, this.endpoints);
  /** The Ingresses of this router, by `NAMESPACE/NAME`. */
  readonly ingresses = new Map<string, IngressRoutes>();

  private readonly indexes = new KeyIndexes<RouteInput>({ secret: secretKeysOf, service: servicesNamedBy });

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly caches: ClusterCaches,
    private readonly secrets: Secrets,
    private readonly endpoints: EndpointIndex,
    private readonly reloads: ReloadQueue,
  ) {}

  onModuleInit(): void {
    const { routes, ingresses, classes, services, namespaces } = this.caches;
    this.caches.isServiceNamed = (key) => this.indexes.keysAt('service', key).size > 0;
    routes.onChange(({ key }) => this.refreshRoute(key));
    ingresses.onChange(({ key }) => this.refreshIngress(key));
    classes.onChange(() => {
      for (const key of ingresses.watch.keys()) this.refreshIngress(key);
    });
    services.onChange(({ key, before, after }) => {
      if (!isDeepStrictEqual(before?.ports, after?.ports)) this.refreshIngressesOf(key);
    });
    namespaces?.onChange(({ key: namespace }) => {
      for (const key of routes.watch.keysBy('namespace', namespace)) this.refreshRoute(key);
      for (const key of ingresses.watch.keysBy('namespace', namespace)) this.refreshIngress(key);
    });
    this.secrets.events.on('change', (secret) => {
      for (const key of [...this.indexes.keysAt('secret', secret)]) this.put(key, this.table.get(key)?.input);
    });
  }

  private refreshRoute(key: string): void {
    const route = this.caches.routes.get(key);
    this.put(key, route && this.caches.isInShard(route) ? route.input : undefined);
  }

  /** Only an Ingress depends on its Service's ports. */
  private refreshIngressesOf(service: string): void {
    const inputs = [...this.indexes.keysAt('service', service)].flatMap(
      (key) => this.table.get(key)?.input ?? [],
    );
    const keys = inputs.flatMap(({ namespace, ingress }) =>
      ingress ? keyOf({ namespace, name: ingress.name }) : [],
    );
    for (const key of new Set(keys)) this.refreshIngress(key);
  }

  private refreshIngress(key: string): void {
    const { ingresses, services } = this.caches;
    const ingress = ingresses.get(key);
    const input = ingress && this.caches.isOurIngress(ingress) ? ingress.input : undefined;
    const before = this.ingresses.get(key);
    const after = input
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
    const secrets =
      input && secretsOf(input, (secretKey) => this.secrets.contentOf(secretKey, input.createdMs));
    if (this.table.set(key, input, secrets)) this.reloads.request();
    for (const secretKey of secretKeysOf(before)) {
      if (this.indexes.keysAt('secret', secretKey).size === 0) this.secrets.forget(secretKey);
    }
  }
}
