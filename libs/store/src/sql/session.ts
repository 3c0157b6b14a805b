import { randomUUID } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { LessThanOrEqual, MoreThan, type QueryRunner } from 'typeorm';
import { forEachYielding } from '#libs/async';
import { ChangeLogEntity } from '../bookkeeping/change-log.entity.js';
import { RevisionEntity } from '../bookkeeping/revision.entity.js';
import { databaseUnavailable } from '../errors.js';
import { type Change, changesOf, type Row } from '../memory/table.js';
import type { Database } from './database.js';
import type { NewerColumns, SqlTable } from './sql-table.js';

const ROWS_PER_STATEMENT = 2000;
/** A row may be large until it is converted, so few are read at a time. */
const ROWS_PER_READ = 500;
const HEARTBEAT_MS = 1000;
const COMMITS_PER_READ = 200;
const TRIM_EVERY = 64;

/** What a commit did to one entity: its table, its ID, and its new values, or null if it was deleted. */
export type LoggedChange = readonly [table: string, id: string, entity: Row | null];

/** A commit's place in history. After a restore or a failover, revisions are used again, but stamps are not. */
export interface Position {
  readonly revision: number;
  readonly stamp: string;
}

/** SQLite's queries block the event loop, so a large commit yields after each chunk. */
async function* chunksOf<T>(items: readonly T[]): AsyncGenerator<T[]> {
  for (let at = 0; at < items.length; at += ROWS_PER_STATEMENT) {
    yield items.slice(at, at + ROWS_PER_STATEMENT);
    if (items.length >= ROWS_PER_STATEMENT) await yieldToEventLoop();
  }
}

/** The store's queries, on one connection. */
export class Session {
  private readonly beganMs = performance.now();

  /** `onLongWrite` is called again and again while a write of any replica keeps the others waiting. */
  constructor(
    private readonly database: Database,
    private readonly runner: QueryRunner,
    private readonly tables: readonly SqlTable[],
    private readonly onLongWrite: () => void,
  ) {}

  /** Begins a transaction that no other replica's write can overlap, and returns the latest commit. */
  async beginWrite(): Promise<Position> {
    if (!this.database.shared) return this.beginSnapshot();
    for (;;) {
      await this.runner.startTransaction('READ COMMITTED');
      try {
        return await this.latest({ lock: true });
      } catch (error) {
        if (!this.database.isLockTimeout(error)) throw error;
        await this.runner.rollbackTransaction();
        this.onLongWrite();
      }
    }
  }

  /** Runs work that makes no query. The server takes a transaction that stays idle for a frozen replica's, and ends it. */
  async withHeartbeat<T>(work: () => Promise<T>): Promise<T> {
    if (!this.database.shared || !this.runner.isTransactionActive) return work();
    let beat: Promise<unknown> = Promise.resolve();
    const timer = setInterval(() => {
      beat = beat.then(() => this.runner.query('SELECT 1')).then(() => this.noteProgress());
      // A failure is thrown once the work has ended.
      beat.catch(() => undefined);
    }, HEARTBEAT_MS);
    try {
      return await work();
    } finally {
      clearInterval(timer);
      await beat;
    }
  }

  /** Begins a transaction that sees one revision throughout, as all of SQLite's do, and returns that revision. */
  async beginSnapshot(): Promise<Position> {
    // typeorm would nest the new transaction in one that could not be rolled back, and so would never commit it.
    if (this.runner.isTransactionActive) throw new Error('the previous transaction has not been rolled back');
    await this.runner.startTransaction(this.database.shared ? 'REPEATABLE READ' : undefined);
    return this.latest();
  }

  commit(): Promise<void> {
    return this.runner.commitTransaction();
  }

  /** Every commit runs this query and the one in `save`. As raw SQL they take a tenth off a pod admission's CPU time. */
  async latest({ lock = false } = {}): Promise<Position> {
    const { tableName } = this.database.dataSource.getMetadata(RevisionEntity);
    const sql = `SELECT revision, stamp FROM ${tableName}${lock ? ' FOR UPDATE' : ''}`;
    const [row] = (await this.runner.query(sql)) as { revision: number | string; stamp: string }[];
    if (row) return { revision: Number(row.revision), stamp: row.stamp };
    throw databaseUnavailable(new Error(`${tableName} is empty, as it is during a restore`));
  }

