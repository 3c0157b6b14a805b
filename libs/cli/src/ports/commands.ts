import { type Command, Option } from 'commander';
import { pause, systemClock } from '#libs/async';
import { toDuration } from '#libs/contracts/duration';
import { type Binding, BindingState, EventType, type PortsClient, Sessions } from '#libs/contracts/ports';
import { FleetError, quote } from '#libs/service';
import { collect, duration } from '../flags.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import {
  type AllocateFlags,
  allocateRequestOf,
  parseLabel,
  repeatable,
  withAllocateFlags,
} from './allocate-flags.js';
import { allocatorOf, tableOf } from './allocator.js';
import { BINDING_LAYOUT, releaseAll } from './bindings.js';

const COMMANDS: Readonly<Record<string, string>> = {
  SetTarget: 'set-target',
  RenewBinding: 'renew',
  UpdateBinding: 'update',
};

/** Returns the binding once it is ready, or its last known state after the timeout. Throws if it is released. */
async function whenReady(client: PortsClient, given: Binding, timeoutMs: number): Promise<Binding> {
  const { namespace, name, uid } = given;
  const ended = new AbortController();
  // AbortSignal.timeout would not do: it cannot wait 25 days or longer.
  void pause(systemClock, timeoutMs, ended.signal).then(() => ended.abort());
  let seen: Binding | undefined;
  try {
    const events = client.watchBindings({ namespace, name, sendSynced: true }, { signal: ended.signal });
    for await (const { type, binding = seen } of events) {
      const isGone = type === EventType.EVENT_TYPE_DELETED || binding?.uid !== uid;
      if (isGone || binding.state === BindingState.BINDING_STATE_KEPT) {
        const message = `Binding ${quote(name)} was released before it was ready. Allocate it again.`;
        throw new FleetError('ABORTED', 'RELEASED_MEANWHILE', message);
      }
      seen = binding;
      if (binding.state === BindingState.BINDING_STATE_READY) break;
    }
  } catch (error) {
    if (!ended.signal.aborted) throw error;
  } finally {
    ended.abort();
  }
  return seen ?? given;
}

async function show(session: Session, given: Binding, { wait, dryRun }: AllocateFlags): Promise<void> {
  const waits = wait !== undefined && !dryRun;
  const binding = waits ? await whenReady(allocatorOf(session), given, wait) : given;
  session.printer.result(binding, () => tableOf(BINDING_LAYOUT, [binding]));
  if (dryRun) session.printer.note('This was a dry run, so nothing was changed.');
  if (waits && binding.state !== BindingState.BINDING_STATE_READY) {
    const message = `Binding ${quote(binding.name)} has its ports, but is not ready. ${binding.message}`;
    throw new FleetError('DEADLINE_EXCEEDED', 'NOT_READY', message);
  }
}

async function allocate(session: Session, name: string, flags: AllocateFlags): Promise<void> {
  const binding = await allocatorOf(session).allocate(allocateRequestOf(name, flags));
  for (const warning of binding.warnings)
    session.printer.warn(
      warning.replace(
        /\b(SetTarget|RenewBinding|UpdateBinding)\b/g,
        (call) => `"fleetport ${COMMANDS[call] ?? call}"`,
      ),
    );
  await show(session, binding, flags);
}

interface UpdateFlags extends AllocateFlags {
  readonly uid?: string;
  readonly removeLabel?: string[];
  readonly close?: boolean;
  readonly open?: boolean;
}

async function update(session: Session, name: string, flags: UpdateFlags): Promise<void> {
  const { namespace, uid, dryRun, label, removeLabel: removeLabels, keep, close, open } = flags;
  if ((label ?? removeLabels ?? keep ?? close ?? open) === undefined)
    throw usageError('Say what to change: --label, --remove-label, --keep, --close or --open.');
  const sessions = open ? Sessions.SESSIONS_OPEN : close && Sessions.SESSIONS_CLOSED;
  const change = {
    labels: Object.fromEntries(label ?? []),
    removeLabels,
    keep: toDuration(keep),
    ...(sessions && { sessions }),
  };
  await show(
    session,
    await allocatorOf(session).updateBinding({ namespace, name, uid, dryRun, ...change }),
    flags,
  );
}

function bindingCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option('-n, --namespace <namespace>', "the binding's namespace", 'default')
    .option('--dry-run', 'show what would happen, but change nothing');
}

const WAIT_HELP = 'wait this long for the binding to be ready, and fail if it is not';

export function addPortCommands(program: Command, session: Session): void {
  withAllocateFlags(bindingCommand(program, 'allocate', 'take load balancer ports from a pool'))
    .argument('<name>', "the binding's name; asking again for it gives the same ports")
    .option('--wait <duration>', WAIT_HELP, duration)
    .action((name: string, flags: AllocateFlags) => allocate(session, name, flags));

  bindingCommand(program, 'set-target', "send a binding's traffic to an address")
    .argument('<name>', "the binding's name")
    .argument('<address>', 'an IP address')
    .option('--uid <uid>', 'refuse unless the binding has this uid')
    .option('--wait <duration>', WAIT_HELP, duration)
    .action(async (name: string, targetAddress: string, flags: AllocateFlags & { uid?: string }) => {
      const { namespace, uid, dryRun } = flags;
      const binding = await allocatorOf(session).setTarget({ namespace, name, uid, targetAddress, dryRun });
      await show(session, binding, flags);
    });

  bindingCommand(program, 'renew', "start a binding's time to live anew; it never makes a binding")
    .argument('<name>', "the binding's name")
    .requiredOption('--uid <uid>', "the binding's uid, so that another holder's binding is never renewed")
    .option('--ttl <duration>', 'release after this long (default: its last ttl)', duration)
    .action(async (name: string, flags: AllocateFlags & { uid: string }) => {
      const { namespace, uid, dryRun } = flags;
      await show(
        session,
        await allocatorOf(session).renewBinding({ namespace, name, uid, ttl: toDuration(flags.ttl), dryRun }),
        flags,
      );
    });

  bindingCommand(program, 'update', "change a binding's labels or keep window, or close it to new sessions")
    .argument('<name>', "the binding's name")
    .option('--uid <uid>', 'refuse unless the binding has this uid')
    .option('--label <key=value>', 'add or replace a label; may be repeated', repeatable(parseLabel))
    .option('--remove-label <key>', 'remove a label; may be repeated', collect)
    .option('--keep <duration>', 'after release, keep the ports this long for the same name', duration)
    .addOption(new Option('--close', 'take no new sessions, while open ones go on').conflicts('open'))
    .option('--open', 'take new sessions again')
    .action((name: string, flags: UpdateFlags) => update(session, name, flags));

  bindingCommand(program, 'release', "stop bindings' traffic, and give their ports back")
    .argument('<names...>', "the bindings' names")
    .option('--uid <uid>', 'refuse unless the binding has this uid')
    .option('--skip-keep', 'free the ports now, whatever the keep window')
    .action((names: string[], flags: AllocateFlags & { uid?: string; skipKeep?: boolean }) => {
      const targets = names.map((name) => ({ namespace: flags.namespace, name, uid: flags.uid }));
      return releaseAll(session, targets, flags);
    });
}
