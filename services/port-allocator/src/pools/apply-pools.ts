// The decisions that make, change and delete pools.
import { sameJson } from '#libs/json';
import { FORCE_REMOVAL } from '#libs/manifests/pool-annotations';
import { FleetError, quote } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import { forgetForwarding } from '../bindings/forwarding.js';
import { invalidPool, poolConflict, wrongOrigin } from '../errors.js';
import type { Origin } from '../names.js';
import { addressesOf, BALANCERS, trackBalancers } from './balancer.js';
import {
  isOnStandby,
  type Item,
  itemNamed,
  itemsOn,
  type Pool,
  POOLS,
  type PoolSpec,
  rangesOverlap,
  usableEndOf,
} from './pool.js';
import { forgetSlots, holdersOf, itemKeyOf } from './slots.js';
import { rememberVacated } from './vacated.js';

export interface ApplyOptions {
  readonly origin: Origin;
  readonly nowMs: number;
  /** Whether a TCP-only and a UDP-only item may have the same ports of one load balancer. */
  readonly allowProtocolOverlap: boolean;
  /** Whether the user means to remove this load balancer although an item's sessions will end. */
  readonly isForced?: (item: string, balancer: string) => boolean;
}

export interface ApplyResult {
  readonly pool: Pool;
  readonly action: 'created' | 'updated' | 'unchanged';
}

export function isInUse(view: View, pool: string, item: Item): boolean {
  return holdersOf(view, itemKeyOf(pool, item.name)).next().done !== true;
}

/** Refuses to take away the last load balancer that has served an item in use, as a mistyped ID would. */
function checkRemoval(
  view: View,
  pool: string,
  path: string,
  [before, after]: [Item, Item],
  options: ApplyOptions,
): void {
  const found = before.balancers.filter((id) => view.get(BALANCERS, id)?.facts);
  const inUse = before.protocols.filter(
    (protocol) => holdersOf(view, itemKeyOf(pool, before.name), [protocol]).next().done !== true,
  );
  const works = (id: string): boolean => {
    const { problem, facts } = view.get(BALANCERS, id) ?? {};
    return (
      problem === null &&
      !!facts &&
      addressesOf(facts).length > 0 &&
      inUse.every((protocol) => !facts.unavailable?.[protocol])
    );
  };
  if (found.some((id) => after.balancers.includes(id) && works(id))) return;
  const removed = found.find((id) => !after.balancers.includes(id) && !options.isForced?.(before.name, id));
  if (removed === undefined || inUse.length === 0) return;
  const force =
    options.origin === 'api'
      ? 'give --force (in the API, force)'
      : `annotate the pool with ${FORCE_REMOVAL}: ${quote(removed)}`;
  const fault = `Removing ${quote(removed)} would end every session of the item, as no other load balancer serves it yet. Check the IDs. Add the new load balancer first or, to end the sessions, ${force}.`;
  throw poolConflict('ITEM_CHANGE_REFUSED', pool, `${path}.loadBalancerIds`, fault);
}

function checkItemChange(view: View, pool: string, path: string, before: Item, after: Item): void {
  const refuse = (field: string, fault: string): FleetError =>
    poolConflict('ITEM_CHANGE_REFUSED', pool, `${path}.${field}`, fault);
  for (const field of ['startPort', 'segmentLength'] as const) {
    if (after[field] === before[field]) continue;
    const fix = 'Add an item with another name, and remove this one.';
    throw refuse(field, `It cannot change from ${before[field]} to ${after[field]}. ${fix}`);
  }
  if (after.endPort < before.endPort) {
    throw refuse('endPort', `It cannot shrink from ${before.endPort} to ${after.endPort}. It may only grow.`);
  }
  const dropped = before.protocols.filter((protocol) => !after.protocols.includes(protocol));
  const [holder] = holdersOf(view, itemKeyOf(pool, before.name), dropped);
  if (holder !== undefined) {
    throw refuse('protocols', `${dropped.join()} is in use by ${quote(holder)}. Release its bindings first.`);
  }
}

