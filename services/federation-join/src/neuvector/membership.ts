import { type JsonObject, objectAt } from '#libs/json';
import { unexpectedAnswer } from './errors.js';
import { numberOf, recordsOf, textOf } from './fields.js';

const MEMBER_PATH = '/v1/fed/member';

export const ROLE = { standalone: '', primary: 'master', managed: 'joint' } as const;

export interface Cluster {
  readonly name: string;
  readonly status: string;
  readonly host: string;
  readonly port: number;
}

export interface Membership {
  /** A value of ROLE, unless a newer controller has added a role. */
  readonly role: string;
  readonly primary: Cluster | undefined;
  /** On a primary, all members. A managed cluster lists only itself. */
  readonly members: readonly Cluster[];
}

function clusterOf(cluster: JsonObject): Cluster {
  const { server, port } = objectAt(cluster.rest_info);
  return {
    name: textOf(cluster.name),
    status: textOf(cluster.status),
    host: textOf(server),
    port: numberOf(port) ?? 0,
  };
}

export async function readMembership(get: (path: string) => Promise<JsonObject>): Promise<Membership> {
  const answer = await get(MEMBER_PATH);
  if (typeof answer.fed_role !== 'string') throw unexpectedAnswer(`GET ${MEMBER_PATH}`);
  return {
    role: answer.fed_role,
    primary: answer.master_cluster ? clusterOf(objectAt(answer.master_cluster)) : undefined,
    members: recordsOf(answer, 'joint_clusters').map(clusterOf),
  };
}

/** A cluster that the primary removed while it was unreachable keeps the managed role. */
export function isKicked({ role, members }: Membership): boolean {
  return role === ROLE.managed && members[0]?.status === 'kicked';
}

/** Empty unless the cluster is managed. */
export function linkStatusOf(membership: Membership): string {
  if (membership.role !== ROLE.managed) return '';
  if (isKicked(membership)) return 'kicked';
  return [membership.primary?.status, membership.members[0]?.status].find(Boolean) ?? 'unknown';
}

/** Whether a link's or a member's status says that the two clusters are not in touch. */
export function isBrokenLink(status: string): boolean {
  return ['disconnected', 'kicked', 'left'].includes(status);
}

/** The name that the controller reports for this cluster. Empty outside a federation. */
export function ownNameOf({ role, primary, members }: Membership): string {
  return (role === ROLE.primary ? primary : members[0])?.name ?? '';
}
