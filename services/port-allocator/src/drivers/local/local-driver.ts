import { once } from 'node:events';
import net from 'node:net';
import { Injectable } from '@nestjs/common';
import { canonicalIp, spansOf } from '#libs/addresses';
import { Clock } from '#libs/async';
import { errorCodeOf } from '#libs/retry';
import { messageOf } from '#libs/service';
import { PROTOCOLS } from '../../pools/pool.js';
import type {
  Description,
  Driver,
  Listener,
  ListenerFailure,
  Protocol,
  Wanted,
  WithheldPorts,
} from '../driver.js';
import { SyncRequests } from '../sync-requests.js';
import { type Forwarder, forwardTcp, forwardUdp, type SessionRules } from './forwarders.js';
import { type PortMapping, mappingsOf, PortMappingTable } from './port-mappings.js';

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
  listener: Listener;
  readonly mappings: readonly PortMapping[];
  readonly forwarders: Forwarder[];
}

function hasSameTargetAndHolder(a: Listener, b: Listener | undefined): boolean {
  return a.holder === b?.holder && a.targetAddress === b.targetAddress && a.targetPort === b.targetPort;
}

async function describeHost(id: string, withheld: readonly WithheldPorts[]): Promise<Description> {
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
      canClose: true,
      ...(withheld.length > 0 && { withheld }),
    },
  };
}

/** Forwards TCP and UDP inside this process. */
@Injectable()
export class LocalDriver implements Driver {
  readonly name = 'local';
  readonly idForm = 'local:IP';
  readonly immediate = true;
  readonly sendsProxyProtocol = true;
  /** For each load balancer, the ports that another program was found to have. */
  private readonly heldById = new Map<string, Map<string, PortMapping>>();
  private readonly openById = new Map<string, Map<string, OpenListener>>();
  private readonly mappings = new PortMappingTable();

  constructor(
    private readonly clock: Clock,
    private readonly syncRequests: SyncRequests,
  ) {}

  owns(id: string): boolean {
    return /^local:/i.test(id);
  }

  canonicalId(id: string): string {
    const ip = canonicalIp(id.slice(PREFIX.length).replace(/^\[(.*)\]$/, '$1'));
    if (ip === undefined) throw new Error('expected one IP address of this host, as in local:127.0.0.1');
    return PREFIX + ip;
  }

  async describe(loadBalancers: readonly { id: string }[]): Promise<Map<string, Description>> {
    return new Map(
      await Promise.all(
        loadBalancers.map(
          async ({ id }) => [id, await describeHost(id, await this.stillHeldOn(id))] as const,
        ),
      ),
    );
  }

  async sync(id: string, { ports, listeners }: Wanted): Promise<ListenerFailure[]> {
    const open = this.openById.get(id) ?? new Map<string, OpenListener>();
    this.openById.set(id, open);
    const wanted = new Map(listeners.map((listener) => [keyOf(listener.protocol, listener.port), listener]));
    const keysInScope =
      ports === 'all' ? [...open.keys()] : ports.flatMap((port) => [keyOf('TCP', port), keyOf('UDP', port)]);
    for (const key of keysInScope) {
      const current = open.get(key);
      if (!current || hasSameTargetAndHolder(current.listener, wanted.get(key))) continue;
      open.delete(key);
      await this.close(current);
    }

    const failures: ListenerFailure[] = [];
    for (const [key, listener] of wanted) {
      const current = open.get(key);
      if (current) {
        current.listener = listener;
        continue;
      }
      const { protocol, port } = listener;
      try {
        open.set(key, await this.open(id, listener));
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
    await Promise.all(open.map((one) => this.close(one)));
  }

  /** Opens every port of the slot, or none. */
  private async open(id: string, listener: Listener): Promise<OpenListener> {
    const mappings = mappingsOf(id.slice(PREFIX.length), listener);
    // The mappings are added before the first await, because another address may be opening the other half of a
    // forwarding loop at the same time.
    if (!this.mappings.tryAdd(mappings)) throw new Error('it would lead back to itself. Give another target');
    const opened: OpenListener = { listener, mappings, forwarders: [] };
    try {
      for (const mapping of mappings)
        opened.forwarders.push(await this.forward(mapping, () => opened.listener));
      return opened;
    } catch (error) {
      const failed = mappings[opened.forwarders.length];
      if (failed && errorCodeOf(error) === 'EADDRINUSE') this.noteHeld(id, failed);
      await this.close(opened);
      throw error;
    }
  }

  private forward({ protocol, from, to }: PortMapping, rules: SessionRules): Promise<Forwarder> {
    return protocol === 'TCP' ? forwardTcp(from, to, rules) : forwardUdp(from, to, rules, this.clock);
  }

  private noteHeld(id: string, mapping: PortMapping): void {
    const [held, key] = [
      this.heldById.get(id) ?? new Map<string, PortMapping>(),
      keyOf(mapping.protocol, mapping.from.port),
    ];
    if (held.has(key)) return;
    this.heldById.set(id, held.set(key, mapping));
    this.syncRequests.request(id, []);
  }

  /** Tries each of those ports again, and gives the ones that another program still has. */
  private async stillHeldOn(id: string): Promise<WithheldPorts[]> {
    const held = this.heldById.get(id) ?? new Map<string, PortMapping>();
    for (const [key, mapping] of [...held]) {
      const isOurs = this.mappings.has(mapping);
      const probe = isOurs
        ? undefined
        : await this.forward(mapping, () => ({ closed: true })).catch(() => undefined);
      await probe?.close();
      if (probe || this.openById.get(id)?.has(key)) held.delete(key);
    }
    return PROTOCOLS.map((protocol) => ({
      protocol,
      ports: spansOf([...held.values()].flatMap((one) => (one.protocol === protocol ? one.from.port : []))),
      reason: 'another program has them. Stop it, or exclude the ports.',
    })).filter(({ ports }) => ports.length > 0);
  }

  private async close({ mappings, forwarders }: OpenListener): Promise<void> {
    await Promise.all(forwarders.map((forwarder) => forwarder.close()));
    this.mappings.remove(mappings);
  }
}
