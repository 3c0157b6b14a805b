import type { ListenerFailure, Wanted } from '../driver.js';
import {
  type Cloud,
  failuresAt,
  type Forward,
  needsSpares,
  type Plan,
  planChanges,
  type Present,
  type Span,
} from './plan.js';

/** One call of `sync`: its plan, and what has gone wrong so far. */
export class Pass<P extends Present> {
  readonly plan: Plan<P>;
  readonly failures: ListenerFailure[] = [];
  readonly needsFullPass: boolean;

  constructor(
    private readonly wanted: Wanted,
    forwards: readonly Forward[],
    listeners: readonly P[],
    cloud: Cloud<P>,
  ) {
    this.plan = planChanges(wanted, forwards, listeners, cloud);
    this.needsFullPass = wanted.ports !== 'all' && needsSpares(this.plan, listeners, cloud.quota);
    for (const { forward, by } of this.plan.blocked) {
      const whose =
        by.mark === 'bcs' ? 'which BCS made for a pool that was not adopted' : 'which is not ours';
      this.fail(
        forward,
        `Port ${by.port} has the listener ${by.id}, ${whose}. Delete it, or keep the pool's range clear of it.`,
      );
    }
  }

  fail(span: Span, message: string): void {
    this.failures.push(...failuresAt(span, this.wanted.ranges, message));
  }
}
