// The only code that gives slots to bindings and takes them back.
import type { Transaction, View } from '#libs/store';
import { nameOf } from '../names.js';
import { dropDrainedItems } from '../pools/apply-pools.js';
import { BALANCERS } from '../pools/balancer.js';
import { type Item, itemNamed, POOLS, slotAt } from '../pools/pool.js';
import { itemKeyOf, slotIdOf, SLOTS } from '../pools/slots.js';
import { vacate } from '../pools/vacancy.js';
import { type Binding, BINDINGS, type BoundPort, heldPortsOf, portsNotIn } from './binding.js';
import { tokenOf } from './phase.js';
import { timeOfDayAt } from './uptime.js';

export function itemOf(view: View, port: BoundPort): Item | undefined {
  return itemNamed(view.get(POOLS, port.pool), port.item);
}

/** The ID of the port's row in SLOTS; undefined if no item has such a slot. */
export function slotIdFor(view: View, port: BoundPort): string | undefined {
  const item = itemOf(view, port);
  const slot = item?.protocols.includes(port.protocol) ? slotAt(item, port.port) : undefined;
  return slot === undefined ? undefined : slotIdOf(itemKeyOf(port.pool, port.item), port.protocol, slot);
}

export function holdSlot(tx: Transaction, port: BoundPort, holder: string): void {
  const id = slotIdFor(tx, port);
  if (id === undefined) throw new Error(`Pool ${port.pool} has no slot at port ${port.port}.`);
  const { holder: before, vacancy = null } = tx.get(SLOTS, id) ?? {};
  if (before === holder) return;
  tx.put(SLOTS, {
    id,
    holder,
    rank: null,
    vacancy: vacancy?.awaiting.length ? { ...vacancy, awaiting: [] } : vacancy,
  });
}

/** When the binding's traffic stopped, or null if it never had any. */
function quietSinceOf(view: View, binding: Binding, nowMs: number): number | null {
  const { phase, origin, targetCleared, keepMs } = binding;
  if (tokenOf(phase) !== null) return null;
  if (phase.kind === 'live') return phase.target || targetCleared || origin === 'cluster' ? nowMs : null;
  return Math.min(nowMs, timeOfDayAt(view, phase.expiresAtMs - keepMs));
}

function noteTraffic(tx: Transaction, ports: readonly BoundPort[], binding: Binding, nowMs: number): void {
  const sinceMs = quietSinceOf(tx, binding, nowMs);
  if (sinceMs === null) return;
  for (const port of ports) {
    const slot = tx.get(SLOTS, slotIdFor(tx, port) ?? '');
    if (slot?.holder === binding.id)
      tx.put(SLOTS, { ...slot, vacancy: { namespace: nameOf(binding.id).namespace, sinceMs, awaiting: [] } });
  }
}

/** Frees those of the ports that the binding still has. Call `finishDraining` afterwards. */
export function freeSlots(
  tx: Transaction,
  ports: readonly BoundPort[],
  binding: Binding,
  nowMs: number,
): void {
  const sinceMs = quietSinceOf(tx, binding, nowMs);
  const { namespace } = nameOf(binding.id);
  for (const port of ports) {
    const slot = tx.get(SLOTS, slotIdFor(tx, port) ?? '');
    if (slot?.holder !== binding.id) continue;
    const awaiting =
      itemOf(tx, port)?.balancers.filter((id) => tx.get(BALANCERS, id)?.facts?.confirmsRemoval) ?? [];
    const vacancy = sinceMs === null ? slot.vacancy : { namespace, sinceMs };
    vacate(tx, slot.id, vacancy && { ...vacancy, awaiting });
  }
}

/** Removes the draining items whose last slots were among those just freed. */
export function finishDraining(tx: Transaction, freed: readonly BoundPort[]): void {
  for (const port of freed) if (itemOf(tx, port)?.draining) dropDrainedItems(tx, port.pool);
}

/** Stores a new binding in place of any binding with its ID. The `displaced` bindings lose their slots, and are removed. */
export function installBinding(tx: Transaction, binding: Binding, displaced: readonly Binding[] = []): void {
  const [old, nowMs, held] = [tx.get(BINDINGS, binding.id), binding.createdAtMs, heldPortsOf(binding)];
  const unwanted = portsNotIn(old?.ports ?? [], held);
  // A slot that passes to a successor remembers the old binding's traffic, in case the successor never has any.
  if (old) noteTraffic(tx, portsNotIn(old.ports, unwanted), old, nowMs);
  // The slots are taken before any is freed, because a draining item is removed as soon as it has no holder.
  for (const port of held) holdSlot(tx, port, binding.id);
  tx.put(BINDINGS, binding);
  for (const other of displaced) removeBinding(tx, other, nowMs);
  if (old) freeSlots(tx, unwanted, old, nowMs);
  finishDraining(tx, unwanted);
}

export function removeBinding(tx: Transaction, binding: Binding, nowMs: number): void {
  tx.delete(BINDINGS, binding.id);
  freeSlots(tx, binding.ports, binding, nowMs);
  finishDraining(tx, binding.ports);
}

/** The ports that a successor of the same name may have. A draining item would never empty if its ports were passed on. */
export function reusablePortsOf(view: View, binding: Binding | undefined): BoundPort[] {
  return (binding ? heldPortsOf(binding) : []).filter((port) => itemOf(view, port)?.draining === false);
}
