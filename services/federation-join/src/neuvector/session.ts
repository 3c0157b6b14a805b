import { EventEmitter } from 'node:events';
import type { Obstacle } from './lockout.js';

export const LOGIN_STATES = [
  'untried',
  'accepted',
  'rejected',
  'suspended',
  'blocked',
  'mustChange',
] as const;
export type LoginState = 'untried' | 'accepted' | Obstacle;

export type Authentication = Readonly<Record<string, string>>;

/** One identity at the controller. It emits `change` when its state does. */
export abstract class Session extends EventEmitter<{ change: [] }> {
  state: LoginState = 'untried';

  /** What must never be repeated from an answer. */
  abstract readonly secrets: readonly string[];

  /** The headers for a call, after a login if one is needed. */
  abstract authenticate(): Promise<Authentication>;

  /** The controller took a call's headers. */
  onAccepted(): void {
    if (this.state === 'untried') this.setState('accepted');
  }

  /** The controller rejected these headers. Says whether the next ones will differ. */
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

  constructor(private readonly apiKey: string) {
    super();
    this.secrets = [apiKey.slice(apiKey.indexOf(':') + 1)];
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
