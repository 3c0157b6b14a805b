import { Injectable } from '@nestjs/common';
import { Kube, PODS } from '#libs/kube';
import { retry, RETRY_UNTIL_CLUSTER_ANSWERS } from '#libs/retry';
import type { Term } from '#libs/store';
import { type Binding, BINDINGS, portsNotIn, withExpiry } from '../../bindings/binding.js';
import { BindingExpiry } from '../../bindings/expiry.js';
import { expireIfDue } from '../../bindings/lifecycle.js';
import { tokenOf } from '../../bindings/phase.js';
import { noteAlive, uptimeAt } from '../../bindings/uptime.js';
import { nameOf } from '../../names.js';
import type { Pod } from '../bcs.js';
import { type PodFacts, podFactsOf, RESERVATION_LABEL } from '../pod-facts.js';
import { belongsTo } from './claim.js';

/** How much longer ports are held for a pod that exists but has no binding yet. */
const EXTENSION_MS = 10_000;
const TOKENS_PER_LIST = 100;

/** Frees kept ports, and reservations whose pods never appeared. It frees no port that a pod may have been given. */
@Injectable()
export class ClusterExpiry {
  constructor(
    private readonly kube: Kube,
    private readonly expiry: BindingExpiry,
  ) {}

  run(term: Term): Promise<void> {
    const { clock, logger } = this.kube;
    const onRetry = (err: unknown): void => logger.warn({ err }, 'cannot end reservations yet');
    const options = { ...RETRY_UNTIL_CLUSTER_ANSWERS, onRetry, clock, signal: term.signal };
    return this.expiry.watch('cluster', term.signal, (due) => retry(() => this.expire(term, due), options));
  }

  private async expire(term: Term, due: readonly Binding[]): Promise<void> {
    const claimants = await this.findClaimants(due, term.signal);
    await term.write((tx) => {
      const nowMs = noteAlive(tx, this.kube.clock.nowMs());
      const awaitedPorts = claimants
        .filter((pod) => !belongsTo(tx.get(BINDINGS, pod.id), pod))
        .flatMap((pod) => pod.ports ?? []);
      for (const binding of due) {
        // A binding that changed while the pods were being read is left for the next pass.
        if (tx.get(BINDINGS, binding.id) !== binding) continue;
        const isAwaited =
          awaitedPorts.length > 0 && portsNotIn(binding.ports, awaitedPorts).length < binding.ports.length;
        if (isAwaited) tx.put(BINDINGS, withExpiry(binding, uptimeAt(tx, nowMs) + EXTENSION_MS));
        else expireIfDue(tx, binding, nowMs);
      }
    });
  }

  /** The pods that may have been admitted with these bindings' ports. It asks the API server, as a cache may lag. */
  private async findClaimants(due: readonly Binding[], signal: AbortSignal): Promise<PodFacts[]> {
    const { client } = this.kube;
    const pods: Pod[] = [];
    const tokens = due.flatMap(({ phase }) => tokenOf(phase) ?? []);
    for (let at = 0; at < tokens.length; at += TOKENS_PER_LIST) {
      const labelSelector = `${RESERVATION_LABEL} in (${tokens.slice(at, at + TOKENS_PER_LIST).join()})`;
      pods.push(...(await client.list<Pod>(PODS, { labelSelector, signal })));
    }
    for (const { id, phase } of due) {
      if (phase.kind !== 'promised' || phase.token !== null) continue;
      const pod = await client.get<Pod>(PODS, nameOf(id), { signal });
      if (pod) pods.push(pod);
    }
    return pods
      .flatMap((pod) => podFactsOf(pod) ?? [])
      .filter((pod) => pod.optIn === 'on' && !pod.isFinished);
  }
}
