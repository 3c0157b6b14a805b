import { Injectable } from '@nestjs/common';
import { Gauge, Histogram, Registry } from 'prom-client';
import { isKubeStatus, Kube, PODS } from '#libs/kube';
import { InjectSettings } from '#libs/service/nest';
import { type Change, changesOf, Store } from '#libs/store';
import { noteAlive } from '../../bindings/uptime.js';
import { nameOf } from '../../names.js';
import { POOLS } from '../../pools/pool.js';
import { SLOTS } from '../../pools/slots.js';
import type { Settings } from '../../settings.js';
import { ANNOTATIONS, type Pod, READY_CONDITION } from '../bcs.js';
import type { PodFacts } from '../pod-facts.js';
import type { ClusterTerm } from './caches.js';
import { followPod, isUpToDate, podBindingIds, podBindingsAffectedBy } from './follow-pod.js';
import { type PodUpdate, podUpdateFor } from './pod-update.js';

/** Keeps each pod's binding in step with the pod, and the pod's annotations and readiness gate with its binding. */
@Injectable()
export class PodSync {
  /** The IDs of the pods that cannot have their ports. */
  private readonly refused = new Set<string>();
  /** The UIDs, by ID, of the pods that went from Ready to NotReady. Becoming Ready again is not a latency. */
  private readonly wereReady = new Map<string, string>();
  private readonly bindLatency: Histogram;
  private readonly refusedPods: Gauge;

  constructor(
    private readonly kube: Kube,
    private readonly store: Store,
    @InjectSettings() private readonly settings: Settings,
    registry: Registry,
  ) {
    // This metric has BCS's name, so that dashboards made for BCS go on working.
    this.bindLatency = new Histogram({
      name: 'bkbcs_ingressctrl_portpool_bind_latency_seconds',
      help: "From the making of a pod's binding until the pod is told that it is ready.",
      buckets: [1, 5, 10, 30, 60, 120, 300, 600, 1200],
      registers: [registry],
    });
    this.refusedPods = new Gauge({
      name: 'fleetport_pods_without_ports',
      help: 'Live pods that cannot have the ports that they ask for. Their events say why.',
      registers: [registry],
    });
  }

  async run(term: ClusterTerm): Promise<void> {
    const loop = this.kube
      .loop({
        name: 'pods',
        reconcile: (id, signal) => this.reconcile(term, id, signal),
        backlog: () => this.store.peek(podBindingIds),
        // A reconcile mostly waits for a commit, and concurrent reconciles share that commit.
        concurrency: 32,
      })
      .watch(term.caches.pods);
    const unsubscribe = this.store.subscribe((changes, view) => {
      for (const id of this.refusedToRetry(changes))
        if (term.caches.pods.get(id)?.ports) loop.enqueue(id, 'low');
      for (const id of podBindingsAffectedBy(changes, view)) loop.enqueue(id);
    });
    await loop.run(term.signal).finally(() => {
      unsubscribe();
      this.refused.clear();
      this.wereReady.clear();
      this.refusedPods.set(0);
    });
  }

  /** A refused pod may succeed after a commit that freed ports or changed a pool. */
  private refusedToRetry(changes: readonly Change[]): Iterable<string> {
    if (this.refused.size === 0) return [];
    const freesPorts = changesOf(SLOTS, changes).some(({ after }) => !after?.holder);
    return freesPorts || changesOf(POOLS, changes).length > 0 ? this.refused : [];
  }

  private async reconcile(term: ClusterTerm, id: string, signal: AbortSignal): Promise<void> {
    const { store, kube } = this;
    const { caches } = term;
    const { refusal } = (await store.peek((view) => isUpToDate(view, caches, id)))
      ? { refusal: undefined }
      : await term.write((tx) =>
          followPod(tx, caches, id, {
            nowMs: noteAlive(tx, kube.clock.nowMs()),
            coolDownMs: this.settings.coolDown,
            evictForLivePods: false,
          }),
        );
    if (refusal) this.refused.add(id);
    else this.refused.delete(id);
    this.refusedPods.set(this.refused.size);

    const pod = caches.pods.get(id);
    if (this.wereReady.get(id) !== pod?.uid) this.wereReady.delete(id);
    if (!pod) return;
    const update = await store.peek((view) => podUpdateFor(view, caches, pod, refusal));
    const about = { apiVersion: 'v1', kind: 'Pod', metadata: { ...nameOf(id), uid: pod.uid } };
    for (const [reason, message] of Object.entries(update.events))
      if (message !== undefined) kube.events.record(about, 'Warning', reason, message);
    await this.patchPod(term, pod, update, signal).catch((error: unknown) => {
      if (!isKubeStatus(error, 404)) throw error;
    });
  }

  private async patchPod(
    { caches }: ClusterTerm,
    pod: PodFacts,
    { isReady, annotations, reason, boundAtMs }: PodUpdate,
    signal: AbortSignal,
  ): Promise<void> {
    const { client, clock } = this.kube;
    const name = nameOf(pod.id);
    // The UID in the patch makes it fail if the pod has been replaced by another of the same name.
    const { uid } = pod;
    if (Object.keys(annotations).length > 0) {
      const status = annotations[ANNOTATIONS.status];
      if (status === 'NotReady' && pod.status === 'Ready') this.wereReady.set(pod.id, uid);
      caches.pods.remember(
        await client.mergePatch<Pod>(PODS, name, { metadata: { uid, annotations } }, { signal }),
      );
      const isFirstReady = status === 'Ready' && !this.wereReady.delete(pod.id);
      if (isFirstReady && boundAtMs !== undefined)
        this.bindLatency.observe((clock.nowMs() - boundAtMs) / 1000);
    }
    // The readiness gate never closes again, because adding a load balancer must not take serving pods out of their
    // Services.
    if (pod.awaitsReadinessGate && (isReady || (reason !== '' && reason !== pod.gateMessage))) {
      const lastTransitionTime = new Date(clock.nowMs()).toISOString();
      const state = isReady
        ? { status: 'True', reason: 'Ready', message: null }
        : { status: 'False', reason: 'NotReady', message: reason };
      const conditions = [{ type: READY_CONDITION, ...state, lastTransitionTime }];
      const patch = { metadata: { uid }, status: { conditions } };
      caches.pods.remember(
        await client.strategicMergePatch<Pod>(PODS, name, patch, { subresource: 'status', signal }),
      );
    }
  }
}
