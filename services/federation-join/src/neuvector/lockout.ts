// These rules decide whether a login may be sent without the risk of locking the account.
import { LOGIN_RETRY_POLICY as POLICY, type LoginFailure } from '#libs/retry';
import { defineTable } from '#libs/store';

/** Who will see a change to a row: every replica, this replica after a restart, or only this process. */
export type Visibility = 'replicas' | 'restarts' | 'process';
export type LoginResult = 'accepted' | LoginFailure;
/** Why a login may not be sent now. */
export const LOGIN_DENIALS = ['rejected', 'suspended', 'blocked', 'mustChange'] as const;
export type LoginDenial = (typeof LOGIN_DENIALS)[number];

/** What is known of one account's logins. */
export interface LoginHistory {
  readonly id: string;
  /** A short hash of the password, which shows whether the password has changed. */
  readonly fingerprint: string;
  /** The controller's last verdict on the password with that fingerprint. */
  readonly verdict: 'untried' | 'accepted' | 'rejected' | 'mustChange';
  /** Logins since the last success that NeuVector may have counted as wrong, with any password. */
  readonly failures: number;
  readonly pausedUntilMs: number;
  /** 0 unless NeuVector has said that the account is locked. */
  readonly blockedUntilMs: number;
}

export const logins = defineTable<LoginHistory>('federation_logins');

/** Whether the account's latest login, by any replica, had the password with this fingerprint and was accepted. */
export function wasAcceptedLast(history: LoginHistory | undefined, fingerprint: string): boolean {
  return history?.verdict === 'accepted' && history.fingerprint === fingerprint;
}

/** Adjusts the stored history for a changed password, and for a lock that has expired. */
export function historyFor(
  stored: LoginHistory | undefined,
  id: string,
  fingerprint: string,
  nowMs: number,
): LoginHistory {
  const untried = { id, fingerprint, verdict: 'untried', pausedUntilMs: 0 } as const;
  if (!stored) return { ...untried, failures: 0, blockedUntilMs: 0 };
  const history = stored.fingerprint === fingerprint ? stored : { ...stored, ...untried };
  // NeuVector resets its count of failures when a lock expires.
  const hasLockExpired = history.blockedUntilMs > 0 && nowMs >= history.blockedUntilMs;
  return hasLockExpired ? { ...history, failures: 0, blockedUntilMs: 0 } : history;
}

export function denialOf(
  history: LoginHistory,
  visibility: Visibility,
  nowMs: number,
): LoginDenial | undefined {
  const { verdict, failures } = history;
  if (history.blockedUntilMs > 0) return 'blocked';
  if (failures >= (verdict === 'rejected' ? POLICY.maxRejections[visibility] : POLICY.maxFailures))
    return 'suspended';
  if (nowMs >= history.pausedUntilMs) return undefined;
  return verdict === 'mustChange' ? verdict : 'rejected';
}

/** Counts a login as failed before it is sent, so that it still counts if this process dies before the response. */
export function beforeLogin(history: LoginHistory): LoginHistory {
  return { ...history, failures: history.failures + 1 };
}

/** A login that got no answer may have counted as wrong, so the tries of a new password are spread out here too. */
function afterLostAnswer(history: LoginHistory, nowMs: number): LoginHistory {
  const { verdict, failures, pausedUntilMs } = history;
  if (verdict !== 'untried' || failures < 2 || nowMs < pausedUntilMs) return history;
  const delayMs = failures === 2 ? POLICY.firstRejectionDelayMs : POLICY.laterRejectionDelayMs;
  return { ...history, pausedUntilMs: nowMs + delayMs };
}

export function afterLogin(history: LoginHistory, result: LoginResult, nowMs: number): LoginHistory {
  const uncounted = { ...history, failures: Math.max(0, history.failures - 1) };
  switch (result) {
    case 'accepted':
      return { ...history, verdict: result, failures: 0, pausedUntilMs: 0, blockedUntilMs: 0 };
    case 'rejected': {
      // Replicas that logged in at the same moment share one wait.
      if (nowMs < history.pausedUntilMs) return { ...history, verdict: result };
      const delayMs =
        history.verdict === 'rejected' ? POLICY.laterRejectionDelayMs : POLICY.firstRejectionDelayMs;
      return { ...history, verdict: result, pausedUntilMs: nowMs + delayMs };
    }
    case 'mustChange':
      return { ...uncounted, verdict: result, pausedUntilMs: nowMs + POLICY.mustChangeDelayMs };
    case 'blocked':
      return { ...history, blockedUntilMs: nowMs + POLICY.blockedDelayMs };
    case 'unanswered':
      // An overloaded controller must not use up the tries of a password that worked last time.
      return history.verdict === 'accepted' ? uncounted : afterLostAnswer(history, nowMs);
    case 'notChecked':
      return uncounted;
  }
}

/**
 * The password from before a rotation is tried only after the account's first failure, so most tries stay in hand. One
 * that is proven, because it worked last, may follow more failures, as when several replicas log in at once.
 */
export function allowsFallback({ failures, blockedUntilMs }: LoginHistory, isProven: boolean): boolean {
  return blockedUntilMs === 0 && (isProven ? failures < POLICY.maxFailures : failures === 1);
}

/** The history is that of the new password, which the success of the earlier one does not prove right. */
export function afterFallback(history: LoginHistory, result: LoginResult, nowMs: number): LoginHistory {
  const after = afterLogin(history, result, nowMs);
  // Another replica may have logged in with the new password while this answer was on its way.
  const isUntried = result === 'accepted' && history.verdict !== 'accepted';
  return { ...after, verdict: isUntried ? 'untried' : history.verdict };
}

/** Adds the logins that failed here during a database outage to the history that another replica has stored since. */
export function mergeHistories(
  stored: LoginHistory,
  unsaved: LoginHistory,
  base: LoginHistory | undefined,
): LoginHistory {
  // A success has reset NeuVector's count.
  if (stored.verdict === 'accepted' && stored.failures === 0) return stored;
  return { ...stored, failures: stored.failures + Math.max(0, unsaved.failures - (base?.failures ?? 0)) };
}

/** Allows one more try of a suspended password. The limit on the account's failures still applies. */
export function resumed(history: LoginHistory): LoginHistory {
  return history.verdict === 'accepted' ? history : { ...history, verdict: 'untried', pausedUntilMs: 0 };
}
