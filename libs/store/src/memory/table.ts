import { FleetError, quote } from '#libs/service';

/** Rows are immutable plain data. A row must be the same after a round trip through JSON. */
export interface Row {
  readonly id: string;
}

/** How memory holds a table's rows: the part of a `Map` by ID that the store uses. */
export interface RowMap<R extends Row> {
  readonly size: number;
  get(id: string): R | undefined;
  set(id: string, row: R): unknown;
  delete(id: string): unknown;
  values(): Iterable<R>;
}

/** The typed key by which decisions name a table. `mapTable` ties the key to the entity that stores its rows. */
export interface Table<R extends Row = Row> {
  readonly name: string;
  readonly createRowMap: () => RowMap<R>;
}

/** A table with very many small rows may bring a `RowMap` that is more compact than a `Map`. */
export function defineTable<R extends Row>(
  name: string,
  createRowMap: () => RowMap<R> = () => new Map(),
): Table<R> {
  return { name, createRowMap };
}

const UNSTORABLE = /[\0\p{Surrogate}]/u;

/** PostgreSQL refuses NUL in text, and both databases would replace half a surrogate pair. Nested text is safe, as JSON escapes both. */
export function checkStorable(row: Row): void {
  for (const field in row) {
    const value: unknown = row[field as keyof Row];
    if (typeof value !== 'string' || !UNSTORABLE.test(value)) continue;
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
