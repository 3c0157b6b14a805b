// Shares the event loop among the reads of thousands of targets.
import { setImmediate } from 'node:timers/promises';
import PQueue from 'p-queue';

/** This many reads fit in memory together, and pacing them would only cost time. */
const MAX_UNPACED_READS = 32;

let readsInProgress = 0;
const steps = new PQueue({ concurrency: 1 });
const admissions = new PQueue({ concurrency: 1 });

/** Runs one step in each pass of the event loop. Otherwise one pass could parse a chunk of each of 1,000 targets. */
export function inTurn<T>(step: () => T, signal?: AbortSignal): Promise<T> {
  return steps.add(async () => {
    if (!signal?.aborted) await setImmediate();
    signal?.throwIfAborted();
    return step();
  });
}

/**
 * Waits for leave to begin work that takes memory. One caller is admitted in each round of the pages that are being
 * parsed, so work begins no faster than it ends. A target that hangs has no steps, and so delays nobody.
 */
export async function admitted(work: 'request' | 'inflate', signal?: AbortSignal): Promise<void> {
  if (readsInProgress <= MAX_UNPACED_READS) return;
  await admissions.add(() => inTurn(() => undefined, signal), { priority: work === 'inflate' ? 1 : 0 });
}

/** Runs the read of one instance, once it is admitted. */
export async function paced<T>(read: () => Promise<T>, signal: AbortSignal): Promise<T> {
  readsInProgress++;
  try {
    await admitted('request', signal);
    return await read();
  } finally {
    readsInProgress--;
  }
}
