// The data that a template is given. docs/router-template.md describes every field: keep the two in step.
import { setImmediate } from 'node:timers/promises';
import type { Address, Environment } from '#libs/service';
import { ANY_HOST } from '../routes/hosts.js';
import type { Route } from '../routes/route.js';
import { routeAddressesOf } from '../settings/route-settings.js';
import type { RouterSettings } from '../settings/settings.js';
import { type IpMode, onEveryInterface } from '../settings/values.js';
import { templateSettings } from '../settings/template-settings.js';
import { certificateFilesOf, DEFAULT_CERTIFICATE } from './certificate-files.js';
import { cookieOf } from './cookies.js';
import { pathOfPem } from './layout.js';
import type { ConfigPlan } from './plan.js';
import type { Server } from './servers.js';

const ITEMS_BETWEEN_PAUSES = 1000;

const logFormat = (text: string): string => text.replaceAll('%', '%%');

const bindOf = (address: Address | undefined): string | undefined =>
  address && `${address.host}:${address.port}`;

/** The words of each `bind` for an address. One socket for both families would report IPv4 clients as `::ffff:…`. */
function bindsOf(address: Address | undefined, ipMode: IpMode | undefined): string[][] {
  if (!address) return [];
  const { host, port } = address;
  if (!/^[0:]+$/.test(host)) return [[`${host}:${port}`]];
  return [...(ipMode === 'v6' ? [] : [[`0.0.0.0:${port}`]]), [`:::${port}`, 'v6only']];
}

function balanceOf(
  { options, services, termination }: Route,
  { balance, tcpBalance }: RouterSettings,
): string {
  if (options.balance) return options.balance;
  if (services.filter(({ weight }) => weight > 0).length > 1) return 'roundrobin';
  return termination === 'passthrough' ? (tcpBalance ?? balance ?? 'source') : (balance ?? 'random');
}

/** The matched prefix is removed by its length, so that a tenant's path never becomes a regular expression. */
function rewrittenPathOf({ path, options: { rewriteTarget } }: Route): string | undefined {
  if (rewriteTarget === undefined) return undefined;
  const rest = `path,bytes(${Buffer.byteLength(path)})`;
  return `${logFormat(rewriteTarget)}%[${rewriteTarget === '/' ? `${rest},regsub(^/,)` : rest}]`;
}

type HostAndPath = Pick<Route, 'hostKey' | 'path' | 'match'>;

function keysOf({ hostKey, path, match }: HostAndPath): string[] {
  const prefix = hostKey + path;
  if (match === 'exact') return [`${prefix}?`];
  return path.endsWith('/') ? [prefix] : [`${prefix}/`, `${prefix}?`];
}

/** Decides between Routes that need one key. The paths `/api` and `/api/` both need `/api/`, and the longer gets it. */
function rankOf({ path, match }: HostAndPath): number {
  if (match === 'exact') return Infinity;
  return match === 'fallback' ? -1 : path.length;
}

/**
 * The entries of a longest-prefix map in which HAProxy looks up `HOST/PATH?`. The path `/api` gets the keys `/api/`
 * and `/api?`, so it matches `/api` and `/api/x`, but not `/apix`.
 */
function* prefixEntries(routes: readonly HostAndPath[]): Generator<{ key: string; route: HostAndPath }> {
  const holders = new Map<string, HostAndPath>();
  for (const route of routes) {
    for (const key of keysOf(route)) {
      const holder = holders.get(key);
      if (!holder || rankOf(route) > rankOf(holder)) holders.set(key, route);
    }
  }
  for (const [key, route] of holders) yield { key, route };
}

/** The oldest of the given Routes on each host. */
function onePerHost(routes: readonly HostAndPath[]): HostAndPath[] {
  const seen = new Set<string>();
  return routes.filter(({ hostKey }) => !seen.has(hostKey) && seen.add(hostKey));
}

/** A template loops over this with `for await`, so that health checks are answered while it renders many Routes. */
async function* paced<T>(items: Iterable<T>): AsyncGenerator<T> {
  let count = 0;
  for (const item of items) {
    if (++count % ITEMS_BETWEEN_PAUSES === 0) await setImmediate();
    yield item;
  }
}

export function modelOf(
  plan: ConfigPlan,
  serversOf: (route: Route) => readonly Server[],
  settings: RouterSettings,
  env: Environment,
  hasStatsLogin: boolean,
): object {
  const { tls } = plan;
  const { http, https } = tls ? routeAddressesOf(settings) : {};
  const stats =
    settings.metrics === 'csv' ? onEveryInterface(settings.statsPort, settings.ipMode) : undefined;
  const certificateFiles = certificateFilesOf(plan);
  const routes = plan.routes.map((route) => {
    const certificate = route.certificate && certificateFiles.get(route.certificate.name);
    const authority =
      route.termination === 'reencrypt' ? (route.destinationCa ?? tls?.destinationCa) : undefined;
    return {
      balance: balanceOf(route, settings),
      cookie: cookieOf(route, settings),
      rewrittenPath: rewrittenPathOf(route),
      servers: serversOf(route),
      // If the spread came first, V8 would give each copy a hidden class of its own.
      ...route,
      certificate: certificate && pathOfPem(certificate),
      destinationCa: authority && pathOfPem(authority),
    };
  });
  return {
    name: settings.name,
    settings: Object.fromEntries(Object.entries(settings).filter(([key]) => key in templateSettings)),
    env,
    listen: {
      http: bindOf(http),
      https: bindOf(https),
      stats: bindOf(stats),
      pools: plan.poolPorts.map(([first, last]) => `${settings.bindAddress}:${first}-${last}`),
    },
    binds: {
      http: bindsOf(http, settings.ipMode),
      https: bindsOf(https, settings.ipMode),
      stats: bindsOf(stats, settings.ipMode),
    },
    hasStatsLogin,
    defaultCertificate: tls && pathOfPem(DEFAULT_CERTIFICATE),
    clientCa: tls?.clientCa && pathOfPem(tls.clientCa),
    clientCrl: tls?.clientCrl && pathOfPem(tls.clientCrl),
    heldHosts: plan.heldHosts,
    anyHost: ANY_HOST,
    routes,
    logFormat,
    onePerHost,
    prefixEntries,
    paced,
  };
}
