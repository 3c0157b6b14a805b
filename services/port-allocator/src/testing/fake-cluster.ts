// Admission and the cluster's decisions on memory alone, with the test choosing when the leader hears of what.
import { BINDINGS } from '../bindings/binding.js';
import { isReleased } from '../bindings/phase.js';
import { parsePodRequest } from '../kubernetes/admission/annotations.js';
import { inject } from '../kubernetes/admission/inject.js';
import { reserve } from '../kubernetes/admission/reserve.js';
import { adoptCluster } from '../kubernetes/adoption/adopt-cluster.js';
import { entryOf } from '../kubernetes/entries.js';
import { podFactsOf, RESERVATION_LABEL } from '../kubernetes/pod-facts.js';
import { followPod } from '../kubernetes/sync/follow-pod.js';
import { ANY_ID, COOL_DOWN_MS, World } from './state.js';

export const TTL_MS = 60_000;

export class ClusterWorld extends World {
  readonly cluster = { pools: new Map(), portBindings: new Map(), pods: new Map() };
  limits = { maxPendingPerOwner: 8, maxPendingPerNamespace: 64 };
  private serial = 0;

  /** Gives the pod as the webhook changes it. */
  admit(pod, isRepeat = false) {
    const { name, namespace = 'default', labels, ownerReferences } = pod.metadata;
    const { requests, wantsReadinessGate } = parsePodRequest(pod, namespace);
    const token = name ?? `review-${++this.serial}`;
    const injectedToken = isRepeat ? labels[RESERVATION_LABEL] : undefined;
    const asked = {
      namespace,
      name,
      controller: ownerReferences?.[0].uid,
      token,
      injectedToken,
      requests,
      nowMs: this.nowMs,
      ttlMs: TTL_MS,
      coolDownMs: COOL_DOWN_MS,
      limits: this.limits,
    };
    const reserved = this.state.transact((tx) => reserve(tx, asked));
    const entries = reserved.ports.map((port) => entryOf(this.state, port));
    return JSON.parse(JSON.stringify(inject(pod, entries, reserved.token, wantsReadinessGate)));
  }

  /** Puts a pod in the cluster, unheard of. */
  store(pod, status: object = {}) {
    const serial = String(++this.serial).padStart(4, '0');
    const metadata = {
      name: `pod-${serial}`,
      namespace: 'default',
      uid: `uid-${serial}`,
      creationTimestamp: serial,
      ...pod.metadata,
    };
    const facts = podFactsOf({ ...pod, metadata, status });
    this.cluster.pods.set(facts.id, facts);
    return { ...pod, metadata };
  }

  /** The leader hears of the pod of this name. */
  follow(name: string) {
    const options = { nowMs: this.nowMs, coolDownMs: COOL_DOWN_MS, evictForLivePods: false };
    return this.state.transact((tx) => followPod(tx, this.cluster, `default/${name}`, options));
  }

  create(pod, status?: object) {
    const stored = this.store(this.admit(pod), status);
    this.follow(stored.metadata.name);
    return stored;
  }

  remove(name: string) {
    this.cluster.pods.delete(`default/${name}`);
    this.follow(name);
  }

  /** A start: gives the steps as `kind name action`. */
  adopt() {
    const options = {
      nowMs: this.nowMs,
      coolDownMs: COOL_DOWN_MS,
      rules: ANY_ID,
      allowProtocolOverlap: false,
    };
    const steps = this.state.transact((tx) => adoptCluster(tx, this.cluster, options));
    return steps.map(({ kind, id, action }) => `${kind} ${id.replace('default/', '')} ${action}`);
  }

  /** Every binding, as `name port…`, with `kept` after those that are. */
  holdings() {
    return [...this.state.rows(BINDINGS)]
      .map(({ id, ports, phase }) =>
        [
          id.replace(/^default\/|~.*/g, ''),
          ...ports.map(({ port }) => port),
          ...(isReleased(phase) ? ['kept'] : []),
        ].join(' '),
      )
      .sort();
  }
}
