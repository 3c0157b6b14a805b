import type { EntityMetadata, QueryRunner } from 'typeorm';
import type { View } from '../memory/state.js';
import type { Row, Table } from '../memory/table.js';
import type { TableMapping } from '../schema.js';
import type { Database } from './database.js';

/** The values of one entity, as a plain object. */
type EntityValues = Row & Readonly<Record<string, unknown>>;

type Column = EntityMetadata['columns'][number];

/** What a deleted row had in the columns that only a newer release knows, as JSON by the columns' names. */
export interface NewerColumns {
  readonly id: string;
  readonly owner: string;
  readonly values: string;
}

/** Reads and writes one table's rows through its entity. */
export class SqlTable {
  readonly table: Table;
  /** The table's name in the database and in the change log. */
  readonly name: string;
  private readonly columns: readonly Column[];
  private readonly owner: Column | undefined;
  /** The SQL for a row's owner, which is empty if it has none. */
  private readonly ownerSql: string;

  constructor(
    private readonly database: Database,
    private readonly mapping: TableMapping,
  ) {
    const metadata = database.dataSource.getMetadata(mapping.entity);
    this.table = mapping.table;
    this.name = metadata.tableName;
    this.columns = metadata.columns;
    this.owner = this.columns.find(({ propertyName }) => propertyName === mapping.ownerColumn);
    this.ownerSql = this.owner ? `coalesce("${this.owner.databaseName}", '')` : "''::text";
  }

  toEntity(row: Row): EntityValues {
    return (this.mapping.converter?.toEntity(row) ?? row) as EntityValues;
  }

  /** A replica of an older release logs entities without the newer columns, which keep what `earlier` had in them. */
  toLoggedRow(logged: Row, earlier: Row | undefined, view: View): Row {
    const given = logged as EntityValues;
    const isWhole = this.columns.every(({ propertyName }) => propertyName in given);
    const stored = earlier && !isWhole ? this.toEntity(earlier) : undefined;
    const isSame = stored?.id === given.id && this.ownerOf(stored) === this.ownerOf(given);
    const merged = isSame ? { ...stored, ...given } : given;
    const entity: Record<string, unknown> = {};
    for (const { propertyName } of this.columns) entity[propertyName] = merged[propertyName] ?? null;
    return this.toRow(entity as EntityValues, view);
  }

  toRow(entity: Row, view: View): Row {
    return this.mapping.converter?.toRow(entity, view) ?? entity;
  }

  toRowId(entityId: string): string {
    return this.mapping.converter?.toRowId?.(entityId) ?? entityId;
  }

  areStoredAlike(a: Row, b: Row): boolean {
    return JSON.stringify(this.columnValuesOf(a)) === JSON.stringify(this.columnValuesOf(b));
  }

  /** Reads the entities that follow an ID, in the order of their IDs. It is raw SQL to make a large start faster. */
  async readPage(runner: QueryRunner, size: number, afterId: string | undefined): Promise<Row[]> {
    const { driver } = this.database.dataSource;
    const [where, parameters] =
      afterId === undefined ? ['', []] : [`WHERE id > ${driver.createParameter('', 0)}`, [afterId]];
    const from = `FROM "${this.name}" ${where} ORDER BY id LIMIT ${size}`;
    const records = await this.database.selectRecords(runner, this.columns, from, parameters);
    for (const column of this.columns.filter(({ type }) => type !== 'text')) {
      for (const record of records) {
        const value = record[column.propertyName];
        if (value !== null) record[column.propertyName] = driver.prepareHydratedValue(value, column);
      }
    }
    return records as EntityValues[];
  }

  // The two writes below are raw SQL for speed; `npm run bench -- store` compares them with typeorm's own insert and
  // delete. typeorm binds each value separately, so it builds and prepares a new statement for each number of rows.

  /** There is no upsert: a stored row that memory does not know of violates its key instead of being overwritten. */
  async insert(runner: QueryRunner, rows: readonly Row[]): Promise<void> {
    const { driver } = this.database.dataSource;
    const [sql, parameters] = this.database.selectValues(
      this.columns.map((column) => driver.normalizeType(column)),
      rows.map((row) => this.columnValuesOf(row)),
    );
    const names = this.columns.map(({ databaseName }) => `"${databaseName}"`).join(', ');
    await runner.query(`INSERT INTO "${this.name}" (${names}) ${sql}`, parameters);
  }

  /** Leaves a stored row in place if its owner is not the owner in `rows`. */
  async delete(runner: QueryRunner, rows: readonly Row[]): Promise<NewerColumns[]> {
    const { owner, ownerSql } = this;
    const [sql, parameters] = this.database.selectValues(
      owner ? ['text', 'text'] : ['text'],
      rows.map((row) => {
        const entity = this.toEntity(row);
        return owner ? [entity.id, this.ownerOf(entity)] : [entity.id];
      }),
    );
    const statement = `DELETE FROM "${this.name}" WHERE (${owner ? `id, ${ownerSql}` : 'id'}) IN (${sql})`;
    // Only a shared database can be migrated by a newer release while this one runs.
    if (!this.database.shared) return runner.query(statement, parameters).then(() => []);
    const known = this.columns.map(({ databaseName }) => `'${databaseName}'`).join(', ');
    const newer = `(to_jsonb("${this.name}") - ARRAY[${known}])::text`;
    return (await runner.query(
      `WITH deleted AS (${statement} RETURNING id, ${ownerSql} AS owner, ${newer} AS "values")
       SELECT * FROM deleted WHERE "values" <> '{}'`,
      parameters,
    )) as NewerColumns[];
  }

  /** Puts a newer release's columns back into the rows that were written again with the same owner. */
  async restore(runner: QueryRunner, deleted: readonly NewerColumns[]): Promise<void> {
    const [sql, parameters] = this.database.selectValues(
      ['text', 'text', 'jsonb'],
      deleted.map(({ id, owner, values }) => [id, owner, values]),
    );
    const { driver } = this.database.dataSource;
    const names = Object.keys(JSON.parse(deleted[0]?.values ?? '{}') as object)
      .map((name) => driver.escape(name))
      .join(', ');
    await runner.query(
      `UPDATE "${this.name}" SET (${names}) = (SELECT ${names} FROM jsonb_populate_record(NULL::"${this.name}", old_values))
       FROM (${sql}) AS deleted (old_id, old_owner, old_values) WHERE id = old_id AND ${this.ownerSql} = old_owner`,
      parameters,
    );
  }

  private ownerOf(entity: EntityValues): unknown {
    return (this.owner && entity[this.owner.propertyName]) ?? '';
  }

  private columnValuesOf(row: Row): unknown[] {
    const { driver } = this.database.dataSource;
    const entity = this.toEntity(row);
    return this.columns.map((column): unknown =>
      driver.preparePersistentValue(entity[column.propertyName] ?? null, column),
    );
  }
}
