// Bounds the reservations whose pods have not appeared. A controller whose pods a later admission step refuses, as a
// ResourceQuota does, tries again and again, and each try would hold another port until its reservation ends.
import { quote } from '#libs/service';
import { defineIndex, isChangeOf, type View } from '#libs/store';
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

function portKeyOf(group: string, { pool, protocol }: BoundPort): string {
  return `${group} ${pool} ${protocol}`;
}

function keysOf(binding: Binding | undefined): string[] {
  if (binding?.phase.kind !== 'reserved') return [];
  const groups = groupsOf(binding).filter((group) => group !== undefined);
  return groups.flatMap((group) => [group, ...binding.ports.map((port) => portKeyOf(group, port))]);
}

/** Counts each group's reservations under the group's name, and their ports under `portKeyOf`. */
export const PENDING = defineIndex(
  () => new Map<string, number>(),
  (counts, change) => {
    if (!isChangeOf(BINDINGS, change)) return;
    for (const key of keysOf(change.after)) counts.set(key, (counts.get(key) ?? 0) + 1);
    for (const key of keysOf(change.before)) {
      const left = (counts.get(key) ?? 0) - 1;
      if (left > 0) counts.set(key, left);
      else counts.delete(key);
    }
  },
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
  const countOf = (key: string): number => view.index(PENDING).get(key) ?? 0;
  // One reservation is always allowed, or a pool's last slots could never be taken.
  if (countOf(group) <= 1) return true;
  if (countOf(group) > most) return false;
  return own.ports.every((port) =>
    hasFreeSlots(view, port, countOf(portKeyOf(group, port)) * freePerPending),
  );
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
