import { type Command, Option } from 'commander';
import {
  type AllocateRequest,
  type Binding,
  BindingState,
  EventType,
  type PortRequest,
  type PortsClient,
  Protocol,
} from '#libs/contracts/ports';
import { FleetError, integerFrom, oneOf, parseAddress, parseDurationMs, quote } from '#libs/service';
import { printReports } from '../commands/change-files.js';
import { usageError } from '../extension.js';
import { checked, type Session } from '../session.js';
import { BINDING_LAYOUT, releaseAll } from './bindings.js';
import { allocatorOf, tableOf } from './common.js';

const ALLOCATE_EXAMPLES = `
Examples:
  fleetport allocate web --pool demo --target 127.0.0.1:8000
  fleetport allocate game-0 --pool demo --port 7777/udp --port 8080 --target 10.0.0.7 --keep 5m
  fleetport allocate game-1 --port edge:7777/tcp_udp --ttl 1m`;

const RELEASE_EXAMPLES = `
Examples:
  fleetport release web
  fleetport release game-0 game-1 -n games --skip-keep`;

type PortFlag = Partial<Pick<PortRequest, 'pool' | 'protocol'>> & Pick<PortRequest, 'targetPort'>;

interface AllocateFlags {
  readonly namespace: string;
  readonly pool?: string;
  readonly item?: string;
  readonly port?: readonly PortFlag[];
  readonly protocol?: Protocol;
  readonly target?: { readonly host: string; readonly port?: number };
  readonly keep?: number;
  readonly ttl?: number;
  readonly owner?: string;
  readonly label?: readonly [string, string][];
  readonly wait?: number;
  readonly dryRun?: boolean;
}

const parseProtocol = (text: string): Protocol =>
  Protocol[`PROTOCOL_${oneOf(['TCP', 'UDP', 'TCP_UDP'])(text)}`];

function parsePort(text: string): PortFlag {
  const [, pool, port = '', protocol] = /^(?:([^:]+):)?(\d+)(?:\/(.+))?$/.exec(text) ?? [];
  if (port === '') throw new Error('expected [POOL:]PORT[/PROTOCOL], such as 8000 or edge:7777/udp');
  return {
    pool,
    targetPort: integerFrom(1, 65_535)(port),
    protocol: protocol === undefined ? undefined : parseProtocol(protocol),
  };
}

function parseTarget(text: string): AllocateFlags['target'] {
  return /^(\[.*\]|[^:]+):\d+$/.test(text) ? parseAddress(text) : { host: text };
}

function parseLabel(text: string): [string, string] {
  const equals = text.indexOf('=');
  if (equals < 1) throw new Error('expected KEY=VALUE');
  return [text.slice(0, equals), text.slice(equals + 1)];
}

function appending<T>(parse: (text: string) => T): (text: string, earlier?: readonly T[]) => T[] {
  return (text, earlier = []) => [...earlier, checked(parse)(text)];
}

function durationOf(ms: number | undefined): AllocateRequest['keep'] {
  return ms === undefined
    ? undefined
    : { seconds: Math.floor(ms / 1000), nanos: Math.floor((ms % 1000) * 1e6) };
}

function portRequestsOf({ port = [], target, item = '', ...flags }: AllocateFlags): PortRequest[] {
  if (target?.port !== undefined && port.length > 0)
    throw usageError('Give the port in --target or in --port, not in both.');
  const wanted: readonly PortFlag[] = target?.port === undefined ? port : [{ targetPort: target.port }];
  if (wanted.length === 0)
    throw usageError("Give the target's port: --port 8000, or --target 127.0.0.1:8000.");
  return wanted.map(
    ({ pool = flags.pool, protocol = flags.protocol ?? Protocol.PROTOCOL_TCP, targetPort }) => {
      if (pool === undefined) throw usageError('Name a pool with --pool. "fleetport get pools" lists them.');
      const slash = pool.indexOf('/');
      return {
        poolNamespace: pool.slice(0, Math.max(slash, 0)),
        pool: pool.slice(slash + 1),
        item,
        protocol,
        targetPort,
      };
    },
  );
}

