import type { ControlLoop } from '#libs/kube';
import { ALLOWED_NAMESPACES } from '#libs/manifests/port-pool';
import { type Change, changesOf, type View } from '#libs/store';
import { BALANCERS } from '../pools/balancer.js';
import { NOT_LOOKED_UP } from '../pools/capacity.js';
import { POOLS } from '../pools/pool.js';
import { poolsAffectedBy, statusOf } from '../pools/status.js';
import type { PoolPolicy } from './adoption.js';
import {
  BCS_FINALIZER,
  isFromBcs,
  isNodeBinding,
  PORT_POOLS,
  type PortPool,
  type PortPoolItemStatus,
} from './bcs.js';
import { loadBalancerEntriesOf } from './entries.js';
import { clusterPoolIds, followPools } from './follow-pools.js';
import type { SyncContext } from './sync-context.js';

const FINALIZER = 'fleetport.io/port-pool';
const ITEM_STATUSES = { ready: 'Ready', 'not-ready': 'NotReady', draining: 'Deleting' };

/** `refusal` says why the spec is not in force. */
function portPoolStatusOf(
  view: View,
  id: string,
  object: PortPool,
  refusal: string | undefined,
): PortPool['status'] {
  const pool = view.get(POOLS, id);
  const status = pool?.origin === 'cluster' ? statusOf(view, pool) : undefined;
  const inForce = (status?.items ?? []).map(({ item, state, message }): PortPoolItemStatus => ({
    itemName: item.name,
    loadBalancerIDs: item.loadBalancerIds,
    startPort: item.startPort,
    endPort: item.endPort,
    segmentLength: item.segmentLength,
    protocol: item.protocols,
    external: item.external === '' ? undefined : item.external,
    poolItemLoadBalancers: loadBalancerEntriesOf(view, item),
    status: ITEM_STATUSES[state],
    message:
      refusal === undefined ? message : `The spec is refused, and this item stays as it was. ${refusal}`,
  }));
  if (refusal === undefined) return { status: status?.ready ? 'Ready' : 'NotReady', poolItems: inForce };

  // BCS's CRD has a message only on items. Without load balancers, these are not mistaken for items in service.
  const refused = (object.spec?.poolItems ?? [])
    .filter(({ itemName }) => !inForce.some((item) => item.itemName === itemName))
    .map(({ itemName = '', startPort = 0, endPort = 0, segmentLength = 0 }) => {
      const earlier = object.status?.poolItems?.find(
        (item) => item.itemName === itemName && item.loadBalancerIDs,
      );
      return {
        itemName,
        startPort,
        endPort,
        segmentLength,
        protocol: [],
        ...earlier,
        status: 'NotReady',
        message: refusal,
      };
    });
  return { status: 'NotReady', poolItems: [...inForce, ...refused] };
}

/** All of a PortPool that the database depends on. */
function versionOf(object: PortPool | undefined): string | undefined {
  if (!object || object.metadata.deletionTimestamp !== undefined) return undefined;
  const { uid, generation, labels, annotations } = object.metadata;
  return JSON.stringify([uid, generation, labels, annotations?.[ALLOWED_NAMESPACES], isFromBcs(object)]);
}

/** Keeps the database's pools in step with the PortPools, and their status and finalizer with the database. */
export class PoolSync {
  readonly loop: ControlLoop;
  private readonly applied = new Map<string, string>();
  private readonly stalled = new Set<string>();

  constructor(
    private readonly context: SyncContext,
    private readonly policy: PoolPolicy,
  ) {
    const { kube, caches, store } = context;
    this.loop = kube
      .loop({
        name: 'portpools',
        reconcile: (id, signal) => this.reconcile(id, signal),
        backlog: () => store.peek(clusterPoolIds),
      })
      .watch(caches.pools)
      .watch(caches.portBindings, ({ before, after }) =>
        before && !after && isNodeBinding(before) ? this.stalled : [],
      );
  }

  onCommit(changes: readonly Change[], view: View): void {
    const layout = [...changesOf(POOLS, changes), ...changesOf(BALANCERS, changes)];
    if (layout.length === 0) return;
    for (const id of [...poolsAffectedBy(layout, view), ...this.stalled]) this.loop.enqueue(id);
  }

  private async reconcile(id: string, signal: AbortSignal): Promise<void> {
    const { kube, store, caches } = this.context;
    const refusal = await this.follow(id);
    let object = caches.pools.get(id);
    if (!object) return;
    const isStored = await store.peek((view) => view.get(POOLS, id)?.origin === 'cluster');
    const { finalizers = [], deletionTimestamp } = object.metadata;
    if (deletionTimestamp !== undefined && !isStored) {
      await this.setFinalizers(
        object,
        finalizers.filter((name) => name !== FINALIZER && name !== BCS_FINALIZER),
        signal,
      );
      return;
    }
    if (isStored && deletionTimestamp === undefined && !finalizers.includes(FINALIZER)) {
      object = await this.setFinalizers(object, [...finalizers, FINALIZER], signal);
    }

    const current = object;
    const status = await store.peek((view) => portPoolStatusOf(view, id, current, refusal));
    const stored = await kube.client.update(
      PORT_POOLS,
      current,
      { ...current, status },
      { subresource: 'status', signal },
    );
    caches.pools.remember(stored);
    if (stored === current) return;
    if (refusal !== undefined) kube.events.record(stored, 'Warning', 'PoolRefused', refusal);
    for (const item of refusal === undefined ? (status?.poolItems ?? []) : []) {
      const isKnownBad = item.status === 'NotReady' && !item.message.endsWith(NOT_LOOKED_UP);
      if (isKnownBad)
        kube.events.record(stored, 'Warning', 'ItemNotReady', `Item ${item.itemName}: ${item.message}`);
    }
  }

  /** Gives the reason why the spec is refused, if it is. */
  private async follow(id: string): Promise<string | undefined> {
    const { term, caches, kube, metrics } = this.context;
    const version = versionOf(caches.pools.get(id));
    if (version !== undefined && this.applied.get(id) === version) return undefined;
    const steps = await term.write((tx) =>
      followPools(tx, caches, [id], { ...this.policy, nowMs: kube.clock.nowMs(), livePodsWin: false }),
    );
    const refusal = steps.find(({ kind, action }) => kind === 'PortPool' && action === 'refused')?.message;
    if (refusal === undefined && version !== undefined) this.applied.set(id, version);
    else this.applied.delete(id);
    if (refusal === undefined) this.stalled.delete(id);
    else this.stalled.add(id);
    metrics.refusedPools.set(this.stalled.size);
    return refusal;
  }

  private setFinalizers(object: PortPool, finalizers: string[], signal: AbortSignal): Promise<PortPool> {
    return this.context.kube.client.update(
      PORT_POOLS,
      object,
      { ...object, metadata: { ...object.metadata, finalizers } },
      { signal },
    );
  }
}
