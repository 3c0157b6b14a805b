import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '#libs/async';
import { isKubeStatus, type ReconcileResult } from '#libs/kube';
import { backoffDelayMs, STATUS_CONTENTION_BACKOFF } from '#libs/retry';

interface LastWrite {
  readonly value: unknown;
  /** How many times in a row this value has been written. */
  readonly times: number;
  readonly notAgainBeforeMs: number;
}

/** If the same value must be written again, a replica with other settings is overwriting it, as during a rollout. */
export class Contention {
  private readonly written = new Map<string, LastWrite>();

  constructor(private readonly clock: Clock) {}

  forget(key: string): void {
    this.written.delete(key);
  }

  /** Sends the write, or says how long it must wait. An object that is gone needs no write. */
  async write(
    key: string,
    value: unknown,
    send: () => Promise<unknown>,
  ): Promise<ReconcileResult | undefined> {
    const nowMs = this.clock.nowMs();
    const last = this.written.get(key);
    const { times = 0, notAgainBeforeMs = 0 } = last && isDeepStrictEqual(last.value, value) ? last : {};
    if (nowMs < notAgainBeforeMs) return { requeueAfterMs: notAgainBeforeMs - nowMs };
    try {
      await send();
    } catch (error) {
      if (isKubeStatus(error, 404)) return undefined;
      throw error;
    }
    const delayMs = backoffDelayMs(STATUS_CONTENTION_BACKOFF, times);
    this.written.set(key, { value, times: times + 1, notAgainBeforeMs: nowMs + delayMs });
    return undefined;
  }
}
