/**
 * Gives the items that must be left out for the others to have at most `limit` of what `countOf` counts. Namespaces take
 * equal shares, and what one does not need goes to the others, so a namespace cannot crowd out a smaller one. Within a
 * namespace, an item that comes earlier in `items` goes first.
 */
export function overShare<T extends { readonly namespace: string }>(
  items: readonly T[],
  countOf: (item: T) => number,
  limit: number,
): Set<T> {
  const over = new Set<T>();
  if (items.reduce((sum, item) => sum + countOf(item), 0) <= limit) return over;
  const namespaces = new Map<string, { wanted: number; counts: Map<T, number> }>();
  for (const item of items) {
    const { wanted = 0, counts = new Map<T, number>() } = namespaces.get(item.namespace) ?? {};
    const count = countOf(item);
    namespaces.set(item.namespace, { wanted: wanted + count, counts: counts.set(item, count) });
  }
  let left = limit;
  const smallestFirst = [...namespaces.values()].sort((a, b) => a.wanted - b.wanted);
  for (const [position, { counts }] of smallestFirst.entries()) {
    let share = Math.floor(left / (smallestFirst.length - position));
    for (const [item, count] of counts) {
      if (count > share) over.add(item);
      else [share, left] = [share - count, left - count];
    }
  }
  return over;
}
