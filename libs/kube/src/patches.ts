// Patches are derived from an object before and after, so that logic can be written as object in, object out.
export type PatchOperation =
  | { readonly op: 'add' | 'replace' | 'test'; readonly path: string; readonly value: unknown }
  | { readonly op: 'remove'; readonly path: string };

type Fields = Readonly<Record<string, unknown>>;

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function own(fields: Fields, key: string): unknown {
  return Object.hasOwn(fields, key) ? fields[key] : undefined;
}

function keysOfBoth(before: Fields, after: Fields): string[] {
  return [...Object.keys(after), ...Object.keys(before).filter((key) => !Object.hasOwn(after, key))];
}

/** Whether two values give the same JSON, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  return isFields(a) && isFields(b) && keysOfBoth(a, b).every((key) => sameJson(own(a, key), own(b, key)));
}

function addOperations(operations: PatchOperation[], path: string, before: unknown, after: unknown): void {
  if (before === after) return;
  if (before === undefined) operations.push({ op: 'add', path, value: after });
  else if (after === undefined) operations.push({ op: 'remove', path });
  else if (Array.isArray(before) && Array.isArray(after)) {
    after.forEach((item, i) => addOperations(operations, `${path}/${i}`, before[i], item));
    for (let i = before.length - 1; i >= after.length; i--)
      operations.push({ op: 'remove', path: `${path}/${i}` });
  } else if (isFields(before) && isFields(after)) {
    for (const key of keysOfBoth(before, after)) {
      const [was, is] = [own(before, key), own(after, key)];
      if (was !== is)
        addOperations(operations, `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`, was, is);
    }
  } else operations.push({ op: 'replace', path, value: after });
}

/** The JSON Patch (RFC 6902) from one object to another; empty if they are the same. */
export function jsonPatchBetween(before: object, after: object): PatchOperation[] {
  const operations: PatchOperation[] = [];
  addOperations(operations, '', before, after);
  return operations;
}

/** What a merge patch makes of a value. */
export function mergePatched(value: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const fields = isFields(value) ? value : {};
  const merged = new Map(Object.entries(fields));
  for (const [key, change] of Object.entries(patch)) {
    if (change === null) merged.delete(key);
    else if (change !== undefined) merged.set(key, mergePatched(own(fields, key), change));
  }
  return Object.fromEntries(merged);
}

/** The merge patch (RFC 7386) from one object to another, or undefined if there is nothing to write. Lists go whole. */
export function mergePatchBetween(before: object, after: object): Record<string, unknown> | undefined {
  const changes = keysOfBoth(before as Fields, after as Fields).flatMap((key): [string, unknown][] => {
    const [was, is] = [own(before as Fields, key) ?? null, own(after as Fields, key) ?? null];
    if (!isFields(was) || !isFields(is)) return sameJson(was, is) ? [] : [[key, is]];
    const inner = mergePatchBetween(was, is);
    return inner ? [[key, inner]] : [];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
