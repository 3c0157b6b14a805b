import { Injectable, Optional } from '@nestjs/common';
import PQueue from 'p-queue';
import { Clock } from '#libs/async';
import { Logger } from '#libs/service';
import { defineTable, Store } from '#libs/store';
import { logins, wasAcceptedLast } from '../neuvector/lockout.js';
import { openPassword, sealPassword } from './sealed-password.js';

/** The password that NeuVector still has for an account, while this service has been given a newer one. */
export interface PreviousPassword {
  readonly id: string;
  /** Sealed under the newer password. Empty once it is deleted, until the database's files have been rewritten. */
  readonly sealed: string;
  /** When a replica last found that the password is still needed. */
  readonly neededAtMs: number;
}

export const previousPasswords = defineTable<PreviousPassword>('federation_previous_passwords');

/** The password that this service has been given, and its fingerprint in the login history. */
interface CurrentPassword {
  readonly password: string;
  readonly fingerprint: string;
}

interface UnsavedChange {
  readonly row: PreviousPassword;
  /** The fingerprint of the password that the row is sealed under. A deletion has none. */
  readonly fingerprint: string | undefined;
}

/** A replica that uses an account logs in at least every 6 hours, because NeuVector ends a session after that time. */
const ABANDONED_AFTER_MS = 24 * 3_600_000;
const ERASURE_RETRY_MS = 60_000;

/**
 * Stores the previous password of each account that is in the middle of a rotation. A failure of the database never
 * fails a login: the change waits in memory for a later call of `tidy`.
 */
@Injectable()
export class PreviousPasswords {
  private readonly queue = new PQueue({ concurrency: 1 });
  private readonly unsaved = new Map<string, UnsavedChange>();
  /** Whether the files may hold a replaced value. Undefined until the rows that the last process left have been seen. */
  private mustErase: boolean | undefined;
  private nextErasureMs = -Infinity;
  private hasFailed = false;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
    @Optional() private readonly store?: Store,
  ) {}

  /** Gives undefined unless a password is stored, and was sealed under `current`. */
  async get(account: string, current: string): Promise<string | undefined> {
    const sealed = await this.sealedFor(account);
    return sealed === '' ? undefined : openPassword(account, sealed, current);
  }

  async put(account: string, previous: string, { password, fingerprint }: CurrentPassword): Promise<void> {
    if (!this.store) return;
    const stored = await this.sealedFor(account);
    // Keeping a value that is still right saves rewriting the files at each login.
    const isRight = stored !== '' && (await openPassword(account, stored, password)) === previous;
    await this.save(account, isRight ? stored : await sealPassword(account, previous, password), fingerprint);
  }

  async delete(account: string): Promise<void> {
    if ((await this.sealedFor(account)) !== '') await this.save(account, '');
  }

  /** Deletes the passwords of accounts that nobody uses any more, and finishes what a crash or an outage interrupted. */
  async tidy(accountsInUse: readonly string[]): Promise<void> {
    for (const { id, neededAtMs } of await this.rows())
      if (!accountsInUse.includes(id) && this.clock.nowMs() - neededAtMs > ABANDONED_AFTER_MS)
        await this.delete(id);
    await this.flush();
  }

  private async rows(): Promise<PreviousPassword[]> {
    return (await this.store?.peek((view) => [...view.rows(previousPasswords)])) ?? [];
  }

  private async sealedFor(account: string): Promise<string> {
    const stored = await this.store?.peek((view) => view.get(previousPasswords, account));
    return (this.unsaved.get(account)?.row ?? stored)?.sealed ?? '';
  }

  private save(id: string, sealed: string, fingerprint?: string): Promise<void> {
    this.unsaved.set(id, { row: { id, sealed, neededAtMs: this.clock.nowMs() }, fingerprint });
    return this.flush();
  }

  private flush(): Promise<void> {
    return this.queue.add(async () => {
      try {
        if (this.store) await this.writeAndErase(this.store);
        this.hasFailed = false;
      } catch (err) {
        if (!this.hasFailed)
          this.logger.warn({ err }, 'could not store or delete a previous password, and will try again');
        this.hasFailed = true;
      }
    });
  }

  private async writeAndErase(store: Store): Promise<void> {
    // The last process may have ended between a write and its erasure.
    this.mustErase ??= (await this.rows()).length > 0;
    for (const change of [...this.unsaved.values()]) {
      const { row, fingerprint } = change;
      const before = await store.write((tx) => {
        // Sealing is slow, and an outage is slower. Another replica may have ended the rotation in the meantime.
        if (fingerprint !== undefined && wasAcceptedLast(tx.get(logins, row.id), fingerprint))
          return undefined;
        const sealed = tx.get(previousPasswords, row.id)?.sealed;
        tx.put(previousPasswords, row);
        return sealed;
      });
      if (before !== undefined && before !== row.sealed) this.mustErase = true;
      if (this.unsaved.get(row.id) === change) this.unsaved.delete(row.id);
    }
    const emptied = (await this.rows()).filter(({ sealed }) => sealed === '');
    if (!this.mustErase && emptied.length === 0) return;
    // Rewriting the files locks the tables, so it is not repeated at each call while it fails.
    if (this.clock.monotonicMs() < this.nextErasureMs) return;
    await store.eraseHistory().catch((error: unknown) => {
      this.nextErasureMs = this.clock.monotonicMs() + ERASURE_RETRY_MS;
      throw error;
    });
    this.mustErase = false;
    await store.write((tx) => {
      for (const { id } of emptied)
        if (tx.get(previousPasswords, id)?.sealed === '') tx.delete(previousPasswords, id);
    });
  }
}
