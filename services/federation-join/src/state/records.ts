import type { Clock } from '#libs/retry';
import { FleetError, type Logger } from '#libs/service';
import { changesOf, lead, type Row, type Store, type Table } from '#libs/store';
import type { Reach } from '../neuvector/lockout.js';

const keyOf = (table: Table, id: string): string => `${table.name}/${id}`;

/**
 * The little that this service remembers. The controller holds the truth, so metrics carry on from memory when
 * there is no database or it fails; a decision is told how far its result will reach.
 */
export class Records {
  /** Rows that no database has taken, by table and id. They are saved with their next update. */
  private readonly unsaved = new Map<string, { row: Row; cause: FleetError | undefined }>();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store | undefined,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  async get<R extends Row>(table: Table<R>, id: string): Promise<R | undefined> {
    const stored = await this.store?.peek((view) => view.get(table, id));
    return this.unsavedRow(table, id) ?? stored;
  }

  async update<R extends Row, Decided extends { readonly row: R }>(
    table: Table<R>,
    id: string,
    decide: (row: R | undefined, reach: Reach) => Decided,
  ): Promise<Decided> {
    const { store } = this;
    let cause: FleetError | undefined;
    const saved = await store
      ?.write((tx) => {
        const decided = decide(
          this.unsavedRow(table, id) ?? tx.get(table, id),
          store.shared ? 'replicas' : 'restarts',
        );
        tx.put(table, decided.row);
        return decided;
      })
      .catch((error: unknown) => {
        // The store has logged its outage.
        if (!(error instanceof FleetError)) throw error;
        cause = error;
      });
    if (saved) {
      this.unsaved.delete(keyOf(table, id));
      return saved;
    }
    const stored = await this.get(table, id);
    const decided = decide(this.unsavedRow(table, id) ?? stored, 'process');
    this.unsaved.set(keyOf(table, id), { row: decided.row, cause });
    return decided;
  }

  /** Why the database has not taken the row's last update. Undefined if it has, or if there is none. */
  whyUnsaved(table: Table, id: string): FleetError | undefined {
    return this.unsaved.get(keyOf(table, id))?.cause;
  }

  /** Throws while a shared database does not answer, as other replicas would not learn of a change. */
  async requireDatabase(): Promise<void> {
    await this.store?.read(() => undefined);
  }

  /** Tells of each stored change to the row, whichever replica made it. */
  watch<R extends Row>(table: Table<R>, id: string, listener: (row: R, before: R | undefined) => void): void {
    this.store?.subscribe((changes) => {
      for (const { before, after } of changesOf(table, changes))
        if (after?.id === id) listener(after, before);
    });
  }

  /** Runs `work` while no other caller does, in this replica or another. */
  exclusively<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    const result = this.turn.then(() => this.underLease(work, signal));
    this.turn = result.catch(() => undefined);
    return result;
  }

  private async underLease<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const { store, clock, logger } = this;
    if (!store) return work(signal);
    let done: { result: T } | undefined;
    await lead(store, 'join', async (term) => void (done ??= { result: await work(term.signal) }), {
      clock,
      logger,
      signal,
    });
    if (!done) throw signal.reason;
    return done.result;
  }

  private unsavedRow<R extends Row>(table: Table<R>, id: string): R | undefined {
    return this.unsaved.get(keyOf(table, id))?.row as R | undefined;
  }
}
