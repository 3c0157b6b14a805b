// The decisions of the calls that change an existing binding.
import { sameJson } from '#libs/json';
import { FleetError, quote } from '#libs/service';
import type { Transaction } from '#libs/store';
import { bindingNotFound, bindingReleased, invalidRequest, wrongOrigin } from '../errors.js';
import { type Labels, labelsFault } from '../names.js';
import { type Binding, BINDINGS, isLive, withClosed, withExpiry, withTarget } from './binding.js';
import { removeBinding } from './hold.js';
import { expireIfDue, releaseBinding } from './lifecycle.js';
import { type Live, newTarget } from './phase.js';
import { whyNotClosable } from './status.js';
import { timeOfDayAt, uptimeAt } from './uptime.js';

/** Names a binding. If `uid` is not empty, a binding that was made again under the same name does not match. */
type BindingRef = Pick<Binding, 'id' | 'uid'>;

function findForChange(tx: Transaction, { id, uid }: BindingRef, nowMs: number): Binding | undefined {
  const stored = tx.get(BINDINGS, id);
  if (stored?.origin === 'cluster') throw wrongOrigin('Binding', id, stored.origin);
  const binding = expireIfDue(tx, stored, nowMs);
  if (!binding || uid === '' || uid === binding.uid) return binding;
  const message = `Binding ${quote(id)} has another uid: it was made again since. Nothing was changed; get it to see its present holder.`;
  throw new FleetError('FAILED_PRECONDITION', 'UID_MISMATCH', message, { binding: id });
}

function findLive(tx: Transaction, ref: BindingRef, nowMs: number): Binding<Live> {
  const binding = findForChange(tx, ref, nowMs);
  if (!binding) throw bindingNotFound(ref.id);
  if (!isLive(binding)) throw bindingReleased(ref.id);
  return binding;
}

/** Sets or removes the target, and ends the time to live. */
export function setTarget(tx: Transaction, ref: BindingRef, address: string | null, nowMs: number): Binding {
  const binding = findLive(tx, ref, nowMs);
  const targetCleared = address === null;
  let next = binding;
  if (address !== (binding.phase.target?.address ?? null)) next = withTarget(next, newTarget(address));
  if (binding.phase.expiresAtMs !== null) next = withExpiry(next, null);
  if (binding.targetCleared !== targetCleared) next = { ...next, targetCleared };
  tx.put(BINDINGS, next);
  return next;
}

/** Starts the time to live anew. A `givenTtlMs` of 0 stands for the binding's last one. */
export function renew(tx: Transaction, ref: BindingRef, givenTtlMs: number, nowMs: number): Binding {
  const binding = findLive(tx, ref, nowMs);
  const ttlMs = givenTtlMs || binding.ttlMs;
  if (ttlMs === 0) throw invalidRequest('ttl', 'The binding has never had one. Give it, such as 60s.');
  const next = { ...withExpiry(binding, uptimeAt(tx, nowMs) + ttlMs), ttlMs };
  tx.put(BINDINGS, next);
  return next;
}

/** What is undefined stays as it is. */
export interface BindingUpdate {
  readonly labels: Labels;
  readonly removeLabels: readonly string[];
  readonly keepMs: number | undefined;
  readonly isClosed: boolean | undefined;
}

export function update(tx: Transaction, ref: BindingRef, change: BindingUpdate, nowMs: number): Binding {
  const binding = findLive(tx, ref, nowMs);
  const { keepMs = binding.keepMs, isClosed } = change;
  const remaining = Object.entries(binding.labels ?? {}).filter(
    ([key]) => !change.removeLabels.includes(key),
  );
  const labels = { ...Object.fromEntries(remaining), ...change.labels };
  const fault = labelsFault(labels);
  if (fault !== undefined) throw invalidRequest('labels', fault);
  const obstacle = isClosed === true ? whyNotClosable(tx, binding) : undefined;
  if (obstacle !== undefined)
    throw new FleetError('FAILED_PRECONDITION', 'CANNOT_CLOSE', obstacle, { binding: ref.id });
  let next = withClosed(binding, isClosed ?? binding.closedBy !== null);
  if (keepMs !== binding.keepMs || !sameJson(labels, binding.labels ?? {}))
    next = { ...next, keepMs, labels: Object.keys(labels).length > 0 ? labels : null };
  tx.put(BINDINGS, next);
  return next;
}

export interface ReleaseResult {
  readonly released: boolean;
  /** A time of day. */
  readonly keptUntilMs: number | null;
}

export function release(tx: Transaction, ref: BindingRef, skipKeep: boolean, nowMs: number): ReleaseResult {
  const binding = findForChange(tx, ref, nowMs);
  if (!binding) return { released: false, keptUntilMs: null };
  if (skipKeep) removeBinding(tx, binding, nowMs);
  const expiresAtMs = skipKeep ? null : (releaseBinding(tx, binding, nowMs)?.phase.expiresAtMs ?? null);
  return { released: true, keptUntilMs: expiresAtMs === null ? null : timeOfDayAt(tx, expiresAtMs) };
}
