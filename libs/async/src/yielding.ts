import { setImmediate } from 'node:timers/promises';

/** A request needs several passes of the event loop, and each pass waits this long for every loop that is running. */
const LONGEST_RUN_MS = 20;

/** Calls `visit` for each item, and now and then yields to the event loop so that other requests are answered. */
export async function forEachYielding<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let yieldAtMs = performance.now() + LONGEST_RUN_MS;
  for (const item of items) {
    visit(item);
    if (performance.now() < yieldAtMs) continue;
    await setImmediate();
    yieldAtMs = performance.now() + LONGEST_RUN_MS;
  }
}

let currentRun: { readonly yieldAtMs: number; readonly ended: Promise<void> } | undefined;

/**
 * For the loops of watches and work queues, which await between items but need no I/O while they have a backlog. It
 * yields to the event loop once all its callers together have kept the event loop waiting for too long.
 */
export async function yieldIfBusy(): Promise<void> {
  for (;;) {
    const nowMs = performance.now();
    currentRun ??= {
      yieldAtMs: nowMs + LONGEST_RUN_MS,
      ended: setImmediate().then(() => (currentRun = undefined)),
    };
    if (nowMs < currentRun.yieldAtMs) return;
    await currentRun.ended;
  }
}

/**
 * Lets waiting health checks be answered between two long steps. One `setImmediate` is not enough: it may fire
 * before the event loop has looked at its sockets. A new connection then takes one pass to accept, and one to read.
 */
export async function answerRequests(): Promise<void> {
  for (let pass = 0; pass < 3; pass++) await setImmediate();
}
