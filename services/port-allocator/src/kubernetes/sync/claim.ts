// Decides which of the ports in a pod's annotation the pod may have. Anyone who can edit a pod can write that annotation,
// so by itself it earns no more than a new request would. A reservation or a PortBinding proves that we gave the port.
import { FleetError, quote } from '#libs/service';
import type { View } from '#libs/store';
import {
  type Binding,
  BINDINGS,
  type BoundPort,
  isLive,
  isSameSlot,
  reservationIdOf,
} from '../../bindings/binding.js';
import { itemOf, slotIdFor } from '../../bindings/hold.js';
import type { Live } from '../../bindings/phase.js';
import { usablePool } from '../../bindings/take-ports.js';
import { nameOf } from '../../names.js';
import { coolingMsAt } from '../../pools/capacity.js';
import { isOnStandby, POOLS } from '../../pools/pool.js';
import { parseSlotId, SLOTS } from '../../pools/slots.js';
import { withheldIn } from '../../pools/withheld.js';
import { portsIn } from '../entries.js';
import type { PodFacts } from '../pod-facts.js';
import { activePod, type ClusterSnapshot } from './snapshot.js';

const RECREATE = 'Delete the pod, so that it is made again with ports of its own.';
/** A PortBinding's time is cut to whole seconds. */
const TIME_STEP_MS = 1000;

export interface ClaimOptions {
  readonly nowMs: number;
  readonly coolDownMs: number;
  /** Set at a start, when the database may be out of date. A PortBinding then outweighs a holder that is older than it. */
  readonly evictForLivePods: boolean;
}

/** What a pod takes when its binding is made, and from whom. */
export interface Claim {
  readonly ports: BoundPort[];
  /** Those of the ports for which the pod has only its annotation. */
  readonly unproven: BoundPort[];
  /** The pod's reservation, if it holds any of the pod's ports. Otherwise it is for the next pod of this name. */
  reservation?: Binding;
  readonly evicted: Set<Binding>;
}

export function cannotClaim(reason: string, message: string): FleetError {
  return new FleetError('FAILED_PRECONDITION', reason, message);
}

/** Whether the binding is live for this very pod, and not for an earlier pod of the same name. */
export function belongsTo(binding: Binding | undefined, pod: PodFacts | undefined): binding is Binding<Live> {
  return isLive(binding) && binding.origin === 'cluster' && binding.owner === pod?.uid;
}

export function findReservation(view: View, { id, token }: PodFacts): Binding | undefined {
  return token === undefined ? undefined : view.get(BINDINGS, reservationIdOf(nameOf(id).namespace, token));
}

/** The ports that the pod's PortBinding lists. */
export function recordedPortsOf(cluster: ClusterSnapshot, { id }: PodFacts): BoundPort[] {
  return portsIn(cluster.portBindings.get(id)?.spec?.portBindingList) ?? [];
}

export function notInPool({ protocol, port, item, pool }: BoundPort): FleetError {
  const message = `${protocol} port ${port} is not to be had from item ${quote(item)} of pool ${quote(pool)}. Check that pool's status.`;
  return cannotClaim('PORT_NOT_IN_POOL', message);
}

function conflict({ protocol, port }: BoundPort, cause: string): FleetError {
  return cannotClaim('PORT_CONFLICT', `${protocol} port ${port} ${cause}. ${RECREATE}`);
}

/** Throws unless a new request of this namespace could be given this port, which nobody holds. */
function checkFree(
  view: View,
  port: BoundPort,
  slotId: string,
  namespace: string,
  options: ClaimOptions,
): void {
  const [pool, item, slot] = [
    usablePool(view, port.pool, namespace),
    itemOf(view, port),
    view.get(SLOTS, slotId),
  ];
  const isWithheld =
    item && withheldIn(view, { pool, item }, port.protocol).slots.has(parseSlotId(slotId).slot);
  if (isWithheld === true || slot?.rank === null) throw conflict(port, 'is withheld');
  if (item && isOnStandby(item)) throw conflict(port, 'is in an item that has no load balancer now');
  // At a start, an item also counts as draining while its PortPool's spec is refused.
  if (item?.draining && !options.evictForLivePods) throw conflict(port, 'is in an item that drains');
  if (
    item &&
    coolingMsAt(view, { pool, item }, port.protocol, parseSlotId(slotId).slot, { ...options, namespace }) > 0
  )
    throw conflict(port, 'has just been freed by another namespace');
}

function outweighs(cluster: ClusterSnapshot, pod: PodFacts, holder: Binding): boolean {
  if (belongsTo(holder, activePod(cluster, holder.id))) return false;
  const record = cluster.portBindings.get(pod.id);
  const recordedAtMs = Date.parse(record?.status?.updateTime ?? record?.metadata.creationTimestamp ?? '');
  return recordedAtMs + TIME_STEP_MS >= holder.createdAtMs;
}

/** Throws if the pod can have nothing. A port that its PortBinding lists and that it cannot have is marked `missing`. */
export function checkClaim(
  view: View,
  cluster: ClusterSnapshot,
  pod: PodFacts,
  options: ClaimOptions,
): Claim {
  const { id, ports } = pod;
  if (!ports) throw cannotClaim('NOT_ADMITTED', `The pod has no ports from the webhook. ${RECREATE}`);
  if (view.get(BINDINGS, id)?.origin === 'api')
    throw cannotClaim(
      'BINDING_EXISTS',
      `A binding ${quote(id)} was made through the API. Release it, or rename the pod.`,
    );
  const [reservation, recordedPorts] = [findReservation(view, pod), recordedPortsOf(cluster, pod)];
  const claim: Claim = { ports: [], unproven: [], evicted: new Set() };
  const seen = new Set<string>();

  const claimSlot = (port: BoundPort, isRecorded: boolean): FleetError | undefined => {
    const slotId = slotIdFor(view, port);
    if (slotId === undefined) return notInPool(port);
    if (seen.has(slotId)) throw notInPool(port);
    seen.add(slotId);
    const holder = view.get(BINDINGS, view.get(SLOTS, slotId)?.holder ?? '');
    if (!holder) {
      if (isRecorded) return undefined;
      checkFree(view, port, slotId, nameOf(id).namespace, options);
      claim.unproven.push(port);
    } else if (holder === reservation) claim.reservation = reservation;
    else if (holder.id === id) return undefined;
    else if (isRecorded && options.evictForLivePods && outweighs(cluster, pod, holder))
      claim.evicted.add(holder);
    else return conflict(port, `belongs to ${quote(holder.id)}`);
    return undefined;
  };

  const refusals = ports.flatMap((given) => {
    const recorded = recordedPorts.find((other) => isSameSlot(other, given));
    // BCS reads a port's own listenerAttribute from the PortBinding, and the pod's annotation may lack it.
    const port = recorded?.attribute ? { ...given, attribute: recorded.attribute } : given;
    const refusal = claimSlot(port, recorded !== undefined);
    if (refusal && !recorded) throw refusal;
    claim.ports.push(refusal ? { ...port, missing: true } : port);
    return refusal ?? [];
  });
  // A pool that was made through the API is lost with the database. The pod's binding waits for it to be applied again.
  const awaitsPool = ports.some(({ pool }) => !view.get(POOLS, pool) && !cluster.pools.get(pool));
  if (refusals[0] && refusals.length === ports.length && !awaitsPool) throw refusals[0];
  return claim;
}
