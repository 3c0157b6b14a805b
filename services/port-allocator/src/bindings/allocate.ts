// The decision of an Allocate call.
import { sameJson } from '#libs/json';
import type { Transaction } from '#libs/store';
import { bindingExists } from '../errors.js';
import { nameOf } from '../names.js';
import { SLOTS } from '../pools/slots.js';
import { vacate } from '../pools/vacancy.js';
import {
  type Binding,
  BINDINGS,
  type BoundPort,
  isLive,
  newBinding,
  portsNotIn,
  withExpiry,
  withTarget,
} from './binding.js';
import { holdSlot, installBinding, reusablePortsOf, slotIdFor } from './hold.js';
import { expireIfDue } from './lifecycle.js';
import { matchesExactly, matchPorts, type PortRequest } from './match-ports.js';
import { type Live, newTarget } from './phase.js';
import { checkQuotas, takePorts } from './take-ports.js';
import { uptimeAt } from './uptime.js';

/** What an Allocate call asks for. `uid` is used only if the call makes a binding, and a `ttlMs` of 0 means no limit. */
export interface Allocation extends Pick<Binding, 'id' | 'uid' | 'owner' | 'labels' | 'keepMs' | 'ttlMs'> {
  readonly requests: readonly PortRequest[];
  readonly targetAddress: string | null;
  readonly coolDownMs: number;
}

/** A retry may arrive after a later call, which it must not undo. So it only adds what the binding has never had. */
function repeatAllocation(
  tx: Transaction,
  binding: Binding<Live>,
  allocation: Allocation,
  nowMs: number,
): Binding {
  const { owner, requests, targetAddress, ttlMs } = allocation;
  if (binding.owner !== owner) throw bindingExists(binding.id, 'with another owner');
  if (!matchesExactly(binding.ports, requests)) throw bindingExists(binding.id, 'with other ports');
  const { target, expiresAtMs } = binding.phase;
  let next = binding;
  if (!target && !binding.targetCleared && targetAddress !== null)
    next = withTarget(next, newTarget(targetAddress));
  // If SetTarget has ended this very time to live, a late copy of the first call would otherwise cut a running match.
  if (ttlMs > 0 && (expiresAtMs !== null || ttlMs !== binding.ttlMs))
    next = { ...withExpiry(next, uptimeAt(tx, nowMs) + ttlMs), ttlMs };
  tx.put(BINDINGS, next);
  return next;
}

/** Says what a repeated call asked for and did not get. */
export function unappliedFields(binding: Binding, allocation: Allocation): string[] {
  const { targetAddress, ttlMs, keepMs, labels } = allocation;
  if (binding.uid === allocation.uid || !isLive(binding)) return [];
  const { target, expiresAtMs } = binding.phase;
  const fields = [
    [targetAddress !== null && targetAddress !== target?.address, 'target_address', 'SetTarget changes it'],
    [ttlMs > 0 && expiresAtMs === null, 'ttl', 'SetTarget has ended it, and RenewBinding starts it again'],
    [keepMs > 0 && keepMs !== binding.keepMs, 'keep', 'UpdateBinding changes it'],
    [labels !== null && !sameJson(labels, binding.labels), 'labels', 'UpdateBinding changes them'],
  ] as const;
  return fields.flatMap(([differs, field, fix]) =>
    differs ? `The binding exists, so ${field} was not applied: ${fix}.` : [],
  );
}

/** Runs `take` while a name's unwanted slots count as free, so that a changed request can reuse them in a full pool. */
function lending<T>(tx: Transaction, holder: string, ports: readonly BoundPort[], take: () => T): T {
  for (const port of ports) {
    const slot = tx.get(SLOTS, slotIdFor(tx, port) ?? '');
    if (slot) vacate(tx, slot.id, null);
  }
  const result = take();
  for (const port of ports) holdSlot(tx, port, holder);
  return result;
}

export function allocate(tx: Transaction, allocation: Allocation, nowMs: number): Binding {
  const { id, uid, owner, labels, requests, targetAddress, keepMs, ttlMs, coolDownMs } = allocation;
  const stored = tx.get(BINDINGS, id);
  if (stored?.origin === 'cluster') throw bindingExists(id, 'for a pod');
  const old = expireIfDue(tx, stored, nowMs);
  if (isLive(old)) return repeatAllocation(tx, old, allocation, nowMs);

  const reclaimed = old ? matchPorts(requests, reusablePortsOf(tx, old)) : [];
  const unwanted = old ? portsNotIn(old.ports, reclaimed.filter((slot) => slot !== undefined).flat()) : [];
  const { ports, taken } = lending(tx, id, unwanted, () =>
    takePorts(tx, id, requests, reclaimed, { nowMs, coolDownMs }),
  );
  const expiresAtMs = ttlMs > 0 ? uptimeAt(tx, nowMs) + ttlMs : null;
  const binding = newBinding(
    { id, uid, origin: 'api', owner, labels, ports, keepMs, ttlMs, createdAtMs: nowMs },
    { kind: 'live', target: newTarget(targetAddress), expiresAtMs, promisedUntilMs: null },
  );
  if (old) installBinding(tx, binding);
  else tx.put(BINDINGS, binding);
  checkQuotas(tx, nameOf(id).namespace, taken);
  return binding;
}
