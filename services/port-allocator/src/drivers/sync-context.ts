import type { Backoff, Clock } from '#libs/retry';
import type { Logger } from '#libs/service';
import type { Store, Term } from '#libs/store';
import type { DriverMetrics } from '../metrics.js';

export const DRIVER_BACKOFF: Backoff = { initialMs: 200, maxMs: 30_000, jitter: 0.2 };

export interface SyncContext {
  readonly store: Store;
  readonly term: Term;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly metrics: DriverMetrics;
}
