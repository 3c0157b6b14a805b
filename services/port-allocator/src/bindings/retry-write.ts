import { type Clock, Wakeup } from '#libs/async';
import type { Store } from '#libs/store';
import { PassingRefusal } from '../errors.js';

/** Long enough for a burst of pods to be stored, and shorter than the API server waits for a webhook. */
const PATIENCE_MS = 5000;

interface Retry {
  readonly store: Store;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** For how long another kind of refusal is worth retrying. */
  readonly patienceFor?: (error: unknown) => number;
}

/** Repeats a write after each commit, for as long as its refusal is of a kind that passes within moments. */
export async function retryWrite<T>(write: () => Promise<T>, retry: Retry): Promise<T> {
  const { store, clock, signal, patienceFor } = retry;
  const startedMs = clock.nowMs();
  let waiting: { wakeup: Wakeup; unsubscribe: () => void } | undefined;
  try {
    for (;;) {
      try {
        return await write();
      } catch (error) {
        const patienceMs = error instanceof PassingRefusal ? PATIENCE_MS : (patienceFor?.(error) ?? 0);
        const leftMs = startedMs + patienceMs - clock.nowMs();
        if (patienceMs === 0 || leftMs <= 0) throw error;
        if (waiting && !(await waiting.wakeup.wait(signal, leftMs))) throw error;
        // Most writes succeed at once, so only a refused one subscribes. It then retries at once, as it may have missed a commit.
        const wakeup = new Wakeup(clock);
        waiting ??= { wakeup, unsubscribe: store.subscribe(() => wakeup.notify()) };
      }
    }
  } finally {
    waiting?.unsubscribe();
  }
}
