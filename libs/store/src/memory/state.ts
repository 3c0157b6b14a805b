import type { Index } from './indexes.js';
import { type Change, checkStorable, type Row, type RowMap, type Table } from './table.js';

/** The rows at one moment. A view is valid only during the call that receives it, but its rows may be kept. */
export interface View {
  get<R extends Row>(table: Table<R>, id: string): R | undefined;
  /** The rows come in no particular order. */
  rows<R extends Row>(table: Table<R>): Iterable<R>;
  count(table: Table): number;
  index<T>(index: Index<T>): T;
}

/** A view that sees its own writes at once. The writes are all undone if the decision throws. */
export interface Transaction extends View {
  put<R extends Row>(table: Table<R>, row: NoInfer<R>): void;
  delete(table: Table, id: string): void;
  /** Puts the row, or deletes the row with this ID if `row` is undefined. */
  set<R extends Row>(table: Table<R>, id: string, row: NoInfer<R> | undefined): void;
  /** Runs part of a decision, and undoes only that part's writes if it throws. */
  transact<T>(decide: (tx: Transaction) => T): T;
}

export interface Model {
  readonly tables: readonly Table[];
  readonly indexes: readonly Index[];
}

/** Tables and indexes in memory, with undo. It does no I/O, so decisions can be tested on it alone. */
export class MemoryState implements Transaction {
  private readonly tables: ReadonlyMap<Table, RowMap<Row>>;
  private readonly indexes: ReadonlyMap<Index, unknown>;
  private journal: Change[] = [];

  /** `check` throws if a row could not be stored. */
  constructor(
    model: Model,
    private readonly check = (_table: Table, row: Row): void => checkStorable(row),
  ) {
    this.tables = new Map(model.tables.map((table) => [table, table.createRowMap()]));
    this.indexes = new Map(
      model.indexes.map((index) => [index, index.create((table) => this.rowsOf(table))]),
    );
  }

  get<R extends Row>(table: Table<R>, id: string): R | undefined {
    return this.rowsOf(table).get(id);
  }

  rows<R extends Row>(table: Table<R>): Iterable<R> {
    return this.rowsOf(table).values();
  }

  count(table: Table): number {
    return this.rowsOf(table).size;
  }

  index<T>(index: Index<T>): T {
    if (!this.indexes.has(index)) throw new Error("This index is not in the model's list.");
    return this.indexes.get(index) as T;
  }

  put<R extends Row>(table: Table<R>, row: NoInfer<R>): void {
    this.check(table, row);
    this.record({ table, id: row.id, before: this.get(table, row.id), after: row });
  }

  delete(table: Table, id: string): void {
    this.record({ table, id, before: this.get(table, id), after: undefined });
  }

  set<R extends Row>(table: Table<R>, id: string, row: NoInfer<R> | undefined): void {
    if (row) this.put(table, row);
    else this.delete(table, id);
  }

  /** Adds a stored row that memory does not have yet. It is neither checked nor recorded, so it cannot be undone. */
  load<R extends Row>(table: Table<R>, row: NoInfer<R>): void {
    this.apply({ table, id: row.id, before: undefined, after: row });
  }

  /** Returns a point that `rollBack` can return to. */
  mark(): number {
    return this.journal.length;
  }

  rollBack(mark = 0): void {
    for (const change of this.journal.splice(mark).reverse()) {
      this.apply({ ...change, before: change.after, after: change.before });
    }
  }

  /** The changes since the last `settle`, in order. */
  unsettled(): readonly Change[] {
    return this.journal;
  }

  /** Makes the changes so far final, and returns them. */
  settle(): Change[] {
    const settled = this.journal;
    this.journal = [];
    return settled;
  }

  /** Runs a decision, and undoes its writes if it throws or is a dry run. */
  transact<T>(decide: (tx: Transaction) => T, { dryRun = false } = {}): T {
    const mark = this.mark();
    try {
      const result = decide(this);
      if (dryRun) this.rollBack(mark);
      return result;
    } catch (error) {
      this.rollBack(mark);
      throw error;
    }
  }

  private record(change: Change): void {
    if (change.before === change.after) return;
    this.journal.push(change);
    this.apply(change);
  }

  private apply(change: Change): void {
    const rows = this.rowsOf(change.table);
    if (change.after) rows.set(change.id, change.after);
    else rows.delete(change.id);
    for (const [index, value] of this.indexes) index.update(value, change);
  }

  private rowsOf<R extends Row>(table: Table<R>): RowMap<R> {
    const rows = this.tables.get(table);
    if (!rows) throw new Error(`Table ${table.name} is not in the model's list.`);
    return rows as RowMap<R>;
  }
}
