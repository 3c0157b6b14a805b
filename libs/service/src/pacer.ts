import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 10;

/** A long computation that yields wherever it may be paused. It does nothing until it is run or delegated to. */
export type Work<T = void> = Generator<void, T, void>;

/** Runs work with no pause, for state that others could change or see meanwhile. */
export function runAtOnce<T>(work: Work<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export function* flatMapInSteps<T, U>(items: Iterable<T>, map: (item: T) => readonly U[]): Work<U[]> {
  const mapped: U[] = [];
  for (const item of items) {
    for (const one of map(item)) mapped.push(one);
    yield;
  }
  return mapped;
}

/** Shares one slice of each turn of the event loop among all long jobs, so that health checks get through. */
export class Pacer {
  private slice: { readonly endMs: number; readonly over: Promise<void> } | undefined;

  /** Whether this turn's slice is used up. Loops ask this first, since an await on every item would be slow. */
  isSpent(): boolean {
    const nowMs = performance.now();
    this.slice ??= { endMs: nowMs + SLICE_MS, over: nextTurn().then(() => (this.slice = undefined)) };
    return nowMs > this.slice.endMs;
  }

  /** Resolves in the next turn. Other jobs may use that one up too, so ask `isSpent` again. */
  async rest(signal?: AbortSignal): Promise<void> {
    await this.slice?.over;
    signal?.throwIfAborted();
  }

  async run<T>(work: Work<T>): Promise<T> {
    for (;;) {
      const step = work.next();
      if (step.done) return step.value;
      while (this.isSpent()) await this.rest();
    }
  }

  async each<T>(items: Iterable<T>, work: (item: T) => void): Promise<void> {
    for (const item of items) {
      while (this.isSpent()) await this.rest();
      work(item);
    }
  }
}
