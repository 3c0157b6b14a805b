import { setImmediate as nextTurn } from 'node:timers/promises';

const ITEMS_PER_TURN = 4096;

/** Visits every item, and lets the event loop run between slices of a long list. */
export async function inSlices<T>(items: readonly T[], visit: (item: T) => void): Promise<void> {
  for (let start = 0; start < items.length; start += ITEMS_PER_TURN) {
    if (start > 0) await nextTurn();
    for (const item of items.slice(start, start + ITEMS_PER_TURN)) visit(item);
  }
}
