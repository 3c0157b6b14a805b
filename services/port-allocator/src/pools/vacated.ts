// The ports that were freed in an item which has since gone. They go on cooling down in whichever item has them next.
import type { PortSpan } from '#libs/addresses';
import { defineTable, type Transaction, type View } from '#libs/store';
import { type Item, type Protocol, PROTOCOLS } from './pool.js';
import type { Vacancy } from './slot.js';
import { freeSlotsOf, itemKeyOf, slotIdOf, SLOTS } from './slots.js';
import { coolingMsOf, type Taker } from './vacancy.js';

const MOST_REMEMBERED = 1000;

interface VacatedSlot {
  readonly protocol: Protocol;
  readonly ports: PortSpan;
  readonly vacancy: Vacancy;
}

/** Its ID is a load balancer's. */
export interface Vacated {
  readonly id: string;
  /** The latest first. */
  readonly slots: readonly VacatedSlot[];
}

export const VACATED = defineTable<Vacated>('ports_vacated');

function portsOf({ startPort, segmentLength }: Item, slot: number): PortSpan {
  return [startPort + slot * segmentLength, startPort + (slot + 1) * segmentLength - 1];
}

/** Call this before the item's slots are forgotten. */
export function rememberVacated(tx: Transaction, pool: string, item: Item): void {
  const itemKey = itemKeyOf(pool, item.name);
  const freed = PROTOCOLS.flatMap((protocol) =>
    [...freeSlotsOf(tx, itemKey)[protocol].usedSlots()].flatMap((slot) => {
      const vacancy = tx.get(SLOTS, slotIdOf(itemKey, protocol, slot))?.vacancy;
      return vacancy ? { protocol, ports: portsOf(item, slot), vacancy } : [];
    }),
  );
  for (const id of freed.length > 0 ? item.balancers : []) {
    const slots = [...freed, ...(tx.get(VACATED, id)?.slots ?? [])].sort(
      (a, b) => b.vacancy.sinceMs - a.vacancy.sinceMs,
    );
    tx.put(VACATED, { id, slots: slots.slice(0, MOST_REMEMBERED) });
  }
}

/** How much longer the taker must wait for a slot because of an earlier item on its ports. */
export function inheritedCoolingMs(
  view: View,
  item: Item,
  protocol: Protocol,
  slot: number,
  taker: Taker,
): number {
  let longestMs = 0;
  for (const id of item.balancers) {
    for (const earlier of view.get(VACATED, id)?.slots ?? []) {
      if (earlier.vacancy.sinceMs + taker.coolDownMs <= taker.nowMs) break;
      const [first, last] = portsOf(item, slot);
      if (earlier.protocol === protocol && earlier.ports[0] <= last && first <= earlier.ports[1])
        longestMs = Math.max(longestMs, coolingMsOf(earlier, taker));
    }
  }
  return longestMs;
}
