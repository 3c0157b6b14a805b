// How a binding ends: by a release, or when its time to live or keep window runs out.
import type { Transaction, View } from '#libs/store';
import { type Binding, BINDINGS, expiringBindings, heldPortsOf, portsNotIn } from './binding.js';
import { finishDraining, freeSlots, removeBinding, reusablePortsOf } from './hold.js';
import { afterRelease, isReleased } from './phase.js';
import { timeOfDayAt, uptimeAt } from './uptime.js';

/** The longest keep window or time to live: ten years. */
export const MAX_DURATION_MS = 10 * 365 * 86_400_000;

/** Stops the binding's traffic. Returns the binding if its ports are kept, and undefined if they are freed. */
export function releaseBinding(tx: Transaction, binding: Binding, nowMs: number): Binding | undefined {
  if (isReleased(binding.phase)) return binding;
  const uptimeMs = uptimeAt(tx, nowMs);
  // The keep window starts when the time to live ended, however late that is noticed.
  const endedMs = Math.min(uptimeMs, binding.phase.expiresAtMs ?? Infinity);
  const phase = afterRelease(binding.phase, endedMs + binding.keepMs);
  // A pod that was promised the ports has been told their numbers, so they all stay.
  const ports = phase.kind === 'promised' ? heldPortsOf(binding) : reusablePortsOf(tx, binding);
  if (phase.expiresAtMs <= uptimeMs || ports.length === 0) {
    removeBinding(tx, binding, nowMs);
    return undefined;
  }
  const released = { ...binding, ports, phase, closedBy: null, pod: null };
  const unkept = portsNotIn(binding.ports, ports);
  tx.put(BINDINGS, released);
  freeSlots(tx, unkept, binding, nowMs);
  finishDraining(tx, unkept);
  return released;
}

function isDue(view: View, { phase }: Binding, nowMs: number): boolean {
  return timeOfDayAt(view, phase.expiresAtMs ?? Infinity) <= nowMs;
}

/** Ends a time to live or keep window that has run out. Returns what is left of the binding. */
export function expireIfDue(
  tx: Transaction,
  binding: Binding | undefined,
  nowMs: number,
): Binding | undefined {
  if (!binding || !isDue(tx, binding, nowMs)) return binding;
  if (!isReleased(binding.phase)) return releaseBinding(tx, binding, nowMs);
  removeBinding(tx, binding, nowMs);
  return undefined;
}

export function dueBindings(view: View, origin: Binding['origin'], nowMs: number, limit: number): Binding[] {
  const due: Binding[] = [];
  for (const binding of expiringBindings(view, origin)) {
    if (due.length >= limit || !isDue(view, binding, nowMs)) break;
    due.push(binding);
  }
  return due;
}
