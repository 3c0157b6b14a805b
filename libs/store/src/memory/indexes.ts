import sortedBtree from 'sorted-btree';
import { type Change, isChangeOf, type Row, type Table } from './table.js';

const BTree = sortedBtree.default;

/**
 * Something derived from rows and kept in step with them. It sees every change, including the inverse ones of a
 * rollback. The rows of one commit arrive in no promised order, so a new owner of something may come before the old
 * one's removal. It must depend on nothing but the rows, and must not throw.
 */
export interface Index<T = unknown> {
  create(): T;
  update(index: T, change: Change): void;
}

export function defineIndex<T>(create: () => T, update: (index: T, change: Change) => void): Index<T> {
  return { create, update };
}

const NONE: ReadonlySet<string> = new Set();

/** Row IDs by key. */
export class Groups {
  private readonly idsByKey = new Map<string, Set<string>>();

  /** The set is live: copy it before changing its rows. Its order means nothing. */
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

/** Rows in the order of a unique key. */
export class Ordered<R> {
  private readonly tree = new BTree<string, R>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));

  /** Rows whose key has the prefix and comes after `after`. Do not change them while iterating. */
  *range({ prefix = '', after }: { prefix?: string; after?: string | undefined } = {}): Generator<R, void> {
    for (const [key, row] of this.tree.entries(after !== undefined && after > prefix ? after : prefix)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield row;
    }
  }

  set(key: string, row: R): void {
    this.tree.set(key, row);
  }

  delete(key: string): void {
    this.tree.delete(key);
  }
}

/** For paging and for what falls due next. The key must include the row's ID; rows without one are left out. */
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
