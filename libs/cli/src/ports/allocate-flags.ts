import type { Command } from 'commander';
import { toDuration } from '#libs/contracts/duration';
import { type AllocateRequest, type PortRequest, Protocol } from '#libs/contracts/ports';
import { integerFrom, oneOf, parseAddress } from '#libs/service';
import { checked, duration } from '../flags.js';
import { usageError } from '../usage-error.js';
import { parsePoolName } from './allocator.js';

type PortFlag = Partial<Pick<PortRequest, 'pool' | 'protocol'>> & Pick<PortRequest, 'targetPort'>;

export interface AllocateFlags {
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

export function parseLabel(text: string): [string, string] {
  const equals = text.indexOf('=');
  if (equals < 1) throw new Error('expected KEY=VALUE');
  return [text.slice(0, equals), text.slice(equals + 1)];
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
      return { ...parsePoolName(pool), item, protocol, targetPort };
    },
  );
}

export function allocateRequestOf(name: string, flags: AllocateFlags): Partial<AllocateRequest> {
  const { namespace, owner, dryRun, target, label = [] } = flags;
  const [keep, ttl] = [toDuration(flags.keep), toDuration(flags.ttl)];
  const [ports, labels] = [portRequestsOf(flags), Object.fromEntries(label)];
  return { namespace, name, ports, targetAddress: target?.host.trim(), keep, ttl, owner, labels, dryRun };
}

export function repeatable<T>(parse: (text: string) => T): (text: string, earlier?: readonly T[]) => T[] {
  return (text, earlier = []) => [...earlier, checked(parse)(text)];
}

export function withAllocateFlags(command: Command): Command {
  return command
    .option('--pool <pool>', 'the pool, as NAME or NAMESPACE/NAME')
    .option('--item <item>', 'use only this item of the pool')
    .option(
      '-p, --port <port>',
      "the target's port, as [POOL:]PORT[/PROTOCOL]; may be repeated",
      repeatable(parsePort),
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
    .option('--keep <duration>', 'after release, keep the ports this long for the same name', duration)
    .option('--ttl <duration>', 'release after this long, unless set-target comes first', duration)
    .option('--owner <owner>', 'who asks; another owner cannot have the same name')
    .option('--label <key=value>', 'a label for -l to select; may be repeated', repeatable(parseLabel));
}
