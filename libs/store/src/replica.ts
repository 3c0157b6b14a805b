import { forEachYielding } from '#libs/async';
import { causesOf } from '#libs/retry';
import { FleetError, messageOf } from '#libs/service';
import { LEASES_MAPPING } from './bookkeeping/lease.entity.js';
import { cannotOpen, databaseUnavailable } from './errors.js';
import { MemoryState } from './memory/state.js';
import { type Change, checkStorable, netChanges, type Row, type Table } from './memory/table.js';
import { modelOf, type Schema } from './schema.js';
import { connect, migrate } from './sql/connect.js';
import type { Database, DatabaseListener, Location } from './sql/database.js';
import { type LoggedChange, type Position, Session } from './sql/session.js';
import { SqlTable } from './sql/sql-table.js';

/** Memory's copy of the database, and the ways to keep the two equal. The store calls one method at a time. */
export class Replica {
  readonly state: MemoryState;
  /** The last commit that memory holds. Its revision is -1 before the first load. */
  position: Position = { revision: -1, stamp: '' };
  /** Called after each commit that changed memory, whichever replica made the commit. */
  onCommit: ((changes: readonly Change[]) => void) | undefined;
  /** When a write of any replica was last seen to keep the others waiting, by `performance.now()`. */
  longWriteAtMs = -Infinity;
  private readonly tables: readonly SqlTable[];

  private constructor(
    readonly database: Database,
    { tables = [], indexes }: Schema,
  ) {
    const mappings = [...tables, LEASES_MAPPING];
    this.tables = mappings.map((mapping) => new SqlTable(database, mapping));
    const converters = new Map(mappings.map(({ table, converter }) => [table, converter]));
    this.state = new MemoryState(modelOf({ tables: mappings, indexes }), (table, row) =>
      checkStorable(converters.get(table)?.toEntity(row) ?? row),
    );
  }

  /** Connects, migrates and loads. */
  static async open(
    location: Location,
    schema: Schema,
    onTime: DatabaseListener['onTime'],
  ): Promise<Replica> {
    const database = await connect(location, schema);
    try {
      await migrate(database);
      await database.readClock(onTime);
      const replica = new Replica(database, schema);
      await replica.load();
      return replica;
    } catch (error) {
      await database.close();
      if (error instanceof FleetError && error.reason === 'CANNOT_OPEN_DATABASE') throw error;
      const where = 'url' in location ? 'the database of --database-url' : location.file;
      const cause = messageOf(causesOf(error).at(-1));
      const advice = 'Nothing was overwritten; check it, or restore a backup.';
      throw cannotOpen(`Cannot read ${where}: ${cause}. ${advice}`, error);
    }
  }

  /** Brings memory up to every commit that was acknowledged before this call. */
  async refresh(): Promise<void> {
    await this.withSession(async (session) => {
      if (await this.replayLog(session, await session.latest())) return;
      await this.reload(session, await session.beginSnapshot());
      await session.commit();
    });
  }

  /** Locks the revision row, catches up, lets `decide` change memory, and stores the changes. A failure undoes them. */
  async commit(decide: () => Promise<void>, logLength: number): Promise<void> {
    const { position, changes } = await this.withSession(async (session) => {
      const latest = await session.beginWrite();
      if (!(await this.replayLog(session, latest))) await this.reload(session, latest);
      await session.withHeartbeat(decide);
      const net = netChanges(this.state.unsettled());
      const saved = net.length > 0 ? await session.save(latest, net, logLength) : latest;
      // A commit that reports an error may still have happened. Memory is rolled back either way, and the next
      // transaction learns the truth from the revision row.
      await session.commit();
      return { position: saved, changes: net };
    });
    this.advanceTo(position, changes);
  }

  eraseHistory(): Promise<void> {
    return this.withSession((session) => session.eraseHistory());
  }

  /** Fills the empty memory. Nobody reads it yet and a failure discards it, so no record of the changes is kept. */
  private async load(): Promise<void> {
    const { state } = this;
    await this.withSession(async (session) => {
      this.position = await session.beginSnapshot();
      for (const sqlTable of this.tables)
        await session.forEachEntity(sqlTable, (entity) =>
          state.load(sqlTable.table, sqlTable.toRow(entity, state)),
        );
      await session.commit();
    });
  }

  private async withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    if (this.database.isUnresponsive())
      throw databaseUnavailable(new Error('the server leaves pings unanswered'));
    const runner = this.database.dataSource.createQueryRunner();
    try {
      return await work(
        new Session(this.database, runner, this.tables, () => (this.longWriteAtMs = performance.now())),
      );
    } catch (error) {
      this.state.rollBack();
      const failure = error instanceof FleetError ? error : this.database.translate(error);
      await this.database.rollBack(runner, failure);
      throw failure;
    } finally {
      await runner.release();
    }
  }

  /** Returns false if the log cannot lead memory to `latest`: it was trimmed, or the database has lost commits. */
  private async replayLog(session: Session, latest: Position): Promise<boolean> {
    if (latest.revision <= this.position.revision) return latest.stamp === this.position.stamp;
    while (this.position.revision < latest.revision) {
      const commits = await session.commitsAfter(this.position.revision);
      if (commits[0]?.parent !== this.position.stamp) return false;
      await session.withHeartbeat(async () => {
        for (const { revision, stamp, changes } of commits) {
          await forEachYielding(JSON.parse(changes) as LoggedChange[], (change) => this.replayChange(change));
          this.advanceTo({ revision, stamp }, netChanges(this.state.unsettled()));
        }
      });
    }
    return true;
  }

  private replayChange([tableName, entityId, entity]: LoggedChange): void {
    const sqlTable = this.tables.find(({ name }) => name === tableName);
    // During a rolling upgrade, a newer replica may write tables that this replica does not have.
    if (!sqlTable) return;
    const row = this.state.get(sqlTable.table, sqlTable.toRowId(entityId));
    if (entity) return this.state.put(sqlTable.table, sqlTable.toLoggedRow(entity, row, this.state));
    // The row stays if the same commit has already stored it under another entity ID.
    if (row && sqlTable.toEntity(row).id === entityId) this.state.delete(sqlTable.table, row.id);
  }

  /** Reads every table, and applies the differences as one commit, so that watchers miss nothing. */
  private async reload(session: Session, position: Position): Promise<void> {
    const { state } = this;
    // Memory changes only after the last query, so that `peek` still answers if the database hangs.
    const [deletions, puts]: [[Table, string][], [Table, Row][]] = [[], []];
    for (const sqlTable of this.tables) {
      const { table } = sqlTable;
      const unseenIds = new Set<string>();
      await session.withHeartbeat(() => forEachYielding(state.rows(table), ({ id }) => unseenIds.add(id)));
      await session.forEachEntity(sqlTable, (entity) => {
        const row = sqlTable.toRow(entity, state);
        const inMemory = state.get(table, row.id);
        unseenIds.delete(row.id);
        if (!inMemory || !sqlTable.areStoredAlike(inMemory, row)) puts.push([table, row]);
      });
      for (const id of unseenIds) deletions.push([table, id]);
    }
    await session.withHeartbeat(async () => {
      await forEachYielding(deletions, ([table, id]) => state.delete(table, id));
      await forEachYielding(puts, ([table, row]) => state.put(table, row));
    });
    this.advanceTo(position, state.unsettled());
  }

  private advanceTo(position: Position, changes: readonly Change[]): void {
    this.state.settle();
    this.position = position;
    if (changes.length > 0) this.onCommit?.(changes);
  }
}
