import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '#libs/async';
import { objectAt, parseJson } from '#libs/json';
import { classifyLoginRefusal, type LoginFailure, SESSION_RENEWAL_LIMIT } from '#libs/retry';
import { FleetError, type Logger } from '#libs/service';
import type { Connection } from './connection.js';
import type { Credentials, Password } from './credentials.js';
import { Refusal, unexpectedAnswer } from './errors.js';
import { textOf } from './fields.js';
import { NoResponseError } from './http.js';
import type { LoginGuard, LoginRefused } from './login-guard.js';
import type { Rotation } from './rotation.js';
import { type Authentication, Session } from './session.js';

const AUTH_PATH = '/v1/auth';
const LOGIN = `POST ${AUTH_PATH}`;
/** How long `close` waits for a running login, and then again for the logout. */
const CLOSE_TIMEOUT_MS = 1500;

type LoginAttempt = { result: 'accepted'; token: string } | { result: LoginFailure; error: unknown };

/** A user's session, which all callers share. Only one login runs at a time. */
export class PasswordSession extends Session {
  private current: Authentication | undefined;
  private login: Promise<Authentication> | undefined;
  /** The renewed sessions that the controller rejected too, with the time of each rejection. */
  private readonly rejectedRenewals = new Map<Authentication, number>();
  private readonly closing = new AbortController();

  constructor(
    private readonly connection: Connection,
    public guard: LoginGuard,
    readonly rotation: Rotation,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    super();
  }

  private get credentials(): Password {
    return this.guard.credentials;
  }

  get secrets(): readonly string[] {
    return [this.credentials.password, this.credentials.previousPassword ?? '', this.rotation.accepted ?? ''];
  }

  /** An open session stays in use, because NeuVector may not have the new password yet. */
  adopt(credentials: Credentials): boolean {
    if ('apiKey' in credentials || credentials.username !== this.credentials.username) return false;
    if (isDeepStrictEqual(credentials, this.credentials)) return true;
    const before = this.guard;
    this.guard = before.withCredentials(credentials);
    this.rotation.onChanged(before, this.guard);
    if (!this.current && credentials.password !== before.credentials.password) this.setState('untried');
    return true;
  }

  authenticate(): Promise<Authentication> {
    return this.current ? Promise.resolve(this.current) : this.logInOnce(false);
  }

  onRejected(used: Authentication, afterRenewal: boolean): boolean {
    const nowMs = this.clock.nowMs();
    if (afterRenewal) this.rejectedRenewals.set(used, nowMs);
    for (const [session, atMs] of this.rejectedRenewals) {
      if (nowMs - atMs >= SESSION_RENEWAL_LIMIT.windowMs) this.rejectedRenewals.delete(session);
    }
    if (this.rejectedRenewals.size >= SESSION_RENEWAL_LIMIT.count) return false;
    if (used === this.current) this.current = undefined;
    return true;
  }

  /** Logs in if there is no session, even at the risk of locking the account. */
  async forceLogin(): Promise<void> {
    await this.login?.catch(() => undefined);
    if (!this.current) await this.logInOnce(true);
  }

  override async close(): Promise<void> {
    const giveUp = setTimeout(() => this.closing.abort(), CLOSE_TIMEOUT_MS);
    await this.login?.catch(() => undefined);
    clearTimeout(giveUp);
    this.closing.abort();
    if (!this.current) return;
    const logout = { method: 'DELETE', path: AUTH_PATH, timeoutMs: CLOSE_TIMEOUT_MS } as const;
    await this.connection.send(logout, this.current).catch((err: unknown) => {
      this.logger.warn({ err }, 'could not log out; the session ends when it has been idle');
    });
  }

  private logInOnce(force: boolean): Promise<Authentication> {
    return (this.login ??= this.logIn(force).finally(() => (this.login = undefined)));
  }

  private async logIn(force: boolean): Promise<Authentication> {
    // A change of the password is judged by the login history, which this login is about to overwrite.
    await this.rotation.settled();
    const { guard, credentials } = this;
    this.throwIfRefused(await guard.beginLogin(force));
    const attempt = await this.sendLogin(credentials);
    const refused = await guard.record(attempt.result);
    if (attempt.result === 'accepted') return this.open(credentials, attempt.token);
    const fallback = attempt.result === 'rejected' && (await this.logInAsBefore(credentials, guard));
    if (fallback) return fallback;
    this.throwIfRefused(refused);
    throw attempt.error;
  }

  /** Tries the password from before a rotation, which NeuVector may still have. Its success resets NeuVector's count. */
  private async logInAsBefore(rejected: Password, guard: LoginGuard): Promise<Authentication | undefined> {
    const fallback = await this.rotation.onRejected(rejected);
    if (!fallback || !(await guard.beginFallback(fallback.isProven))) return undefined;
    const earlier = { ...rejected, password: fallback.password };
    const attempt = await this.sendLogin(earlier);
    await guard.recordFallback(attempt.result);
    if (attempt.result === 'rejected') this.rotation.onFallbackRejected(fallback);
    if (attempt.result !== 'accepted') return undefined;
    this.logger.warn('The controller does not accept the new password yet, so the one before it is used.');
    return this.open(earlier, attempt.token);
  }

  private open({ username, password }: Password, token: string): Authentication {
    this.rotation.onAccepted(password, this.guard);
    this.current = { 'x-auth-token': token };
    if (this.state !== 'accepted') this.logger.info({ username }, 'logged in to the controller');
    this.setState('accepted');
    return this.current;
  }

  private throwIfRefused(refused: LoginRefused | undefined): void {
    if (!refused) return;
    const { denial, reason, message } = refused;
    if (denial !== this.state) this.logger[denial === 'rejected' ? 'warn' : 'error']({ reason }, message);
    this.setState(denial);
    throw refused;
  }

  private async sendLogin(credentials: Password): Promise<LoginAttempt> {
    const attempt = await this.attemptLogin(credentials);
    this.emit('login', attempt.result);
    return attempt;
  }

  private async attemptLogin({ username, password }: Password): Promise<LoginAttempt> {
    const call = { method: 'POST', path: AUTH_PATH, body: { password: { username, password } } } as const;
    try {
      const answer = await this.connection.send({ ...call, signal: this.closing.signal });
      if (answer.status !== 200) {
        const error = new Refusal(LOGIN, answer, [password]);
        return { result: classifyLoginRefusal(error.status, error.neuVectorCode), error };
      }
      const body = objectAt(parseJson(answer.text));
      const token = textOf(objectAt(body.token).token);
      if (token !== '') return { result: 'accepted', token };
      const result = body.need_to_reset_password === true ? 'mustChange' : 'notChecked';
      return { result, error: unexpectedAnswer(LOGIN) };
    } catch (error) {
      const neverSent =
        error instanceof FleetError && error.cause instanceof NoResponseError && !error.cause.mayHaveArrived;
      return { result: neverSent ? 'notChecked' : 'unanswered', error };
    }
  }
}
