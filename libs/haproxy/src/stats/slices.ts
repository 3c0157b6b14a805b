import { Pacer } from '#libs/service/pacer';

/** Reading the clock for each item would take as long as writing a sample. */
const ITEMS_PER_LOOK = 256;

/** One for every step of every scrape, which would otherwise each take a slice of the same turn. */
export const pacer = new Pacer();

/** Visits every item, and lets the event loop run between slices of a long list. */
export async function inSlices<T>(items: readonly T[], visit: (item: T) => void): Promise<void> {
  for (let start = 0; start < items.length; start += ITEMS_PER_LOOK) {
    while (pacer.isSpent()) await pacer.rest();
    for (const item of items.slice(start, start + ITEMS_PER_LOOK)) visit(item);
  }
}
