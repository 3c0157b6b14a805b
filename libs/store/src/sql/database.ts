import type { DataSource, QueryRunner } from 'typeorm';
import type { FleetError } from '#libs/service';
import type { ColumnType } from '../memory/table.js';

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
}

export interface Statement {
  readonly sql: string;
  readonly parameters: unknown[];
}

/** All that differs between SQLite and PostgreSQL. */
export interface Database {
  readonly dataSource: DataSource;
  /** Whether other processes may write to it too. */
  readonly shared: boolean;
  readonly beginWrite: string;
  readonly beginSnapshot: string;
  /** Ends a SELECT that locks its rows. */
  readonly forUpdate: string;
  /** Rewrites `$1`, `$2`… for this database. */
  withPlaceholders(sql: string): string;
  /**
   * A SELECT that yields the given rows. Its text must not depend on how many there are: every distinct
   * statement costs memory, and the number of parameters is limited.
   */
  selectValues(columns: readonly Column[], rows: readonly (readonly unknown[])[]): Statement;
  /** Keeps other processes from migrating meanwhile. */
  exclusively<T>(name: string, runner: QueryRunner, work: () => Promise<T>): Promise<T>;
  /** Tells other processes, when the transaction commits, that there is something to catch up on. */
  announce(channel: string, runner: QueryRunner): Promise<void>;
  /** Calls back when another process may have committed, until the signal aborts. */
  follow(channel: string, onCommit: () => void, signal: AbortSignal): Promise<void>;
  /** Whether it has stopped answering, so that an access would only wait. Known while it is followed. */
  isSilent(): boolean;
  /** Ends a failed transaction, and leaves no broken connection for the next one. */
  abandon(runner: QueryRunner, failure: FleetError): Promise<void>;
  /** A driver's error as callers may see it. */
  translate(error: unknown): FleetError;
  close(): Promise<void>;
}

export function columnNameOf(field: string): string {
  return field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function sqlTypeOf(type: ColumnType): string {
  // JSON is kept as text, because PostgreSQL's own JSON types refuse "\u0000".
  return type === 'json' ? 'text' : type;
}
