import type { Command } from 'commander';
import { systemClock } from '#libs/async';
import { listAll } from '#libs/contracts/client';
import { formatEnum } from '#libs/contracts/enums';
import { type Router, RouterMode } from '#libs/contracts/ports';
import { FleetError, quote } from '#libs/service';
import { printReports } from '../commands/change-files.js';
import type { ResourceKind } from '../commands/get.js';
import { duration } from '../flags.js';
import type { Column } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { allocatorOf } from './allocator.js';

const POLL_MS = 500;
const WHICH = "one router's instance, address or node";

const COLUMNS: Column<Router>[] = [
  { header: 'NAME', cell: ({ name }) => name },
  { header: 'INSTANCE', cell: ({ instance }) => instance },
  { header: 'NODE', cell: ({ node }) => node },
  { header: 'ADDRESS', cell: ({ address }) => address },
  { header: 'STATE', cell: stateOf },
  { header: 'SESSIONS', cell: ({ sessions }) => (sessions < 0 ? undefined : sessions) },
  { header: 'MESSAGE', cell: ({ message }) => message },
];

function stateOf(router: Router): string {
  const [state, mode] = [formatEnum(router.state, 'ROUTER_STATE_'), formatEnum(router.mode, 'ROUTER_MODE_')];
  return mode === state || router.mode === RouterMode.ROUTER_MODE_SERVING ? state : `${state},${mode}`;
}

function listRouters(session: Session): Promise<Router[]> {
  return listAll(
    (paging) => allocatorOf(session).listRouters(paging),
    (page) => page.routers,
  );
}

function matching(routers: readonly Router[], word: string): Router[] {
  const found = routers.filter(({ name, instance, address, node }) =>
    [name, instance, `${name}/${instance}`, address, node].includes(word),
  );
  if (found.length > 0 && word !== '') return found;
  throw new FleetError(
    'NOT_FOUND',
    'ROUTER_NOT_FOUND',
    `There is no router ${quote(word)}. See "fleetport get routers".`,
  );
}

function onlyOne(routers: readonly Router[], word: string): Router {
  const [router, ...others] = matching(routers, word);
  if (router && others.length === 0) return router;
  throw usageError(
    `${quote(word)} stands for ${others.length + 1} routers. Give an instance, as "fleetport get routers" shows.`,
  );
}

export const routers: ResourceKind = {
  names: ['routers', 'router'],

  async get(session, { names, namespace }) {
    if (namespace !== undefined) throw usageError('Routers are in no namespace. Leave out -n.');
    const all = await listRouters(session);
    const found = names.length === 0 ? all : [...new Set(names.flatMap((word) => matching(all, word)))];
    session.printer.list(found, COLUMNS, 'No router has connected.');
  },

  async delete(session, { names }, dryRun) {
    const [client, all] = [allocatorOf(session), await listRouters(session)];
    const found = names.map((word) => onlyOne(all, word));
    // A dry run comes first, so that no router is deleted if one of them would be refused.
    for (const isDry of dryRun ? [true] : [true, false])
      for (const { name, instance } of found) await client.deleteRouter({ name, instance, dryRun: isDry });
    const results = found.map(({ name, instance }) => ({
      kind: 'Router',
      namespace: name,
      name: instance,
      action: 'deleted',
    }));
    printReports(session.printer, [{ results }], dryRun);
  },
};

const isDrained = ({ sessions }: Router): boolean => sessions === 0;

async function setMode(
  session: Session,
  word: string,
  mode: RouterMode,
  { wait, dryRun }: { wait?: number; dryRun?: boolean },
): Promise<void> {
  const { name, instance } = onlyOne(await listRouters(session), word);
  let router = await allocatorOf(session).setRouterMode({ name, instance, mode, dryRun });
  const waits = wait !== undefined && !dryRun;
  const deadlineMs = systemClock.nowMs() + (wait ?? 0);
  while (waits && !isDrained(router) && systemClock.nowMs() < deadlineMs) {
    await systemClock.sleep(POLL_MS);
    router = onlyOne(await listRouters(session), `${name}/${instance}`);
  }
  session.printer.list([router], COLUMNS, '', [word]);
  if (dryRun) session.printer.note('This was a dry run, so nothing was changed.');
  if (waits && !isDrained(router))
    throw new FleetError(
      'DEADLINE_EXCEEDED',
      'NOT_DRAINED',
      `Router ${quote(instance)} takes no new sessions, but some may still be open. Wait longer, or stop it to end them.`,
    );
}

/** Adds the commands that take one router out of service to `fleetport router`. */
export function addRouterModes(parent: Command, session: Session): void {
  const add = (name: string, description: string, mode: RouterMode): Command =>
    parent
      .command(name)
      .description(description)
      .argument('<router>', WHICH)
      .option('--dry-run', 'show what would happen, but change nothing')
      .action((word: string, flags: { wait?: number; dryRun?: boolean }) =>
        setMode(session, word, mode, flags),
      );
  add(
    'cordon',
    "stop telling pods a router's address; it goes on forwarding",
    RouterMode.ROUTER_MODE_CORDONED,
  );
  add(
    'drain',
    'cordon a router, and have it take no new sessions on pool ports',
    RouterMode.ROUTER_MODE_DRAINING,
  ).option(
    '--wait <duration>',
    'wait this long for its sessions to end, and fail if they have not',
    duration,
  );
  add('uncordon', 'put a router back into service', RouterMode.ROUTER_MODE_SERVING);
}
