import { formatEnum } from '#libs/contracts/enums';
import { JoinState, type JoinStatus, LoginState } from '#libs/contracts/federation';
import { formatAge, printable } from '../output/table.js';

const stateOf = ({ state }: JoinStatus): string => formatEnum(state, 'JOIN_STATE_');

function attemptsOf({ attempts, maxAttempts }: JoinStatus): string | undefined {
  return attempts > 0 ? `${attempts} of ${maxAttempts}` : undefined;
}

function errorOf({ lastError, lastErrorReason }: JoinStatus): string | undefined {
  return lastError === '' ? undefined : `${lastError} (${lastErrorReason})`;
}

/** One line for each field that has a value. */
export function describeStatus(status: JoinStatus): string {
  const { membership, loginState } = status;
  const fields = {
    State: `${stateOf(status)}, for ${formatAge(status.changeTime) ?? '0s'}`,
    Controller: status.controller,
    Login:
      loginState === LoginState.LOGIN_STATE_UNSPECIFIED ? undefined : formatEnum(loginState, 'LOGIN_STATE_'),
    Store: status.storeId,
    Cluster: status.clusterName,
    Role: membership && formatEnum(membership.role, 'FEDERATION_ROLE_'),
    Primary: membership?.primaryAddress && `${membership.primaryName} at ${membership.primaryAddress}`,
    Link: membership?.linkStatus,
    Attempts: attemptsOf(status),
    'Next attempt': status.nextAttemptTime?.toISOString(),
    'Last error': errorOf(status),
    Message: status.message,
  };
  return Object.entries(fields)
    .map(([label, text]) => (text ? `${`${label}:`.padEnd(14)}${printable(text)}\n` : ''))
    .join('');
}

export function summarizeStatus(status: JoinStatus): string {
  const attempts = attemptsOf(status);
  const detail = status.state === JoinState.JOIN_STATE_JOINING ? undefined : errorOf(status);
  return printable(
    `${stateOf(status)}${attempts ? ` (attempt ${attempts})` : ''}: ${detail ?? status.message}`,
  );
}
