import { setMaxListeners } from 'node:events';
import { Injectable } from '@nestjs/common';
import { Clock, pause, unlessAborted, whenAborted } from '#libs/async';
import { FleetError } from '#libs/service';

const MAX_WAIT_MS = 3000;

/** Holds allocation back after a start, while the database may lack the ports of live pods. It is open by default. */
@Injectable()
export class AllocationBarrier {
  /** Why the barrier is closed, or undefined if it is open. */
  obstacle: string | undefined;
  private readonly opened = new AbortController();

  constructor(private readonly clock: Clock) {
    setMaxListeners(0, this.opened.signal);
  }

  /** Closes the barrier, or changes the reason. It has no effect once `open` has been called. */
  close(obstacle: string): void {
    if (!this.opened.signal.aborted) this.obstacle = obstacle;
  }

  open(): void {
    this.obstacle = undefined;
    this.opened.abort();
  }

  async whenOpen(signal: AbortSignal): Promise<void> {
    if (this.obstacle !== undefined) await unlessAborted(whenAborted(this.opened.signal), signal);
  }

  /** The barrier usually opens within moments of a start. If it does not, this throws UNAVAILABLE. */
  async waitUntilOpen(): Promise<void> {
    if (this.obstacle !== undefined) await pause(this.clock, MAX_WAIT_MS, this.opened.signal);
    if (this.obstacle === undefined) return;
    const message = `No ports are given out yet: ${this.obstacle}`;
    throw new FleetError('UNAVAILABLE', 'CLUSTER_NOT_COMPARED', message);
  }
}
