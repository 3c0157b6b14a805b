import type { Membership } from '../neuvector/membership.js';
import type { LoginState } from '../neuvector/session.js';

/** Each state of the join, with the message that the API gives for that state. */
export const JOIN_STATES = {
  idle: 'No NeuVector controller is configured. Set CTRL_API_SERVICE.',
  disabled: 'Joining is off. Set ENABLE_FED_JOIN=true to join at start-up.',
  skipped: 'The join was skipped because of a setting.',
  joining: 'Joining the federation.',
  retrying: 'An attempt failed, and the join waits for the next.',
  joined: 'This cluster is a member of the federation.',
  failed: 'The join has stopped. Remove the cause, then run "fleetport join start".',
  left: 'This cluster has left the federation. Run "fleetport join start" to join.',
};

export interface Status {
  readonly state: keyof typeof JOIN_STATES;
  readonly controller: string;
  readonly storeId: string;
  /** Whether ENABLE_FED_JOIN or an operator has asked this process for a join. */
  readonly isRequested: boolean;
  readonly hasExpectedStores: boolean;
  readonly clusterName: string;
  readonly attempts: number;
  readonly maxAttempts: number;
  readonly error: string;
  readonly errorReason: string;
  /** Valid only in the state `retrying`. */
  readonly nextAttemptMs: number;
  /** When another join starts by itself. 0 if none is planned. */
  readonly nextRunMs: number;
  readonly changedAtMs: number;
  readonly membership: Membership | undefined;
  readonly login: LoginState;
}

export const NO_ERROR = { error: '', errorReason: '', nextRunMs: 0 } as const;

/** The state `left` has an error only if the membership was lost, and none if an operator told the cluster to leave. */
export function isMembershipWanted({ isRequested, state, errorReason }: Status): boolean {
  return isRequested && (state !== 'left' || errorReason !== '');
}
