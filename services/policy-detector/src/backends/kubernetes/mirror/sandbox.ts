import PQueue from 'p-queue';
import { forEachYielding } from '#libs/async';
import { MemoryState, type Table, type Transaction } from '#libs/store';
import { MODEL } from '../../../core/model/tables.js';
import type { Mirror } from './mirror.js';

/**
 * A copy of the mirror on which drafts are worked out, one at a time. A long draft must yield for health checks, and
 * on the mirror itself the loops would then act on its rows. The copy shares the mirror's rows. It is made when
 * first needed, and then follows the mirror between drafts, so that a preview does not start with a backlog.
 */
export class DraftSandbox {
  private readonly copy = new MemoryState(MODEL);
  /** The IDs of the rows in which the copy differs from the mirror. */
  private outdated: ReadonlyMap<Table, Set<string>> | undefined;
  private isDrafting = false;
  private readonly queue = new PQueue({ concurrency: 1 });

  constructor(private readonly mirror: Pick<Mirror, 'state' | 'subscribe'>) {}

  /** `attempt` starts at a moment when the copy equals the mirror. What it writes is thrown away. */
  run<T>(attempt: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.queue.add(async () => {
      const outdated = (this.outdated ??= this.follow());
      while ([...outdated.values()].some(({ size }) => size > 0)) await this.catchUp(outdated);
      this.isDrafting = true;
      try {
        return await attempt(this.copy);
      } finally {
        await forEachYielding([...this.copy.unsettled().keys()].reverse(), (mark) =>
          this.copy.rollBack(mark),
        );
        this.isDrafting = false;
      }
    });
  }

  private async catchUp(outdated: ReadonlyMap<Table, Set<string>>): Promise<void> {
    for (const [table, ids] of outdated) await forEachYielding(ids, (id) => this.copyRow(table, id));
  }

  private copyRow(table: Table, id: string): void {
    this.copy.set(table, id, this.mirror.state.get(table, id));
    this.copy.settle();
    this.outdated?.get(table)?.delete(id);
  }

  private follow(): ReadonlyMap<Table, Set<string>> {
    const idsIn = (table: Table): Set<string> =>
      new Set(Array.from(this.mirror.state.rows(table), ({ id }) => id));
    const outdated = new Map(MODEL.tables.map((table) => [table, idsIn(table)]));
    this.mirror.subscribe((changes) => {
      for (const { table, id } of changes) {
        if (this.isDrafting) outdated.get(table)?.add(id);
        else this.copyRow(table, id);
      }
    });
    return outdated;
  }
}
