import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Counter, Gauge, Registry } from 'prom-client';
import { Clock } from '#libs/async';
import { Logger } from '#libs/service';
import { CredentialFiles } from '../credentials/credential-files.js';
import { joinCredentialsOf } from '../join/plan.js';
import type { Settings } from '../settings.js';
import { PreviousPasswords } from '../state/previous-passwords.js';
import { Records } from '../state/records.js';
import { Client } from './client.js';
import { Connection } from './connection.js';
import type { Credentials, Password } from './credentials.js';
import { KeyPacer } from './key-pacer.js';
import { LoginGuard } from './login-guard.js';
import { PasswordSession } from './password-session.js';
import { Rotation } from './rotation.js';
import { ApiKeySession, LOGIN_STATES, type Session } from './session.js';

const snakeCase = (word: string): string => word.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The join uses the exporter's credentials unless it has its own. */
function credentialsOf(settings: Settings): { exporter: Credentials; join: Credentials } {
  const { ctrlApiKey: apiKey, username, password, previousPassword } = settings;
  const exporter = apiKey === undefined ? { username, password, previousPassword } : { apiKey };
  try {
    return { exporter, join: joinCredentialsOf(settings) ?? exporter };
  } catch {
    // Invalid join credentials must not stop the exporter. They are reported when a join is planned.
    return { exporter, join: exporter };
  }
}

type Sessions = Readonly<Record<'exporter' | 'join', Session>>;

function withPasswords(sessions: Sessions): PasswordSession[] {
  return [...new Set(Object.values(sessions))].filter((session) => session instanceof PasswordSession);
}

/**
 * The exporter's client and the join's client, which follow their credentials as those change. While their credentials
 * are equal, they share one session. It emits `change` when a session, or its state, changes.
 */
@Injectable()
export class Clients extends EventEmitter<{ change: [] }> implements OnApplicationShutdown {
  readonly exporter: Client;
  readonly join: Client;
  private inUse: { readonly credentials: object; readonly sessions: Sessions } | undefined;
  /** Resolves when the sessions that were replaced have logged out. */
  private logouts: Promise<unknown> = Promise.resolve();
  private readonly pacer: KeyPacer;
  private readonly logins: Counter<'result'>;

  constructor(
    private readonly files: CredentialFiles,
    readonly connection: Connection,
    private readonly records: Records,
    private readonly previousPasswords: PreviousPasswords,
    private readonly clock: Clock,
    private readonly logger: Logger,
    registry: Registry,
  ) {
    super();
    this.logins = new Counter({
      name: 'fleetport_neuvector_logins_total',
      help: 'Logins sent to the controller, by result.',
      labelNames: ['result'],
      registers: [registry],
    });
    for (const result of ['accepted', 'rejected']) this.logins.inc({ result }, 0);
    this.pacer = new KeyPacer(clock);
    this.exporter = new Client(connection, () => this.sessions().exporter);
    this.join = new Client(connection, () => this.sessions().join);
    this.addStateGauge(registry);
  }

  /** Allows one more login with each suspended password, unless that login could lock its account. */
  async resumeLogins(): Promise<void> {
    for (const session of this.passwordSessions()) await session.guard.resume();
  }

  /** Logs in with each password that has no session, even at the risk of locking its account. */
  async retryLogins(): Promise<void> {
    const results = await Promise.allSettled(this.passwordSessions().map((session) => session.forceLogin()));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  /** Reads the credentials' files, and brings the stored previous passwords up to date with them. */
  async followCredentials(): Promise<void> {
    const sessions = this.passwordSessions();
    for (const { rotation } of sessions) await rotation.settled();
    await this.previousPasswords.tidy(sessions.map(({ guard }) => guard.id));
  }

  /** Logs out before the connections close. */
  async onApplicationShutdown(): Promise<void> {
    this.logOut(Object.values(this.inUse?.sessions ?? {}));
    await this.logouts;
    await this.connection.close();
  }

  private sessions(): Sessions {
    const credentials = credentialsOf(this.files.current());
    if (this.inUse && isDeepStrictEqual(credentials, this.inUse.credentials)) return this.inUse.sessions;
    const before = this.inUse?.sessions;
    const exporter = this.sessionFor(credentials.exporter, before?.exporter);
    const join = isDeepStrictEqual(credentials.join, credentials.exporter)
      ? exporter
      : this.sessionFor(credentials.join, before?.join === exporter ? undefined : before?.join);
    const sessions = { exporter, join };
    this.inUse = { credentials, sessions };
    if (before) {
      this.logger.info('the credentials have changed');
      this.logOut(Object.values(before).filter((session) => session !== exporter && session !== join));
      const accounts = withPasswords(sessions).map(({ guard }) => guard.id);
      for (const { guard, rotation } of withPasswords(before))
        if (!accounts.includes(guard.id)) rotation.end();
      this.emit('change');
    }
    return sessions;
  }

  private sessionFor(credentials: Credentials, before: Session | undefined): Session {
    if (before?.adopt(credentials)) return before;
    const session =
      'apiKey' in credentials
        ? new ApiKeySession(credentials.apiKey, this.pacer)
        : this.passwordSessionFor(credentials);
    session.on('login', (result) => this.logins.inc({ result: snakeCase(result) }));
    // A session can change its state while `sessions` runs, and a listener may call `sessions` again.
    session.on('change', () => queueMicrotask(() => this.emit('change')));
    return session;
  }

  private passwordSessionFor(credentials: Password): PasswordSession {
    const { connection, clock, logger } = this;
    const guard = new LoginGuard(connection.address, credentials, this.records, clock);
    const rotation = new Rotation(guard.id, this.previousPasswords, logger);
    return new PasswordSession(connection, guard, rotation, clock, logger);
  }

  private logOut(sessions: readonly Session[]): void {
    this.logouts = Promise.all([this.logouts, ...[...new Set(sessions)].map((session) => session.close?.())]);
  }

  private passwordSessions(): PasswordSession[] {
    return withPasswords(this.sessions());
  }

  private addStateGauge(registry: Registry): void {
    const states: Gauge<'credentials' | 'state'> = new Gauge({
      name: 'fleetport_neuvector_login_state',
      help: "1 for the state of the exporter's credentials, and of the join's.",
      labelNames: ['credentials', 'state'],
      registers: [registry],
      collect: () => {
        for (const [credentials, session] of Object.entries(this.sessions())) {
          for (const state of LOGIN_STATES)
            states.set({ credentials, state: snakeCase(state) }, Number(state === session.state));
        }
      },
    });
  }
}
