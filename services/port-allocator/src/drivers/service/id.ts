import { quote } from '#libs/service';

export interface ServiceName {
  readonly namespace: string;
  readonly name: string;
}

const PREFIX = 'service:';
const NAME = /^[a-z](?:[a-z\d-]{0,61}[a-z\d])?$/;

/** A pool may have Services only in its own namespace, so that it gives its author no rights in another. */
export function canonicalServiceId(id: string, namespace: string): string {
  const written = id
    .slice(id.indexOf(':') + 1)
    .trim()
    .toLowerCase();
  const name = written.startsWith(`${namespace}/`) ? written.slice(namespace.length + 1) : written;
  if (name.includes('/'))
    throw new Error(`expected a Service of the pool's own namespace, ${quote(namespace)}`);
  if (NAME.test(name)) return serviceIdOf({ namespace, name });
  throw new Error('expected service:NAME, with up to 63 letters, digits or hyphens that start with a letter');
}

export function serviceIdOf({ namespace = '', name = '' }: Partial<ServiceName>): string {
  return `${PREFIX}${namespace}/${name}`;
}

export function serviceNameOf(canonicalId: string): ServiceName {
  const [namespace = '', name = ''] = canonicalId.slice(PREFIX.length).split('/');
  return { namespace, name };
}
