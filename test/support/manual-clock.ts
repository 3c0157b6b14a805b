import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

/** A Clock that moves only when told to. */
export class ManualClock {
  private sleepers = new Set<{ dueMs: number; wake: () => void }>();

  constructor(private currentMs = Date.UTC(2027, 0, 1)) {}

  /** How far the time of day has been set forward or back. */
  steppedMs = 0;

  nowMs() {
    return this.currentMs + this.steppedMs;
  }

  monotonicMs() {
    return this.currentMs;
  }

  sleep(ms: number, signal?: AbortSignal) {
    return new Promise<void>((resolve, reject) => {
      if (signal?.aborted) return reject(signal.reason);
      if (ms <= 0) return void setImmediate(resolve);
      const abort = () => {
        this.sleepers.delete(sleeper);
        reject(signal?.reason);
      };
      const wake = () => {
        signal?.removeEventListener('abort', abort);
        resolve();
      };
      const sleeper = { dueMs: this.currentMs + ms, wake };
      this.sleepers.add(sleeper);
      signal?.addEventListener('abort', abort, { once: true });
    });
  }

  /** How long each sleeper still has, soonest first. */
  get pendingMs() {
    return [...this.sleepers].map(({ dueMs }) => dueMs - this.currentMs).sort((a, b) => a - b);
  }

  /** Moves time on at once, and then wakes every sleeper that is due. No time passes while they work. */
  jump(ms: number) {
    this.currentMs += ms;
    for (const sleeper of [...this.sleepers].filter(({ dueMs }) => dueMs <= this.currentMs)) {
      this.sleepers.delete(sleeper);
      sleeper.wake();
    }
  }

  /**
   * Moves time on, and wakes the sleepers in order. Woken code gets one pass of the event loop to sleep again. For code
   * that does I/O first, wait until `pendingMs` shows its sleep before calling this.
   */
  async advance(ms: number) {
    const endMs = this.currentMs + ms;
    for (;;) {
      await yieldToEventLoop();
      const [next] = [...this.sleepers].sort((a, b) => a.dueMs - b.dueMs);
      if (!next || next.dueMs > endMs) break;
      this.sleepers.delete(next);
      this.currentMs = next.dueMs;
      next.wake();
    }
    this.currentMs = endMs;
  }
}
