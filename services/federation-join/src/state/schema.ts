import { defineTable, type Migrator, type Schema } from '#libs/store';
import type { JoinRecord } from '../join/join-record.js';
import type { LoginHistory } from '../neuvector/lockout.js';

export const logins = defineTable<LoginHistory>('federation_logins', {
  fingerprint: 'text',
  verdict: 'text',
  failures: 'integer',
  pausedUntilMs: 'bigint',
  blockedUntilMs: 'bigint',
});

export const joins = defineTable<JoinRecord>('federation_joins', {
  clusterName: 'text',
  lastChange: 'text',
  changedAtMs: 'bigint',
});

export const schema: Schema = {
  prefix: 'federation',
  tables: [logins, joins],
  indexes: [],
  migrations: [
    {
      name: 'CreateLoginsAndJoins',
      async up(migrator: Migrator): Promise<void> {
        await migrator.createTable('federation_logins', {
          fingerprint: 'text',
          verdict: 'text',
          failures: 'integer',
          pausedUntilMs: 'bigint',
          blockedUntilMs: 'bigint',
        });
        await migrator.createTable('federation_joins', {
          clusterName: 'text',
          lastChange: 'text',
          changedAtMs: 'bigint',
        });
      },
    },
  ],
};
