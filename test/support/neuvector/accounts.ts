import { pbkdf2, randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import PQueue from 'p-queue';
import { refusal, type Request, success } from './replies.js';

const MINUTE_MS = 60_000;
const [LOCK_AFTER, LOCK_MS] = [5, 60 * MINUTE_MS];
const [MAX_SESSIONS, IDLE_MS, LIFETIME_MS] = [32, 5 * MINUTE_MS, 360 * MINUTE_MS];

type Role = 'admin' | 'reader';

export interface User {
  password: string;
  role: Role;
  mustReset?: boolean;
  expired?: boolean;
  failures?: number;
  lockedAtMs?: number;
}

/** Users, sessions and API keys, with the controller's lockout and limits. */
export class Accounts {
  readonly users = new Map<string, User>([['admin', { password: 'admin', role: 'admin' }]]);
  /** By NAME:SECRET. */
  readonly apiKeys = new Map<string, Role>();
  readonly sessions = new Map<string, { username: string; startedMs: number; usedMs: number }>();
  /** Releases before 5.4.1 answer 408. */
  expiredStatus = 401;
  /** Whether any account has ever been locked. */
  everLocked = false;
  /** What a call with an API key costs since 5.4.6. Earlier releases hash once. */
  keyHashRounds = 600_000;
  /** The most calls that have held, or waited for, the lock at once. */
  mostAtLock = 0;
  /** The controller's one lock around authentication. */
  private readonly userLock = new PQueue({ concurrency: 1 });

  constructor(private readonly nowMs: () => number) {}

  logIn({ body }: Request) {
    const { username, password } = body?.password ?? {};
    if (typeof username !== 'string' || typeof password !== 'string') return refusal(400, 6);
    const user = this.users.get(username);
    if (!user) return refusal(401, 3);
    if (user.lockedAtMs !== undefined) {
      if (this.nowMs() - user.lockedAtMs < LOCK_MS) return this.lock(user);
      Object.assign(user, { failures: 0, lockedAtMs: undefined });
    }
    if (password !== user.password) {
      user.failures = (user.failures ?? 0) + 1;
      return user.failures >= LOCK_AFTER ? this.lock(user) : refusal(401, 3);
    }
    if (user.expired) return refusal(401, 48);
    if (user.mustReset) return success({ token: null, need_to_reset_password: true });
    user.failures = 0;
    return this.openSession(username, user);
  }

  logOut({ headers }: Request) {
    this.sessions.delete(String(headers['x-auth-token']));
    return success();
  }

  /** Every call waits for the lock, and one with an API key holds it while the key is hashed. */
  async passLock({ headers }: Request) {
    const { userLock } = this;
    const [name, secret = ''] = String(headers['x-auth-apikey']).split(':');
    const isHashed =
      headers['x-auth-token'] === undefined &&
      [...this.apiKeys.keys()].some((key) => key.startsWith(`${name}:`));
    const passed = userLock.add(async () => {
      if (isHashed) await promisify(pbkdf2)(secret, name, this.keyHashRounds, 32, 'sha256');
    });
    this.mostAtLock = Math.max(this.mostAtLock, userLock.size + userLock.pending);
    await passed;
  }

  /** Like the real one, this ends the user's sessions and keeps the count of failed logins. */
  changePassword(username: string, password: string) {
    this.users.get(username).password = password;
    for (const [token, session] of this.sessions)
      if (session.username === username) this.sessions.delete(token);
  }

  /** The caller's role, or the reply that turns it away. A session token hides an API key. */
  authenticate({ headers }: Request) {
    const token = headers['x-auth-token'];
    if (token === undefined) return this.apiKeys.get(String(headers['x-auth-apikey'])) ?? refusal(401, 3);
    this.dropExpiredSessions();
    const session = this.sessions.get(String(token));
    if (!session) return refusal(this.expiredStatus, 3);
    session.usedMs = this.nowMs();
    return this.users.get(session.username).role;
  }

  private openSession(username: string, { role }: User) {
    this.dropExpiredSessions();
    const open = [...this.sessions.values()].filter((session) => session.username === username);
    if (open.length >= MAX_SESSIONS) return refusal(401, 3);
    const token = `session-${randomUUID()}`;
    this.sessions.set(token, { username, startedMs: this.nowMs(), usedMs: this.nowMs() });
    return success({
      token: { token, username, role, timeout: IDLE_MS / 1000 },
      need_to_reset_password: false,
    });
  }

  private lock(user: User) {
    user.lockedAtMs = this.nowMs();
    this.everLocked = true;
    return refusal(401, 47);
  }

  private dropExpiredSessions() {
    for (const [token, { startedMs, usedMs }] of this.sessions) {
      if (this.nowMs() - usedMs >= IDLE_MS || this.nowMs() - startedMs >= LIFETIME_MS)
        this.sessions.delete(token);
    }
  }
}
