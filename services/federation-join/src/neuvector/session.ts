import { EventEmitter } from 'node:events';
import type { Credentials } from './credentials.js';
import type { KeyPacer } from './key-pacer.js';
import { LOGIN_DENIALS, type LoginResult } from './lockout.js';

export const LOGIN_STATES = ['untried', 'accepted', ...LOGIN_DENIALS] as const;
export type LoginState = (typeof LOGIN_STATES)[number];

export type Authentication = Readonly<Record<string, string>>;

/** Authenticates one user or API key. It emits `change` when its state changes, and `login` after each login. */
export abstract class Session extends EventEmitter<{ change: []; login: [LoginResult] }> {
  state: LoginState = 'untried';

  /** These are removed from the controller's error messages. */
  abstract readonly secrets: readonly string[];

  /** Takes on changed credentials if they are for the same account. Returns false if they need another session. */
  abstract adopt(credentials: Credentials): boolean;

  /** Sends a call as soon as these credentials allow it. */
  pace?<T>(send: () => Promise<T>, signal: AbortSignal | undefined): Promise<T>;

  /** Logs out. It never rejects. */
  close?(): Promise<void>;

  /** Returns the headers for a call, and logs in first if that is needed. */
  abstract authenticate(): Promise<Authentication>;

  /** Called when the controller has accepted a call's headers. */
  onAccepted?(): void;

  /** Called when the controller has rejected a call's headers. Returns whether the next call will get new headers. */
  abstract onRejected(used: Authentication, afterRenewal: boolean): boolean;

  protected setState(state: LoginState): void {
    if (state === this.state) return;
    this.state = state;
    this.emit('change');
  }
}

/** An API key needs no login, and cannot be locked out. */
export class ApiKeySession extends Session {
  readonly secrets: readonly string[];

  constructor(
    private readonly apiKey: string,
    private readonly pacer: KeyPacer,
  ) {
    super();
    this.secrets = [apiKey.slice(apiKey.indexOf(':') + 1)];
  }

  adopt(credentials: Credentials): boolean {
    return 'apiKey' in credentials && credentials.apiKey === this.apiKey;
  }

  override pace<T>(send: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    return this.pacer.inTurn(send, signal);
  }

  authenticate(): Promise<Authentication> {
    return Promise.resolve({ 'x-auth-apikey': this.apiKey });
  }

  override onAccepted(): void {
    this.setState('accepted');
  }

  onRejected(): boolean {
    this.setState('rejected');
    return false;
  }
}
