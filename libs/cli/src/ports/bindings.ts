import { systemClock } from '#libs/async';
import { listAll, type Paging } from '#libs/contracts/client';
import { formatEnum } from '#libs/contracts/enums';
import {
  type Binding,
  type BindingEvent,
  BindingState,
  type BoundPort,
  EventType,
  type PortsClient,
  Sessions,
  type WatchBindingsRequest,
} from '#libs/contracts/ports';
import { formatAddress, messageOf as textOf } from '#libs/service';
import { type ObjectResult, printReports } from '../commands/change-files.js';
import type { ResourceKind, Selection } from '../commands/get.js';
import { formatAge } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import {
  allocatorOf,
  type Layout,
  type NamespacedName,
  namesIn,
  printEvents,
  printFound,
  scopeOf,
  slotFilterOf,
} from './allocator.js';

interface BindingRow {
  readonly binding: Binding;
  /** A deletion that a watch has missed comes without its ports. */
  readonly port?: BoundPort;
}

const RESUME_AFTER_MS = 1000;
/** gRPC's ABORTED and UNAVAILABLE. */
const BROKEN_STREAM_CODES: readonly unknown[] = [10, 14];
const SESSION_NOTES: Partial<Record<Sessions, string>> = {
  [Sessions.SESSIONS_CLOSING]: 'Not closed yet.',
  [Sessions.SESSIONS_CLOSED]: 'Closed to new sessions.',
};

function endpointsOf(hosts: readonly string[], first: number, { startPort, endPort }: BoundPort): string {
  const last = endPort > startPort ? `-${first + endPort - startPort}` : '';
  if (hosts.length === 0) return `<none>:${first}${last}`;
  return hosts.map((host) => formatAddress({ host, port: first }) + last).join(',');
}

function messageOf({ state, expireTime, sessions, pod, ...binding }: Binding): string {
  const message = [SESSION_NOTES[sessions], binding.message, pod?.terminating && 'The pod is terminating.']
    .filter(Boolean)
    .join(' ');
  if (!expireTime) return message;
  const verb = state === BindingState.BINDING_STATE_KEPT ? 'Kept until' : 'Expires at';
  return `${message} ${verb} ${expireTime.toISOString().replace(/\.\d+/, '')}.`.trim();
}

export const BINDING_LAYOUT: Layout<Binding, BindingRow> = {
  plural: 'bindings',
  columns: [
    { header: 'NAMESPACE', cell: ({ binding }) => binding.namespace },
    { header: 'NAME', cell: ({ binding }) => binding.name },
    {
      header: 'POOL',
      cell: ({ binding, port }) =>
        port && (port.poolNamespace === binding.namespace ? port.pool : `${port.poolNamespace}/${port.pool}`),
    },
    { header: 'PROTOCOL', cell: ({ port }) => port?.protocol.replace('PROTOCOL_', '') },
    { header: 'ADDRESS', cell: ({ port }) => port && endpointsOf(port.addresses, port.startPort, port) },
    {
      header: 'TARGET',
      cell: ({ port }) =>
        port && endpointsOf(port.targetAddress ? [port.targetAddress] : [], port.targetPort, port),
    },
    { header: 'STATE', cell: ({ port }) => port && formatEnum(port.state, 'BINDING_STATE_') },
    { header: 'AGE', cell: ({ binding }) => formatAge(binding.createTime) },
    { header: 'MESSAGE', cell: ({ binding }) => messageOf(binding) },
  ],
  rowsOf: (binding) =>
    binding.ports.length > 0 ? binding.ports.map((port) => ({ binding, port })) : [{ binding }],
};

async function findBindings(client: PortsClient, selection: Selection): Promise<Binding[]> {
  const names = namesIn(selection);
  const filter = slotFilterOf(selection);
  if (names.length > 0 && Object.values(filter).some(Boolean))
    throw usageError('Give names, or --pool, --item and --port, not both.');
  if (names.length > 0) return Promise.all(names.map((name) => client.getBinding(name)));
  const list = (paging: Paging) => client.listBindings({ ...scopeOf(selection), ...filter, ...paging });
  return listAll(list, (page) => page.bindings);
}

/** Goes on from where it broke, as when the allocator restarts. It fails if it cannot begin. */
async function* resumingWatch(
  session: Session,
  request: Partial<WatchBindingsRequest>,
): AsyncGenerator<BindingEvent> {
  let [resumeToken, isBroken] = ['', false];
  const shown = new Set<string>();
  for (;;) {
    try {
      for await (const event of allocatorOf(session).watchBindings({
        ...request,
        resumeToken,
        sendSynced: true,
      })) {
        [resumeToken, isBroken] = [event.resumeToken || resumeToken, false];
        const id = `${event.binding?.namespace ?? ''}/${event.binding?.name ?? ''}`;
        // A resumed watch also reports as deleted what has changed outside its filters.
        if (event.type !== EventType.EVENT_TYPE_DELETED) shown.add(id);
        else if (!shown.delete(id)) continue;
        yield event;
      }
      return;
    } catch (error) {
      if (resumeToken === '' || !BROKEN_STREAM_CODES.includes((error as { code?: unknown }).code))
        throw error;
      if (!isBroken) session.printer.warn(`The watch broke, and will resume: ${textOf(error)}`);
      isBroken = true;
      await systemClock.sleep(RESUME_AFTER_MS);
    }
  }
}

/** Starts with a dry run, so that no binding is released if one of them would be refused. */
export async function releaseAll(
  session: Session,
  targets: readonly (NamespacedName & { uid?: string })[],
  { skipKeep, dryRun = false }: { skipKeep?: boolean; dryRun?: boolean },
): Promise<void> {
  const client = allocatorOf(session);
  if (!dryRun && targets.length > 1) {
    for (const { namespace, name, uid } of targets)
      await client.release({ namespace, name, uid, skipKeep, dryRun: true });
  }
  const results: ObjectResult[] = [];
  for (const { namespace, name, uid } of targets) {
    const { released, keptUntil } = await client.release({ namespace, name, uid, skipKeep, dryRun });
    const kept = keptUntil ? `released, and kept until ${keptUntil.toISOString()}` : 'released';
    results.push({ kind: 'PortBinding', namespace, name, action: released ? kept : 'not found' });
  }
  printReports(session.printer, [{ results }], dryRun);
}

export const bindings: ResourceKind = {
  names: ['bindings', 'binding', 'portbindings', 'portbinding'],
  hasLabels: true,
  filters: ['pool', 'item', 'port'],

  async get(session, selection) {
    printFound(session, selection, BINDING_LAYOUT, await findBindings(allocatorOf(session), selection));
  },

  watch(session, selection) {
    const name = selection.names.length === 1 ? selection.names[0] : '';
    const events = resumingWatch(session, { ...scopeOf(selection), ...slotFilterOf(selection), name });
    return printEvents(session, selection, BINDING_LAYOUT, events, ({ binding }) => binding);
  },

  async delete(session, selection, dryRun) {
    // Names are not looked up first, because deleting a binding that is already gone is no error.
    const named = namesIn(selection);
    const targets = named.length > 0 ? named : await findBindings(allocatorOf(session), selection);
    await releaseAll(session, targets, { skipKeep: true, dryRun });
  },
};
