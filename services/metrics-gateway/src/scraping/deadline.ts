import { setMaxListeners } from 'node:events';
import type { Clock } from '#libs/async';
import { ScrapeFailure } from '../exposition/failure.js';
import type { WireFormat } from '../exposition/formats.js';

const SHORTEST_MARGIN_MS = 250;
/** What merging and sending the page of a small target takes on a slow machine. */
const MARGIN_PER_TARGET_MS = { text: 0.75, openmetrics: 0.75, protobuf: 1 };
const LARGEST_MARGIN_SHARE = 0.3;

/** Without a reason, each abort would make an exception with a stack trace, thousands of times in a scrape. */
const ENDED = new Error('The work is over.');

/** How much of a caller's timeout the sources get. The rest is for merging and sending. */
export function scrapeTimeMs(callerTimeoutMs: number, targets = 1, format: WireFormat = 'text'): number {
  if (callerTimeoutMs === Infinity) return Infinity;
  const marginMs = Math.max(
    callerTimeoutMs / 10,
    Math.min(SHORTEST_MARGIN_MS, callerTimeoutMs / 4),
    Math.min(targets * MARGIN_PER_TARGET_MS[format], callerTimeoutMs * LARGEST_MARGIN_SHARE),
  );
  return callerTimeoutMs - marginMs;
}

/** A time limit on work that may ignore a signal, such as a DNS lookup. */
export class Deadline {
  readonly signal: AbortSignal;
  readonly endMs: number;
  private readonly controller = new AbortController();
  private readonly passed: Promise<never>;

  constructor(
    private readonly clock: Clock,
    readonly timeoutMs: number,
  ) {
    this.signal = this.controller.signal;
    setMaxListeners(0, this.signal);
    this.endMs = clock.nowMs() + timeoutMs;
    this.passed = clock.sleep(timeoutMs, this.signal).then(() => {
      throw new ScrapeFailure('TIMEOUT', `no full answer within ${Math.round(timeoutMs)} ms`);
    });
    this.passed.catch(() => undefined);
  }

  get leftMs(): number {
    return Math.max(1, this.endMs - this.clock.nowMs());
  }

  race<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.passed]);
  }

  /** Aborts the signal, which closes whatever is still open. */
  end(): void {
    this.controller.abort(ENDED);
  }
}
