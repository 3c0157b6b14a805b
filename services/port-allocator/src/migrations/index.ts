import { PoolsAndBindings } from './2-pools-and-bindings.js';
import { RouterAgents } from './3-router-agents.js';
import { ClearedTargets } from './4-cleared-targets.js';
import { SharedPools } from './5-shared-pools.js';
import { InstallationIds } from './6-installation-ids.js';

/** Oldest first. A released migration is never edited; a new one goes at the end. */
export const MIGRATIONS = [PoolsAndBindings, RouterAgents, ClearedTargets, SharedPools, InstallationIds];

export const STORE_ROOT = { prefix: 'ports', migrations: MIGRATIONS };
