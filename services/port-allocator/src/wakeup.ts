import { type Clock, pause } from '#libs/retry';

/** Lets a loop sleep until there is work. A ring while the loop is busy ends its next wait at once. */
export class Wakeup {
  private rung = false;
  private wake: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {}

  ring(): void {
    this.rung = true;
    this.wake?.();
  }

  /** Waits for a ring or the timeout, and says whether the loop should go on. */
  async wait(timeoutMs = Infinity): Promise<boolean> {
    if (!this.rung && !this.signal.aborted) {
      const timer = Number.isFinite(timeoutMs) ? new AbortController() : undefined;
      const ring = (): void => this.ring();
      this.signal.addEventListener('abort', ring);
      if (timer) void pause(this.clock, timeoutMs, timer.signal).then((elapsed) => elapsed && ring());
      await new Promise<void>((resolve) => (this.wake = resolve));
      this.signal.removeEventListener('abort', ring);
      timer?.abort();
    }
    this.rung = false;
    this.wake = undefined;
    return !this.signal.aborted;
  }
}
