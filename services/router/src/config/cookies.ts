// Sticky cookies have the OpenShift router's names and values, so a client keeps its pod when it moves between the two.
//
// A value is the MD5 of the server's name. HAProxy 2.6 refuses the option `cookie` for a server that is added at run
// time, so the value is not on the server's line. The template finds the server in a map that the agent keeps instead,
// and writes the value over that of HAProxy's dynamic cookie.
import { hash } from 'node:crypto';
import type { Route } from '../routes/route.js';
import type { RouterSettings } from '../settings/settings.js';
import type { Server } from './servers.js';

interface StickyCookie {
  readonly name: string;
  /** The key of HAProxy's dynamic values. Clients are given those values only if `isDynamic`. */
  readonly key: string;
  readonly isDynamic: boolean;
  readonly sameSite: string | undefined;
}

export function hasCookie({ termination, options }: Route): boolean {
  return termination !== 'passthrough' && !options.disableCookies;
}

export function cookieOf(route: Route, settings: RouterSettings): StickyCookie | undefined {
  if (!hasCookie(route)) return undefined;
  const { namespace, name, uid, insecurePolicy, options } = route;
  // The OpenShift router hashes the space too.
  const defaultName = hash('md5', ` ${namespace}:${name}`);
  // With ROUTER_HAPROXY_CONFIG_MANAGER=true, the OpenShift router gives out dynamic values, and the name is their key.
  const isDynamic = settings.runtimeUpdates === true;
  return {
    name: options.cookieName ?? settings.cookieName ?? defaultName,
    // The key must be the same on every replica. A client that knows it can work out a pod's address from a dynamic value.
    key: isDynamic ? defaultName : uid || defaultName,
    isDynamic,
    sameSite: insecurePolicy === 'Allow' ? undefined : (options.cookieSameSite ?? 'None'),
  };
}

/** Backends may share a server's name. Each has its own entry, so that one backend's change cannot affect another. */
export function cookieMapKeyOf(backend: string, serverName: string): string {
  return `${hash('md5', serverName)}@${backend}`;
}

export function cookieMapOf(servers: ReadonlyMap<Route, readonly Server[]>): string {
  return [...servers]
    .filter(([route]) => hasCookie(route))
    .flatMap(([{ backend }, each]) => each.map(({ name }) => `${cookieMapKeyOf(backend, name)} ${name}\n`))
    .join('');
}
