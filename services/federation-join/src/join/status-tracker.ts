import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Clock } from '#libs/async';
import { WatchQueue } from '#libs/service';
import type { AttemptResult } from './failure.js';
import { JoinMetrics } from './join-metrics.js';
import { NO_ERROR, type Status } from './status.js';

/** Holds the join's status, sends each change to its watchers, and exports the join's metrics. */
@Injectable()
export class StatusTracker {
  /** Change the status only through `update`. */
  status: Status;
  private readonly watchers = new Set<WatchQueue<Status>>();
  private readonly metrics: JoinMetrics;

  constructor(
    private readonly clock: Clock,
    registry: Registry,
  ) {
    this.status = {
      state: 'idle',
      controller: '',
      storeId: '',
      isRequested: false,
      hasExpectedStores: false,
      clusterName: '',
      attempts: 0,
      maxAttempts: 0,
      ...NO_ERROR,
      nextAttemptMs: 0,
      changedAtMs: clock.nowMs(),
      membership: undefined,
      login: 'untried',
    };
    this.metrics = new JoinMetrics(registry, () => this.status);
  }

  update(change: Partial<Status>): void {
    const next = { ...this.status, ...change };
    if (isDeepStrictEqual(next, this.status)) return;
    if (next.errorReason !== '' && next.errorReason !== this.status.errorReason)
      this.metrics.noteFailure(next.errorReason, this.clock.nowMs());
    this.status = next.state === this.status.state ? next : { ...next, changedAtMs: this.clock.nowMs() };
    for (const watcher of this.watchers) watcher.push([this.status]);
  }

  countAttempt(attempt: AttemptResult): void {
    const reason = attempt.kind === 'failed' ? attempt.failure.reason : undefined;
    if (reason) this.metrics.noteFailure(reason, this.clock.nowMs());
    this.metrics.countAttempt(reason ?? attempt.kind);
  }

  async *watch(signal: AbortSignal): AsyncGenerator<Status, void> {
    const queue = new WatchQueue<Status>();
    queue.push([this.status]);
    this.watchers.add(queue);
    try {
      yield* queue.events(signal);
    } finally {
      this.watchers.delete(queue);
      queue.close();
    }
  }
}
