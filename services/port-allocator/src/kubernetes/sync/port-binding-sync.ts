import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { isKubeStatus, Kube } from '#libs/kube';
import { Store, type View } from '#libs/store';
import { type Binding, BINDINGS } from '../../bindings/binding.js';
import { removeBinding } from '../../bindings/hold.js';
import { isReleased, promisedUntilOf } from '../../bindings/phase.js';
import { noteAlive, uptimeAt } from '../../bindings/uptime.js';
import { POOLS } from '../../pools/pool.js';
import { BCS_FINALIZER, isFromBcs, isNodeBinding, PORT_BINDINGS, type PortBinding } from '../bcs.js';
import type { Caches, ClusterTerm } from './caches.js';
import { podBindingIds, podBindingsAffectedBy } from './follow-pod.js';
import { portBindingOf, portBindingStatusOf } from './port-binding.js';
import { activePod } from './snapshot.js';

/**
 * Keeps a PortBinding for each pod's binding. PortBindings are a record for people and for recovery; the database is
 * the source of truth.
 */
@Injectable()
export class PortBindingSync {
  /** The IDs of the kept bindings whose PortBinding a user deleted. As in BCS, that ends the keep window early. */
  private readonly deletedWhileKept = new Set<string>();
  /** Set while this replica leads. */
  private caches: Caches | undefined;

  constructor(
    private readonly kube: Kube,
    private readonly store: Store,
    registry: Registry,
  ) {
    const portBindings = (): Iterable<PortBinding> => this.caches?.portBindings.values() ?? [];
    // This metric has BCS's name, so that dashboards made for BCS go on working.
    new Gauge({
      name: 'bkbcs_ingressctrl_portbinding_total',
      help: 'PortBindings by status. Only the leading replica reports them.',
      labelNames: ['status'],
      registers: [registry],
      collect() {
        this.reset();
        for (const { status } of portBindings()) this.inc({ status: status?.status ?? 'NotReady' });
      },
    });
  }

  async run(term: ClusterTerm): Promise<void> {
    const { kube, store } = this;
    const { caches } = term;
    const loop = kube
      .loop({
        name: 'portbindings',
        reconcile: (id, signal) => this.reconcile(term, id, signal),
        backlog: () => store.peek(podBindingIds),
      })
      .watch(caches.portBindings, ({ key, before, after }) => {
        if (!after && before?.status?.status === 'Cleaned') this.deletedWhileKept.add(key);
        return [key];
      })
      .watch(caches.pods, ({ key, after }) => (after && !after.isFinished ? [] : [key]));
    const unsubscribe = store.subscribe((changes, view) => {
      for (const id of podBindingsAffectedBy(changes, view)) loop.enqueue(id);
    });
    this.caches = caches;
    await loop.run(term.signal).finally(() => {
      unsubscribe();
      this.deletedWhileKept.clear();
      this.caches = undefined;
    });
  }

  private async reconcile(term: ClusterTerm, id: string, signal: AbortSignal): Promise<void> {
    const { store } = this;
    const { caches } = term;
    if (this.deletedWhileKept.has(id)) await this.endKeepWindow(term, id);
    const existing = caches.portBindings.get(id);
    if (existing && isNodeBinding(existing)) return;
    if (existing?.metadata.deletionTimestamp !== undefined) return this.dropBcsFinalizer(existing, signal);
    const binding = await store.peek((view) => view.get(BINDINGS, id));
    if (binding?.origin === 'cluster') return this.write(term, binding, existing, signal);
    if (existing && !(await store.peek((view) => this.awaitsAdoption(term, view, id, existing)))) {
      const preconditions = { uid: existing.metadata.uid };
      await this.kube.client.delete(PORT_BINDINGS, existing.metadata, { preconditions, signal });
    }
  }

  private awaitsAdoption({ caches }: ClusterTerm, view: View, id: string, { spec }: PortBinding): boolean {
    const pools = (spec?.portBindingList ?? []).map(
      ({ poolNamespace, poolName }) => `${poolNamespace}/${poolName}`,
    );
    return (
      activePod(caches, id) !== undefined ||
      pools.some((pool) => caches.pools.get(pool) && !view.get(POOLS, pool))
    );
  }

  private async endKeepWindow(term: ClusterTerm, id: string): Promise<void> {
    await term.write((tx) => {
      const binding = tx.get(BINDINGS, id);
      if (binding?.origin !== 'cluster' || !isReleased(binding.phase)) return;
      const nowMs = noteAlive(tx, this.kube.clock.nowMs());
      if ((promisedUntilOf(binding.phase) ?? 0) <= uptimeAt(tx, nowMs)) removeBinding(tx, binding, nowMs);
    });
    this.deletedWhileKept.delete(id);
  }

  private async dropBcsFinalizer(existing: PortBinding, signal: AbortSignal): Promise<void> {
    if (!isFromBcs(existing)) return;
    const finalizers = existing.metadata.finalizers?.filter((finalizer) => finalizer !== BCS_FINALIZER);
    const metadata = { ...existing.metadata, finalizers };
    await this.kube.client.update(PORT_BINDINGS, existing, { ...existing, metadata }, { signal });
  }

  private async write(
    { caches }: ClusterTerm,
    binding: Binding,
    existing: PortBinding | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const { client, clock } = this.kube;
    const { wanted, status } = await this.store.peek((view) => ({
      wanted: portBindingOf(view, binding, existing),
      status: portBindingStatusOf(view, binding, existing?.status, clock.nowMs()),
    }));
    const stored = existing
      ? await client.update(PORT_BINDINGS, existing, wanted, { signal })
      : await client.create(PORT_BINDINGS, wanted, { signal }).catch((error: unknown) => {
          // Ports can be kept for longer than their namespace lasts.
          if (isReleased(binding.phase) && (isKubeStatus(error, 403) || isKubeStatus(error, 404)))
            return undefined;
          throw error;
        });
    if (!stored) return;
    caches.portBindings.remember(stored);
    caches.portBindings.remember(
      await client.update(PORT_BINDINGS, stored, { ...stored, status }, { subresource: 'status', signal }),
    );
  }
}
