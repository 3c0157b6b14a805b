import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Kube } from '#libs/kube';
import { POOL_ANNOTATIONS } from '#libs/manifests/pool-annotations';
import { InjectSettings } from '#libs/service/nest';
import { changesOf, Store } from '#libs/store';
import { noteAlive } from '../../bindings/uptime.js';
import { DriverSet } from '../../drivers/driver-set.js';
import { BALANCERS } from '../../pools/balancer.js';
import { POOLS } from '../../pools/pool.js';
import { poolsAffectedBy } from '../../pools/status.js';
import type { Settings } from '../../settings.js';
import { BCS_FINALIZER, isFromBcs, isNodeBinding, PORT_POOLS, type PortPool } from '../bcs.js';
import type { ClusterTerm } from './caches.js';
import { clusterPoolIds, followPools } from './follow-pools.js';
import { faultyItemsOf, portPoolStatusOf } from './pool-status.js';

const FINALIZER = 'fleetport.io/port-pool';

/** A text that changes whenever a part of the PortPool that the database depends on changes. */
function versionOf(object: PortPool | undefined): string | undefined {
  if (!object || object.metadata.deletionTimestamp !== undefined) return undefined;
  const { uid, generation, labels, annotations } = object.metadata;
  return JSON.stringify([
    uid,
    generation,
    labels,
    POOL_ANNOTATIONS.map((key) => annotations?.[key]),
    isFromBcs(object),
  ]);
}

/** Keeps the database's pools in step with the PortPools, and their status and finalizer with the database. */
@Injectable()
export class PoolSync {
  /** For each pool, the `versionOf` the PortPool that was last applied. */
  private readonly applied = new Map<string, string>();
  /** The IDs of the pools whose spec is refused. */
  private readonly stalled = new Set<string>();
  private readonly refusedPools: Gauge;

  constructor(
    private readonly kube: Kube,
    private readonly store: Store,
    private readonly drivers: DriverSet,
    @InjectSettings() private readonly settings: Settings,
    registry: Registry,
  ) {
    this.refusedPools = new Gauge({
      name: 'fleetport_port_pools_stalled',
      help: 'PortPools whose spec is refused. Their status says why.',
      registers: [registry],
    });
  }

  async run(term: ClusterTerm): Promise<void> {
    const loop = this.kube
      .loop({
        name: 'portpools',
        reconcile: (id, signal) => this.reconcile(term, id, signal),
        backlog: () => this.store.peek(clusterPoolIds),
      })
      .watch(term.caches.pools)
      .watch(term.caches.portBindings, ({ before, after }) =>
        before && !after && isNodeBinding(before) ? this.stalled : [],
      );
    const unsubscribe = this.store.subscribe((changes, view) => {
      const relevant = [...changesOf(POOLS, changes), ...changesOf(BALANCERS, changes)];
      if (relevant.length === 0) return;
      for (const id of [...poolsAffectedBy(relevant, view), ...this.stalled]) loop.enqueue(id);
    });
    await loop.run(term.signal).finally(() => {
      unsubscribe();
      this.applied.clear();
      this.stalled.clear();
      this.refusedPools.set(0);
    });
  }

  private async reconcile(term: ClusterTerm, id: string, signal: AbortSignal): Promise<void> {
    const { kube, store } = this;
    const { caches } = term;
    const refusal = await this.applySpec(term, id);
    let object = caches.pools.get(id);
    if (!object) return;
    const isStored = await store.peek((view) => view.get(POOLS, id)?.origin === 'cluster');
    const { finalizers = [], deletionTimestamp } = object.metadata;
    if (deletionTimestamp !== undefined && !isStored) {
      const others = finalizers.filter((name) => name !== FINALIZER && name !== BCS_FINALIZER);
      await this.setFinalizers(object, others, signal);
      return;
    }
    if (isStored && deletionTimestamp === undefined && !finalizers.includes(FINALIZER)) {
      object = await this.setFinalizers(object, [...finalizers, FINALIZER], signal);
    }

    const current = object;
    const { status, faultyItems } = await store.peek((view) => ({
      status: portPoolStatusOf(view, id, current, refusal),
      faultyItems: refusal === undefined ? faultyItemsOf(view, id) : [],
    }));
    const options = { subresource: 'status', signal } as const;
    const stored = await kube.client.update(PORT_POOLS, current, { ...current, status }, options);
    caches.pools.remember(stored);
    if (stored === current) return;
    if (refusal !== undefined) kube.events.record(stored, 'Warning', 'PoolRefused', refusal);
    for (const { item, message } of faultyItems)
      kube.events.record(stored, 'Warning', 'ItemNotReady', `Item ${item.name}: ${message}`);
  }

  /** Stores the PortPool's spec if it has changed. Returns why the spec is refused, if it is. */
  private async applySpec(term: ClusterTerm, id: string): Promise<string | undefined> {
    const { caches } = term;
    const version = versionOf(caches.pools.get(id));
    if (version !== undefined && this.applied.get(id) === version) return undefined;
    const { allowProtocolOverlap, coolDown: coolDownMs } = this.settings;
    const options = { rules: this.drivers, allowProtocolOverlap, coolDownMs, evictForLivePods: false };
    const steps = await term.write((tx) =>
      followPools(tx, caches, [id], { ...options, nowMs: noteAlive(tx, this.kube.clock.nowMs()) }),
    );
    const refusal = steps.find(({ kind, action }) => kind === 'PortPool' && action === 'refused')?.message;
    if (refusal === undefined && version !== undefined) this.applied.set(id, version);
    else this.applied.delete(id);
    if (refusal === undefined) this.stalled.delete(id);
    else this.stalled.add(id);
    this.refusedPools.set(this.stalled.size);
    return refusal;
  }

  private setFinalizers(object: PortPool, finalizers: string[], signal: AbortSignal): Promise<PortPool> {
    const metadata = { ...object.metadata, finalizers };
    return this.kube.client.update(PORT_POOLS, object, { ...object, metadata }, { signal });
  }
}
