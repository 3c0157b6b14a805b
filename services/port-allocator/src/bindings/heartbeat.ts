import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Clock, pause, Wakeup } from '#libs/async';
import { BackgroundTasks } from '#libs/service/nest';
import { Store } from '#libs/store';
import { AllocationBarrier } from './allocation-barrier.js';
import { HEARTBEAT_MS, needsHeartbeat, noteAlive } from './uptime.js';

/** Keeps the clock of deadlines running for as long as this replica can serve callers. */
@Injectable()
export class Heartbeat implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly barrier: AllocationBarrier,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
  ) {}

  onApplicationBootstrap(): void {
    this.tasks.runOnceStarted('heartbeat', (signal) => this.run(signal));
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { store, clock } = this;
    await this.barrier.whenOpen(signal);
    const wakeup = new Wakeup(clock);
    const unsubscribe = store.subscribe(() => wakeup.notify());
    try {
      do {
        while (await store.peek(needsHeartbeat)) {
          // The store has logged a failure, and the next heartbeat that succeeds records the outage.
          await store.write((tx) => noteAlive(tx, clock.nowMs())).catch(() => undefined);
          if (!(await pause(clock, HEARTBEAT_MS, signal))) return;
        }
      } while (await wakeup.wait(signal));
    } finally {
      unsubscribe();
    }
  }
}
