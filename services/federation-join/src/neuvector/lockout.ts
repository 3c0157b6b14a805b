// NeuVector locks an account after 5 wrong passwords with no success between them, and each login during the lock
// restarts its 60 minutes. These rules decide whether a login may be sent.

/** One short of NeuVector's limit. */
const MAX_FAILURES = 4;
/** Outlasts NeuVector's lock. */
const BLOCK_MS = 61 * 60_000;
/** Keeps a burst of scrapes from spending every try on one passing fault. */
const REJECTION_PAUSE_MS = 5000;
const PASSWORD_CHANGE_PAUSE_MS = 60_000;

/** How far the history reaches: all replicas, this replica's restarts, or only this process. */
export type Reach = 'replicas' | 'restarts' | 'process';

/** The less we remember, the more tries are left for the processes that we cannot see. */
const TRIES_BY_REACH: Readonly<Record<Reach, number>> = { replicas: 3, restarts: 2, process: 1 };

export type Verdict = 'untried' | 'accepted' | 'rejected' | 'mustChange';
export type Outcome = Exclude<Verdict, 'untried'> | 'blocked' | 'unanswered' | 'notChecked';
export type Obstacle = 'blocked' | 'suspended' | 'rejected' | 'mustChange';

/** What is known of one account's logins. */
export interface LoginHistory {
  readonly id: string;
  /** Tells whether the password has changed. */
  readonly fingerprint: string;
  /** On the password with that fingerprint. */
  readonly verdict: Verdict;
  /** Logins since the last success that NeuVector may have counted as wrong, with any password. */
  readonly failures: number;
  readonly pausedUntilMs: number;
  /** 0 unless NeuVector has said that the account is locked. */
  readonly blockedUntilMs: number;
}

/** The history as it applies to this password now. */
export function historyFor(
  stored: LoginHistory | undefined,
  id: string,
  fingerprint: string,
  nowMs: number,
): LoginHistory {
  const untried = { id, fingerprint, verdict: 'untried', pausedUntilMs: 0 } as const;
  if (!stored) return { ...untried, failures: 0, blockedUntilMs: 0 };
  const history = stored.fingerprint === fingerprint ? stored : { ...stored, ...untried };
  // NeuVector starts counting anew once a lock has run out.
  const lockRanOut = history.blockedUntilMs > 0 && nowMs >= history.blockedUntilMs;
  return lockRanOut ? { ...history, failures: 0, blockedUntilMs: 0 } : history;
}

export function obstacleTo(history: LoginHistory, reach: Reach, nowMs: number): Obstacle | undefined {
  const { verdict, failures } = history;
  if (history.blockedUntilMs > 0) return 'blocked';
  if (failures >= (verdict === 'rejected' ? TRIES_BY_REACH[reach] : MAX_FAILURES)) return 'suspended';
  if (nowMs >= history.pausedUntilMs) return undefined;
  return verdict === 'mustChange' ? verdict : 'rejected';
}

/** Stored before the login is sent, so that it counts even if this process dies before the answer. */
export function beforeLogin(history: LoginHistory): LoginHistory {
  return { ...history, failures: history.failures + 1 };
}

export function afterLogin(history: LoginHistory, outcome: Outcome, nowMs: number): LoginHistory {
  const uncounted = { ...history, failures: Math.max(0, history.failures - 1) };
  switch (outcome) {
    case 'accepted':
      return { ...history, verdict: outcome, failures: 0, pausedUntilMs: 0, blockedUntilMs: 0 };
    case 'rejected':
      return { ...history, verdict: outcome, pausedUntilMs: nowMs + REJECTION_PAUSE_MS };
    case 'mustChange':
      return { ...uncounted, verdict: outcome, pausedUntilMs: nowMs + PASSWORD_CHANGE_PAUSE_MS };
    case 'blocked':
      return { ...history, blockedUntilMs: nowMs + BLOCK_MS };
    case 'unanswered':
      // An overloaded controller must not use up the tries of a password that worked last time.
      return history.verdict === 'accepted' ? uncounted : history;
    case 'notChecked':
      return uncounted;
  }
}

/** Adds the logins that failed here while the database was down to what another replica has stored since. */
export function merged(
  stored: LoginHistory,
  unsaved: LoginHistory,
  base: LoginHistory | undefined,
): LoginHistory {
  // A success has reset NeuVector's count.
  if (stored.verdict === 'accepted' && stored.failures === 0) return stored;
  return { ...stored, failures: stored.failures + Math.max(0, unsaved.failures - (base?.failures ?? 0)) };
}

/** An operator says that the password may work now. It gets one try, if the account can afford one. */
export function pardoned(history: LoginHistory): LoginHistory {
  return history.verdict === 'accepted' ? history : { ...history, verdict: 'untried', pausedUntilMs: 0 };
}
