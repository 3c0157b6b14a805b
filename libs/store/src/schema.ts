import type { MigrationInterface } from 'typeorm';
import type { Index } from './memory/indexes.js';
import type { Model, View } from './memory/state.js';
import type { Row, Table } from './memory/table.js';

/** Converts between the row that decisions use and the entity that is stored, where their shapes differ. */
interface RowConverter<R extends Row, E extends Row> {
  /** Returns a plain object with every property of the entity. The change log holds its JSON. */
  toEntity(row: R): E;
  /**
   * The entity is a copy that the converter may change or keep. `view` has the rows of the schema's earlier tables, and
   * serves only to share equal values with them, which saves memory.
   */
  toRow(entity: E, view: View): R;
  /** Needed when a row and its entity can have different IDs, because the change log records a deletion by ID. */
  toRowId?(entityId: string): string;
}

interface MappingOptions<E> {
  /**
   * A text column that names the row's owner. A write replaces the stored row only if that row has the owner that the
   * decision saw; otherwise the primary key refuses the write. So even wrong memory cannot give one thing two owners.
   */
  readonly ownerColumn?: keyof E & string;
}

/** Says which typeorm entity stores a table's rows. */
export interface TableMapping {
  readonly table: Table;
  readonly entity: new () => Row;
  readonly converter?: RowConverter<Row, Row>;
  readonly ownerColumn?: string;
}

/** Without a converter, the entity must have exactly the fields of the table's rows. */
export function mapTable<R extends Row, E extends Required<R>>(
  table: Table<R>,
  entity: [R] extends [NoInfer<E>] ? new () => E : never,
  options?: MappingOptions<E> & { readonly converter?: never },
): TableMapping;
export function mapTable<R extends Row, E extends Row>(
  table: Table<R>,
  entity: new () => E,
  options: MappingOptions<E> & { readonly converter: RowConverter<NoInfer<R>, NoInfer<E>> },
): TableMapping;
export function mapTable(table: Table, entity: new () => Row, options: object = {}): TableMapping {
  return { table, entity, ...options };
}

/** The tables and in-memory indexes that one module adds to the store. */
export interface StoreFeature {
  readonly tables?: readonly TableMapping[];
  readonly indexes?: readonly Index[];
}

export interface StoreRoot {
  /**
   * Starts the name of every table, so that services can share one PostgreSQL database. With the prefix `ports`,
   * `@Entity('pools')` is stored in `ports_pools`.
   */
  readonly prefix: string;
  /** Oldest first. A migration's name ends in its 13-digit number; number 1 creates the store's own tables. */
  readonly migrations: readonly (new () => MigrationInterface)[];
}

export interface Schema extends StoreRoot, StoreFeature {}

/** What a `MemoryState` needs to hold the rows of these features. */
export function modelOf(...features: readonly StoreFeature[]): Model {
  return {
    tables: features.flatMap(({ tables = [] }) => tables.map(({ table }) => table)),
    indexes: features.flatMap(({ indexes = [] }) => indexes),
  };
}
