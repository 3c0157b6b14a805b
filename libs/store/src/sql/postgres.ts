import { once } from 'node:events';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { type Backoff, classifyNetworkError, errorCodeOf, pause, retry, systemClock } from '#libs/retry';
import { type FleetError, messageOf } from '#libs/service';
import { cannotOpen, databaseUnavailable, storageFull, writeRefused } from '../errors.js';
import { type Database, sqlTypeOf } from './database.js';

const CONNECT_BACKOFF: Backoff = { initialMs: 250, maxMs: 2000 };
const CONNECT_RETRIES = 4;
const RELISTEN_MS = 1000;

const CONNECTION: pg.ClientConfig = {
  application_name: 'fleetport',
  connectionTimeoutMillis: 5000,
  keepAlive: true,
  keepAliveInitialDelayMillis: 10_000,
  // Longer than the wait for a frozen replica's lock, below.
  query_timeout: 20_000,
  // A replica that freezes inside a transaction holds the revision row. The server ends its session.
  idle_in_transaction_session_timeout: 10_000,
};

function translate(error: unknown): FleetError {
  const state = errorCodeOf(error) ?? '';
  // SQLSTATE classes: 22 is bad data, 23 a violated constraint, 54 a value that is too large.
  if (/^(22|23|54)/.test(state)) return writeRefused(error);
  return state === '53100' ? storageFull(error) : databaseUnavailable(error);
}

async function listenOnce(
  url: string,
  channel: string,
  onCommit: () => void,
  signal: AbortSignal,
): Promise<void> {
  const client = new pg.Client({ ...CONNECTION, connectionString: url });
  // A killed connection reports its error twice, and the second must find a listener too.
  client.on('error', () => undefined).on('notification', onCommit);
  try {
    await client.connect();
    await client.query(`LISTEN ${channel}`);
    await once(client, 'end', { signal });
  } finally {
    void client.end();
  }
}

async function connect(url: string): Promise<DataSource> {
  const options = { type: 'postgres', driver: pg, url, poolSize: 1, installExtensions: false } as const;
  const extra = { ...CONNECTION, idleTimeoutMillis: 0 };
  try {
    return await retry(
      () => new DataSource({ ...options, extra, poolErrorHandler: () => undefined }).initialize(),
      {
        backoff: CONNECT_BACKOFF,
        maxRetries: CONNECT_RETRIES,
        classify: classifyNetworkError,
      },
    );
  } catch (error) {
    throw cannotOpen(`Cannot connect to PostgreSQL: ${messageOf(error)}. Check --database-url.`, error);
  }
}

export async function openPostgres(url: string): Promise<Database> {
  const dataSource = await connect(url);
  return {
    dataSource,
    shared: true,
    beginWrite: 'BEGIN ISOLATION LEVEL READ COMMITTED',
    beginSnapshot: 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY',
    forUpdate: 'FOR UPDATE',
    withPlaceholders: (sql) => sql,
    selectValues: (columns, rows) => ({
      sql: `SELECT * FROM unnest(${columns.map(({ type }, i) => `$${i + 1}::${sqlTypeOf(type)}[]`).join(', ')})`,
      parameters: columns.map((_, position) => rows.map((row) => row[position])),
    }),
    async exclusively(name, runner, work) {
      await runner.query('SELECT pg_advisory_lock(hashtext($1))', [name]);
      try {
        return await work();
      } finally {
        // The lock belongs to the connection, which goes back to the pool alive.
        await runner.query('SELECT pg_advisory_unlock(hashtext($1))', [name]);
      }
    },
    async announce(channel, runner) {
      await runner.query(`NOTIFY ${channel}`);
    },
    async follow(channel, onCommit, signal) {
      // The store polls as well, and reports an outage; a failure here only delays news.
      do await listenOnce(url, channel, onCommit, signal).catch(() => undefined);
      while (await pause(systemClock, RELISTEN_MS, signal));
    },
    async abandon(runner, failure) {
      const rollBack = (): Promise<boolean> =>
        runner.query('ROLLBACK').then(
          () => true,
          () => false,
        );
      if (failure.code !== 'UNAVAILABLE' && (await rollBack())) return;
      // The connection may be stuck in a query. Ending it rolls back, and the pool makes a new one.
      await runner.connect().then(
        (client: pg.Client) => void client.end(),
        () => undefined,
      );
    },
    translate,
    close: () => dataSource.destroy(),
  };
}
