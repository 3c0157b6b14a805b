import { readFile, rename, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { Injectable } from '@nestjs/common';
import { STOPPED_UDP_MS } from '#libs/contracts/router';
import { parseJson } from '#libs/json';
import { Logger } from '#libs/service';
import { DataFolder } from '../config/data-folder.js';
import { type KnownProtocol, perProtocol, PROTOCOLS } from './wanted-ports.js';

/** A lease is written again once this share of it is used up, as each writing runs nft. */
const RENEWAL_SHARE = 0.05;

/**
 * Until when the router may take new sessions. The allocator gives no port of an absent router to a new holder before
 * that time. It is saved, because a restart must not extend it.
 */
@Injectable()
export class Lease {
  untilMs: Readonly<Record<KnownProtocol, number>> = perProtocol(() => 0);
  private readonly file: string;

  constructor(
    folder: DataFolder,
    private readonly logger: Logger,
  ) {
    this.file = path.join(folder.path, 'lease.json');
  }

  async load(): Promise<void> {
    const saved = parseJson(await readFile(this.file, 'utf8').catch(() => '')) as
      Partial<Lease['untilMs']> | undefined;
    this.untilMs = {
      PROTOCOL_TCP: saved?.PROTOCOL_TCP ?? 0,
      PROTOCOL_UDP: saved?.PROTOCOL_UDP ?? 0,
    };
  }

  /** Whether a contact at this time would move the lease's end by enough to be worth recording. */
  isDue(contactMs: number, lengthMs: number): boolean {
    return (
      lengthMs > 0 &&
      PROTOCOLS.some((protocol) => {
        const gainMs = contactMs + lengthMs - this.untilMs[protocol];
        return gainMs < 0 || gainMs > lengthMs * RENEWAL_SHARE;
      })
    );
  }

  renew(contactMs: number, lengthMs: number): Promise<void> {
    return this.set(perProtocol(() => contactMs + lengthMs));
  }

  /** Call this before telling the allocator that the router stops. */
  giveUp(nowMs: number): Promise<void> {
    return this.set({
      PROTOCOL_TCP: 0,
      PROTOCOL_UDP: Math.min(this.untilMs.PROTOCOL_UDP, nowMs + STOPPED_UDP_MS),
    });
  }

  private async set(untilMs: Lease['untilMs']): Promise<void> {
    this.untilMs = untilMs;
    try {
      await writeFile(`${this.file}.new`, JSON.stringify(untilMs));
      await rename(`${this.file}.new`, this.file);
    } catch (err) {
      this.logger.error({ err, file: this.file }, 'cannot save the lease');
    }
  }
}
