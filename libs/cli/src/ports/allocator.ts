import { connectPorts, type PortsClient } from '#libs/contracts/ports';
import { type Selection, usageError } from '../extension.js';
import type { Session } from '../session.js';

export function allocatorOf(session: Session): PortsClient {
  return session.client('port-allocator', connectPorts);
}

export interface Named {
  readonly namespace: string;
  readonly name: string;
}

export function namesIn({ names, namespace = 'default', labelSelector }: Selection): Named[] {
  if (names.length > 0 && labelSelector !== '') throw usageError('Give names or -l, not both.');
  return names.map((name) => ({ namespace, name }));
}

/** What a list or watch asks for. */
export function scopeOf({ names, namespace, labelSelector }: Selection): {
  namespace: string;
  labelSelector: string;
} {
  return { namespace: namespace ?? (names.length > 0 ? 'default' : ''), labelSelector };
}
