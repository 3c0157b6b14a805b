// Bounds the reservations whose pods have not appeared. A controller whose pods a later admission step refuses, as a
// ResourceQuota does, tries again and again, and each try would hold another port until its reservation ends.
import { quote } from '#libs/service';
import { groupIndex, type View } from '#libs/store';
import { PassingRefusal } from '../errors.js';
import { nameOf } from '../names.js';
import { availabilityOf, obstacleOf } from '../pools/capacity.js';
import { POOLS } from '../pools/pool.js';
import { type Binding, BINDINGS, type BoundPort } from './binding.js';

/** A reservation's label that names the controller of its pod. */
export const CONTROLLER_LABEL = 'fleetport.io/controller';

export interface PendingLimits {
  readonly maxPendingPerOwner: number;
  readonly maxPendingPerNamespace: number;
}

function groupsOf({ id, labels }: Binding): [namespace: string, owner?: string] {
  const [{ namespace }, controller] = [nameOf(id), labels?.[CONTROLLER_LABEL]];
  return controller === undefined ? [namespace] : [namespace, `${namespace}/${controller}`];
}

export const PENDING = groupIndex(BINDINGS, (binding) =>
  binding.phase.kind === 'reserved' ? groupsOf(binding).filter((key) => key !== undefined) : [],
);

function hasFreeSlots(view: View, { pool: id, protocol }: BoundPort, wanted: number): boolean {
  const pool = view.get(POOLS, id);
  let free = 0;
  return (
    pool?.items.some((item) => {
      if (!obstacleOf(view, item, protocol)) free += availabilityOf(view, { pool, item }, protocol).free;
      return free >= wanted;
    }) ?? false
  );
}

/** A group's reservations must leave `freePerPending` slots of a pool free for each slot that they hold in it. */
function isWithin(view: View, group: string, own: Binding, most: number, freePerPending: number): boolean {
  const ids = view.index(PENDING).get(group);
  // One reservation is always allowed, or a pool's last slots could never be taken.
  if (ids.size <= 1) return true;
  if (ids.size > most) return false;
  const ports = [...ids].flatMap((id) => view.get(BINDINGS, id)?.ports ?? []);
  const kinds = new Map(own.ports.map((port) => [`${port.pool} ${port.protocol}`, port]));
  return [...kinds.values()].every((port) => {
    const pending = ports.filter(
      ({ pool, protocol }) => pool === port.pool && protocol === port.protocol,
    ).length;
    return hasFreeSlots(view, port, pending * freePerPending);
  });
}

/** Throws if a reservation that was just stored is one too many. An owner gets a quarter of what is free, a namespace half. */
export function checkPending(view: View, reservation: Binding, limits: PendingLimits): void {
  const [namespace, owner] = groupsOf(reservation);
  const isOwnerWithin =
    owner === undefined || isWithin(view, owner, reservation, limits.maxPendingPerOwner, 3);
  if (isOwnerWithin && isWithin(view, namespace, reservation, limits.maxPendingPerNamespace, 1)) return;
  const whose = isOwnerWithin ? `namespace ${quote(namespace)}` : 'this controller';
  const message = `Earlier pods of ${whose} were given ports and have not been created, so no more are reserved yet. Look for what refuses them, such as a ResourceQuota.`;
  throw new PassingRefusal('RESOURCE_EXHAUSTED', 'TOO_MANY_PENDING', message, { namespace });
}
