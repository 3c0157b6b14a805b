// The slots of an item that are not given out even when they are free.
import type { PortSpan } from '#libs/addresses';
import type { View } from '#libs/store';
import { BALANCERS } from './balancer.js';
import { type Item, type PoolItem, protocolsOf, slotCountOf, type WantedProtocol } from './pool.js';

export interface Withheld {
  readonly slots: ReadonlySet<number>;
  /** The load balancers' reasons. The pool's own exclusions need none. */
  readonly reasons: readonly string[];
}

const NONE: Withheld = { slots: new Set(), reasons: [] };

/** Every allocation asks, and the answer changes only with the rows in `sources`. */
const known = new WeakMap<Item, { sources: readonly unknown[]; byProtocol: Map<WantedProtocol, Withheld> }>();

/** Adds each slot that has one of the ports, and says whether there was any. */
function addSlots(slots: Set<number>, item: Item, spans: readonly PortSpan[]): boolean {
  const slotOf = (port: number): number => Math.floor((port - item.startPort) / item.segmentLength);
  let overlaps = false;
  for (const [first, last] of spans) {
    const end = Math.min(slotOf(last) + 1, slotCountOf(item));
    for (let slot = Math.max(slotOf(first), 0); slot < end; slot++) {
      slots.add(slot);
      overlaps = true;
    }
  }
  return overlaps;
}

export function withheldIn(view: View, { pool, item }: PoolItem, wanted: WantedProtocol): Withheld {
  const lists = item.balancers.map((id) => view.get(BALANCERS, id)?.facts?.withheld);
  if (pool.excludedPorts.length === 0 && lists.every((list) => !list)) return NONE;
  const sources = [pool.excludedPorts, ...lists];
  let entry = known.get(item);
  if (!entry?.sources.every((source, at) => source === sources[at]))
    known.set(item, (entry = { sources, byProtocol: new Map() }));
  const cached = entry.byProtocol.get(wanted);
  if (cached) return cached;

  const slots = new Set<number>();
  addSlots(slots, item, pool.excludedPorts);
  const reasons = lists
    .flatMap((list) => list ?? [])
    .filter(({ protocol, ports }) => protocolsOf(wanted).includes(protocol) && addSlots(slots, item, ports))
    .map(({ reason }) => reason);
  entry.byProtocol.set(wanted, { slots, reasons });
  return { slots, reasons };
}
