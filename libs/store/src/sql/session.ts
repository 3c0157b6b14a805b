import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';
import { databaseUnavailable } from '../errors.js';
import type { Change, Row, Table } from '../memory/table.js';
import { columnNameOf, type Database } from './database.js';
import { RowCodec } from './rows.js';

const ROWS_PER_STATEMENT = 2000;
const COMMITS_PER_READ = 200;
const TRIM_EVERY = 64;

/** What a commit did to one row: its table, its ID, and its new value or null. */
export type LoggedChange = readonly [table: string, id: string, row: Row | null];

/** A commit's place in history. After a restore or a failover, revisions are used again, but stamps are not. */
export interface Position {
  readonly revision: number;
  readonly stamp: string;
}

export interface LoggedCommit extends Position {
  /** The stamp of the commit before it. */
  readonly parent: string;
  readonly changes: readonly LoggedChange[];
}

export function channelOf(prefix: string): string {
  return `fleetport_${prefix}`;
}

/** SQLite answers without yielding, so the event loop gets a turn after each chunk of a large commit. */
async function* chunksOf<T>(items: readonly T[]): AsyncGenerator<T[]> {
  for (let at = 0; at < items.length; at += ROWS_PER_STATEMENT) {
    yield items.slice(at, at + ROWS_PER_STATEMENT);
    if (items.length >= ROWS_PER_STATEMENT) await nextTurn();
  }
}

/** The JSON of a list of `LoggedChange`. */
async function logEntryOf(changes: readonly Change[]): Promise<string> {
  const parts: string[] = [];
  for await (const chunk of chunksOf(changes)) {
    const logged = chunk.map(({ table, id, after }): LoggedChange => [table.name, id, after ?? null]);
    parts.push(JSON.stringify(logged).slice(1, -1));
  }
  return `[${parts.join(',')}]`;
}

const CODECS = new WeakMap<Table, RowCodec>();

function codecOf(table: Table): RowCodec {
  const codec = CODECS.get(table) ?? new RowCodec(table);
  CODECS.set(table, codec);
  return codec;
}

/** The store's SQL, on one connection. */
export class Session {
  constructor(
    private readonly database: Database,
    private readonly runner: QueryRunner,
    private readonly prefix: string,
  ) {}

  /** Begins a transaction that no other replica's can overlap, and gives the latest commit. */
  async beginWrite(): Promise<Position> {
    await this.query(this.database.beginWrite);
    return this.latest(this.database.forUpdate);
  }

  /** Begins a transaction that sees one revision throughout, and gives it. */
  async beginSnapshot(): Promise<Position> {
    await this.query(this.database.beginSnapshot);
    return this.latest();
  }

  async commit(): Promise<void> {
    await this.query('COMMIT');
  }

  async latest(locking = ''): Promise<Position> {
    const [row] = await this.query<{ revision: unknown; stamp: string }>(
      `SELECT revision, stamp FROM "${this.prefix}_revision" ${locking}`,
    );
    if (!row)
      throw databaseUnavailable(new Error(`${this.prefix}_revision is empty, as it is during a restore`));
    return { revision: Number(row.revision), stamp: row.stamp };
  }

  async *pagesOf(table: Table): AsyncGenerator<Row[]> {
    const codec = codecOf(table);
    const select = `SELECT ${codec.columnList} FROM "${table.name}"`;
    const order = `ORDER BY id LIMIT ${ROWS_PER_STATEMENT}`;
    let records = await this.query(`${select} ${order}`);
    while (records.length > 0) {
      yield records.map((record) => codec.toRow(record));
      if (records.length < ROWS_PER_STATEMENT) return;
      records = await this.query(`${select} WHERE id > $1 ${order}`, [records.at(-1)?.id]);
    }
  }

  /** The next commits after a revision. The first may not follow it directly, as the log is trimmed. */
  async commitsAfter(revision: number): Promise<LoggedCommit[]> {
    const records = await this.query<{ revision: unknown; stamp: string; parent: string; changes: string }>(
      `SELECT revision, stamp, parent, changes FROM "${this.prefix}_change_log" WHERE revision > $1 ORDER BY revision LIMIT ${COMMITS_PER_READ}`,
      [revision],
    );
    return records.map((record) => ({
      ...record,
      revision: Number(record.revision),
      changes: JSON.parse(record.changes) as LoggedChange[],
    }));
  }

  /**
   * Old rows are deleted before new ones are inserted, so a unique value can pass from one row to another. There is
   * no upsert: a row that memory does not know of violates its key instead of being overwritten.
   */
  async save(parent: Position, changes: readonly Change[], logLength: number): Promise<Position> {
    const [revision, stamp] = [parent.revision + 1, randomUUID()];
    for (const table of new Set(changes.map((change) => change.table))) {
      const own = changes.filter((change) => change.table === table);
      await this.deleteRows(
        table,
        own.flatMap(({ before }) => before ?? []),
      );
      await this.insertRows(
        table,
        own.flatMap(({ after }) => after ?? []),
      );
    }
    if (logLength > 0) await this.log({ revision, stamp }, parent, changes, logLength);
    if (changes.length >= ROWS_PER_STATEMENT) await nextTurn();
    await this.query(`UPDATE "${this.prefix}_revision" SET revision = $1, stamp = $2`, [revision, stamp]);
    await this.database.announce(channelOf(this.prefix), this.runner);
    return { revision, stamp };
  }

  private async log(
    { revision, stamp }: Position,
    parent: Position,
    changes: readonly Change[],
    logLength: number,
  ): Promise<void> {
    await this.query(`INSERT INTO "${this.prefix}_change_log" VALUES ($1, $2, $3, $4)`, [
      revision,
      stamp,
      parent.stamp,
      await logEntryOf(changes),
    ]);
    if (revision % Math.min(TRIM_EVERY, logLength) === 0) {
      await this.query(`DELETE FROM "${this.prefix}_change_log" WHERE revision <= $1`, [
        revision - logLength,
      ]);
    }
  }

  private async deleteRows(table: Table, rows: readonly Row[]): Promise<void> {
    const { holder } = table;
    const key = holder ? `id, coalesce("${columnNameOf(holder)}", '')` : 'id';
    const fields = holder ? ['id', holder] : ['id'];
    for await (const chunk of chunksOf(rows)) {
      const seen = this.database.selectValues(
        fields.map((name) => ({ name, type: 'text' })),
        chunk.map((row) =>
          fields.map((field) => (row as Row & Partial<Record<string, string>>)[field] ?? ''),
        ),
      );
      await this.query(`DELETE FROM "${table.name}" WHERE (${key}) IN (${seen.sql})`, seen.parameters);
    }
  }

  private async insertRows(table: Table, rows: readonly Row[]): Promise<void> {
    const codec = codecOf(table);
    for await (const chunk of chunksOf(rows)) {
      const values = this.database.selectValues(
        codec.columns,
        chunk.map((row) => codec.toValues(row)),
      );
      await this.query(`INSERT INTO "${table.name}" (${codec.columnList}) ${values.sql}`, values.parameters);
    }
  }

  private async query<T = Record<string, unknown>>(sql: string, parameters: unknown[] = []): Promise<T[]> {
    try {
      return (await this.runner.query(this.database.withPlaceholders(sql), parameters)) as T[];
    } catch (error) {
      throw this.database.translate(error);
    }
  }
}
