import { createHash } from 'node:crypto';

export type JsonObject = Readonly<Record<string, unknown>>;
export type Labels = Readonly<Record<string, string>>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function follow(value: unknown, path: readonly string[]): unknown {
  let at = value;
  for (const key of path) {
    if (!isObject(at) || !Object.hasOwn(at, key)) return undefined;
    at = at[key];
  }
  return at;
}

/** The value at a path, or undefined. Resources have no schema here, so any step may have any shape. */
export function valueAt(value: unknown, ...path: readonly string[]): unknown {
  return follow(value, path);
}

export function objectAt(value: unknown, ...path: readonly string[]): JsonObject {
  const found = follow(value, path);
  return isObject(found) ? found : {};
}

export function listAt(value: unknown, ...path: readonly string[]): readonly unknown[] {
  const found = follow(value, path);
  return Array.isArray(found) ? found : [];
}

export function textAt(value: unknown, ...path: readonly string[]): string {
  const found = follow(value, path);
  return typeof found === 'string' ? found : '';
}

export function labelsAt(value: unknown, ...path: readonly string[]): Labels {
  return filterKeys(objectAt(value, ...path), (_key, text) => typeof text === 'string') as Labels;
}

export function filterKeys<T>(
  object: Readonly<Record<string, T>>,
  keep: (key: string, value: T) => boolean,
): Record<string, T> {
  const kept: Record<string, T> = {};
  for (const key of Object.keys(object)) {
    const value = object[key] as T;
    if (!keep(key, value)) continue;
    // Assigning this one key would change the prototype.
    if (key === '__proto__') Object.defineProperty(kept, key, { value, enumerable: true });
    else kept[key] = value;
  }
  return kept;
}

export function isEmpty(object: object): boolean {
  return Object.keys(object).length === 0;
}

/** The order of Go's string comparison, for the ASCII that names are made of. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** JSON that does not depend on the order of keys. Stored hashes rest on it, so it must never change. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  let members = '';
  for (const key of Object.keys(value).sort()) {
    const member = value[key];
    if (member === undefined || member === null) continue;
    members += `${members && ','}${JSON.stringify(key)}:${canonicalJson(member)}`;
  }
  return `{${members}}`;
}

/** A short name for a value that is no secret. */
export function fingerprintOf(value: unknown): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex').slice(0, 12);
}

function isBlank(key: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === undefined || value === '' || (key === 'matchLabels' && isObject(value) && isEmpty(value));
}

/** Drops empty texts and lists, as Karmada does when it copies a field. An empty label value means something. */
export function omitEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(omitEmpty);
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([key, member]) => !isBlank(key, member));
  return Object.fromEntries(
    kept.map(([key, member]) => [key, key === 'matchLabels' ? member : omitEmpty(member)]),
  );
}
