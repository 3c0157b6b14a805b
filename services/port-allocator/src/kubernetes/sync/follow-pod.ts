// Keeps a pod's binding in line with the pod. A pod cannot be told new ports, so it gets those it was admitted with.
import { sameJson } from '#libs/json';
import type { FleetError } from '#libs/service';
import type { Change, Transaction, View } from '#libs/store';
import {
  type Binding,
  BINDINGS,
  type BoundPort,
  isLive,
  newBinding,
  withClosed,
  withTarget,
} from '../../bindings/binding.js';
import { installBinding, itemOf } from '../../bindings/hold.js';
import { releaseBinding } from '../../bindings/lifecycle.js';
import { hasMissingPorts, takeMissingPorts } from '../../bindings/missing.js';
import {
  areSameAddresses,
  isSameTarget,
  type Live,
  newTarget,
  promisedUntilOf,
  tokenOf,
} from '../../bindings/phase.js';
import { bindingsAffectedBy, failureOf } from '../../bindings/status.js';
import { checkQuotas } from '../../bindings/take-ports.js';
import { uptimeAt } from '../../bindings/uptime.js';
import { attempt } from '../../errors.js';
import { nameOf } from '../../names.js';
import type { PodFacts } from '../pod-facts.js';
import { belongsTo, cannotClaim, checkClaim, type Claim, type ClaimOptions } from './claim.js';
import { activePod, type ClusterSnapshot } from './snapshot.js';

export interface FollowPodResult {
  /** Why the pod cannot have some or all of the ports that it was admitted with. */
  readonly refusal?: FleetError | undefined;
  /** Set if a binding was made for the pod: the unrelated bindings that were removed to free its ports. */
  readonly evicted?: readonly Binding[];
}

/** Whether the binding stands for a pod, present or gone, as opposed to a reservation or an API caller. */
function isPodBinding(binding: Binding | undefined): boolean {
  return binding?.origin === 'cluster' && tokenOf(binding.phase) === null;
}

function targetFor(pod: PodFacts, ports: readonly BoundPort[]): Live['target'] {
  const { address, hostAddress, otherAddresses: other } = pod;
  const usesHostPort = ports.some(({ hostPort }) => hostPort !== undefined);
  return usesHostPort
    ? newTarget(address, hostAddress, other)
    : newTarget(address, null, other && { ...other, hostAddress: null });
}

/** The binding with what the pod now says. It is the same object if nothing has changed. */
function updatedFrom(binding: Binding<Live>, pod: PodFacts): Binding {
  const [before, target] = [binding.phase.target, targetFor(pod, binding.ports)];
  let next = withClosed(binding, pod.isClosed);
  // Learning a pod's second address does not undo what already forwards to its first.
  if (before && target && !before.other && target.other && areSameAddresses(before, target))
    next = withTarget(next, { ...before, other: target.other });
  else if (!isSameTarget(before, target)) next = withTarget(next, target);
  const { keepMs, labels, isReady: ready, isTerminating: terminating } = pod;
  const state = { ready, terminating };
  return sameJson([next.keepMs, next.labels, next.pod], [keepMs, labels, state])
    ? next
    : { ...next, keepMs, labels, pod: state };
}

/** Two pods with this name may have been admitted with the same ports, so the first takes over the promise to the second. */
function inheritedPromise(view: View, pod: PodFacts, { reservation }: Claim, nowMs: number): number | null {
  const fromReservation = reservation ? promisedUntilOf(reservation.phase) : null;
  if (fromReservation !== null) return fromReservation;
  const predecessor = view.get(BINDINGS, pod.id);
  const fromPredecessor = predecessor ? promisedUntilOf(predecessor.phase) : null;
  // The promise is not needed if the pod's own keep window would outlast it.
  return fromPredecessor !== null && fromPredecessor > uptimeAt(view, nowMs) + pod.keepMs
    ? fromPredecessor
    : null;
}

/** An adopted pod that is Ready stays Ready, until the driver's next full pass finds otherwise. */
function firstTarget(view: View, pod: PodFacts, ports: readonly BoundPort[]): Live['target'] {
  const target = targetFor(pod, ports);
  if (!target || pod.status !== 'Ready') return target;
  return {
    ...target,
    forwardedBy: ports.map((port) => (port.missing ? [] : (itemOf(view, port)?.balancers ?? []))),
  };
}

/** Makes the pod's live binding, which replaces its reservation and its predecessor. Returns the evicted bindings. */
function bindPod(tx: Transaction, cluster: ClusterSnapshot, pod: PodFacts, options: ClaimOptions): Binding[] {
  const claim = checkClaim(tx, cluster, pod, options);
  const { ports, reservation, evicted } = claim;
  const target = firstTarget(tx, pod, ports);
  const promisedUntilMs = inheritedPromise(tx, pod, claim, options.nowMs);
  const phase = { kind: 'live', target, expiresAtMs: null, promisedUntilMs } as const;
  const fields = { id: pod.id, uid: pod.uid, owner: pod.uid, ports, createdAtMs: options.nowMs };
  const binding = updatedFrom({ ...newBinding({ ...fields, origin: 'cluster' }, phase), phase }, pod);
  installBinding(tx, binding, reservation ? [reservation, ...evicted] : [...evicted]);
  checkQuotas(tx, nameOf(pod.id).namespace, claim.unproven);
  return [...evicted];
}

function refusalForMissing(view: View, id: string): FleetError | undefined {
  const binding = view.get(BINDINGS, id);
  return binding && hasMissingPorts(binding)
    ? cannotClaim('PORT_MISSING', failureOf(view, binding) ?? '')
    : undefined;
}

/** Makes, updates or releases the binding with this ID, according to the pod with the same ID. */
export function followPod(
  tx: Transaction,
  cluster: ClusterSnapshot,
  id: string,
  options: ClaimOptions,
): FollowPodResult {
  const [binding, pod] = [tx.get(BINDINGS, id), activePod(cluster, id)];
  if (pod && belongsTo(binding, pod)) {
    takeMissingPorts(tx, updatedFrom(binding, pod), options);
    return { refusal: refusalForMissing(tx, id) };
  }
  const result = pod && attempt(tx, () => bindPod(tx, cluster, pod, options));
  if (Array.isArray(result)) return { evicted: result, refusal: refusalForMissing(tx, id) };
  // The binding's own pod is gone, and no new pod of that name has taken its place.
  if (binding?.origin === 'cluster') releaseBinding(tx, binding, options.nowMs);
  return { refusal: result };
}

/** Whether `followPod` would change nothing. */
export function isUpToDate(view: View, cluster: ClusterSnapshot, id: string): boolean {
  const [binding, pod] = [view.get(BINDINGS, id), activePod(cluster, id)];
  if (!pod) return binding?.origin !== 'cluster' || !isLive(binding);
  return belongsTo(binding, pod) && !hasMissingPorts(binding) && updatedFrom(binding, pod) === binding;
}

export function podBindingIds(view: View): string[] {
  const ids: string[] = [];
  for (const binding of view.rows(BINDINGS)) if (isPodBinding(binding)) ids.push(binding.id);
  return ids;
}

export function podBindingsAffectedBy(changes: readonly Change[], view: View): string[] {
  return bindingsAffectedBy(changes, view).flatMap(({ id, before, after }) =>
    isPodBinding(after ?? before) ? id : [],
  );
}