/** Gives the items of a load balancer that may overlap another. Sorting finds them without trying every pair. */
function crowdedItemsOn(view: View, balancer: string, { allowProtocolOverlap }: ApplyOptions): Set<Item> {
  const items = itemsOn(view, balancer)
    .map(({ item }) => item)
    .sort((a, b) => a.startPort - b.startPort);
  const groups = allowProtocolOverlap
    ? (['TCP', 'UDP'] as const).map((protocol) =>
        items.filter(({ protocols }) => protocols.includes(protocol)),
      )
    : [items];
  const crowded = new Set<Item>();
  for (const group of groups) {
    let furthest: Item | undefined;
    for (const item of group) {
      if (furthest && item.startPort < usableEndOf(furthest)) crowded.add(furthest).add(item);
      if (!furthest || usableEndOf(item) > usableEndOf(furthest)) furthest = item;
    }
  }
  return crowded;
}

/** `crowdedByBalancer` is shared by all the pools of one call. */
function checkOverlaps(
  view: View,
  pool: Pool,
  options: ApplyOptions,
  crowdedByBalancer: Map<string, Set<Item>>,
): void {
  const { allowProtocolOverlap } = options;
  // The items are checked last to first, so that the error names the later of two items that overlap.
  for (const [position, item] of [...pool.items.entries()].reverse()) {
    if (item.draining) continue;
    const clashes = (other: Item): boolean =>
      rangesOverlap(item, other) &&
      (!allowProtocolOverlap || other.protocols.some((protocol) => item.protocols.includes(protocol)));
    for (const id of item.balancers) {
      const crowded = crowdedByBalancer.get(id) ?? crowdedItemsOn(view, id, options);
      crowdedByBalancer.set(id, crowded);
      const clash = crowded.has(item) && itemsOn(view, id).find((other) => clashes(other.item));
      if (!clash) continue;
      const field = `items[${position}].startPort`;
      const fault =
        `Ports ${clash.item.startPort} to ${usableEndOf(clash.item) - 1} of ${quote(id)} belong to ` +
        `${clash.item.draining ? 'the draining ' : ''}item ${quote(clash.item.name)} of pool ${quote(clash.pool.id)}. ` +
        'Choose ports that do not overlap, or another load balancer.';
      const isOwnFault = clash.pool === pool && !clash.item.draining;
      throw isOwnFault
        ? invalidPool(pool.id, field, fault)
        : poolConflict('PORTS_OVERLAP', pool.id, field, fault);
    }
  }
}

/** Every write of a pool goes through here, so that its load balancers, slots and bindings follow its items. */
function replacePool(tx: Transaction, id: string, after: Pool | undefined): void {
  const before = tx.get(POOLS, id);
  if (after) tx.put(POOLS, after);
  else tx.delete(POOLS, id);
  trackBalancers(tx, before, after);
  for (const item of before?.items ?? []) {
    const now = itemNamed(after, item.name);
    const lost = item.balancers.filter((balancer) => !now?.balancers.includes(balancer));
    if (!now) {
      rememberVacated(tx, id, item);
      forgetSlots(tx, itemKeyOf(id, item.name));
    } else if (lost.length > 0) forgetForwarding(tx, id, item.name, lost);
  }
}

export function withStandby(item: Item, standby: boolean): Item {
  return item.grownFrom ? { ...item, balancers: standby ? [] : [item.grownFrom.balancer] } : item;
}

/** Puts grown items on standby, or takes them off it. `standby` is keyed by the item's name. */
export function setStandby(tx: Transaction, id: string, standby: ReadonlyMap<string, boolean>): void {
  const pool = tx.get(POOLS, id);
  if (!pool || standby.size === 0) return;
  const items = pool.items.map((item) => withStandby(item, standby.get(item.name) ?? isOnStandby(item)));
  replacePool(tx, id, { ...pool, items });
}

/** A user's spec has all its grown items on standby. Those that are active or have bindings must stay active. */
function withActiveItems(view: View, spec: PoolSpec): PoolSpec {
  const active = new Set(
    view.get(POOLS, spec.id)?.items.flatMap((item) => (isOnStandby(item) ? [] : item.name)),
  );
  const items = spec.items.map((item) =>
    isOnStandby(item) ? withStandby(item, !active.has(item.name) && !isInUse(view, spec.id, item)) : item,
  );
  return { ...spec, items };
}

