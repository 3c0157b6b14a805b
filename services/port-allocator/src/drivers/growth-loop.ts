import { type Clock, pause, Wakeup } from '#libs/async';
import { backoffDelayMs, DRIVER_BACKOFF } from '#libs/retry';
import type { Logger } from '#libs/service';
import type { Store, Term, View } from '#libs/store';
import { nameOf } from '../names.js';
import { setStandby } from '../pools/apply-pools.js';
import { planGrowth } from '../pools/growth.js';
import { GROWING_POOLS, POOLS } from '../pools/pool.js';
import { itemKeyOf } from '../pools/slots.js';
import type { DriverSet } from './driver-set.js';

/** In a burst of allocations, the pools are looked at once in this time. */
const INTERVAL_MS = 100;

/**
 * Adds load balancers to the items that may grow, and retires those that have long been empty. It changes only the
 * database, and the drivers follow that, so a crash cannot leave a load balancer that nothing knows of.
 */
export class GrowthLoop {
  /** When each surplus item is due to be retired. A new leader starts these times anew. */
  private dueAtMs = new Map<string, number>();
  /** The pools whose load balancers have been listed in this term. */
  private readonly listed = new Set<string>();

  constructor(
    private readonly drivers: DriverSet,
    private readonly term: Term,
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly coolDownMs: number,
  ) {}

  async run(): Promise<void> {
    const { store, clock, logger } = this;
    const { signal } = this.term;
    const wakeup = new Wakeup(clock);
    // Slots become spare without a commit when their cool-down ends, so the pools are looked at once more by then.
    let cooledAtMs = clock.monotonicMs() + this.coolDownMs;
    const unsubscribe = store.subscribe((_changes, view) => {
      if (growingPoolsIn(view).length === 0) return;
      cooledAtMs = clock.monotonicMs() + this.coolDownMs;
      wakeup.notify();
    });
    let failures = 0;
    let nextMs: number;
    do {
      const pools = await store.peek(growingPoolsIn).catch(() => []);
      const dueAtMs = new Map<string, number>();
      const mayBeCooling = pools.length > 0 && clock.monotonicMs() <= cooledAtMs;
      const results = await Promise.allSettled(pools.map((id) => this.tend(id, dueAtMs)));
      this.dueAtMs = dueAtMs;
      const failure = results.find((result) => result.status === 'rejected');
      if (failure && !signal.aborted) logger.warn({ err: failure.reason }, 'could not grow or shrink a pool');
      failures = failure ? failures + 1 : 0;
      if (pools.length > 0)
        await pause(clock, failure ? backoffDelayMs(DRIVER_BACKOFF, failures) : INTERVAL_MS, signal);
      nextMs = failure
        ? 0
        : Math.min(...dueAtMs.values(), mayBeCooling ? cooledAtMs : Infinity) - clock.monotonicMs();
    } while (await wakeup.wait(signal, nextMs));
    unsubscribe();
  }

  private async tend(id: string, dueAtMs: Map<string, number>): Promise<void> {
    const { store, term } = this;
    const created = new Set(
      this.listed.has(id) ? [] : await this.drivers.listCreated(nameOf(id).namespace, term.signal),
    );
    const changesIn = (view: View): Map<string, boolean> => this.changesFor(view, id, created, dueAtMs);
    // The changes are decided again in the write, because a port may have been taken meanwhile.
    if ((await store.peek(changesIn)).size > 0) await term.write((tx) => setStandby(tx, id, changesIn(tx)));
    this.listed.add(id);
  }

  /** Maps the name of each item that changes to whether it goes on standby. It notes when surplus items are due. */
  private changesFor(
    view: View,
    id: string,
    created: ReadonlySet<string>,
    dueAtMs: Map<string, number>,
  ): Map<string, boolean> {
    const [pool, nowMs] = [view.get(POOLS, id), this.clock.monotonicMs()];
    const time = { nowMs: this.clock.nowMs(), coolDownMs: this.coolDownMs };
    const changes = new Map<string, boolean>();
    for (const base of pool?.items ?? []) {
      if (!pool || !base.growth || base.draining) continue;
      const { activate, surplus } = planGrowth(view, pool, base, base.growth, created, time);
      for (const { name } of activate) changes.set(name, false);
      for (const { name } of surplus) {
        const key = itemKeyOf(id, name);
        const due = this.dueAtMs.get(key) ?? nowMs + base.growth.retireAfterMs;
        if (due <= nowMs) changes.set(name, true);
        else dueAtMs.set(key, due);
      }
    }
    return changes;
  }
}

function growingPoolsIn(view: View): string[] {
  return [...view.index(GROWING_POOLS).get('')];
}
