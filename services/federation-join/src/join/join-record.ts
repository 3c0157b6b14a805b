import { defineTable } from '#libs/store';
import { type Membership, ROLE } from '../neuvector/membership.js';

/** How long the controller's cached membership may lag behind a join or a leave. */
const MAX_CACHE_LAG_MS = 10_000;

/** What restarts and other replicas need to know of the join at one controller. */
export interface JoinRecord {
  readonly id: string;
  /**
   * The name is stored before the join is sent, so that a join whose response was lost is not repeated under another
   * name.
   */
  readonly clusterName: string;
  /** `left` stays until an operator asks for a join, so that a restart does not undo a leave. */
  readonly lastChange: 'none' | 'joined' | 'left';
  readonly changedAtMs: number;
  /** The name under which the cluster was last seen as a member. Empty once that membership is known to have ended. */
  readonly memberName: string;
  /** Set when the cluster is found to be kicked. It stays until an operator asks for a join, or the cluster is a member. */
  readonly kicked: boolean;
}

export const joins = defineTable<JoinRecord>('federation_joins');

export function emptyRecord(id: string): JoinRecord {
  return { id, clusterName: '', lastChange: 'none', changedAtMs: 0, memberName: '', kicked: false };
}

/** Whether the controller seems not to have caught up with our last change. */
export function isStale(
  { role }: Membership,
  { lastChange, changedAtMs }: JoinRecord,
  nowMs: number,
): boolean {
  // Another replica's clock may be ahead of ours.
  if (Math.abs(nowMs - changedAtMs) >= MAX_CACHE_LAG_MS) return false;
  return role === (lastChange === 'joined' ? ROLE.standalone : ROLE.managed);
}
