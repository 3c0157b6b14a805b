import {
  readAdmission,
  readConversations,
  readFederation,
  readHosts,
  readSummary,
  readUsage,
} from './cluster-sources.js';
import { type Group, GROUPS } from './groups.js';
import { readLog } from './log-sources.js';
import type { Reading } from './reading.js';
import { readContainers, readImages, readPlatforms } from './vulnerability-sources.js';

/** A part of a collection that succeeds or fails by itself. */
export interface Source {
  readonly name: string;
  readonly read: (reading: Reading) => Promise<void>;
}

const READERS: Readonly<Record<Exclude<Group, 'log'>, Source['read']>> = {
  summary: readSummary,
  conversation: readConversations,
  enforcer: (reading) => readUsage('enforcer', reading),
  controller: (reading) => readUsage('controller', reading),
  host: readHosts,
  admission: readAdmission,
  image_vulnerability: readImages,
  platform_vulnerability: readPlatforms,
  container_vulnerability: readContainers,
  federation: readFederation,
};

const LOG_SOURCES = (['threat', 'incident', 'violation'] as const).map((log): Source => ({
  name: `log_${log}`,
  read: (reading) => readLog(log, reading),
}));

/** No groups means all. Enforcers cost a call each, so they are read only when one of the two settings asks. */
export function sourcesFor(groups: readonly Group[], enforcerStats: boolean | undefined): Source[] {
  const isWanted = (group: Group): boolean => {
    if (groups.length === 0) return group !== 'enforcer' || enforcerStats === true;
    return groups.includes(group) && (group !== 'enforcer' || enforcerStats !== false);
  };
  return GROUPS.filter(isWanted).flatMap((group) =>
    group === 'log' ? LOG_SOURCES : [{ name: group, read: READERS[group] }],
  );
}
