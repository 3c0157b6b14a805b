// Who has held which port. A row is written when a binding is released, so allocating costs nothing here.
import { type Change, changesOf, defineTable, orderedIndex, type Transaction, type View } from '#libs/store';
import {
  addressFor,
  type Binding,
  BINDINGS,
  type BoundPort,
  heldPortsOf,
  isLive,
} from '../bindings/binding.js';
import { itemOf } from '../bindings/hold.js';
import type { Live } from '../bindings/phase.js';
import { itemNamed, POOLS } from '../pools/pool.js';
import { JOURNAL, journalIn, REMOVALS, REMOVALS_IN_ORDER, revisionKeyOf } from './journal.js';

/** One slot of one binding, from its allocation until its release. */
export interface Tenure extends Pick<BoundPort, 'pool' | 'item' | 'protocol' | 'port'> {
  readonly id: string;
  /** The binding's ID. */
  readonly binding: string;
  readonly uid: string;
  readonly owner: string;
  readonly lastPort: number;
  readonly targetAddress: string | null;
  readonly fromMs: number;
  /** Null while the slot is held. Only ended tenures are stored. */
  readonly untilMs: number | null;
}

export const HISTORY = defineTable<Tenure>('ports_history');

/** An ID counts down with the revision, so this order is latest first. */
export const HISTORY_IN_ORDER = orderedIndex(HISTORY);

/** Rows are forgotten a hundredth at a time, so that few commits need a statement for it. */
const SLACK = 1.01;

export function tenuresOf(
  binding: Binding<Live>,
  lengthOf: (port: BoundPort) => number,
): Omit<Tenure, 'id'>[] {
  const { id, uid, owner, createdAtMs, phase } = binding;
  return heldPortsOf(binding).map((port) => ({
    binding: id,
    uid,
    owner,
    pool: port.pool,
    item: port.item,
    protocol: port.protocol,
    port: port.port,
    lastPort: port.port + lengthOf(port) - 1,
    targetAddress: phase.target && addressFor(phase.target, port),
    fromMs: createdAtMs,
    untilMs: null,
  }));
}

export function segmentLengthOf(view: View, port: BoundPort): number {
  return itemOf(view, port)?.segmentLength ?? 1;
}

export function recordHistory(
  tx: Transaction,
  changes: readonly Change[],
  revision: number,
  nowMs: number,
): void {
  const ended = changesOf(BINDINGS, changes).flatMap(({ before, after }) =>
    isLive(before) && !(isLive(after) && after.uid === before.uid) ? before : [],
  );
  if (ended.length === 0) return;
  const earlierPools = new Map(
    changesOf(POOLS, changes)
      .reverse()
      .map(({ id, before }) => [id, before]),
  );
  // A draining item goes in the same commit as its last binding.
  const lengthOf = (port: BoundPort): number =>
    itemNamed(earlierPools.get(port.pool), port.item)?.segmentLength ?? segmentLengthOf(tx, port);
  const prefix = revisionKeyOf(Number.MAX_SAFE_INTEGER - revision);
  for (const [position, tenure] of ended.flatMap((binding) => tenuresOf(binding, lengthOf)).entries())
    tx.put(HISTORY, { id: `${prefix}-${position}`, ...tenure, untilMs: nowMs });
}

/** Forgets the oldest tenures and removals beyond `size` of each, and records up to where they are gone. */
export function trim(tx: Transaction, size: number): void {
  if (tx.count(HISTORY) > size * SLACK) {
    const oldest = tx.index(HISTORY_IN_ORDER).last(tx.count(HISTORY) - size);
    for (const { id } of oldest) tx.delete(HISTORY, id);
    tx.put(JOURNAL, { ...journalIn(tx), historyFromMs: (oldest.at(-1)?.untilMs ?? 0) + 1 });
  }
  if (tx.count(REMOVALS) > size * SLACK) {
    const oldest = tx.index(REMOVALS_IN_ORDER).first(tx.count(REMOVALS) - size);
    for (const { id } of oldest) tx.delete(REMOVALS, id);
    tx.put(JOURNAL, { ...journalIn(tx), trimmedThrough: oldest.at(-1)?.revision ?? 0 });
  }
}

/** Turns the history off. Without a run, no watch can resume over the time in which nothing is recorded. */
export function forgetAll(tx: Transaction): void {
  trim(tx, 0);
  tx.delete(JOURNAL, journalIn(tx).id);
}
