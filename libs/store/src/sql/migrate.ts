import type { MigrationInterface, QueryRunner } from 'typeorm';
import { cannotOpen } from '../errors.js';
import type { Migration, Migrator, Schema } from '../schema.js';
import { columnNameOf, type Database, sqlTypeOf } from './database.js';
import { AbstractLogger, MigrationExecutor, Table } from './typeorm.js';

/** typeorm would print a failed migration to standard output. The failure is thrown too, and reported from there. */
class SilentLogger extends AbstractLogger {
  protected writeLog(): void {
    return;
  }
}

function migratorOn(queryRunner: QueryRunner): Migrator {
  return {
    queryRunner,
    createTable(name, columns) {
      const fields = Object.entries(columns).map(([field, type]) => ({
        name: columnNameOf(field),
        type: sqlTypeOf(type),
        isNullable: true,
      }));
      return queryRunner.createTable(
        new Table({ name, columns: [{ name: 'id', type: 'text', isPrimary: true }, ...fields] }),
      );
    },
    async addColumn(table, field, type) {
      // typeorm's addColumn would copy the whole table on SQLite.
      await queryRunner.query(
        `ALTER TABLE "${table}" ADD COLUMN "${columnNameOf(field)}" ${sqlTypeOf(type)}`,
      );
    },
    async addUniqueIndex(table, fields) {
      const columns = fields.map(columnNameOf);
      const name = [table, ...columns].join('_');
      await queryRunner.query(`CREATE UNIQUE INDEX "${name}" ON "${table}" ("${columns.join('", "')}")`);
    },
  };
}

/** The tables that the store itself keeps for every schema. */
function bookkeeping(prefix: string): Migration {
  return {
    name: 'Bookkeeping',
    async up({ queryRunner, ...migrator }) {
      await queryRunner.query(
        `CREATE TABLE "${prefix}_revision" (id integer PRIMARY KEY, revision bigint NOT NULL, stamp text NOT NULL)`,
      );
      await queryRunner.query(`INSERT INTO "${prefix}_revision" VALUES (1, 0, '')`);
      await queryRunner.query(
        `CREATE TABLE "${prefix}_change_log" (revision bigint PRIMARY KEY, stamp text NOT NULL, parent text NOT NULL, changes text NOT NULL)`,
      );
      await migrator.createTable(`${prefix}_leases`, { holder: 'text', epoch: 'bigint', renewals: 'bigint' });
    },
  };
}

function forTypeorm(migration: Migration, position: number): MigrationInterface {
  return {
    // typeorm orders migrations by the last 13 digits of their names.
    name: `${migration.name}${String(position + 1).padStart(13, '0')}`,
    up: (queryRunner) => migration.up(migratorOn(queryRunner)),
    down: () => Promise.reject(new Error('Migrations are not reversed. Restore a backup instead.')),
  };
}

/** Brings the tables up to date in one transaction. Of replicas that start together, one does the work. */
export async function migrate(database: Database, { prefix, migrations }: Schema): Promise<void> {
  const { dataSource } = database;
  const known = [bookkeeping(prefix), ...migrations].map(forTypeorm);
  dataSource.setOptions({ migrationsTableName: `${prefix}_migrations`, logger: new SilentLogger() });
  dataSource.migrations.splice(0, Infinity, ...known);
  const runner = dataSource.createQueryRunner();
  try {
    await database.exclusively(`fleetport ${prefix} migrations`, runner, async () => {
      const executor = new MigrationExecutor(dataSource, runner);
      const applied = await executor.getExecutedMigrations();
      const unknown = applied.find(({ name }) => !known.some((migration) => migration.name === name));
      if (unknown) {
        const fix = 'Run that release or a later one, or restore a backup from before it.';
        throw cannotOpen(`The database was migrated by a newer Fleetport (${unknown.name}). ${fix}`);
      }
      if (applied.length < known.length) await executor.executePendingMigrations();
    });
  } finally {
    await runner.release();
  }
}
