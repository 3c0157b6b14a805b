import { defineTable, type Migration, type Schema } from '#libs/store';
import { MODEL } from '../model/tables.js';

export interface HashKey {
  readonly id: string;
  /** In base64. */
  readonly secret: string;
}

export const hashKeys = defineTable<HashKey>('policy_hash_keys', { secret: 'text' });

// A template's row holds its one claim and a binding's ID is its name, so the primary keys enforce both rules.
const createTables: Migration = {
  name: 'create-tables',
  async up(migrator) {
    await migrator.createTable('policy_hash_keys', { secret: 'text' });
    await migrator.createTable('policy_policies', {
      ref: 'json',
      labels: 'json',
      annotations: 'json',
      spec: 'json',
      permanentId: 'text',
      applied: 'json',
      problem: 'text',
      deleting: 'boolean',
      edited: 'json',
    });
    await migrator.createTable('policy_templates', {
      ref: 'json',
      uid: 'text',
      version: 'text',
      labels: 'json',
      claim: 'json',
      hash: 'text',
      systemHash: 'text',
      unboundHash: 'text',
      workload: 'json',
      references: 'json',
      deleting: 'boolean',
      edited: 'json',
    });
    await migrator.createTable('policy_bindings', {
      resource: 'json',
      resourceUid: 'text',
      resourceVersion: 'text',
      claim: 'json',
      applied: 'json',
      appliedBy: 'text',
      templateHash: 'text',
      systemHash: 'text',
      workload: 'json',
      clusters: 'json',
      dependencies: 'json',
      requiredBy: 'json',
      inherited: 'json',
      health: 'json',
      deleting: 'boolean',
    });
    await migrator.createTable('policy_rollouts', {
      phase: 'text',
      cause: 'text',
      options: 'json',
      original: 'json',
      target: 'json',
      staged: 'json',
      fingerprints: 'json',
      batchSize: 'integer',
      batch: 'json',
      earlier: 'json',
      baselines: 'json',
      finalTotal: 'integer',
      startedAtMs: 'bigint',
      endedAtMs: 'bigint',
    });
  },
};

export const SCHEMA: Schema = {
  prefix: 'policy',
  tables: [...MODEL.tables, hashKeys],
  indexes: MODEL.indexes,
  migrations: [createTables],
};
