import { type Backoff, backoffDelayMs } from './backoff.js';
import type { Action } from './classify.js';

/** NeuVector's own error codes, which say more than the HTTP status beside them. */
export const NEUVECTOR_CODE = {
  /** Not the controller's: it passes on what something else answered. */
  foreign: 0,
  notFound: 1,
  notAllowed: 4,
  objectNotFound: 7,
  admissionUnsupported: 30,
  federationFailed: 39,
  jointUnreachable: 40,
  loginBlocked: 47,
  passwordExpired: 48,
} as const;

export const JOIN_BACKOFF: Backoff = { initialMs: 10_000, maxMs: 300_000 };

const ACTION_BY_REFUSAL = {
  CONTROLLER_ERROR: 'retry',
  FEDERATED_OBJECTS_REMAIN: 'stop',
  JOINT_UNREACHABLE: 'retry',
  NAME_TAKEN: 'stop',
  NOT_ALLOWED_NOW: 'retry',
  PERMISSION_DENIED: 'stop',
  PRIMARY_UNREACHABLE: 'retry',
  REQUEST_INVALID: 'stop',
  SESSION_INVALID: 'reauthenticate',
  TOKEN_REJECTED: 'retry',
  VERSION_MISMATCH: 'stop',
} as const satisfies Record<string, Action>;

export type JoinRefusal = keyof typeof ACTION_BY_REFUSAL;

const REFUSAL_BY_STATUS: Readonly<Record<number, JoinRefusal>> = {
  400: 'REQUEST_INVALID',
  403: 'PERMISSION_DENIED',
  409: 'NAME_TAKEN',
  417: 'TOKEN_REJECTED',
  426: 'VERSION_MISMATCH',
  428: 'FEDERATED_OBJECTS_REMAIN',
};

/** Controllers before 5.4.1 answer 408 to an expired session. */
export function isNeuVectorSessionLost(status: number): boolean {
  return status === 401 || status === 408;
}

function refusalOf(status: number, code: number | undefined): JoinRefusal {
  if (code === NEUVECTOR_CODE.foreign) return 'PRIMARY_UNREACHABLE';
  if (isNeuVectorSessionLost(status)) return 'SESSION_INVALID';
  if (code === NEUVECTOR_CODE.jointUnreachable) return 'JOINT_UNREACHABLE';
  if (status === 400 && code === NEUVECTOR_CODE.notAllowed) return 'NOT_ALLOWED_NOW';
  if (status === 404 && code === NEUVECTOR_CODE.notFound) return 'PRIMARY_UNREACHABLE';
  if (status >= 500 && code === NEUVECTOR_CODE.federationFailed) return 'PRIMARY_UNREACHABLE';
  return REFUSAL_BY_STATUS[status] ?? 'CONTROLLER_ERROR';
}

/** What the controller's refusal of a join means. Without a code that we know, the status alone decides. */
export function classifyJoinRefusal(
  status: number,
  code: number | undefined,
): { readonly reason: JoinRefusal; readonly action: Action } {
  const reason = refusalOf(status, code);
  return { reason, action: ACTION_BY_REFUSAL[reason] };
}

/** A refusal of any other call that a join depends on, such as reading the membership. */
export function classifyNeuVectorStatus(status: number): Action {
  if (isNeuVectorSessionLost(status)) return 'reauthenticate';
  return status === 403 ? 'stop' : 'retry';
}

/** Only a person, or new credentials, can end these. Every other failure to reach the controller may pass. */
export function classifyLoginFailure(reason: string): Action {
  return reason === 'LOGIN_SUSPENDED' || reason === 'PASSWORD_CHANGE_REQUIRED' ? 'stop' : 'retry';
}

/** The wait before retry `retry` of a join. A first lost session needs only a new login, so it has none. */
export function joinDelayMs(
  backoff: Backoff,
  retry: number,
  action: Action,
  previous: Action | undefined,
): number {
  return action === 'reauthenticate' && previous !== action ? 0 : backoffDelayMs(backoff, retry);
}
