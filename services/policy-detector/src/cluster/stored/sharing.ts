const MOST_SHARED = 1000;

const known = new Map<string, unknown>();

/** Gives one copy of equal immutable values: thousands of objects have the same claim, placement or requests. */
export function shared<T>(value: T): T {
  if (value === null) return value;
  const key = JSON.stringify(value);
  if (known.has(key)) return known.get(key) as T;
  if (known.size >= MOST_SHARED) known.clear();
  known.set(key, value);
  return value;
}
