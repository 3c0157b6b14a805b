/** Batches are small, so that a fresh change never waits long behind the comparison of every backend. */
const BACKENDS_PER_BATCH = 50;

/** Removes the first items from a queue, and gives them. */
export function takeBatch<T>(queue: Set<T>): T[] {
  const taken = [];
  for (const item of queue) {
    if (taken.length >= BACKENDS_PER_BATCH) break;
    queue.delete(item);
    taken.push(item);
  }
  return taken;
}
