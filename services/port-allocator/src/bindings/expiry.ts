import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Clock, unlessAborted, Wakeup, whenAborted } from '#libs/async';
import { Readiness } from '#libs/service/nest';
import { changesOf, Store, type Term } from '#libs/store';
import { LeaderElection } from '#libs/store/nest';
import type { Origin } from '../names.js';
import { AllocationBarrier } from './allocation-barrier.js';
import { type Binding, BINDINGS, expiringBindings } from './binding.js';
import { dueBindings, expireIfDue } from './lifecycle.js';
import { noteAlive, timeOfDayAt } from './uptime.js';

const BATCH = 500;

/** Ends times to live and keep windows. It handles the API's bindings itself; a cluster's need a check of the pods. */
@Injectable()
export class BindingExpiry implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly leader: LeaderElection,
    private readonly barrier: AllocationBarrier,
    private readonly readiness: Readiness,
    private readonly clock: Clock,
  ) {}

  onApplicationBootstrap(): void {
    this.leader.run('expiry', (term) =>
      this.watch('api', term.signal, (due) => this.expireApiBindings(term, due)),
    );
  }

  /** Calls `expire` with one origin's bindings as they fall due. `expire` must leave none of them due, or throw. */
  async watch(
    origin: Origin,
    signal: AbortSignal,
    expire: (due: readonly Binding[]) => Promise<void>,
  ): Promise<void> {
    const { store, clock } = this;
    // Nothing expires before its holder has a way to renew it.
    await unlessAborted(whenAborted(this.readiness.started), signal);
    await this.barrier.whenOpen(signal);
    const wakeup = new Wakeup(clock);
    let nextMs = Infinity;
    const unsubscribe = store.subscribe((changes, view) => {
      const isSooner = (binding: Binding | undefined): boolean =>
        binding?.origin === origin && timeOfDayAt(view, binding.phase.expiresAtMs ?? Infinity) < nextMs;
      if (changesOf(BINDINGS, changes).some(({ after }) => isSooner(after))) wakeup.notify();
    });
    try {
      do {
        const due = await store.peek((view) => {
          const [first] = expiringBindings(view, origin);
          nextMs = timeOfDayAt(view, first?.phase.expiresAtMs ?? Infinity);
          return dueBindings(view, origin, clock.nowMs(), BATCH);
        });
        if (due.length > 0) await expire(due);
      } while (await wakeup.wait(signal, nextMs - clock.nowMs()));
    } finally {
      unsubscribe();
    }
  }

  private expireApiBindings(term: Term, due: readonly Binding[]): Promise<void> {
    return term.write((tx) => {
      const nowMs = noteAlive(tx, this.clock.nowMs());
      for (const { id } of due) {
        const binding = tx.get(BINDINGS, id);
        if (binding?.origin === 'api') expireIfDue(tx, binding, nowMs);
      }
    });
  }
}
