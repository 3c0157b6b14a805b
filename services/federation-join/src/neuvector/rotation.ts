import PQueue from 'p-queue';
import type { Logger } from '#libs/service';
import type { PreviousPasswords } from '../state/previous-passwords.js';
import type { Password } from './credentials.js';
import type { LoginGuard } from './login-guard.js';

/** A password to try after the controller has rejected the current one. */
export interface Fallback {
  readonly password: string;
  /** True if it is the password that the controller accepted last. False if only a setting names it. */
  readonly isProven: boolean;
}

/**
 * Knows which password of one account worked last. While that differs from the current password, it is stored for the
 * next process and for the other replicas. Events are handled in order, in the background.
 */
export class Rotation {
  accepted: string | undefined;
  /** A password that no longer works, and that is therefore neither stored nor sent as a fallback. */
  private rejected: string | undefined;
  private readonly events = new PQueue({ concurrency: 1 });

  constructor(
    private readonly account: string,
    private readonly stored: PreviousPasswords,
    private readonly logger: Logger,
  ) {}

  /** Resolves when every event so far has been handled. */
  settled(): Promise<void> {
    return this.events.onIdle();
  }

  /** Takes the guards of the credentials before and after the change. */
  onChanged(before: LoginGuard, after: LoginGuard): void {
    this.handle(async () => {
      // The latest login may have been another replica's, or an earlier process's.
      for (const guard of [before, after])
        if (await guard.wasAcceptedLast())
          [this.accepted, this.rejected] = [guard.credentials.password, undefined];
      this.accepted ??= await this.stored.get(this.account, before.credentials.password);
      if (this.accepted !== undefined) await this.storeIfNeeded(this.accepted, after);
    });
  }

  /** Takes the password that was accepted, and the guard of the current credentials. */
  onAccepted(password: string, current: LoginGuard): void {
    this.handle(async () => {
      [this.accepted, this.rejected] = [password, undefined];
      await this.storeIfNeeded(password, current);
    });
  }

  onFallbackRejected({ password, isProven }: Fallback): void {
    this.handle(async () => {
      [this.accepted, this.rejected] = [undefined, password];
      if (isProven) await this.stored.delete(this.account);
    });
  }

  /** Notes that the controller has rejected these credentials, and gives the password to try in their place. */
  onRejected(credentials: Password): Promise<Fallback | undefined> {
    return this.events.add(async () => {
      if (credentials.password === this.accepted) this.rejected = this.accepted;
      const proven = this.accepted ?? (await this.stored.get(this.account, credentials.password));
      const password = proven ?? credentials.previousPassword;
      if (password === undefined || [credentials.password, this.rejected].includes(password))
        return undefined;
      return { password, isProven: proven !== undefined };
    });
  }

  /** The account is no longer used. */
  end(): void {
    this.handle(() => this.stored.delete(this.account));
  }

  private async storeIfNeeded(accepted: string, current: LoginGuard): Promise<void> {
    const { password, previousPassword } = current.credentials;
    return [password, previousPassword, this.rejected].includes(accepted)
      ? this.stored.delete(this.account)
      : this.stored.put(this.account, accepted, { password, fingerprint: await current.fingerprint });
  }

  private handle(event: () => Promise<void>): void {
    this.events.add(event).catch((err: unknown) => {
      this.logger.warn({ err }, 'could not keep track of the previous password');
    });
  }
}
