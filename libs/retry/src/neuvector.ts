import { type Backoff, backoffDelayMs } from './backoff.js';
import type { Action } from './classify.js';

/** NeuVector's own error codes, which say more than the HTTP status beside them. */
export const NEUVECTOR_CODE = {
  /** The error is not the controller's own: the controller passes on what another server answered. */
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

/** How often to read the membership while the controller's cache has not caught up with a join or a leave. */
export const STALE_MEMBERSHIP_RETRY_MS = 1000;

/**
 * NeuVector locks an account after 5 wrong passwords with no success between them. The lock lasts 60 minutes, and
 * each login during the lock restarts that time. These limits keep our logins from locking an account.
 */
export const LOGIN_RETRY_POLICY = {
  maxFailures: 4,
  /**
   * By who shares the login history. One try is always left for a corrected password. A process that cannot store its
   * history takes only one, because each restart takes another.
   */
  maxRejections: { replicas: 3, restarts: 3, process: 1 },
  /**
   * NeuVector never forgets a failure, so the few tries are spread out. The second covers a password that reaches
   * NeuVector a minute after it reached us, and the third a rotation that takes hours.
   */
  firstRejectionDelayMs: 2 * 60_000,
  laterRejectionDelayMs: 3 * 3_600_000,
  mustChangeDelayMs: 60_000,
  blockedDelayMs: 61 * 60_000,
} as const;

/**
 * Limits the logins whose new session is rejected at once. A user may have 32 sessions, which expire after 5 idle
 * minutes, and an endpoint that rejects every session must not use them all up.
 */
export const SESSION_RENEWAL_LIMIT = { count: 8, windowMs: 300_000 } as const;

/**
 * Since NeuVector 5.4.6, each call with an API key makes the controller hash the key while it holds the lock that every
 * other call needs. Such calls take turns, with a rest after each in which the lock is free.
 */
export const API_KEY_PACING = {
  /** By then the hash is done, so a call that hangs does not hold up the others. */
  longestTurnMs: 1000,
  /** The rest, as a share of the time that the call took. */
  restShare: 0.5,
  longestRestMs: 100,
} as const;

/** `unanswered` means that NeuVector may have checked the password, and `notChecked` that it did not. */
export type LoginFailure = 'rejected' | 'mustChange' | 'blocked' | 'unanswered' | 'notChecked';

export function classifyLoginRefusal(status: number, code: number | undefined): LoginFailure {
  // A gateway's timeout does not say whether the controller saw the password.
  if (status !== 401) return status === 504 ? 'unanswered' : 'notChecked';
  if (code === NEUVECTOR_CODE.loginBlocked) return 'blocked';
  return code === NEUVECTOR_CODE.passwordExpired ? 'mustChange' : 'rejected';
}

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

/** What to do when a join attempt fails without a refusal from the controller. These two reasons need an operator. */
export function classifyAttemptFailure(reason: string): Action {
  return reason === 'LOGIN_SUSPENDED' || reason === 'PASSWORD_CHANGE_REQUIRED' ? 'stop' : 'retry';
}

/** Whether a join can also fail for this reason because it, or an earlier join, succeeded and its response was lost. */
export function mayHaveJoined(reason: string): boolean {
  return ['NOT_ALLOWED_NOW', 'NAME_TAKEN', 'CONTROLLER_UNREACHABLE'].includes(reason);
}

/**
 * The wait before a join's retry number `retry`. A first lost session needs only a new login, so there is no wait.
 */
export function joinDelayMs(
  backoff: Backoff,
  retry: number,
  action: Action,
  previous: Action | undefined,
): number {
  return action === 'reauthenticate' && previous !== action ? 0 : backoffDelayMs(backoff, retry);
}

/** The wait before another run of attempts. It is random, so that stores that failed together do not return together. */
export function rejoinDelayMs(intervalMs: number, random?: () => number): number {
  return Math.ceil(backoffDelayMs({ initialMs: intervalMs, maxMs: intervalMs, jitter: 0.5 }, 0, random));
}
