import { FleetError, quote } from '#libs/service';

/** Rows are immutable plain data. Whatever is stored must come back the same from JSON. */
export interface Row {
  readonly id: string;
}

/** `bigint` holds safe integers, such as times in milliseconds. Any column but `id` may be null. */
export type ColumnType = 'text' | 'integer' | 'bigint' | 'boolean' | 'json';

type TypeFor<Value> = [Value] extends [string | null]
  ? 'text'
  : [Value] extends [number | null]
    ? 'integer' | 'bigint'
    : [Value] extends [boolean | null]
      ? 'boolean'
      : 'json';

export interface Table<R extends Row = Row> {
  readonly name: string;
  /** Without `id`. A field `createdAtMs` is the SQL column `created_at_ms`. */
  readonly columns: Readonly<Record<string, ColumnType>>;
  /**
   * A text column that says who holds the row. A row is replaced only if it has the holder that the decision saw;
   * otherwise it stays, and its key refuses the new one. So even wrong memory cannot give one thing two owners.
   */
  readonly holder?: string | undefined;
  /** Only carries the type. */
  readonly row?: R;
}

export function defineTable<R extends Row>(
  name: string,
  columns: { readonly [Field in Exclude<keyof R, 'id'>]-?: TypeFor<R[Field]> },
  { holder }: { holder?: keyof R & string } = {},
): Table<R> {
  return { name, columns, holder };
}

const UNSTORABLE = /[\0\p{Surrogate}]/u;

/** PostgreSQL refuses NUL in text, and both databases would replace half a surrogate pair. JSON escapes them. */
export function checkStorable(table: Table, row: Row): void {
  for (const field in row) {
    const value: unknown = row[field as keyof Row];
    if (typeof value !== 'string' || table.columns[field] === 'json' || !UNSTORABLE.test(value)) continue;
    const message = `${quote(row.id)} has a NUL or broken Unicode in its ${field}. Remove that character.`;
    throw new FleetError('INVALID_ARGUMENT', 'INVALID_TEXT', message);
  }
}

/** One row's change. `before` is undefined for an insert, `after` for a delete. */
export interface Change<R extends Row = Row> {
  readonly table: Table<R>;
  readonly id: string;
  readonly before: R | undefined;
  readonly after: R | undefined;
}

export function isChangeOf<R extends Row>(table: Table<R>, change: Change): change is Change<R> {
  return change.table === table;
}

export function changesOf<R extends Row>(table: Table<R>, changes: readonly Change[]): Change<R>[] {
  return changes.filter((change) => isChangeOf(table, change));
}

/** Merges successive changes of a row into one, and drops rows that ended as they began. */
export function netChanges(changes: readonly Change[]): Change[] {
  const byTable = new Map<Table, Map<string, Change>>();
  for (const change of changes) {
    const byId = byTable.get(change.table) ?? new Map<string, Change>();
    const first = byId.get(change.id);
    byTable.set(change.table, byId.set(change.id, first ? { ...change, before: first.before } : change));
  }
  return [...byTable.values()].flatMap((byId) =>
    [...byId.values()].filter(({ before, after }) => before !== after),
  );
}
