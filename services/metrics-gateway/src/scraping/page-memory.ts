import { Injectable } from '@nestjs/common';
import { whenAborted } from '#libs/async';
import { FleetError, formatBytes } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { ScrapeFailure } from '../exposition/failure.js';
import type { GatewaySettings } from '../settings.js';

/** What one scrape or one reader keeps in memory. */
export interface Usage {
  bytes: number;
  /** What a running scrape will probably come to. */
  expectedBytes: number;
  holders: number;
}

function tooManyScrapes(bytes: number): FleetError {
  const message = `Scrapes in progress hold ${formatBytes(bytes)}. Try again later, or raise --page-memory.`;
  return new FleetError('RESOURCE_EXHAUSTED', 'TOO_MANY_SCRAPES', message);
}

/** Counts what pages in progress keep in memory. Readers that share a scrape count it once. */
@Injectable()
export class PageMemory {
  private bytes = 0;
  /** The part of `bytes` that readers' plans of their pages take. Readers that were admitted together plan one by one. */
  private plannedBytes = 0;
  private readonly usages = new Set<Usage>();
  /** One reader may hold thousands of usages, and a signal gets slow with a listener for each. */
  private readonly heldUntil = new WeakMap<AbortSignal, Usage[]>();

  constructor(@InjectSettings() private readonly settings: GatewaySettings) {}

  /** The usage has one holder, who must call `release`. */
  open(expectedBytes = 0): Usage {
    const usage = { bytes: 0, expectedBytes, holders: 1 };
    this.usages.add(usage);
    return usage;
  }

  /** Adds a holder until the signal aborts. */
  hold(usage: Usage, until: AbortSignal): void {
    usage.holders++;
    const earlier = this.heldUntil.get(until);
    if (earlier) return void earlier.push(usage);
    const held = [usage];
    this.heldUntil.set(until, held);
    void whenAborted(until).then(() => {
      this.heldUntil.delete(until);
      for (const each of held) this.release(each);
    });
  }

  release(usage: Usage): void {
    if (--usage.holders > 0) return;
    this.usages.delete(usage);
    this.bytes -= usage.bytes;
  }

  add(usage: Usage, bytes: number): void {
    if (usage.holders === 0) return;
    usage.bytes += bytes;
    this.bytes += bytes;
  }

  /** Fails a scrape that would bring the total to twice the budget, as one reader's targets may be that large together. */
  checkRoom(): void {
    if (this.bytes < 2 * this.settings.pageMemory) return;
    const message = `the pages in progress hold ${formatBytes(this.bytes)}. Raise --page-memory, or scrape targets one by one`;
    throw new ScrapeFailure('MEMORY_LIMIT', message);
  }

  /** Admits a reader that needs these bytes until `ended` aborts, or refuses it. The function counts its plan. */
  admit(bytes: number, ended: AbortSignal): (moreBytes: number) => void {
    let held = 0;
    for (const usage of this.usages) held += Math.max(usage.bytes, usage.expectedBytes);
    if (held >= this.settings.pageMemory) throw tooManyScrapes(held);
    const usage = this.open();
    this.add(usage, bytes);
    void whenAborted(ended).then(() => this.release(usage));
    return (moreBytes) => {
      if (this.plannedBytes >= this.settings.pageMemory) throw tooManyScrapes(this.bytes);
      this.add(usage, moreBytes);
      this.plannedBytes += moreBytes;
      void whenAborted(ended).then(() => (this.plannedBytes -= moreBytes));
    };
  }
}
