// Decides what a pod is told about its binding.
import { parseJson, sameJson } from '#libs/json';
import type { FleetError } from '#libs/service';
import type { View } from '#libs/store';
import { BINDINGS, portsNotIn } from '../../bindings/binding.js';
import { explanationOf, failureOf, stateOf, whyNotClosable } from '../../bindings/status.js';
import { POOLS } from '../../pools/pool.js';
import { ANNOTATIONS } from '../bcs.js';
import { completeEntriesOf } from '../entries.js';
import type { PodFacts } from '../pod-facts.js';
import { belongsTo } from './claim.js';
import type { ClusterSnapshot } from './snapshot.js';

const EDIT_IGNORED =
  "A pod's ports are fixed when it is made, so the edit of its port annotation has no effect. Make the pod again.";

export interface PodUpdate {
  readonly isReady: boolean;
  /** Only the annotations that need to change. */
  readonly annotations: Readonly<Record<string, string>>;
  /** Why it is not ready, for its readiness gate. Empty if that is not known. */
  readonly reason: string;
  /** Warning events, by their reasons. */
  readonly events: Readonly<Record<string, string | undefined>>;
  readonly boundAtMs?: number;
}

export function podUpdateFor(
  view: View,
  cluster: ClusterSnapshot,
  pod: PodFacts,
  refusal: FleetError | undefined,
): PodUpdate {
  const binding = view.get(BINDINGS, pod.id);
  if (!belongsTo(binding, pod)) {
    // A PortPool's spec may merely be refused while its load balancer still forwards.
    const mayStillWork =
      refusal?.reason === 'PORT_NOT_IN_POOL' &&
      pod.ports?.every(({ pool }) => cluster.pools.get(pool) && !view.get(POOLS, pool));
    return {
      isReady: false,
      annotations: pod.status === 'Ready' && !mayStillWork ? { [ANNOTATIONS.status]: 'NotReady' } : {},
      reason: refusal?.message ?? '',
      events: { AllocatePortFailed: refusal?.message },
    };
  }
  const isReady = stateOf(view, binding) === 'ready';
  const status = isReady ? 'Ready' : 'NotReady';
  const entries = completeEntriesOf(view, binding.ports);
  const annotations: Record<string, string> = {};
  if (pod.status !== status) annotations[ANNOTATIONS.status] = status;
  if (entries && !sameJson(entries, parseJson(pod.entriesText ?? '')))
    annotations[ANNOTATIONS.entries] = JSON.stringify(entries);
  const isEdited = pod.isRequestEdited || portsNotIn(binding.ports, pod.ports ?? []).length > 0;
  const events = {
    [refusal ? 'AllocatePortFailed' : 'BindPortFailed']: failureOf(view, binding),
    PortsNotChanged: isEdited ? EDIT_IGNORED : undefined,
    CannotClose: pod.isClosed ? whyNotClosable(view, binding) : undefined,
  };
  return {
    isReady,
    annotations,
    reason: explanationOf(view, binding),
    events,
    boundAtMs: binding.createdAtMs,
  };
}