/** Gives the binding once it is ready, or as it was last seen when time ran out or it was released. */
async function whenReady(client: PortsClient, given: Binding, timeoutMs: number): Promise<Binding> {
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  let last = given;
  try {
    for await (const { type, binding } of client.watchBindings(
      { namespace: given.namespace, name: given.name },
      { signal },
    )) {
      if (type === EventType.EVENT_TYPE_DELETED || binding?.uid !== given.uid) break;
      last = binding;
      if (binding.state === BindingState.BINDING_STATE_READY) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return last;
}

async function show(
  session: Session,
  client: PortsClient,
  given: Binding,
  { wait, dryRun }: Pick<AllocateFlags, 'wait' | 'dryRun'>,
): Promise<void> {
  const waits = wait !== undefined && !dryRun;
  const binding = waits ? await whenReady(client, given, wait) : given;
  session.printer.result(binding, () => tableOf(BINDING_LAYOUT, [binding]));
  if (dryRun) session.printer.note('This was a dry run, so nothing was changed.');
  if (waits && binding.state !== BindingState.BINDING_STATE_READY) {
    const message = `Binding ${quote(binding.name)} has its ports, but is not ready. ${binding.message}`;
    throw new FleetError('DEADLINE_EXCEEDED', 'NOT_READY', message);
  }
}

async function allocate(session: Session, name: string, flags: AllocateFlags): Promise<void> {
  const { namespace, owner, dryRun } = flags;
  const ports = portRequestsOf(flags);
  const targetAddress = flags.target?.host ?? '';
  const client = allocatorOf(session);
  const labels = Object.fromEntries(flags.label ?? []);
  const [keep, ttl] = [durationOf(flags.keep), durationOf(flags.ttl)];
  const binding = await client.allocate({
    namespace,
    name,
    ports,
    targetAddress,
    keep,
    ttl,
    owner,
    labels,
    dryRun,
  });
  if (targetAddress !== '' && binding.targetAddress !== targetAddress) {
    session.printer.warn(
      `The binding leads to ${binding.targetAddress}. "fleetport set-target" changes that.`,
    );
  }
  await show(session, client, binding, flags);
}

function bindingCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option('-n, --namespace <namespace>', "the binding's namespace", 'default')
    .option('--dry-run', 'show what would happen, but change nothing');
}

const waitOption = (): Option =>
  new Option(
    '--wait <duration>',
    'wait this long for the binding to be ready, and fail if it is not',
  ).argParser(checked(parseDurationMs));

export function addPortCommands(program: Command, sessionOf: () => Session): void {
  bindingCommand(program, 'allocate', 'take load balancer ports from a pool')
    .argument('<name>', "the binding's name; asking again for it gives the same ports")
    .option('--pool <pool>', 'the pool, as NAME or NAMESPACE/NAME')
    .option('--item <item>', 'use only this item of the pool')
    .option(
      '-p, --port <port>',
      "the target's port, as [POOL:]PORT[/PROTOCOL]; may be repeated",
      appending(parsePort),
    )
    .option(
      '--protocol <protocol>',
      'tcp, udp or tcp_udp, for ports that name none (default: tcp)',
      checked(parseProtocol),
    )
    .option(
      '--target <address>',
      'IP or IP:PORT that traffic goes to; without it the ports are only reserved',
      checked(parseTarget),
    )
    .option(
      '--keep <duration>',
      'after release, keep the ports this long for the same name',
      checked(parseDurationMs),
    )
    .option(
      '--ttl <duration>',
      'release after this long, unless set-target comes first',
      checked(parseDurationMs),
    )
    .option('--owner <owner>', 'who asks; another owner cannot have the same name')
    .option('--label <key=value>', 'a label for -l to select; may be repeated', appending(parseLabel))
    .addOption(waitOption())
    .addHelpText('after', ALLOCATE_EXAMPLES)
    .action((name: string, flags: AllocateFlags) => allocate(sessionOf(), name, flags));

  bindingCommand(program, 'set-target', "send a binding's traffic to an address")
    .argument('<name>', "the binding's name")
    .argument('<address>', 'an IP address')
    .option('--uid <uid>', 'refuse unless the binding has this uid')
    .addOption(waitOption())
    .addHelpText('after', '\nExample:\n  fleetport set-target game-1 10.0.0.8')
    .action(async (name: string, targetAddress: string, flags: AllocateFlags & { uid?: string }) => {
      const [session, { namespace, uid, dryRun }] = [sessionOf(), flags];
      const client = allocatorOf(session);
      await show(
        session,
        client,
        await client.setTarget({ namespace, name, uid, targetAddress, dryRun }),
        flags,
      );
    });

  bindingCommand(program, 'release', "stop bindings' traffic, and give their ports back")
    .argument('<names...>', "the bindings' names")
    .option('--uid <uid>', 'refuse unless the binding has this uid')
    .option('--skip-keep', 'free the ports now, whatever the keep window')
    .addHelpText('after', RELEASE_EXAMPLES)
    .action(
      async (
        names: string[],
        flags: { namespace: string; uid?: string; skipKeep?: boolean; dryRun?: boolean },
      ) => {
        const [session, { namespace, uid, skipKeep = false, dryRun = false }] = [sessionOf(), flags];
        const targets = names.map((name) => ({ namespace, name, uid }));
        printReports(
          session.printer,
          [{ outcomes: await releaseAll(allocatorOf(session), targets, { skipKeep, dryRun }) }],
          dryRun,
        );
      },
    );
}
