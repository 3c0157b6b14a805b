import { SUFFIX_LENGTH } from '../join/request.js';
import { type Cluster, isBrokenLink, type Membership, ROLE } from '../neuvector/membership.js';

/** An expected store, as the primary sees it. */
export interface Store {
  readonly storeId: string;
  readonly state: 'connected' | 'disconnected' | 'missing';
  readonly clusterName: string;
  readonly memberStatus: string;
  /** A store that was reinstalled joins under a new name, and the primary keeps the old one. */
  readonly staleClusterNames: string[];
}

/** A member is named by its store's ID, alone or with a random suffix. Other tools put a hyphen before the suffix. */
function possibleIdsOf(clusterName: string): string[] {
  const name = clusterName.toLowerCase();
  const withoutSuffix = name.slice(0, -SUFFIX_LENGTH);
  return [name, withoutSuffix, withoutSuffix.replace(/-$/, '')];
}

function storeOf(storeId: string, members: readonly Cluster[]): Store {
  const connected = members.find(({ status }) => !isBrokenLink(status));
  const member = connected ?? members[0];
  return {
    storeId,
    state: connected ? 'connected' : member ? 'disconnected' : 'missing',
    clusterName: member?.name ?? '',
    memberStatus: member?.status ?? '',
    staleClusterNames: members.filter((other) => other !== member).map(({ name }) => name),
  };
}

/** If the cluster is not a primary, as after its own reinstall, every store is missing. */
export function compareStores(storeIds: readonly string[], { role, members }: Membership): Store[] {
  const membersById = new Map<string, Cluster[]>(storeIds.map((id) => [id.toLowerCase(), []]));
  for (const member of role === ROLE.primary ? members : []) {
    const id = possibleIdsOf(member.name).find((each) => membersById.has(each));
    membersById.get(id ?? '')?.push(member);
  }
  return storeIds.map((id) => storeOf(id, membersById.get(id.toLowerCase()) ?? []));
}
