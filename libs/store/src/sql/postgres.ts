import pg from 'pg';
import { DataSource } from 'typeorm';
import { errorCodeOf, retry, RETRY_DATABASE_CONNECT } from '#libs/retry';
import type { FleetError } from '#libs/service';
import { databaseUnavailable, storageFull, writeRefused } from '../errors.js';
import type { Database, SchemaOptions } from './database.js';
import { cannotConnect, CONNECTION, findEndpoint, prepareSession } from './postgres-connect.js';
import { PostgresMonitor, readClock } from './postgres-monitor.js';

const LOCK_NOT_AVAILABLE = '55P03';

function translate(error: unknown): FleetError {
  const state = errorCodeOf(error) ?? '';
  // SQLSTATE classes: 22 is bad data, 23 a violated constraint, 54 a value that is too large.
  if (/^(22|23|54)/.test(state)) return writeRefused(error);
  return state === '53100' ? storageFull(error) : databaseUnavailable(error);
}

async function connect(url: string, connection: pg.ClientConfig, schema: SchemaOptions): Promise<DataSource> {
  const options = {
    ...schema,
    type: 'postgres',
    driver: pg,
    url,
    poolSize: 1,
    installExtensions: false,
    extra: { ...connection, idleTimeoutMillis: 0, onConnect: prepareSession },
    poolErrorHandler: () => undefined,
  } as const;
  try {
    return await retry(() => new DataSource(options).initialize(), RETRY_DATABASE_CONNECT);
  } catch (error) {
    throw cannotConnect(error);
  }
}

export async function openPostgres(given: string, prefix: string, schema: SchemaOptions): Promise<Database> {
  const { url, ssl } = await findEndpoint(given);
  const monitor = new PostgresMonitor(url, { ...CONNECTION, ssl });
  const dataSource = await connect(url, monitor.connection, schema);
  const [channel, lockName] = [`fleetport_${prefix}`, `fleetport ${prefix} migrations`];
  return {
    dataSource,
    shared: true,
    selectValues: (types, rows) => [
      `SELECT * FROM unnest(${types.map((type, i) => `$${i + 1}::${type}[]`).join(', ')})`,
      types.map((_, position) => rows.map((row) => row[position])),
    ],
    selectRecords(runner, columns, from, parameters) {
      const names = columns.map(({ databaseName, propertyName }) => `"${databaseName}" AS "${propertyName}"`);
      return runner.query(`SELECT ${names.join(', ')} ${from}`, parameters);
    },
    // typeorm has no API for advisory locks or for NOTIFY.
    async withMigrationLock(runner, migrate) {
      // A migration waits for as long as it takes.
      const [{ lock_timeout: usual }] = (await runner.query('SHOW lock_timeout')) as [
        { lock_timeout: string },
      ];
      await runner.query('SET lock_timeout = 0');
      await runner.query('SELECT pg_advisory_lock(hashtext($1))', [lockName]);
      try {
        await migrate();
      } finally {
        // The lock belongs to the connection, which stays open when it goes back to the pool.
        await runner.query("SELECT pg_advisory_unlock(hashtext($1)), set_config('lock_timeout', $2, false)", [
          lockName,
          usual,
        ]);
      }
    },
    async notify(runner) {
      await runner.query(`NOTIFY ${channel}`);
    },
    listen: (listener, signal) => monitor.run(channel, listener, signal),
    readClock: (onTime) => readClock((sql) => dataSource.query(sql), onTime),
    isLockTimeout: (error) => errorCodeOf(error) === LOCK_NOT_AVAILABLE,
    async compact(tables) {
      await dataSource.query(`VACUUM FULL ${tables.map((table) => `"${table}"`).join(', ')}`);
    },
    isUnresponsive: () => monitor.unresponsive,
    async rollBack(runner, failure) {
      // A connection that cannot roll back may be stuck in a query. Closing it rolls back, and the pool opens a new one.
      const disconnect = (): Promise<void> => runner.connect().then((client: pg.Client) => void client.end());
      const ending =
        failure.code === 'UNAVAILABLE' ? disconnect() : runner.rollbackTransaction().catch(disconnect);
      await ending.catch(() => undefined);
    },
    translate,
    async close() {
      await dataSource.destroy();
      // If the server is unresponsive, the sockets would wait for it to close its end.
      monitor.destroySockets();
    },
  };
}
