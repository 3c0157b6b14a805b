import { pbkdf2 } from 'node:crypto';
import { promisify } from 'node:util';
import type { Clock } from '#libs/async';
import { FleetError, quote } from '#libs/service';
import type { Records } from '../state/records.js';
import type { Password } from './credentials.js';
import * as lockout from './lockout.js';
import type { LoginDenial, LoginHistory, Visibility } from './lockout.js';

type Decision = { readonly row: LoginHistory; readonly denial?: LoginDenial | undefined };

const REASONS: Readonly<Record<LoginDenial, string>> = {
  rejected: 'LOGIN_REJECTED',
  suspended: 'LOGIN_SUSPENDED',
  blocked: 'LOGIN_BLOCKED',
  mustChange: 'PASSWORD_CHANGE_REQUIRED',
};

function explain(denial: LoginDenial, history: LoginHistory, { username, password }: Password): string {
  const user = quote(username);
  const whitespaceHint =
    password === password.trim() ? '' : ' The password starts or ends with a space or a line break.';
  switch (denial) {
    case 'rejected':
      if (history.verdict === 'untried')
        return `The controller has not answered the login of ${user}, and may have counted it as wrong. It is tried again after ${new Date(history.pausedUntilMs).toISOString()}, or when you run "fleetport join retry-login".`;
      return `The controller rejected the login of ${user}: the password is wrong, or the user has 32 sessions open.${whitespaceHint} Check the credentials. This password is tried again after ${new Date(history.pausedUntilMs).toISOString()}.`;
    case 'suspended':
      return `Logins of ${user} are suspended after ${history.failures} failed, so that NeuVector does not lock the account.${whitespaceHint} Correct the credentials, and restart unless they are in a file. If they are right now, run "fleetport join retry-login".`;
    case 'blocked':
      return `NeuVector has locked ${user} after too many wrong passwords. A login would extend the lock, so none is sent before ${new Date(history.blockedUntilMs).toISOString()}. Or unblock the user in the console and run "fleetport join retry-login".`;
    case 'mustChange':
      return `The password of ${user} has expired or must be reset. Change it in the NeuVector console, and give this service the new one.`;
  }
}

/** A login failed, or was not sent because earlier ones had. */
export class LoginRefused extends FleetError {
  /** 0 unless the account is locked. */
  readonly blockedUntilMs: number;

  constructor(
    readonly denial: LoginDenial,
    history: LoginHistory,
    credentials: Password,
  ) {
    super('FAILED_PRECONDITION', REASONS[denial], explain(denial, history, credentials));
    this.blockedUntilMs = history.blockedUntilMs;
  }
}

/** The hash is slow, and so short that a great many passwords match it. A stolen database thus reveals little. */
async function fingerprintOf(password: string, salt: string): Promise<string> {
  return (await promisify(pbkdf2)(password, salt, 50_000, 3, 'sha256')).toString('hex');
}

/** Stores one account's login history, so that the limits on logins hold across restarts and replicas. */
export class LoginGuard {
  /** Names the account: the user and the controller. */
  readonly id: string;
  readonly fingerprint: Promise<string>;

  constructor(
    private readonly controller: string,
    readonly credentials: Password,
    private readonly records: Records,
    private readonly clock: Clock,
  ) {
    this.id = `${encodeURIComponent(credentials.username)}@${controller.toLowerCase()}`;
    this.fingerprint = fingerprintOf(credentials.password, this.id);
  }

  withCredentials(credentials: Password): LoginGuard {
    return new LoginGuard(this.controller, credentials, this.records, this.clock);
  }

  async wasAcceptedLast(): Promise<boolean> {
    const fingerprint = await this.fingerprint;
    return lockout.wasAcceptedLast(await this.records.get(lockout.logins, this.id), fingerprint);
  }

  /** Counts a login that is about to be sent, unless the login is denied. `force` overrides any denial. */
  beginLogin(force: boolean): Promise<LoginRefused | undefined> {
    return this.update((history, visibility, nowMs) => {
      const denial = force ? undefined : lockout.denialOf(history, visibility, nowMs);
      return { denial, row: denial ? history : lockout.beforeLogin(history) };
    });
  }

  /** Returns the refusal that the next login would get, if any. */
  record(result: lockout.LoginResult): Promise<LoginRefused | undefined> {
    return this.update((before, visibility, nowMs) => {
      const history = lockout.afterLogin(before, result, nowMs);
      return { row: history, denial: lockout.denialOf(history, visibility, nowMs) };
    });
  }

  /** Counts a login with the password from before a rotation. Returns false if that login may not be sent. */
  async beginFallback(isProven: boolean): Promise<boolean> {
    const refused = await this.update((history) =>
      lockout.allowsFallback(history, isProven)
        ? { row: lockout.beforeLogin(history) }
        : { row: history, denial: 'rejected' },
    );
    return !refused;
  }

  async recordFallback(result: lockout.LoginResult): Promise<void> {
    await this.update((history, _visibility, nowMs) => ({
      row: lockout.afterFallback(history, result, nowMs),
    }));
  }

  async resume(): Promise<void> {
    await this.update((history) => ({ row: lockout.resumed(history) }));
  }

  private async update(
    decide: (history: LoginHistory, visibility: Visibility, nowMs: number) => Decision,
  ): Promise<LoginRefused | undefined> {
    const fingerprint = await this.fingerprint;
    const change = (stored: LoginHistory | undefined, visibility: Visibility): Decision => {
      const nowMs = this.clock.nowMs();
      return decide(lockout.historyFor(stored, this.id, fingerprint, nowMs), visibility, nowMs);
    };
    const { row, denial } = await this.records.update(
      lockout.logins,
      this.id,
      change,
      lockout.mergeHistories,
    );
    return denial && new LoginRefused(denial, row, this.credentials);
  }
}
