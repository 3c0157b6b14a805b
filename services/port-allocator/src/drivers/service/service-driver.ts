import { Injectable } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { inParallel } from '#libs/async';
import type { Kube } from '#libs/kube';
import { SERVICES, splitKey } from '#libs/kube/resources';
import { type KubeSettings, wantsCluster } from '#libs/kube/settings';
import { InjectSettings } from '#libs/service/nest';
import { Store } from '#libs/store';
import type { ItemFault } from '../../pools/check-pool.js';
import { type Item, itemsOn, type ServiceTemplate } from '../../pools/pool.js';
import type { Description, Driver, ListenerFailure, PortRange, Wanted } from '../driver.js';
import { SyncRequests } from '../sync-requests.js';
import { canonicalServiceId, serviceIdOf, serviceNameOf } from './id.js';
import { ManagedService } from './managed-service.js';
import { isOurService, OWNER_LABEL, type Service } from './service-object.js';
import { templateFaultOf, templateFor } from './template.js';

const CONCURRENCY = 8;
const NO_CLUSTER = 'A Service needs a cluster. Start port-allocator with --kubeconfig or --in-cluster.';

/** The driver for Kubernetes Services of type LoadBalancer. The cluster's own controller does the cloud's work. */
@Injectable()
export class ServiceDriver implements Driver {
  readonly name = 'service';
  readonly idForm = 'service:NAME';
  private readonly services = new Map<string, ManagedService>();
  private connection: Promise<Kube> | undefined;
  private watching: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    private readonly requests: SyncRequests,
    private readonly modules: ModuleRef,
    @InjectSettings() private readonly settings: KubeSettings,
  ) {}

  owns(id: string): boolean {
    return /^service\s*:/i.test(id);
  }

  canonicalId(id: string, namespace: string): string {
    return canonicalServiceId(id, namespace);
  }

  itemFault(item: Item, template: ServiceTemplate | null): ItemFault | undefined {
    return templateFaultOf(item, template);
  }

  async describe(
    loadBalancers: readonly { readonly id: string; readonly ranges: readonly PortRange[] }[],
    signal: AbortSignal,
  ): Promise<Map<string, Description>> {
    if (!wantsCluster(this.settings))
      return new Map(loadBalancers.map(({ id }) => [id, { problem: NO_CLUSTER }]));
    const descriptions = new Map<string, Description>();
    await inParallel(loadBalancers, CONCURRENCY, async ({ id, ranges }) => {
      descriptions.set(id, await (await this.managed(id, signal)).describe(ranges, signal));
    });
    return descriptions;
  }

  async sync(id: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]> {
    const service = await this.managed(id, signal);
    const items = await this.store.peek((view) => itemsOn(view, id));
    const isWanted = wanted.ranges.some(({ retired }) => !retired);
    // The first item came, or the last item left, after `wanted` was read. The full pass that follows deals with that.
    if (isWanted !== items.length > 0) throw new Error("The Service's pool has just changed.");
    if (isWanted) return service.sync(wanted, templateFor(items), signal);
    await service.remove(signal);
    this.services.delete(id);
    return [];
  }

  async listCreated(namespace: string, signal: AbortSignal): Promise<string[]> {
    if (!wantsCluster(this.settings)) return [];
    const { client } = await this.connect(signal);
    const services = await client.list<Service>(SERVICES, { namespace, labelSelector: OWNER_LABEL, signal });
    return services
      .filter((service) => isOurService(service) && service.metadata.deletionTimestamp === undefined)
      .map(({ metadata }) => serviceIdOf(metadata));
  }

  async standDown(): Promise<void> {
    await this.watching;
    this.services.clear();
    this.connection = undefined;
  }

  private async managed(id: string, signal: AbortSignal): Promise<ManagedService> {
    if (!wantsCluster(this.settings)) throw new Error(NO_CLUSTER);
    const kube = await this.connect(signal);
    const service =
      this.services.get(id) ??
      new ManagedService(kube, serviceNameOf(id), () => this.requests.request(id, []));
    this.services.set(id, service);
    return service;
  }

  /** Services are watched only from the first use, so an installation that has none needs no rights to them. */
  private connect(signal: AbortSignal): Promise<Kube> {
    return (this.connection ??= import('#libs/kube').then(({ Kube, WatchCache }) => {
      const kube = this.modules.get(Kube, { strict: false });
      const cache = new WatchCache<Service, true>(kube, SERVICES, {
        labelSelector: OWNER_LABEL,
        metadataOnly: true,
        transform: () => true,
      });
      cache.onChange(({ key }) => this.requests.request(serviceIdOf(splitKey(key)), 'all'));
      this.watching = cache.run(signal);
      return kube;
    }));
  }
}