  /** Visits every entity of a table. Only one page of them is in memory at a time. */
  async forEachEntity(table: SqlTable, visit: (entity: Row) => void): Promise<void> {
    let page: Row[] = [];
    do {
      page = await table.readPage(this.runner, ROWS_PER_READ, page.at(-1)?.id);
      await this.withHeartbeat(() => forEachYielding(page, visit));
      await yieldToEventLoop();
    } while (page.length === ROWS_PER_READ);
  }

  /** The next commits after a revision. There may be a gap before the first one, because the log is trimmed. */
  commitsAfter(revision: number): Promise<ChangeLogEntity[]> {
    return this.runner.manager.find(ChangeLogEntity, {
      where: { revision: MoreThan(revision) },
      order: { revision: 'ASC' },
      take: COMMITS_PER_READ,
    });
  }

  /** Old rows are deleted before new ones are inserted, so that a unique value can pass from one row to another. */
  async save(parent: Position, changes: readonly Change[], logLength: number): Promise<Position> {
    const position = { revision: parent.revision + 1, stamp: randomUUID() };
    for (const table of this.tables) {
      const own = changesOf(table.table, changes);
      if (own.length === 0) continue;
      const newerColumns: NewerColumns[] = [];
      for await (const rows of chunksOf(own.flatMap(({ before }) => before ?? []))) {
        newerColumns.push(...(await table.delete(this.runner, rows)));
        this.noteProgress();
      }
      for await (const rows of chunksOf(own.flatMap(({ after }) => after ?? []))) {
        await table.insert(this.runner, rows);
        this.noteProgress();
      }
      for await (const some of chunksOf(newerColumns)) await table.restore(this.runner, some);
    }
    if (logLength > 0) {
      const entry = {
        ...position,
        parent: parent.stamp,
        changes: await this.withHeartbeat(() => this.toJson(changes)),
      };
      await this.appendToLog(entry, logLength);
    }
    const { dataSource } = this.database;
    const [revision, stamp] = [0, 1].map((index) => dataSource.driver.createParameter('', index));
    const sql = `UPDATE ${dataSource.getMetadata(RevisionEntity).tableName} SET revision = ${revision}, stamp = ${stamp}`;
    await this.runner.query(sql, [String(position.revision), position.stamp]);
    await this.database.notify(this.runner);
    return position;
  }

  /** Empties the change log, which holds earlier versions of rows. A replica that is behind reads the tables again. */
  async eraseHistory(): Promise<void> {
    const { dataSource } = this.database;
    await this.runner.manager.deleteAll(ChangeLogEntity);
    await this.runner.release();
    await this.database.compact([
      dataSource.getMetadata(ChangeLogEntity).tableName,
      ...this.tables.map(({ name }) => name),
    ]);
  }

  private noteProgress(): void {
    if (performance.now() - this.beganMs >= HEARTBEAT_MS) this.onLongWrite();
  }

  private async appendToLog(entry: ChangeLogEntity, logLength: number): Promise<void> {
    const { manager } = this.runner;
    const insert = manager.createQueryBuilder().insert().into(ChangeLogEntity).values(entry);
    await insert.updateEntity(false).execute();
    if (entry.revision % Math.min(TRIM_EVERY, logLength) === 0)
      await manager.delete(ChangeLogEntity, { revision: LessThanOrEqual(entry.revision - logLength) });
  }

  /** The tables come in the schema's order, as they do at a start, so a row may refer to a row of an earlier table. */
  private async toJson(changes: readonly Change[]): Promise<string> {
    const parts: string[] = [];
    const log = (...change: LoggedChange): void => void parts.push(JSON.stringify(change));
    for (const sqlTable of this.tables)
      await forEachYielding(changesOf(sqlTable.table, changes), ({ before, after }) => {
        const [oldId, entity] = [before && sqlTable.toEntity(before).id, after && sqlTable.toEntity(after)];
        if (oldId !== undefined && oldId !== entity?.id) log(sqlTable.name, oldId, null);
        if (entity) log(sqlTable.name, entity.id, entity);
      });
    return `[${parts.join(',')}]`;
  }
}
