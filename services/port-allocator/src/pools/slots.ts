import { defineIndex, defineTable, groupIndex, isChangeOf, type Transaction, type View } from '#libs/store';
import { FreeSlots, HELD, NEVER_USED } from './free-slots.js';
import { type Protocol, PROTOCOLS } from './pool.js';
import type { Slot } from './slot.js';
import { SlotRows } from './slot-rows.js';

export const SLOTS = defineTable<Slot>('ports_slots', () => new SlotRows());

export function itemKeyOf(pool: string, item: string): string {
  return `${pool}/${item}`;
}

export function slotIdOf(itemKey: string, protocol: Protocol, slot: number): string {
  return `${itemKey}/${protocol}/${slot}`;
}

export function parseSlotId(id: string): { itemKey: string; protocol: Protocol; slot: number } {
  const lastSlash = id.lastIndexOf('/');
  const protocolAt = lastSlash - 'TCP'.length;
  const protocol = id.startsWith('TCP', protocolAt) ? 'TCP' : 'UDP';
  return { itemKey: id.slice(0, protocolAt - 1), protocol, slot: Number(id.slice(lastSlash + 1)) };
}

/** The freed slots that wait for a confirmation. A group's key is the load balancer's ID, a space, and the item's key. */
export const SLOTS_AWAITING = groupIndex(
  SLOTS,
  ({ id, vacancy }) => vacancy?.awaiting.map((balancer) => `${balancer} ${parseSlotId(id).itemKey}`) ?? [],
);

export const FREE_SLOTS = defineIndex(
  () => new Map<string, FreeSlots>(),
  (byItem, change) => {
    if (!isChangeOf(SLOTS, change)) return;
    const { id, after } = change;
    const { itemKey, protocol, slot } = parseSlotId(id);
    const slots = byItem.get(itemKey) ?? new FreeSlots();
    const rank = after ? (after.rank ?? HELD) : NEVER_USED;
    slots.set(protocol, slot, rank);
    if (slots.used > 0) byItem.set(itemKey, slots);
    else byItem.delete(itemKey);
  },
);

const UNTOUCHED = new FreeSlots();

export function freeSlotsOf(view: View, itemKey: string): FreeSlots {
  return view.index(FREE_SLOTS).get(itemKey) ?? UNTOUCHED;
}

export function holderOf(view: View, itemKey: string, protocol: Protocol, slot: number): string | undefined {
  return view.get(SLOTS, slotIdOf(itemKey, protocol, slot))?.holder ?? undefined;
}

/** The IDs of the bindings that hold an item's slots, once per slot. */
export function* holdersOf(view: View, itemKey: string, protocols = PROTOCOLS): Generator<string, void> {
  for (const protocol of protocols) {
    for (const slot of freeSlotsOf(view, itemKey)[protocol].heldSlots()) {
      const holder = holderOf(view, itemKey, protocol, slot);
      if (holder !== undefined) yield holder;
    }
  }
}

export function forgetSlots(tx: Transaction, itemKey: string): void {
  for (const protocol of PROTOCOLS) {
    const used = freeSlotsOf(tx, itemKey)[protocol].usedSlots();
    for (const slot of used) tx.delete(SLOTS, slotIdOf(itemKey, protocol, slot));
  }
}
