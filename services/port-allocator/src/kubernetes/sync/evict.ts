// At a start the database may be older than the cluster. These decisions remove the stored items and bindings that
// conflict with the items that are really in service.
import { quote } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import { type Binding, BINDINGS, type BoundPort } from '../../bindings/binding.js';
import { removeBinding } from '../../bindings/hold.js';
import { drainItem } from '../../pools/apply-pools.js';
import { type Item, itemsOn, type PoolItem, POOLS, rangesOverlap } from '../../pools/pool.js';
import { holdersOf, itemKeyOf } from '../../pools/slots.js';
import type { PortPool } from '../bcs.js';
import { belongsTo } from './claim.js';
import { activePod, type AdoptionStep, type ClusterSnapshot } from './snapshot.js';

type NamedRange = Pick<Item, 'name' | 'startPort' | 'segmentLength'>;

function bindingsIn(view: View, { pool, item }: PoolItem): Binding[] {
  const holders = new Set(holdersOf(view, itemKeyOf(pool.id, item.name)));
  return [...holders].flatMap((id) => view.get(BINDINGS, id) ?? []);
}

function evict(tx: Transaction, binding: Binding, message: string, nowMs: number): AdoptionStep {
  removeBinding(tx, binding, nowMs);
  return { kind: 'Binding', id: binding.id, action: 'evicted', message };
}

/**
 * The ranges on which a PortPool's spec and status agree. A status alone may be out of date, and a spec alone may have
 * been refused.
 */
function confirmedRangesOf({ spec, status }: PortPool): NamedRange[] {
  const wanted = new Map(spec?.poolItems?.map(({ itemName, startPort }) => [itemName, startPort]));
  return (status?.poolItems ?? []).flatMap(
    ({ itemName: name, startPort, segmentLength, loadBalancerIDs }) => {
      const isConfirmed = loadBalancerIDs && wanted.get(name) === startPort;
      return isConfirmed ? [{ name, startPort, segmentLength: segmentLength || 1 }] : [];
    },
  );
}

/** Removes the items that the cluster has under the same name with another range, and their bindings. */
export function forgetReplacedItems(
  tx: Transaction,
  id: string,
  object: PortPool,
  inService: readonly NamedRange[],
  nowMs: number,
): AdoptionStep[] {
  const pool = tx.get(POOLS, id);
  if (pool?.origin !== 'cluster') return [];
  const ranges = new Map([...confirmedRangesOf(object), ...inService].map((range) => [range.name, range]));
  return pool.items.flatMap((item) => {
    const { startPort, segmentLength } = ranges.get(item.name) ?? item;
    if (startPort === item.startPort && segmentLength === item.segmentLength) return [];
    drainItem(tx, id, item.name);
    const message = `Its item of pool ${quote(id)} has since been replaced.`;
    return bindingsIn(tx, { pool, item }).map((binding) => evict(tx, binding, message, nowMs));
  });
}

/** Every port that the binding holds in this item, as `protocol port`, with segments expanded. */
function numbersOf({ ports }: Binding, { pool, item }: PoolItem): string[] {
  const segmentOf = ({ protocol, port }: BoundPort): string[] =>
    Array.from({ length: item.segmentLength }, (_, offset) => `${protocol} ${port + offset}`);
  return ports.filter((port) => port.pool === pool.id && port.item === item.name).flatMap(segmentOf);
}

function itemsOverlapping(view: View, { item }: PoolItem): Set<PoolItem> {
  const overlaps = ({ item: other }: PoolItem): boolean =>
    rangesOverlap(item, other) && other.protocols.some((protocol) => item.protocols.includes(protocol));
  return new Set(item.balancers.flatMap((id) => itemsOn(view, id).filter(overlaps)));
}

/**
 * An item that is known only from a PortPool's status is stored as draining, with no check for overlaps. Any other item
 * on the same ports would give them out a second time. So each overlapping item is drained too, and its bindings that
 * already clash are evicted.
 */
export function drainOverlappingItems(
  tx: Transaction,
  cluster: ClusterSnapshot,
  own: PoolItem,
  nowMs: number,
): AdoptionStep[] {
  const overlapping = itemsOverlapping(tx, own);
  if (overlapping.size === 0) return [];
  const taken = new Set(bindingsIn(tx, own).flatMap((binding) => numbersOf(binding, own)));
  if (taken.size === 0) return [];
  const winner = `item ${quote(own.item.name)} of pool ${quote(own.pool.id)}`;
  const steps: AdoptionStep[] = [];
  for (const other of overlapping) {
    const { pool, item } = other;
    // A PortPool needs no step here, because the refusal of its spec is reported anyway.
    if (pool.origin === 'api' && !item.draining) {
      const message = `Its item ${quote(item.name)} is removed, as pods have those ports from ${winner}.`;
      steps.push({ kind: 'PortPool', id: pool.id, action: 'evicted', message });
    }
    drainItem(tx, pool.id, item.name);
    for (const binding of bindingsIn(tx, other)) {
      const clashes = numbersOf(binding, other).some((number) => taken.has(number));
      if (clashes && !belongsTo(binding, activePod(cluster, binding.id)))
        steps.push(evict(tx, binding, `A pod has its port from ${winner}.`, nowMs));
    }
  }
  return steps;
}
