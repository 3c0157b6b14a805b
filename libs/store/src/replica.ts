import { setImmediate as nextTurn } from 'node:timers/promises';
import { FleetError } from '#libs/service';
import { databaseUnavailable } from './errors.js';
import type { MemoryState } from './memory/state.js';
import { type Change, netChanges, type Row, type Table } from './memory/table.js';
import type { Schema } from './schema.js';
import type { Database } from './sql/database.js';
import { type LoggedCommit, type Position, Session } from './sql/session.js';

const ROWS_PER_TURN = 2000;

/** Memory's copy of the database, and the ways to keep the two equal. The store calls one method at a time. */
export class Replica {
  /** The last commit that memory holds; its revision is -1 before the first load. */
  position: Position = { revision: -1, stamp: '' };
  private readonly tablesByName: ReadonlyMap<string, Table>;

  constructor(
    private readonly database: Database,
    private readonly schema: Schema,
    private readonly state: MemoryState,
    private readonly logLength: number,
    private readonly publish: (changes: readonly Change[]) => void,
  ) {
    this.tablesByName = new Map(schema.tables.map((table) => [table.name, table]));
  }

  /** Brings memory up to every commit that was acknowledged before this call. */
  async refresh(): Promise<void> {
    await this.withSession(async (session) => {
      if (await this.replayLog(session, await session.latest())) return;
      await this.reload(session, await session.beginSnapshot());
      await session.commit();
    });
  }

  /** Locks the revision row, catches up, lets `decide` change memory, and stores that. A failure undoes it. */
  async commit(decide: () => Promise<void>): Promise<void> {
    const { position, changes } = await this.withSession(async (session) => {
      const latest = await session.beginWrite();
      if (!(await this.replayLog(session, latest))) await this.reload(session, latest);
      await decide();
      const net = netChanges(this.state.unsettled());
      const saved = net.length > 0 ? await session.save(latest, net, this.logLength) : latest;
      // If this fails, it may still have happened. Memory is undone either way, and the revision row then tells.
      await session.commit();
      return { position: saved, changes: net };
    });
    this.settle(position, changes);
  }

  private async withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    if (this.database.isSilent()) throw databaseUnavailable(new Error('the server leaves pings unanswered'));
    const runner = this.database.dataSource.createQueryRunner();
    try {
      return await work(new Session(this.database, runner, this.schema.prefix));
    } catch (error) {
      this.state.rollBack();
      const failure = error instanceof FleetError ? error : this.database.translate(error);
      await this.database.abandon(runner, failure);
      throw failure;
    } finally {
      await runner.release();
    }
  }

  /** False if the log cannot lead memory to `latest`: it was trimmed, or the database has lost commits. */
  private async replayLog(session: Session, latest: Position): Promise<boolean> {
    if (this.position.revision < 0) return false;
    if (latest.revision <= this.position.revision) return latest.stamp === this.position.stamp;
    while (this.position.revision < latest.revision) {
      const commits = await session.commitsAfter(this.position.revision);
      if (commits[0]?.parent !== this.position.stamp) return false;
      for (const commit of commits) await this.replay(commit);
    }
    return true;
  }

  private async replay({ revision, stamp, changes }: LoggedCommit): Promise<void> {
    for (const [position, [tableName, id, row]] of changes.entries()) {
      // During a rolling upgrade, a newer replica may write tables that this one does not have.
      const table = this.tablesByName.get(tableName);
      if (table) this.state.set(table, id, row ? withEveryColumn(table, row) : undefined);
      if (position % ROWS_PER_TURN === ROWS_PER_TURN - 1) await nextTurn();
    }
    this.settle({ revision, stamp }, this.state.unsettled());
  }

  /** Reads every table, and applies the differences as one commit, so that watchers miss nothing. */
  private async reload(session: Session, position: Position): Promise<void> {
    const loaded = new Map<Table, Row[]>();
    for (const table of this.schema.tables) {
      const rows: Row[] = [];
      for await (const page of session.pagesOf(table)) {
        rows.push(...page);
        // SQLite answers without yielding, and probes must be served meanwhile.
        await nextTurn();
      }
      loaded.set(table, rows);
    }
    for (const [table, rows] of loaded) this.deleteAllBut(table, rows);
    for (const [table, rows] of loaded) await this.putAll(table, rows);
    this.settle(position, this.state.unsettled());
  }

  private deleteAllBut(table: Table, kept: readonly Row[]): void {
    if (this.state.count(table) === 0) return;
    const ids = new Set(kept.map(({ id }) => id));
    for (const { id } of this.state.rows(table)) if (!ids.has(id)) this.state.delete(table, id);
  }

  private async putAll(table: Table, rows: readonly Row[]): Promise<void> {
    for (const [position, row] of rows.entries()) {
      const held = this.state.get(table, row.id);
      if (!held || !sameRow(table, held, row)) this.state.put(table, row);
      if (position % ROWS_PER_TURN === ROWS_PER_TURN - 1) await nextTurn();
    }
  }

  private settle(position: Position, changes: readonly Change[]): void {
    this.state.settle();
    this.position = position;
    if (changes.length > 0) this.publish(changes);
  }
}

/** A replica of an older release logs rows without the newer columns, which the database has as null. */
function withEveryColumn(table: Table, row: Row): Row {
  const missing = Object.keys(table.columns).filter((field) => !(field in row));
  return missing.length === 0
    ? row
    : { ...row, ...Object.fromEntries(missing.map((field) => [field, null])) };
}

function sameRow(table: Table, a: Row, b: Row): boolean {
  const textOf = (row: Row): string =>
    JSON.stringify(Object.keys(table.columns).map((field) => row[field as 'id']));
  return textOf(a) === textOf(b);
}
