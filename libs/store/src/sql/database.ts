import type { DataSource, DataSourceOptions, QueryRunner } from 'typeorm';
import type { FleetError } from '#libs/service';

export type Location = { readonly file: string } | { readonly url: string };

/** The options of a data source that are the same for both databases. */
export type SchemaOptions = Pick<
  DataSourceOptions,
  'entities' | 'entityPrefix' | 'namingStrategy' | 'migrations' | 'migrationsTableName' | 'logger'
>;

export interface DatabaseListener {
  /** Another replica may have committed. */
  readonly onCommit: () => void;
  /** The server's clock showed this time at some moment within the last `roundTripMs`. */
  readonly onTime: (serverMs: number, roundTripMs: number) => void;
}

export interface ColumnNames {
  readonly databaseName: string;
  readonly propertyName: string;
}

/** A typeorm data source, and everything that the store does differently on SQLite and on PostgreSQL. */
export interface Database {
  readonly dataSource: DataSource;
  /** Whether other processes may write to the database too. */
  readonly shared: boolean;
  /**
   * A SELECT that yields the given rows, whose columns have the given SQL types. The statement's text does not depend
   * on the number of rows: every distinct statement costs memory, and the number of parameters is limited.
   */
  selectValues(types: readonly string[], rows: unknown[][]): [sql: string, parameters: unknown[]];
  /** Runs a SELECT of these columns, which `from` completes. Each record has the driver's values by property name. */
  selectRecords(
    runner: QueryRunner,
    columns: readonly ColumnNames[],
    from: string,
    parameters: unknown[],
  ): Promise<Record<string, unknown>[]>;
  /** Runs `migrate` while no other process can migrate the same tables. */
  withMigrationLock(runner: QueryRunner, migrate: () => Promise<void>): Promise<void>;
  /** Notifies the other replicas when the runner's transaction commits. */
  notify(runner: QueryRunner): Promise<void>;
  /** Keeps the listener informed, until the signal aborts. */
  listen(listener: DatabaseListener, signal: AbortSignal): Promise<void>;
  /** Calls back once, if the database has a clock of its own. */
  readClock(onTime: DatabaseListener['onTime']): Promise<void>;
  /** Whether a statement failed only because another replica still holds the lock that it waited for. */
  isLockTimeout(error: unknown): boolean;
  /** Rewrites these tables' files, so that no deleted or replaced row is left in them. */
  compact(tables: readonly string[]): Promise<void>;
  /** Whether the server has stopped answering, so that a query would only wait. Known only while `listen` runs. */
  isUnresponsive(): boolean;
  /** Ends a failed transaction, and leaves no broken connection for the next transaction. */
  rollBack(runner: QueryRunner, failure: FleetError): Promise<void>;
  /** Converts a driver's error to one that callers may see. */
  translate(error: unknown): FleetError;
  close(): Promise<void>;
}
