// Shares the event loop among the reads of thousands of targets.
import { setImmediate } from 'node:timers/promises';
import PQueue from 'p-queue';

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
  await admissions.add(() => inTurn(() => undefined, signal), { priority: work === 'inflate' ? 1 : 0 });
}
