// What keeps a freed slot from its next holder: a load balancer that may still forward it, and the last holder's clients.
import type { Transaction, View } from '#libs/store';
import { type Item, itemNamed, POOLS, PROTOCOLS, slotAt } from './pool.js';
import type { Slot, Vacancy } from './slot.js';
import { freeSlotsOf, parseSlotId, slotIdOf, SLOTS, SLOTS_AWAITING } from './slots.js';

/** Who asks for a slot, and when. */
export interface Taker {
  readonly namespace: string;
  readonly nowMs: number;
  readonly coolDownMs: number;
}

/** How much longer the taker must wait for a slot that another namespace has freed. It is 0 or less if not at all. */
export function coolingMsOf(
  slot: Pick<Slot, 'vacancy'> | undefined,
  { namespace, nowMs, coolDownMs }: Taker,
): number {
  const vacancy = slot?.vacancy;
  return vacancy && vacancy.namespace !== namespace ? vacancy.sinceMs + coolDownMs - nowMs : 0;
}

export function vacate(tx: Transaction, id: string, vacancy: Vacancy | null): void {
  const isAwaited = vacancy !== null && vacancy.awaiting.length > 0;
  const rank = isAwaited ? null : freeSlotsOf(tx, parseSlotId(id).itemKey).nextRank();
  tx.put(SLOTS, { id, holder: null, rank, vacancy });
}

export interface AwaitedSlot {
  readonly row: Slot;
  /** The slot's first port. */
  readonly port: number;
}

function itemWithKey(view: View, itemKey: string): Item | undefined {
  const [namespace = '', pool = '', ...name] = itemKey.split('/');
  return itemNamed(view.get(POOLS, `${namespace}/${pool}`), name.join('/'));
}

export function firstPortOf(view: View, slotId: string): number | undefined {
  const { itemKey, slot } = parseSlotId(slotId);
  const item = itemWithKey(view, itemKey);
  return item && item.startPort + slot * item.segmentLength;
}

function slotIdsAt(view: View, itemKey: string, ports: readonly number[]): string[] {
  const item = itemWithKey(view, itemKey);
  const slots = item ? ports.flatMap((port) => slotAt(item, port) ?? []) : [];
  return slots.flatMap((slot) => PROTOCOLS.map((protocol) => slotIdOf(itemKey, protocol, slot)));
}

/**
 * The freed slots at these first ports that wait for this load balancer to confirm that they forward nothing. Asking
 * for a few ports costs the same however many slots wait.
 */
export function slotsAwaiting(
  view: View,
  balancer: string,
  ports: readonly number[] | 'all' = 'all',
): AwaitedSlot[] {
  const [groups, prefix] = [view.index(SLOTS_AWAITING), `${balancer} `];
  const ids = [...groups.keys()]
    .filter((key) => key.startsWith(prefix))
    .flatMap((key) => {
      const awaited = groups.get(key);
      if (ports === 'all') return [...awaited];
      return slotIdsAt(view, key.slice(prefix.length), ports).filter((id) => awaited.has(id));
    });
  return ids.flatMap((id) => {
    const [row, port] = [view.get(SLOTS, id), firstPortOf(view, id)];
    return row && port !== undefined ? [{ row, port }] : [];
  });
}

/** Skips a slot that has been held again since it was read. */
export function confirmRemoval(tx: Transaction, balancer: string, slots: readonly AwaitedSlot[]): void {
  for (const { row } of slots) {
    const vacancy = tx.get(SLOTS, row.id)?.vacancy;
    if (!vacancy?.awaiting.includes(balancer) || vacancy.sinceMs !== row.vacancy?.sinceMs) continue;
    vacate(tx, row.id, { ...vacancy, awaiting: vacancy.awaiting.filter((id) => id !== balancer) });
  }
}
