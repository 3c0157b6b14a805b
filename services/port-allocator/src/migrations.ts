import type { Migration } from '#libs/store';

const poolsAndBindings: Migration = {
  name: 'PoolsAndBindings',
  async up(migrator) {
    await migrator.createTable('ports_pools', {
      items: 'json',
      policy: 'text',
      attribute: 'json',
      allowedNamespaces: 'json',
      labels: 'json',
      adopt: 'boolean',
      origin: 'text',
      createdAtMs: 'bigint',
    });
    await migrator.createTable('ports_load_balancers', { facts: 'json', problem: 'text', retired: 'json' });
    await migrator.createTable('ports_slots', { holder: 'text', turn: 'bigint' });
    await migrator.createTable('ports_bindings', {
      uid: 'text',
      origin: 'text',
      owner: 'text',
      labels: 'json',
      ports: 'json',
      targetAddress: 'text',
      hostAddress: 'text',
      forwardedBy: 'json',
      failures: 'json',
      keepMs: 'bigint',
      kept: 'boolean',
      expiresAtMs: 'bigint',
      promisedUntilMs: 'bigint',
      createdAtMs: 'bigint',
    });
    await migrator.createTable('ports_cluster', {
      clusterId: 'text',
      asked: 'bigint',
      compared: 'bigint',
      obstacle: 'text',
    });
  },
};

const routerAgents: Migration = {
  name: 'RouterAgents',
  async up(migrator) {
    await migrator.createTable('ports_routers', { round: 'text', repair: 'boolean', lastAgent: 'json' });
    await migrator.createTable('ports_router_agents', {
      router: 'text',
      instance: 'text',
      address: 'text',
      udpProblem: 'text',
      connection: 'text',
      beats: 'bigint',
      round: 'text',
      failures: 'json',
    });
  },
};

const clearedTargets: Migration = {
  name: 'ClearedTargets',
  up: (migrator) => migrator.addColumn('ports_bindings', 'targetCleared', 'boolean'),
};

/** Oldest first. A driver that has tables adds its migration at the end. */
export const MIGRATIONS: readonly Migration[] = [poolsAndBindings, routerAgents, clearedTargets];
