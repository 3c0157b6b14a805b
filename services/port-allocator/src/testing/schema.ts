import { BINDINGS_FEATURE } from '../bindings/bindings.module.js';
import { HISTORY_FEATURE } from '../history/history.module.js';
import { MIGRATIONS } from '../migrations/index.js';
import { POOLS_FEATURE } from '../pools/pools.module.js';

/** The pools and bindings, for a store that is opened without Nest. */
export const SCHEMA = {
  prefix: 'ports',
  migrations: MIGRATIONS,
  tables: [...POOLS_FEATURE.tables, ...BINDINGS_FEATURE.tables, ...HISTORY_FEATURE.tables],
  indexes: [...POOLS_FEATURE.indexes, ...BINDINGS_FEATURE.indexes, ...HISTORY_FEATURE.indexes],
};
