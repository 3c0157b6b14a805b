// Brings PortPools into the database together with the pods and PortBindings that already use their ports. It is one
// transaction, so that none of those ports is ever free.
import { keyOf } from '#libs/kube/resources';
import { FleetError, quote } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import {
  BINDINGS,
  type BoundPort,
  newClusterBinding,
  portsNotIn,
  withExpiry,
} from '../../bindings/binding.js';
import { installBinding, slotIdFor } from '../../bindings/hold.js';
import { takeMissingPortsOf } from '../../bindings/missing.js';
import { isReleased, promisedUntilOf } from '../../bindings/phase.js';
import { uptimeAt } from '../../bindings/uptime.js';
import { attempt } from '../../errors.js';
import { applyPools, deletePool, withStandby } from '../../pools/apply-pools.js';
import type { BalancerRules } from '../../pools/check-pool.js';
import { type Item, itemNamed, POOLS, type PoolSpec } from '../../pools/pool.js';
import { itemKeyOf, SLOTS } from '../../pools/slots.js';
import { isNodeBinding, type PortBinding, type PortPool } from '../bcs.js';
import { keepMsIn, portsIn } from '../entries.js';
import type { PodFacts } from '../pod-facts.js';
import { describeRefusal, forcedBy, readSpec, specFromStatus } from '../pool-spec.js';
import { belongsTo, type ClaimOptions, findReservation, notInPool, recordedPortsOf } from './claim.js';
import { drainOverlappingItems, forgetReplacedItems } from './evict.js';
import { followPod } from './follow-pod.js';
import { retireForgottenBalancers } from './forgotten.js';
import { activePod, type AdoptionStep, type ClusterSnapshot } from './snapshot.js';

export interface FollowOptions extends ClaimOptions {
  readonly rules: BalancerRules;
  readonly allowProtocolOverlap: boolean;
}

function describePorts(ports: readonly BoundPort[]): string {
  return ports.map(({ protocol, port, pool }) => `${protocol} ${port} of ${pool}`).join(', ');
}

class PoolFollower {
  readonly steps: AdoptionStep[] = [];
  private readonly pods: PodFacts[];
  /** The PortBindings whose pods are gone. */
  private readonly orphans: { object: PortBinding; ports: BoundPort[] }[] = [];
  private readonly itemsInUse = new Set<string>();
  /** For each pool in which BCS gave a port to a node, the ID of one such PortBinding. */
  private readonly nodes = new Map<string, string>();

  constructor(
    private readonly tx: Transaction,
    private readonly cluster: ClusterSnapshot,
    private readonly ids: ReadonlySet<string>,
    private readonly options: FollowOptions,
  ) {
    const concerns = (ports: readonly BoundPort[] = []): boolean =>
      options.evictForLivePods || ports.some(({ pool }) => ids.has(pool));
    this.pods = [...cluster.pods.values()].filter((pod) => concerns(pod.ports) && activePod(cluster, pod.id));
    for (const object of cluster.portBindings.values()) {
      const id = keyOf(object.metadata);
      const entries = object.spec?.portBindingList ?? [];
      if (isNodeBinding(object))
        for (const entry of entries) this.nodes.set(`${entry.poolNamespace}/${entry.poolName}`, id);
      else if (!activePod(cluster, id)) {
        const ports = portsIn(entries);
        if (ports && concerns(ports)) this.orphans.push({ object, ports });
      }
    }
    for (const { ports = [] } of [...this.pods, ...this.orphans]) {
      for (const { pool, item } of ports) this.itemsInUse.add(itemKeyOf(pool, item));
    }
  }

  run(): void {
    // If two pools overlap, the pool that is already stored wins, and otherwise the older pool.
    const rank = (id: string): string =>
      `${this.tx.get(POOLS, id) ? 0 : 1} ${this.cluster.pools.get(id)?.metadata.creationTimestamp ?? ''}`;
    const ids = [...this.ids].sort((a, b) => rank(a).localeCompare(rank(b)));
    const isNew = new Set(ids.filter((id) => !this.tx.get(POOLS, id)));
    for (const id of ids) this.restoreItems(id);
    for (const id of ids) takeMissingPortsOf(this.tx, id, this.options);
    const { proven, unproven } = this.waitingPods();
    this.claimFor(proven);
    for (const { object, ports } of this.orphans) this.restoreKept(object, ports);
    this.claimFor(unproven);
    if (this.options.evictForLivePods) for (const id of ids) this.protectDrainingItems(id);
    for (const id of ids) {
      const refusal = attempt(this.tx, () => this.applySpec(id));
      if (refusal instanceof FleetError) this.addStep('PortPool', id, 'refused', describeRefusal(refusal));
      else if (isNew.has(id) && this.tx.get(POOLS, id)) this.addStep('PortPool', id, 'adopted');
    }
    if (this.options.evictForLivePods) this.retireForgotten(ids);
  }

