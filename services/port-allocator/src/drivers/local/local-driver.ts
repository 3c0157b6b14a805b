import { once } from 'node:events';
import net from 'node:net';
import { type Clock, errorCodeOf } from '#libs/retry';
import { messageOf } from '#libs/service';
import { canonicalIp } from '../../addresses.js';
import type { Description, Driver, Listener, ListenerFailure, Protocol, Wanted } from '../driver.js';
import { type Forwarder, forwardTcp, forwardUdp } from './forwarders.js';

const PREFIX = 'local:';

const CAUSES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'another program has the port. Stop that program',
  EACCES: 'this process may not use the port. Use ports from 1024 up',
  EADDRNOTAVAIL: 'this host does not have the address. Use one that it has, such as local:127.0.0.1',
  EMFILE: 'this process has too many open files. Raise its limit',
};

const causeOf = (error: unknown): string => CAUSES[errorCodeOf(error) ?? ''] ?? messageOf(error);
const keyOf = (protocol: Protocol, port: number): string => `${protocol} ${port}`;

interface OpenListener {
  readonly listener: Listener;
  readonly forwarders: readonly Forwarder[];
}

function isSame(a: Listener, b: Listener | undefined): boolean {
  return a.holder === b?.holder && a.targetAddress === b.targetAddress && a.targetPort === b.targetPort;
}

/** One connection into such a loop would open others without end. */
function leadsToItself(host: string, listener: Listener, open: ReadonlyMap<string, OpenListener>): boolean {
  let hop: Listener | undefined = listener;
  for (let hops = 0; hop?.targetAddress === host && hops <= open.size; hops++) {
    if (Math.abs(hop.targetPort - listener.port) < listener.length) return true;
    hop = open.get(keyOf(hop.protocol, hop.targetPort))?.listener;
  }
  return false;
}

async function closeAll(forwarders: readonly Forwarder[]): Promise<void> {
  await Promise.all(forwarders.map((forwarder) => forwarder.close()));
}

async function describeHost(id: string): Promise<Description> {
  const ip = id.slice(PREFIX.length);
  try {
    const probe = net.createServer();
    await once(probe.listen(0, ip), 'listening');
    probe.close();
  } catch (error) {
    return { problem: `Cannot listen on ${ip}: ${causeOf(error)}.` };
  }
  return {
    facts: {
      name: id,
      providerId: id,
      region: '',
      type: 'LOCAL',
      ips: [ip],
      segments: 'listener-per-port',
      portSpace: 'separate',
    },
  };
}

/** Forwards TCP and UDP inside this process. */
export class LocalDriver implements Driver {
  private readonly openById = new Map<string, Map<string, OpenListener>>();

  constructor(private readonly clock: Clock) {}

  canonicalId(id: string): string {
    const ip = canonicalIp(id.slice(PREFIX.length).replace(/^\[(.*)\]$/, '$1'));
    if (ip === undefined) throw new Error('expected one IP address of this host, as in local:127.0.0.1');
    return PREFIX + ip;
  }

  async describe(loadBalancers: readonly { id: string }[]): Promise<Map<string, Description>> {
    return new Map(
      await Promise.all(loadBalancers.map(async ({ id }) => [id, await describeHost(id)] as const)),
    );
  }

  async sync(id: string, { ports, listeners }: Wanted): Promise<ListenerFailure[]> {
    const open = this.openById.get(id) ?? new Map<string, OpenListener>();
    this.openById.set(id, open);
    const wanted = new Map(listeners.map((listener) => [keyOf(listener.protocol, listener.port), listener]));
    const inQuestion =
      ports === 'all' ? [...open.keys()] : ports.flatMap((port) => [keyOf('TCP', port), keyOf('UDP', port)]);
    for (const key of inQuestion) {
      const current = open.get(key);
      if (!current || isSame(current.listener, wanted.get(key))) continue;
      open.delete(key);
      await closeAll(current.forwarders);
    }

    const host = id.slice(PREFIX.length);
    const failures: ListenerFailure[] = [];
    for (const [key, listener] of wanted) {
      if (open.has(key)) continue;
      const { protocol, port } = listener;
      try {
        if (leadsToItself(host, listener, open))
          throw new Error('it would lead back to itself. Give another target');
        open.set(key, { listener, forwarders: await this.open(host, listener) });
      } catch (error) {
        failures.push({
          protocol,
          port,
          message: `Cannot forward ${protocol} port ${port}: ${causeOf(error)}.`,
        });
      }
    }
    if (open.size === 0) this.openById.delete(id);
    return failures;
  }

  async standDown(): Promise<void> {
    const open = [...this.openById.values()].flatMap((byKey) => [...byKey.values()]);
    this.openById.clear();
    await closeAll(open.flatMap(({ forwarders }) => forwarders));
  }

  /** Opens every port of the slot, or none. */
  private async open(
    host: string,
    { protocol, port, length, targetAddress, targetPort }: Listener,
  ): Promise<Forwarder[]> {
    const forwarders: Forwarder[] = [];
    try {
      for (let offset = 0; offset < length; offset++) {
        const from = { host, port: port + offset };
        const to = { host: targetAddress, port: targetPort + offset };
        forwarders.push(await (protocol === 'TCP' ? forwardTcp(from, to) : forwardUdp(from, to, this.clock)));
      }
      return forwarders;
    } catch (error) {
      await closeAll(forwarders);
      throw error;
    }
  }
}
