import { quote } from '#libs/service';
import { isKicked, type Membership, ownNameOf, ROLE } from '../neuvector/membership.js';
import type { Failure } from './failure.js';
import type { JoinPlan } from './plan.js';
import { isNameOfStore } from './request.js';
import { NO_ERROR, type Status } from './status.js';

/**
 * What the cluster's membership means for a join. Only an operator may resolve a conflict, because leaving a
 * federation deletes its rules.
 */
export type MembershipAssessment =
  | { readonly kind: 'standalone' }
  | { readonly kind: 'member'; readonly name: string }
  | { readonly kind: 'conflict'; readonly failure: Failure };

const CONFLICT_REASONS = [
  'CLUSTER_IS_PRIMARY',
  'CLUSTER_KICKED',
  'OTHER_FEDERATION',
  'UNKNOWN_ROLE',
] as const;

function conflict(reason: (typeof CONFLICT_REASONS)[number], message: string): MembershipAssessment {
  return { kind: 'conflict', failure: { reason, message, action: 'stop' } };
}

/** The cluster is standalone, because someone ended its membership on purpose. */
export const REMOVED = conflict(
  'CLUSTER_KICKED',
  'The primary has removed this cluster, or it was made to leave in the console. Run "fleetport join start" to join again.',
);

const MEMBERSHIP_LOST = {
  errorReason: 'MEMBERSHIP_LOST',
  error:
    'The controller is no longer in the federation. Set REJOIN_INTERVAL to join again unattended after a reinstall, or run "fleetport join start".',
};

const isConflict = (reason: string): boolean => CONFLICT_REASONS.some((each) => each === reason);

/**
 * Whether nothing in the plan shows that a managed cluster's primary is ours. A primary may have several host names,
 * so a cluster with a name that we would generate is in our federation whatever the host. `tokenHost` is the host in a
 * token that was fetched from the plan's URL.
 */
export function hasUnknownPrimary(membership: Membership, plan: JoinPlan, tokenHost?: string): boolean {
  const primaryHost = membership.primary?.host.toLowerCase();
  if (membership.role !== ROLE.managed || isKicked(membership) || !primaryHost) return false;
  const ourHosts = [plan.primary.host, 'host' in plan.token ? plan.token.host : tokenHost];
  if (ourHosts.some((host) => host?.toLowerCase() === primaryHost)) return false;
  return !isNameOfStore(ownNameOf(membership), plan.storeId);
}

export function assessMembership(
  membership: Membership,
  plan: JoinPlan | undefined,
  tokenHost?: string,
): MembershipAssessment {
  const { role, primary } = membership;
  if (role === ROLE.standalone) return { kind: 'standalone' };
  if (role === ROLE.primary) {
    return conflict(
      'CLUSTER_IS_PRIMARY',
      "This cluster is a federation's primary, and cannot join another. Check CTRL_API_SERVICE, or demote it in the console.",
    );
  }
  if (role !== ROLE.managed)
    return conflict('UNKNOWN_ROLE', `The controller reports the unknown federation role ${quote(role)}.`);
  if (isKicked(membership)) {
    return conflict(
      'CLUSTER_KICKED',
      'The primary has removed this cluster. Run "fleetport join leave --force", then "fleetport join start".',
    );
  }
  if (plan && hasUnknownPrimary(membership, plan, tokenHost)) {
    const other = quote(primary?.host ?? '');
    return conflict(
      'OTHER_FEDERATION',
      `This cluster is a member of the federation of ${other}, which the settings do not name. To move it, run "fleetport join leave", then "fleetport join start".`,
    );
  }
  return { kind: 'member', name: ownNameOf(membership) };
}

/** How the status changes when the membership is read while no join runs. This never starts a join. */
export function statusChangeFor(
  { state, errorReason, isRequested }: Status,
  membership: Membership,
  assessment: MembershipAssessment,
): Partial<Status> {
  // The error about a wrong setting stays visible, whatever the controller says.
  if (state === 'skipped') return {};
  switch (assessment.kind) {
    case 'member':
      return { state: 'joined', clusterName: assessment.name, ...NO_ERROR };
    case 'conflict':
      if (state === 'disabled' || (state === 'left' && errorReason === '')) return {};
      return failedStatus(assessment.failure, membership);
    case 'standalone':
      if (state !== 'joined' && !isConflict(errorReason)) return {};
      return { state: 'left', clusterName: '', ...NO_ERROR, ...(isRequested && MEMBERSHIP_LOST) };
  }
}

/** After a conflict, the status shows the name that the controller has, and not the one that a join would ask for. */
export function failedStatus(
  { reason, message }: Failure,
  membership: Membership | undefined,
): Partial<Status> {
  const failed = { ...NO_ERROR, state: 'failed', errorReason: reason, error: message } as const;
  return isConflict(reason) && membership ? { ...failed, clusterName: ownNameOf(membership) } : failed;
}

/** Whether another join could help. It cannot resolve a conflict, and must not undo an operator's leave. */
export function callsForAnotherRun({ state, errorReason }: Status): boolean {
  if (state === 'left') return errorReason === MEMBERSHIP_LOST.errorReason;
  return state === 'failed' && !isConflict(errorReason);
}
