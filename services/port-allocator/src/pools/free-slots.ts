import sortedBtree from 'sorted-btree';
import type { Protocol } from './pool.js';

const BTree = sortedBtree.default;

/**
 * A slot's rank decides when it is given out, lowest first. The rank is 0 if the slot was never used, counts up from 1
 * in the order in which slots were freed, and is HELD while a binding has the slot or its removal is unconfirmed.
 */
export const NEVER_USED = 0;
export const HELD = Infinity;

const MAX_SLOTS = 65_536;

/** One protocol's free slots. Those never used come first, by number, and then those that have been free longest. */
export class SlotQueue {
  held = 0;
  private readonly ranks: number[] = [];
  /** Every slot below this one has been used. */
  private usedBelow = 0;
  /** The freed slots, each as `rank * MAX_SLOTS + slot`, so that they sort by rank. */
  private readonly freed = new BTree<number, undefined>(undefined, (a, b) => a - b);

  rankOf(slot: number): number {
    const rank = this.ranks[slot] ?? NEVER_USED;
    return rank < 0 ? HELD : rank;
  }

  set(slot: number, rank: number): void {
    const old = this.rankOf(slot);
    if (old === HELD) this.held--;
    else if (old !== NEVER_USED) this.freed.delete(old * MAX_SLOTS + slot);

    // V8 stores an array compactly only if it has no gaps and only small integers, so -1 stands for HELD.
    while (this.ranks.length < slot) this.ranks.push(NEVER_USED);
    this.ranks[slot] = rank === HELD ? -1 : rank;

    if (rank === HELD) this.held++;
    else if (rank === NEVER_USED) this.usedBelow = Math.min(this.usedBelow, slot);
    else this.freed.set(rank * MAX_SLOTS + slot, undefined);
  }

  /** The first free slot that `accepts` does not turn down. */
  next(slotCount: number, accepts: (slot: number) => boolean = () => true): number | undefined {
    while (this.rankOf(this.usedBelow) !== NEVER_USED) this.usedBelow++;
    for (let slot = this.usedBelow; slot < slotCount; slot++)
      if (this.rankOf(slot) === NEVER_USED && accepts(slot)) return slot;
    for (const key of this.freed.keys()) if (accepts(key % MAX_SLOTS)) return key % MAX_SLOTS;
    return undefined;
  }

  lastRank(): number {
    return Math.floor((this.freed.maxKey() ?? 0) / MAX_SLOTS);
  }

  *heldSlots(): Generator<number, void> {
    for (let slot = 0; slot < this.ranks.length; slot++) if (this.rankOf(slot) === HELD) yield slot;
  }

  usedSlots(): number[] {
    return [...this.ranks.keys()].filter((slot) => this.rankOf(slot) !== NEVER_USED);
  }
}

/** Which of an item's slots are free. Taking one costs the same however full the item is. */
export class FreeSlots {
  readonly TCP = new SlotQueue();
  readonly UDP = new SlotQueue();
  /** In this queue, a slot is held if either protocol is held. */
  readonly TCP_UDP = new SlotQueue();
  /** How many slots have a rank other than NEVER_USED, counted per protocol. */
  used = 0;

  set(protocol: Protocol, slot: number, rank: number): void {
    this.used += Number(rank !== NEVER_USED) - Number(this[protocol].rankOf(slot) !== NEVER_USED);
    this[protocol].set(slot, rank);
    this.TCP_UDP.set(slot, Math.max(this.TCP.rankOf(slot), this.UDP.rankOf(slot)));
  }

  /** The rank for a slot that is freed now. */
  nextRank(): number {
    return Math.max(this.TCP.lastRank(), this.UDP.lastRank()) + 1;
  }
}
