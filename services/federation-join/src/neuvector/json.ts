// Lenient readers of the controller's answers, which leave out empty fields and send null for empty lists.

export type Json = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined if it is not JSON. The parser's own error would quote the text, which may be a secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function objectOf(value: unknown): Json {
  return isObject(value) ? value : {};
}

export function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return String(value);
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string').join(',') : '';
}

export function numberOf(value: unknown): number | undefined {
  const number = typeof value === 'string' && value !== '' ? Number(value) : value;
  return typeof number === 'number' && Number.isFinite(number) ? number : undefined;
}

/** The records of a list. One that is no object is dropped, so that it does not cost the others. */
export function recordsOf(answer: Json, field: string): Json[] {
  const list = answer[field] ?? [];
  if (!Array.isArray(list)) throw new Error(`The controller's "${field}" is not a list.`);
  return list.filter(isObject);
}
