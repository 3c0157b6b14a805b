// Gives a pod the slots that it was told of and could not have when its binding was made.
import { groupIndex, type Transaction } from '#libs/store';
import { nameOf } from '../names.js';
import { POOLS } from '../pools/pool.js';
import { SLOTS } from '../pools/slots.js';
import { coolingMsOf, type Taker } from '../pools/vacancy.js';
import { type Binding, BINDINGS, heldPortsOf } from './binding.js';
import { holdSlot, slotIdFor } from './hold.js';
import { isOpenTo } from './take-ports.js';

export const MISSING_BY_POOL = groupIndex(BINDINGS, ({ ports }) =>
  ports.filter(({ missing }) => missing).map(({ pool }) => pool),
);

export function hasMissingPorts(binding: Binding): boolean {
  return heldPortsOf(binding) !== binding.ports;
}

/** Takes each missing slot that is free now, and stores the binding. */
export function takeMissingPorts(tx: Transaction, binding: Binding, timing: Omit<Taker, 'namespace'>): void {
  const taker = { ...timing, namespace: nameOf(binding.id).namespace };
  const ports = binding.ports.map((port) => {
    const { missing, ...held } = port;
    const [pool, slotId] = [tx.get(POOLS, port.pool), missing && slotIdFor(tx, port)];
    if (!pool || slotId === undefined || !isOpenTo(pool, taker.namespace)) return port;
    const slot = tx.get(SLOTS, slotId);
    if (slot?.rank === null || coolingMsOf(slot, taker) > 0) return port;
    holdSlot(tx, held, binding.id);
    return held;
  });
  const isChanged = ports.some((port, position) => port !== binding.ports[position]);
  tx.put(BINDINGS, isChanged ? { ...binding, ports } : binding);
}

/** Call this in the transaction that makes or changes a pool, so that nobody else gets those slots first. */
export function takeMissingPortsOf(tx: Transaction, pool: string, timing: Omit<Taker, 'namespace'>): void {
  for (const id of [...tx.index(MISSING_BY_POOL).get(pool)]) {
    const binding = tx.get(BINDINGS, id);
    if (binding) takeMissingPorts(tx, binding, timing);
  }
}
