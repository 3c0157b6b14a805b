// An item that may grow stands for several items with the same range, each on a load balancer of its own. All of them
// are stored from the start, so that a pod can always claim its port again. Those that are not needed are on standby.
import type { View } from '#libs/store';
import { nameOf } from '../names.js';
import { isInUse } from './apply-pools.js';
import { BALANCERS } from './balancer.js';
import { availabilityOf, countTakeable, obstacleOf } from './capacity.js';
import {
  type Growth,
  isOnStandby,
  type Item,
  itemsOn,
  type Pool,
  type Protocol,
  rangesOverlap,
  slotCountOf,
} from './pool.js';
import type { Taker } from './vacancy.js';

/** What the items that one item has grown to, or may grow to, should do now. */
export interface GrowthStep {
  readonly activate: readonly Item[];
  /** The active items that are empty and not needed. Each goes on standby if it stays so for long enough. */
  readonly surplus: readonly Item[];
}

function grownItemsOf(pool: Pool, base: Item): Item[] {
  return pool.items.filter(({ grownFrom, draining }) => grownFrom?.item === base.name && !draining);
}

/** The items that have the load balancer which this item on standby would take. */
function rivalsOf(view: View, { grownFrom }: Item): Item[] {
  return itemsOn(view, grownFrom?.balancer ?? '').map(({ item }) => item);
}

function sharePorts(a: Item, b: Item): boolean {
  return rangesOverlap(a, b) && a.protocols.some((protocol) => b.protocols.includes(protocol));
}

/** The slots that the item can still add. It can add none while one of its load balancers is not ready. */
export function standbySlotsOf(view: View, pool: Pool, base: Item, protocol: Protocol): number {
  const family = [base, ...grownItemsOf(pool, base)];
  if (family.some((item) => !isOnStandby(item) && obstacleOf(view, item, protocol))) return 0;
  return (
    family.filter((item) => isOnStandby(item) && rivalsOf(view, item).length === 0).length * slotCountOf(base)
  );
}

/**
 * A slot is spare only if every namespace that may use the pool can have it. In a shared pool the spare slots are
 * therefore counted for a namespace that has freed none of them.
 */
function neediestNamespaceOf({ id, allowedNamespaces }: Pool): string {
  const { namespace } = nameOf(id);
  const isPrivate =
    allowedNamespaces.length > 0 && allowedNamespaces.every((allowed) => allowed === namespace);
  return isPrivate ? namespace : '';
}

/** `created` has the load balancers that exist, which a database that was lost or restored may not know. */
export function planGrowth(
  view: View,
  pool: Pool,
  base: Item,
  { spareSlots }: Growth,
  created: ReadonlySet<string>,
  time: Omit<Taker, 'namespace'>,
): GrowthStep {
  const wanted = base.protocols.length > 1 ? 'TCP_UDP' : (base.protocols[0] ?? 'TCP');
  const grown = grownItemsOf(pool, base);
  const taker = { ...time, namespace: neediestNamespaceOf(pool) };
  // The sums below are only compared with `spareSlots`, so no item's slots need to be counted beyond that number.
  const freeIn = (item: Item): number => {
    const most = Math.min(spareSlots, availabilityOf(view, { pool, item }, wanted).free);
    return countTakeable(view, { pool, item }, wanted, taker, most);
  };
  const readyIn = (item: Item): number => (obstacleOf(view, item, wanted) ? 0 : freeIn(item));
  const active = [base, ...grown.filter((item) => !isOnStandby(item))];

  // A load balancer that has no address yet counts, so a provider that is slow or failing is not asked for ever more.
  let free = active.reduce((sum, item) => sum + freeIn(item), 0);
  const activate: Item[] = [];
  for (const item of grown.filter(isOnStandby)) {
    const id = item.grownFrom?.balancer ?? '';
    // A load balancer that has a row belongs to another item, or is still being deleted.
    const isAvailable = !view.get(BALANCERS, id);
    const isWanted = created.has(id) || (free < spareSlots && freeIn(item) > 0);
    const isNeeded =
      isInUse(view, pool.id, item) && !rivalsOf(view, item).some((other) => sharePorts(item, other));
    if (!isNeeded && !(isAvailable && isWanted)) continue;
    activate.push(item);
    free += freeIn(item);
  }
  if (activate.length > 0) return { activate, surplus: [] };

  let ready = active.reduce((sum, item) => sum + readyIn(item), 0);
  const surplus: Item[] = [];
  for (const item of active.slice(1).reverse()) {
    if (isInUse(view, pool.id, item) || ready - readyIn(item) < spareSlots) continue;
    surplus.push(item);
    ready -= readyIn(item);
  }
  return { activate, surplus };
}
