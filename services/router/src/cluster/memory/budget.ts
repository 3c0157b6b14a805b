import { compareText } from '#libs/text';
import { overShare } from '../../routes/shares.js';

/** Balancing looks at every object, so it waits until this much more than the limit has arrived. */
const SLACK = 1.25;

/** An object of the cluster, which the router holds either whole or as a stub. */
export interface Holding {
  readonly key: string;
  readonly namespace: string;
  readonly createdMs: number;
  /** What the whole object costs, even while it is a stub. */
  readonly bytes: number;
  readonly isWhole: boolean;
  /** Whether this router serves the object, or sends traffic to it. */
  isNeeded(): boolean;
  /** Makes it a stub. */
  drop(): void;
}

const byAge = (a: Holding, b: Holding): number => a.createdMs - b.createdMs || compareText(a.key, b.key);

/**
 * Bounds the memory that tenants' objects take. Namespaces get equal shares, and each keeps its oldest objects. The
 * objects that this router does not need stay whole only while there is room for all.
 */
export class Budget<T extends Holding> {
  private readonly holdings = new Set<T>();
  private wholeBytes = 0;

  constructor(readonly limitBytes: number) {}

  add(holding: T): void {
    this.holdings.add(holding);
    if (holding.isWhole) this.wholeBytes += holding.bytes;
    if (this.wholeBytes > this.limitBytes * SLACK) this.balance();
  }

  delete(holding: T | undefined): void {
    if (holding && this.holdings.delete(holding) && holding.isWhole) this.wholeBytes -= holding.bytes;
  }

  /** Runs a function that changes a holding's size, or makes it whole. */
  update(holding: T, change: () => unknown): void {
    this.delete(holding);
    change();
    this.add(holding);
  }

  /** Drops what has no room. Gives the stubs that are needed and now have room, for the caller to read again. */
  balance(): T[] {
    const all = [...this.holdings];
    if (this.wholeBytes <= this.limitBytes && all.every(({ isWhole }) => isWhole)) return [];
    const needed = all.filter((holding) => holding.isNeeded()).sort(byAge);
    const over = overShare(needed, ({ bytes }) => bytes, this.limitBytes);
    const kept = new Set(needed.filter((holding) => !over.has(holding)));
    const others = all.filter((holding) => holding.isWhole && !kept.has(holding));
    const allBytes = [...kept, ...others].reduce((sum, { bytes }) => sum + bytes, 0);
    for (const holding of others.filter((each) => allBytes > this.limitBytes || over.has(each))) {
      if (!this.holdings.has(holding) || !holding.isWhole) continue;
      this.wholeBytes -= holding.bytes;
      holding.drop();
    }
    return [...kept].filter(({ isWhole }) => !isWhole);
  }
}