  private retireForgotten(ids: readonly string[]): void {
    const refused = new Set(
      this.steps.flatMap(({ kind, id, action }) => (kind === 'PortPool' && action === 'refused' ? id : [])),
    );
    for (const id of ids) {
      const object = this.cluster.pools.get(id);
      if (object && !refused.has(id)) retireForgottenBalancers(this.tx, object, this.options.rules);
    }
  }

  private addStep(
    kind: AdoptionStep['kind'],
    id: string,
    action: AdoptionStep['action'],
    message = '',
  ): void {
    this.steps.push({ kind, id, action, message });
  }

  private addSteps(steps: readonly AdoptionStep[]): void {
    for (const step of steps) this.steps.push(step);
  }

  private apply(spec: PoolSpec): void {
    const isForced = forcedBy(this.cluster.pools.get(spec.id), this.options.rules);
    applyPools(this.tx, [spec], { ...this.options, origin: 'cluster', isForced });
  }

  private specOf(object: PortPool): PoolSpec {
    if (object.metadata.deletionTimestamp === undefined) return readSpec(object, this.options.rules).spec;
    const stored = this.tx.get(POOLS, keyOf(object.metadata));
    return { ...(stored ?? specFromStatus(object, [], this.options.rules)), items: [] };
  }

  /** The items in the status that a pod or PortBinding uses. They count as draining unless the spec has them. */
  private itemsInService(id: string, object: PortPool): Item[] {
    return (object.status?.poolItems ?? []).flatMap((status) => {
      if (!this.itemsInUse.has(itemKeyOf(id, status.itemName))) return [];
      const spec = attempt(this.tx, () => specFromStatus(object, [status], this.options.rules));
      return spec instanceof FleetError ? [] : spec.items.map((item) => ({ ...item, draining: true }));
    });
  }

  /** Stores every item in which a pod may have a port, even if the spec has dropped that item or is refused. */
  private restoreItems(id: string): void {
    const object = this.cluster.pools.get(id);
    if (!object) return void attempt(this.tx, () => this.applySpec(id));
    if (this.nodes.has(id)) return;
    const inService = this.itemsInService(id, object);
    if (this.options.evictForLivePods)
      this.addSteps(forgetReplacedItems(this.tx, id, object, inService, this.options.nowMs));
    const applyWithItemsInService = (spec: PoolSpec): void => {
      const stored = this.tx.get(POOLS, id);
      const missing = inService.filter(({ name }) => !itemNamed(spec, name));
      const items = missing.map((item) => ({ ...(itemNamed(stored, item.name) ?? item), draining: true }));
      // A grown item takes its Service back now, before a newer pool can take the same ports.
      const used = new Set(inService.map(({ name }) => name));
      const declared = spec.items.map((item) => (used.has(item.name) ? withStandby(item, false) : item));
      this.apply({ ...spec, items: [...declared, ...items] });
    };
    const refusal = attempt(this.tx, () => applyWithItemsInService(this.specOf(object)));
    if (refusal instanceof FleetError && inService.length > 0)
      attempt(this.tx, () => applyWithItemsInService(this.lastAccepted(id, object)));
  }

  /** The stored pool, less the items that the status no longer lists. It never lists those on standby. */
  private lastAccepted(id: string, object: PortPool): PoolSpec {
    const stored = this.tx.get(POOLS, id) ?? specFromStatus(object, [], this.options.rules);
    const listed = new Set(object.status?.poolItems?.map(({ itemName }) => itemName));
    const items = stored.items.filter(
      ({ name, grownFrom }) => listed.has(name) || (grownFrom && listed.has(grownFrom.item)),
    );
    return { ...stored, items };
  }

  /** If two pods claim one port, the better proof wins, and otherwise the older pod. */
  private waitingPods(): { proven: PodFacts[]; unproven: PodFacts[] } {
    const { tx, cluster, options } = this;
    const proofOf = (pod: PodFacts): number => {
      if (findReservation(tx, pod)) return 3;
      const isRecorded = pod.ports && portsNotIn(pod.ports, recordedPortsOf(cluster, pod)).length === 0;
      if (!isRecorded) return 0;
      return cluster.portBindings.get(pod.id)?.status?.status === 'Ready' ? 2 : 1;
    };
    const waiting = this.pods
      .filter((pod) => options.evictForLivePods || !belongsTo(tx.get(BINDINGS, pod.id), pod))
      .map((pod) => ({ pod, proof: proofOf(pod) }))
      .sort((a, b) => b.proof - a.proof || a.pod.createdAt.localeCompare(b.pod.createdAt));
    return {
      proven: waiting.flatMap(({ pod, proof }) => (proof > 0 ? pod : [])),
      unproven: waiting.flatMap(({ pod, proof }) => (proof > 0 ? [] : pod)),
    };
  }

