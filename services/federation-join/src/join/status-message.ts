import {
  FederationRole,
  JoinState,
  type JoinStatus,
  LoginState,
  type Store as StoreMessage,
  StoreState,
} from '#libs/contracts/federation';
import { linkStatusOf, type Membership, ROLE } from '../neuvector/membership.js';
import type { Store } from '../stores/compare.js';
import { isMembershipWanted, JOIN_STATES, type Status } from './status.js';

const LOGIN_STATES: Readonly<Record<Status['login'], LoginState>> = {
  untried: LoginState.LOGIN_STATE_UNSPECIFIED,
  accepted: LoginState.LOGIN_STATE_ACCEPTED,
  rejected: LoginState.LOGIN_STATE_REJECTED,
  suspended: LoginState.LOGIN_STATE_SUSPENDED,
  blocked: LoginState.LOGIN_STATE_BLOCKED,
  mustChange: LoginState.LOGIN_STATE_PASSWORD_CHANGE_REQUIRED,
};

const STORE_STATES: Readonly<Record<Store['state'], StoreState>> = {
  connected: StoreState.STORE_STATE_CONNECTED,
  disconnected: StoreState.STORE_STATE_DISCONNECTED,
  missing: StoreState.STORE_STATE_MISSING,
};

const ROLES = new Map<string, FederationRole>([
  [ROLE.standalone, FederationRole.FEDERATION_ROLE_STANDALONE],
  [ROLE.primary, FederationRole.FEDERATION_ROLE_PRIMARY],
  [ROLE.managed, FederationRole.FEDERATION_ROLE_MANAGED],
]);

function encodeMembership(membership: Membership): JoinStatus['membership'] {
  const { role, primary } = membership;
  return {
    role: ROLES.get(role) ?? FederationRole.FEDERATION_ROLE_UNSPECIFIED,
    primaryName: primary?.name ?? '',
    primaryAddress: primary?.host ? `${primary.host}:${primary.port}` : '',
    linkStatus: linkStatusOf(membership),
  };
}

export function encodeStatus(status: Status): JoinStatus {
  const nextAttemptMs = status.state === 'retrying' ? status.nextAttemptMs : status.nextRunMs;
  return {
    state: JoinState[`JOIN_STATE_${status.state.toUpperCase() as Uppercase<Status['state']>}`],
    message:
      status.nextRunMs > 0
        ? 'This cluster is no member. Another join will start by itself.'
        : JOIN_STATES[status.state],
    controller: status.controller,
    clusterName: status.clusterName,
    attempts: status.attempts,
    maxAttempts: status.maxAttempts,
    lastError: status.error,
    lastErrorReason: status.errorReason,
    nextAttemptTime: nextAttemptMs > 0 ? new Date(nextAttemptMs) : undefined,
    changeTime: new Date(status.changedAtMs),
    membership: status.membership && encodeMembership(status.membership),
    loginState: LOGIN_STATES[status.login],
    storeId: status.storeId,
    membershipWanted: isMembershipWanted(status),
    hasExpectedStores: status.hasExpectedStores,
  };
}

export function encodeStore({ state, ...rest }: Store): StoreMessage {
  return { ...rest, state: STORE_STATES[state] };
}
