// Decides which ports a pod gets at admission. The API server may still reject the pod afterwards, so nothing here
// disturbs a running pod of the same name.
import { quote } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import {
  type Binding,
  BINDINGS,
  type BoundPort,
  heldPortsOf,
  newClusterBinding,
  portsNotIn,
  reservationIdOf,
} from '../../bindings/binding.js';
import { itemOf, reusablePortsOf } from '../../bindings/hold.js';
import { matchPorts, type PortRequest } from '../../bindings/match-ports.js';
import { checkPending, CONTROLLER_LABEL, type PendingLimits } from '../../bindings/pending.js';
import { afterPromise, promisedUntilOf } from '../../bindings/phase.js';
import { checkQuotas, takePorts } from '../../bindings/take-ports.js';
import { uptimeAt } from '../../bindings/uptime.js';
import { bindingExists, PoolNotReadyError } from '../../errors.js';
import { addressObstacleOf } from '../../pools/capacity.js';

export interface ReservationRequest {
  readonly namespace: string;
  /** Undefined for a pod that has only a `generateName`. */
  readonly name: string | undefined;
  /** Names the reservation. Every attempt to create a pod with the same name and requests has the same token. */
  readonly token: string;
  /** The token that an earlier call of the webhook put on this very pod, if there was such a call. */
  readonly injectedToken: string | undefined;
  /** The UID of the pod's controller, if it has one. */
  readonly controller: string | undefined;
  readonly requests: readonly PortRequest[];
  readonly nowMs: number;
  readonly ttlMs: number;
  readonly coolDownMs: number;
  readonly limits: PendingLimits;
}

/**
 * The binding of an earlier pod of this name, if it keeps its ports for a successor. The binding may still be live,
 * because the earlier pod's deletion can reach us after the new pod does.
 */
function findPredecessor(view: View, { namespace, name }: ReservationRequest): Binding | undefined {
  const binding = name === undefined ? undefined : view.get(BINDINGS, `${namespace}/${name}`);
  if (binding?.origin === 'api') throw bindingExists(binding.id, 'made through the API');
  return binding && binding.keepMs > 0 ? binding : undefined;
}

/** Whether the API server is calling the webhook again for one pod, as it does after another webhook has changed it. */
function isReinvocation(view: View, { namespace, injectedToken }: ReservationRequest): boolean {
  return (
    injectedToken !== undefined && view.get(BINDINGS, reservationIdOf(namespace, injectedToken)) !== undefined
  );
}

/** A pod without a name gets a new token with each call, so a reinvocation goes back to the token of the first call. */
function chooseToken(view: View, request: ReservationRequest): string {
  const { name, token, injectedToken = token } = request;
  return name === undefined && isReinvocation(view, request) ? injectedToken : token;
}

/** A reused port does not need a ready item. It does need addresses, because a pod's variables cannot be changed later. */
function checkAddresses(view: View, port: BoundPort): void {
  const item = itemOf(view, port);
  const obstacle = item && addressObstacleOf(view, item);
  if (!obstacle) return;
  const cause = `Item ${quote(port.item)}: ${obstacle.message}`;
  throw new PoolNotReadyError(port.pool, port.protocol, cause, obstacle.awaitsLookup);
}

/** Makes the reservation, or renews it and adds the ports that it lacks. */
function putReservation(
  tx: Transaction,
  request: ReservationRequest,
  token: string,
  ports: readonly BoundPort[],
): void {
  const { namespace, name, controller, nowMs, ttlMs } = request;
  const id = reservationIdOf(namespace, token);
  const earlier = tx.get(BINDINGS, id);
  const expiresAtMs = uptimeAt(tx, nowMs) + ttlMs;
  // If a second pod of this name gets the same ports, the first pod may come and go before the second is stored.
  // The promise stops the first pod's deletion from freeing the ports.
  const isSecondPod = earlier !== undefined && name !== undefined && !isReinvocation(tx, request);
  const earlierPromise = earlier ? promisedUntilOf(earlier.phase) : null;
  const promisedUntilMs = isSecondPod ? expiresAtMs : earlierPromise;
  const allPorts = earlier ? [...earlier.ports, ...portsNotIn(ports, earlier.ports)] : ports;
  const labels = controller === undefined ? null : { [CONTROLLER_LABEL]: controller };
  const fields = {
    id,
    owner: name ?? '',
    labels,
    ports: allPorts,
    createdAtMs: earlier?.createdAtMs ?? nowMs,
  };
  const reservation = newClusterBinding(fields, { kind: 'reserved', token, expiresAtMs, promisedUntilMs });
  tx.put(BINDINGS, reservation);
  if (!earlier) checkPending(tx, reservation, request.limits);
}

/** Holds ports for a pod until the pod is stored or the time to live ends. The same token gets the same ports again. */
export function reserve(tx: Transaction, request: ReservationRequest): { token: string; ports: BoundPort[] } {
  const { namespace, requests, nowMs, ttlMs } = request;
  const token = chooseToken(tx, request);
  const id = reservationIdOf(namespace, token);
  const predecessor = findPredecessor(tx, request);

  // A request reuses a port of the predecessor or of an earlier attempt if it can, and otherwise takes a free slot.
  const reusable = [...reusablePortsOf(tx, predecessor), ...reusablePortsOf(tx, tx.get(BINDINGS, id))];
  const reused = matchPorts(requests, reusable);
  const { ports, taken } = takePorts(tx, id, requests, reused, request);
  for (const [port] of reused.filter((slot) => slot !== undefined)) if (port) checkAddresses(tx, port);

  // Inherited ports stay with the predecessor, which promises them to this pod. The others go into the reservation.
  const ownPorts = predecessor ? portsNotIn(ports, heldPortsOf(predecessor)) : ports;
  if (predecessor && ownPorts.length < ports.length) {
    tx.put(BINDINGS, { ...predecessor, phase: afterPromise(predecessor.phase, uptimeAt(tx, nowMs) + ttlMs) });
  }
  if (ownPorts.length > 0) putReservation(tx, request, token, ownPorts);
  checkQuotas(tx, namespace, taken);
  return { token, ports };
}
