import sortedBtree from 'sorted-btree';
import { type Change, defineTable, isChangeOf, type Row, type RowMap, type Table } from './table.js';

const BTree = sortedBtree.default;

/**
 * A structure that is derived from rows and updated with them. `update` sees every change, including the inverse
 * changes of a rollback. The changes of one commit arrive in any order: a port's new owner may arrive before its old
 * owner is removed. An index must depend on nothing but the rows, and must not throw.
 */
export interface Index<T = unknown> {
  create(rowsOf: (table: Table) => RowMap<Row>): T;
  update(index: T, change: Change): void;
}

export function defineIndex<T>(create: () => T, update: (index: T, change: Change) => void): Index<T> {
  return { create, update };
}

const NONE: ReadonlySet<string> = new Set();

/** Row IDs by key. */
export class Groups {
  private readonly idsByKey = new Map<string, Set<string>>();

  /** Returns the index's own set, in no particular order. Copy the set before you change the rows in it. */
  get(key: string): ReadonlySet<string> {
    return this.idsByKey.get(key) ?? NONE;
  }

  keys(): Iterable<string> {
    return this.idsByKey.keys();
  }

  add(key: string, id: string): void {
    this.idsByKey.set(key, (this.idsByKey.get(key) ?? new Set<string>()).add(id));
  }

  remove(key: string, id: string): void {
    const ids = this.idsByKey.get(key);
    if (ids?.delete(id) && ids.size === 0) this.idsByKey.delete(key);
  }
}

export function groupIndex<R extends Row>(
  table: Table<R>,
  keysOf: (row: R) => readonly string[],
): Index<Groups> {
  return defineIndex(
    () => new Groups(),
    (groups, change) => {
      if (!isChangeOf(table, change)) return;
      const before = change.before ? keysOf(change.before) : [];
      const after = change.after ? keysOf(change.after) : [];
      if (before.length === after.length && before.every((key, i) => key === after[i])) return;
      for (const key of before) groups.remove(key, change.id);
      for (const key of after) groups.add(key, change.id);
    },
  );
}

function rowsOf<R>(entries: Iterable<[string, R]>, count: number): R[] {
  const rows: R[] = [];
  for (const [, row] of entries) {
    if (rows.length >= count) break;
    rows.push(row);
  }
  return rows;
}

/** Rows in the order of a unique key. */
export class Ordered<R> {
  private readonly tree = new BTree<string, R>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));

  /** Yields the rows whose key has the prefix and sorts after `after`. Do not change the table while iterating. */
  *range({ prefix = '', after }: { prefix?: string; after?: string | undefined } = {}): Generator<R, void> {
    for (const [key, row] of this.tree.entries(after !== undefined && after > prefix ? after : prefix)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield row;
    }
  }

  get size(): number {
    return this.tree.size;
  }

  get(key: string): R | undefined {
    return this.tree.get(key);
  }

  values(): Iterable<R> {
    return this.tree.values();
  }

  first(count: number): R[] {
    return rowsOf(this.tree.entries(), count);
  }

  /** The last rows, starting with the very last. */
  last(count: number): R[] {
    return rowsOf(this.tree.entriesReversed(), count);
  }

  set(key: string, row: R): void {
    this.tree.set(key, row);
  }

  delete(key: string): void {
    this.tree.delete(key);
  }
}

/** Sorts rows, for paging or by a deadline. A key must include the row's ID. A row without a key is left out. */
export function orderedIndex<R extends Row>(
  table: Table<R>,
  keyOf: (row: R) => string | undefined = (row) => row.id,
): Index<Ordered<R>> {
  return defineIndex(
    () => new Ordered<R>(),
    (ordered, change) => {
      if (!isChangeOf(table, change)) return;
      const [oldKey, newKey] = [change.before && keyOf(change.before), change.after && keyOf(change.after)];
      if (oldKey !== undefined && oldKey !== newKey) ordered.delete(oldKey);
      if (change.after && newKey !== undefined) ordered.set(newKey, change.after);
    },
  );
}

/**
 * A table and its `orderedIndex` by ID in one structure, which saves about 50 bytes a row. In exchange, finding a row
 * takes logarithmic time, and the table must not change while its rows are iterated.
 */
export function defineOrderedTable<R extends Row>(name: string): [Table<R>, Index<Ordered<R>>] {
  const table = defineTable<R>(name, () => new Ordered<R>());
  return [table, { create: (rowsOf) => rowsOf(table) as Ordered<R>, update: () => undefined }];
}