  private claimFor(pods: readonly PodFacts[]): void {
    const { tx, cluster, options } = this;
    for (const pod of pods) {
      const { refusal, evicted } = followPod(tx, cluster, pod.id, options);
      if (refusal) this.addStep('Pod', pod.id, 'refused', refusal.message);
      if (evicted) this.addStep('Pod', pod.id, 'adopted', describePorts(pod.ports ?? []));
      for (const { id } of evicted ?? [])
        this.addStep('Binding', id, 'evicted', `The live pod ${quote(pod.id)} has its port.`);
    }
  }

  /** Makes a kept binding from a PortBinding whose pod is gone, if its keep window is still open. */
  private restoreKept(object: PortBinding, ports: readonly BoundPort[]): void {
    const { tx } = this;
    const { nowMs, evictForLivePods } = this.options;
    const { metadata, status } = object;
    const id = keyOf(metadata);
    const keepMs = keepMsIn(metadata.annotations) ?? 0;
    const releasedAtMs =
      status?.status === 'Cleaned' ? Math.min(Date.parse(status.updateTime), nowMs) : nowMs;
    const expiresAtMs = uptimeAt(tx, releasedAtMs + keepMs);
    const stored = tx.get(BINDINGS, id);
    if (!(expiresAtMs > uptimeAt(tx, nowMs)) || metadata.deletionTimestamp !== undefined) return;
    if (stored && (!evictForLivePods || stored.origin === 'api')) return;
    if (stored && portsNotIn(ports, stored.ports).length === 0) {
      // A database that was restored from a backup may know only an earlier keep window.
      if (isReleased(stored.phase) && expiresAtMs > stored.phase.expiresAtMs)
        tx.put(BINDINGS, { ...withExpiry(stored, expiresAtMs), keepMs });
      return;
    }
    if (stored && promisedUntilOf(stored.phase) !== null) return;
    const bySlot = new Map(ports.map((port) => [slotIdFor(tx, port), port]));
    const lost = bySlot.get(undefined);
    if (lost) this.addStep('PortBinding', id, 'refused', notInPool(lost).message);
    const free = [...bySlot].flatMap(([slot, port]) =>
      slot && (tx.get(SLOTS, slot)?.holder ?? id) === id ? port : [],
    );
    if (free.length === 0 || (stored && portsNotIn(free, stored.ports).length === 0)) return;
    const fields = { id, owner: '', ports: free, keepMs, createdAtMs: nowMs };
    installBinding(tx, newClusterBinding(fields, { kind: 'kept', expiresAtMs }));
    this.addStep('PortBinding', id, 'kept', describePorts(free));
  }

  private protectDrainingItems(id: string): void {
    for (const { itemName: name } of this.cluster.pools.get(id)?.status?.poolItems ?? []) {
      const pool = this.tx.get(POOLS, id);
      const item = itemNamed(pool, name);
      if (pool?.origin === 'cluster' && item?.draining && this.itemsInUse.has(itemKeyOf(id, name)))
        this.addSteps(drainOverlappingItems(this.tx, this.cluster, { pool, item }, this.options.nowMs));
    }
  }

  /** Applies the spec exactly as written. A deleted pool drains, and is removed together with its last binding. */
  private applySpec(id: string): void {
    const [object, stored] = [this.cluster.pools.get(id), this.tx.get(POOLS, id)];
    if (object && object.metadata.deletionTimestamp === undefined) {
      const node = this.nodes.get(id);
      if (node === undefined) return this.apply(this.specOf(object));
      const message = `The PortBinding ${quote(node)} gives one of its ports to a node, which is not supported. Remove that binding.`;
      throw new FleetError('FAILED_PRECONDITION', 'NODE_BINDING', message);
    }
    if (stored?.origin !== 'cluster') return;
    this.apply({ ...stored, items: [] });
    if (this.tx.get(POOLS, id)?.items.length === 0) deletePool(this.tx, id, 'cluster');
  }
}

/** Returns the steps that it took or refused. */
export function followPools(
  tx: Transaction,
  cluster: ClusterSnapshot,
  ids: Iterable<string>,
  options: FollowOptions,
): AdoptionStep[] {
  const follower = new PoolFollower(tx, cluster, new Set(ids), options);
  follower.run();
  return follower.steps;
}

export function clusterPoolIds(view: View): string[] {
  return [...view.rows(POOLS)].filter(({ origin }) => origin === 'cluster').map(({ id }) => id);
}
