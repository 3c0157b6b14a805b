const isRecord = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === 'object' && value !== null && !(value instanceof Date) && !ArrayBuffer.isView(value);

const camelCase = (name: string): string =>
  name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

/**
 * Says what a caller gave that the complete message has lost. A codec drops whatever it does not know, so in plain
 * JavaScript `dry_run: true` would make a real call, and `ttl: '30s'` a binding that never expires.
 */
export function requestFault(given: unknown, message: unknown, path = 'request'): string | undefined {
  if (given === undefined || given === null || given === message) return undefined;
  if (!isRecord(message)) return undefined;
  if (!isRecord(given))
    return `${path} must be an object${'seconds' in message ? ', such as { seconds: 60 }' : ''}.`;
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined || value === null) continue;
    if (!(name in message))
      return `${path} has no field ${name}.${camelCase(name) in message ? ` Write ${camelCase(name)}.` : ''}`;
    const fault = requestFault(value, message[name], `${path}.${name}`);
    if (fault) return fault;
  }
  return undefined;
}