function putPool(tx: Transaction, given: PoolSpec, options: ApplyOptions): ApplyResult {
  const spec = withActiveItems(tx, given);
  const { origin, nowMs } = options;
  const before = tx.get(POOLS, spec.id);
  if (before && before.origin !== origin) throw wrongOrigin('Pool', spec.id, before.origin);
  for (const [position, item] of spec.items.entries()) {
    const old = itemNamed(before, item.name);
    if (!old) continue;
    checkItemChange(tx, spec.id, `items[${position}]`, old, item);
    checkRemoval(tx, spec.id, `items[${position}]`, [old, item], options);
  }
  const draining = (before?.items ?? [])
    .filter((item) => !itemNamed(spec, item.name) && isInUse(tx, spec.id, item))
    .map((item) => ({ ...item, draining: true }));
  const items = [...spec.items, ...draining];
  const pool = { ...spec, items, origin, createdAtMs: before?.createdAtMs ?? nowMs };
  if (before && sameJson(before, pool)) return { pool: before, action: 'unchanged' };
  replacePool(tx, spec.id, pool);
  return { pool, action: before ? 'updated' : 'created' };
}

/** Maps a list. If an element is refused, its position is added to the error's metadata as `index`. */
export function mapWithErrorIndex<T, R>(list: readonly T[], work: (element: T) => R): R[] {
  return list.map((element, index) => {
    try {
      return work(element);
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      const { code, reason, message, metadata } = error;
      throw new FleetError(code, reason, message, { ...metadata, index: String(index) });
    }
  });
}

export function applyPools(tx: Transaction, specs: PoolSpec[], options: ApplyOptions): ApplyResult[] {
  const seen = new Set<string>();
  const results = mapWithErrorIndex(specs, (spec) => {
    if (seen.has(spec.id)) throw invalidPool(spec.id, 'name', 'This pool is given twice. Remove one.');
    seen.add(spec.id);
    return putPool(tx, spec, options);
  });
  // Overlaps are checked after all pools are stored, so that one call can move a range from one pool to another.
  const crowdedByBalancer = new Map<string, Set<Item>>();
  mapWithErrorIndex(results, ({ pool, action }) => {
    if (action !== 'unchanged') checkOverlaps(tx, pool, options, crowdedByBalancer);
  });
  return results;
}

/** Deletes a pool that has no bindings. Returns false if there was no such pool. */
export function deletePool(tx: Transaction, id: string, origin: Origin): boolean {
  const pool = tx.get(POOLS, id);
  if (!pool) return false;
  if (pool.origin !== origin) throw wrongOrigin('Pool', id, pool.origin);
  for (const item of pool.items) {
    const [holder] = holdersOf(tx, itemKeyOf(id, item.name));
    if (holder === undefined) continue;
    const message = `Pool ${quote(id)} still has bindings, such as ${quote(holder)}. Release them first, and let keep windows end.`;
    throw new FleetError('FAILED_PRECONDITION', 'POOL_IN_USE', message, { pool: id, binding: holder });
  }
  replacePool(tx, id, undefined);
  return true;
}

/** Removes the pool's draining items that no binding uses any more. */
export function dropDrainedItems(tx: Transaction, id: string): void {
  const pool = tx.get(POOLS, id);
  if (!pool) return;
  const items = pool.items.filter((item) => !item.draining || isInUse(tx, id, item));
  if (items.length < pool.items.length) replacePool(tx, id, { ...pool, items });
}

/** Removes one item as if the spec had left it out, whatever the pool's origin. */
export function drainItem(tx: Transaction, id: string, name: string): void {
  const pool = tx.get(POOLS, id);
  const item = itemNamed(pool, name);
  if (!pool || !item) return;
  const others = pool.items.filter((other) => other !== item);
  const items = isInUse(tx, id, item) ? [...others, { ...item, draining: true }] : others;
  replacePool(tx, id, { ...pool, items });
}
