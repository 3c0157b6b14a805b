import type { QueryRunner } from 'typeorm';
import type { Model } from './memory/state.js';
import type { ColumnType } from './memory/table.js';

/** What a migration can do, the same way on both databases. Names are written as fields are: `createdAtMs`. */
export interface Migrator {
  /** The table also gets the primary key `id`. */
  createTable(table: string, columns: Readonly<Record<string, ColumnType>>): Promise<void>;
  /** Existing rows get null. */
  addColumn(table: string, field: string, type: ColumnType): Promise<void>;
  addUniqueIndex(table: string, fields: readonly string[]): Promise<void>;
  readonly queryRunner: QueryRunner;
}

/** Once released it is never edited, and so it spells out its columns and does not import today's tables. */
export interface Migration {
  readonly name: string;
  up(migrator: Migrator): Promise<void>;
}

export interface Schema extends Model {
  /** Starts the name of each of its tables, so that services can share one PostgreSQL database: `ports`. */
  readonly prefix: string;
  /** Oldest first. New ones go at the end. */
  readonly migrations: readonly Migration[];
}
