import { randomUUID } from 'node:crypto';
import { refusal, type Request, success } from './replies.js';

const TOKEN_LIFE_MS = 3_600_000;
const PADDED_BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

function decode(token: unknown) {
  try {
    return PADDED_BASE64.test(token as string)
      ? JSON.parse(Buffer.from(token as string, 'base64').toString())
      : undefined;
  } catch {
    return undefined;
  }
}

const isAbsentOr = (type: string, value: unknown) => value === undefined || typeof value === type;

/** The local controller's federation state, and the primary behind it. Nothing is dialled. */
export class Federation {
  role: '' | 'joint' | 'master' = '';
  clusterName = 'cluster.local';
  /** This cluster's status as a member, and its primary's. */
  status = 'synced';
  linkStatus = 'connected';
  /** What it lists while it is a primary itself. */
  ownMembers: { name: string; status: string }[] = [];
  /** How long the membership's cache trails a join or a leave, and how long cleaning up takes after a leave. */
  lagMs = 0;
  cleanupMs = 0;
  /** The controllers of one fleet share this. */
  primary = {
    name: 'hq',
    server: 'primary.example.com',
    port: 11443,
    reachable: true,
    reachesJoint: true,
    /** Every name that has joined and not left. */
    members: [] as string[],
    /** Expiry by ticket. */
    tickets: new Map<string, number>(),
  };

  private restInfo = { server: '', port: 0 };
  private lastChange = { atMs: -Infinity, roleBefore: this.role };

  constructor(private readonly nowMs: () => number) {}

  issueToken() {
    const { server, port, tickets } = this.primary;
    const ticket = `ticket-${randomUUID()}`;
    tickets.set(ticket, this.nowMs() + TOKEN_LIFE_MS);
    return Buffer.from(JSON.stringify({ s: server, p: port, t: ticket })).toString('base64');
  }

  member() {
    const fed_role = this.cachedRole();
    const common = { fed_role, local_rest_info: this.restInfo, use_proxy: '' };
    if (fed_role === '') return success({ ...common, joint_clusters: null });
    const self = { name: this.clusterName, id: 'j1', status: this.status, rest_info: this.restInfo };
    if (fed_role === 'master')
      return success({
        ...common,
        master_cluster: { ...self, status: 'active' },
        joint_clusters: this.ownMembers,
      });
    const { name, server, port } = this.primary;
    const master_cluster = { name, id: 'm1', status: this.linkStatus, rest_info: { server, port } };
    return success({ ...common, master_cluster, joint_clusters: [self] });
  }

  join({ body }: Request) {
    if (this.role === '' && this.nowMs() - this.lastChange.atMs < this.cleanupMs) {
      return refusal(400, 4, 'Federate rules cleanup is still ongoing.');
    }
    if (this.cachedRole() !== '') return refusal(400, 4);
    const [token, joint] = [decode(body?.join_token), body?.joint_rest_info];
    const wellFormed =
      token?.t &&
      joint?.server &&
      Number.isInteger(joint.port) &&
      isAbsentOr('number', body.port) &&
      isAbsentOr('string', body.server);
    if (!wellFormed) return refusal(400, 6);
    // The cluster is renamed before the primary is asked.
    this.clusterName = body.name || this.clusterName;
    const refused = this.askPrimary(body.server || token.s, body.port || token.p, token.t);
    if (refused) return refused;
    this.primary.members.push(this.clusterName);
    this.restInfo = joint;
    this.become('joint');
    return success();
  }

  leave({ body }: Request) {
    if (this.cachedRole() !== 'joint') return refusal(400, 4);
    if (body === undefined) return refusal(400, 6);
    const primaryAgrees = this.primary.reachable && this.status !== 'kicked';
    if (!primaryAgrees && body.force !== true) return refusal(500, 39);
    if (primaryAgrees)
      this.primary.members = this.primary.members.filter((name) => name !== this.clusterName);
    this.status = 'synced';
    this.become('');
    return success();
  }

  /** The primary removes a cluster that it can reach, which keeps its name. One out of reach gets the status `kicked`. */
  kick() {
    this.primary.members = this.primary.members.filter((name) => name !== this.clusterName);
    this.become('');
  }

  /** The cluster forgets everything, and the primary still lists it. */
  reinstall() {
    Object.assign(this, { clusterName: 'cluster.local', status: 'synced' });
    this.become('');
  }

  private askPrimary(server: string, port: number, ticket: string) {
    const { primary } = this;
    if (!primary.reachable || server !== primary.server || port !== primary.port) {
      return refusal(500, 39, `dial tcp ${server}:${port}: connection refused`);
    }
    if (!(this.nowMs() < primary.tickets.get(ticket))) return refusal(417, 39);
    if ([primary.name, ...primary.members].includes(this.clusterName)) return refusal(409, 41);
    return primary.reachesJoint ? undefined : refusal(400, 40);
  }

  private become(role: Federation['role']) {
    this.lastChange = { atMs: this.nowMs(), roleBefore: this.role };
    this.role = role;
  }

  private cachedRole() {
    return this.nowMs() - this.lastChange.atMs < this.lagMs ? this.lastChange.roleBefore : this.role;
  }
}
