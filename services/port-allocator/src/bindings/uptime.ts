// Deadlines are kept on a clock that stands still while the service or its database is down, because nobody can renew a
// lease or come back for a kept port then. That clock is the time of day, less all outages so far, each with the time that clients need to
// notice its end.
import { defineTable, type Transaction, type View } from '#libs/store';
import { expiringBindings } from './binding.js';

export const HEARTBEAT_MS = 500;
/** A longer time without a heartbeat is an outage. */
const OUTAGE_MS = 2 * HEARTBEAT_MS;
/** What overdue deadlines get after an outage of unknown length, as in a database that has no heartbeat yet. */
const UNKNOWN_OUTAGE_GRACE_MS = 30_000;
/** After a longer gap, clients are taken to have lost their connections. */
const DISCONNECTED_MS = 5000;
/** A gRPC client waits ever longer between its attempts to connect: by default up to two minutes, and a fifth more. */
const LONGEST_RECONNECT_MS = 150_000;
const ID = 'uptime';

export interface Uptime {
  readonly id: string;
  /** When a replica last committed a heartbeat. Null while nothing has a deadline, so that an idle service writes nothing. */
  readonly aliveAtMs: number | null;
  readonly downMs: number;
}

export const UPTIME = defineTable<Uptime>('ports_uptime');

const downMsOf = (view: View): number => view.get(UPTIME, ID)?.downMs ?? 0;

export function uptimeAt(view: View, timeOfDayMs: number): number {
  return timeOfDayMs - downMsOf(view);
}

export function timeOfDayAt(view: View, uptimeMs: number): number {
  return uptimeMs + downMsOf(view);
}

function firstDeadlineIn(view: View): number {
  const [[api], [cluster]] = [expiringBindings(view, 'api'), expiringBindings(view, 'cluster')];
  return Math.min(api?.phase.expiresAtMs ?? Infinity, cluster?.phase.expiresAtMs ?? Infinity);
}

export function needsHeartbeat(view: View): boolean {
  return (view.get(UPTIME, ID)?.aliveAtMs ?? null) !== null || firstDeadlineIn(view) !== Infinity;
}

/** A part of every gap counts as uptime, so that deadlines still come when each commit is slow. */
function downtimeIn(gapMs: number): number {
  const reconnectMs = gapMs > DISCONNECTED_MS ? Math.min(gapMs, LONGEST_RECONNECT_MS) : 0;
  return Math.max(0, gapMs - OUTAGE_MS) + reconnectMs;
}

/** Records that the service is up, and any outage that has just ended. Call it before a deadline is judged. Gives `nowMs`. */
export function noteAlive(tx: Transaction, nowMs: number): number {
  const { aliveAtMs = null, downMs = 0 } = tx.get(UPTIME, ID) ?? {};
  if (aliveAtMs !== null && Math.abs(nowMs - aliveAtMs) < HEARTBEAT_MS / 2) return nowMs;
  const deadlineMs = timeOfDayAt(tx, firstDeadlineIn(tx));
  if (deadlineMs === Infinity) {
    if (aliveAtMs !== null) tx.put(UPTIME, { id: ID, aliveAtMs: null, downMs });
    return nowMs;
  }
  const isOverdue = nowMs - deadlineMs > OUTAGE_MS;
  const gapMs = nowMs - (aliveAtMs ?? (isOverdue ? deadlineMs - UNKNOWN_OUTAGE_GRACE_MS : nowMs));
  tx.put(UPTIME, { id: ID, aliveAtMs: nowMs, downMs: downMs + downtimeIn(gapMs) });
  return nowMs;
}
