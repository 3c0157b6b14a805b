import { randomBytes } from 'node:crypto';
import { Module, type OnModuleInit } from '@nestjs/common';
import { Clock } from '#libs/async';
import { InjectSettings } from '#libs/service/nest';
import { Store } from '#libs/store';
import { StoreModule } from '#libs/store/nest';
import type { Settings } from '../settings.js';
import { HISTORY_MAPPINGS } from './history.entity.js';
import { forgetAll, HISTORY_IN_ORDER, recordHistory, trim } from './history.js';
import { beginRun, recordRevisions, REMOVALS_IN_ORDER } from './journal.js';

export const HISTORY_FEATURE = { tables: HISTORY_MAPPINGS, indexes: [HISTORY_IN_ORDER, REMOVALS_IN_ORDER] };

/** Adds to every commit what the history and resumed watches need, so that no decision has to remember to. */
@Module({ imports: [StoreModule.forFeature(HISTORY_FEATURE)] })
export class HistoryModule implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  async onModuleInit(): Promise<void> {
    const { store, clock, settings } = this;
    // The store logs a failure to write. A full disk must not stop the start, as reads still work then.
    if (settings.historySize === 0) return store.write(forgetAll).catch(() => undefined);
    store.addTrigger((tx, changes, revision) => {
      recordRevisions(tx, changes, revision);
      recordHistory(tx, changes, revision, clock.nowMs());
      trim(tx, settings.historySize);
    });
    const id = randomBytes(6).toString('base64url');
    await store
      .write((tx) => beginRun(tx, { id, from: store.revision }, clock.nowMs()))
      .catch(() => undefined);
  }
}
