import { commandOf } from '#libs/haproxy';
import type { WrittenConfig } from '../config/builder.js';
import { cookieMapKeyOf } from '../config/cookies.js';
import { COOKIE_MAP, MAIN_CONFIG } from '../config/layout.js';
import type { Server } from '../config/servers.js';

/** A server as a running HAProxy has it. */
export interface LiveServer {
  readonly weight: number;
  readonly options: string;
  readonly checked: boolean;
  /** The server is in maintenance, and will be deleted once its connections have ended. */
  readonly retired: boolean;
}

/** The servers that one HAProxy process has now. */
export interface Inventory {
  readonly backends: Map<string, Map<string, LiveServer>>;
  /** This includes the servers that the template adds by itself, such as `fe_sni`. */
  serverCount: number;
  /** A user's template may not use the map of sticky cookies, and HAProxy then refuses commands for that map. */
  readonly hasCookieMap: boolean;
}

export function liveServerOf({ weight, options, checked }: Server): LiveServer {
  return { weight, options: options.join(' '), checked, retired: false };
}

/** The servers of an HAProxy process that has just started with this configuration. */
export function inventoryOf({ servers, files }: WrittenConfig): Inventory {
  const config = files.get(MAIN_CONFIG) ?? '';
  const inConfig = new Set<string>();
  let serverCount = 0;
  for (const [, backend] of config.matchAll(/^[ \t]*(?:backend[ \t]+(\S+)|server[ \t])/gm)) {
    if (backend === undefined) serverCount++;
    else inConfig.add(backend);
  }
  const backends: Inventory['backends'] = new Map();
  for (const [{ backend }, rendered] of servers) {
    // A template may leave a Route out.
    if (!inConfig.has(backend)) continue;
    // A health check that is in the configuration starts switched on, whether or not the server should be checked.
    const live = rendered.map((server) => [server.name, { ...liveServerOf(server), checked: true }] as const);
    backends.set(backend, new Map(live));
  }
  const hasCookieMap = new RegExp(String.raw`^[^#\n]*\(${COOKIE_MAP}`, 'm').test(config);
  return { backends, serverCount, hasCookieMap };
}

function commandsToUpdate(id: string, live: LiveServer, wanted: Server): string[] {
  const commands = [];
  if (live.weight !== wanted.weight) commands.push(commandOf('set', 'server', id, 'weight', wanted.weight));
  if (live.checked !== wanted.checked)
    commands.push(commandOf(wanted.checked ? 'enable' : 'disable', 'health', id));
  if (live.retired) commands.push(commandOf('set', 'server', id, 'state', 'ready'));
  // With its health check off, a server that was down would otherwise stay down.
  if (!wanted.checked && (live.checked || live.retired))
    commands.push(commandOf('set', 'server', id, 'health', 'up'));
  return commands;
}

/**
 * Gives the runtime commands that change a backend's servers to the wanted ones, and the servers that the backend has
 * afterwards. New servers are added before old ones are retired, so the backend is never empty in between. Gives
 * undefined if the change needs a reload.
 */
export function planServerUpdate(
  { backend, hasCookie, hasCookieMap }: { backend: string; hasCookie: boolean; hasCookieMap: boolean },
  live: ReadonlyMap<string, LiveServer>,
  wanted: readonly Server[],
): { commands: string[]; after: Map<string, LiveServer> } | undefined {
  const after = new Map(wanted.map((server) => [server.name, liveServerOf(server)]));
  const [additions, updates]: [string[], string[]] = [[], []];
  for (const server of wanted) {
    const { name, address, weight, options } = server;
    const [id, known] = [`${backend}/${name}`, live.get(name)];
    if (known && known.options !== options.join(' ')) return undefined;
    if (!known) additions.push(commandOf('add', 'server', id, address, 'weight', weight, ...options));
    if (!known && hasCookie && hasCookieMap)
      additions.push(commandOf('add', 'map', COOKIE_MAP, cookieMapKeyOf(backend, name), name));
    // HAProxy adds a server in maintenance, with its health check off.
    const before = known ?? { ...liveServerOf(server), checked: false, retired: true };
    updates.push(...commandsToUpdate(id, before, server));
  }
  if (hasCookie && additions.length > 0)
    additions.push(commandOf('enable', 'dynamic-cookie', 'backend', backend));
  for (const [name, server] of live) {
    if (after.has(name)) continue;
    if (!server.retired) updates.push(commandOf('set', 'server', `${backend}/${name}`, 'state', 'maint'));
    after.set(name, { ...server, retired: true });
  }
  return { commands: [...additions, ...updates], after };
}
