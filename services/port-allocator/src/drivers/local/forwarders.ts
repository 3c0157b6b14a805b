import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { type Clock, pause } from '#libs/async';
import type { Address } from '#libs/service';
import type { Listener } from '../driver.js';
import { proxyHeaderOf } from './proxy-header.js';

const UDP_IDLE_MS = 60_000;
const MAX_SESSIONS = 1024;

/** One listening port. Closing a forwarder also ends its sessions. */
export interface Forwarder {
  close(): Promise<void>;
}

/** Gives the settings that can change while sessions go on. It is asked for each new session. */
export type SessionRules = () => Pick<Listener, 'closed' | 'proxyProtocol'>;

export async function forwardTcp(from: Address, to: Address, rules: SessionRules): Promise<Forwarder> {
  const clients = new Set<net.Socket>();
  const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const { closed, proxyProtocol } = rules();
    if (closed) return void client.destroy();
    const target = net.connect({ ...to, allowHalfOpen: true, noDelay: true });
    if (proxyProtocol) target.write(proxyHeaderOf(proxyProtocol, client));
    clients.add(client);
    client.on('error', () => target.destroy());
    target.on('error', () => client.destroy());
    client.on('close', () => {
      clients.delete(client);
      // If the client ended cleanly, its last bytes may still be buffered for the target, and must be sent first.
      if (!client.readableEnded) target.destroy();
      else target.destroySoon();
    });
    client.pipe(target).pipe(client);
  });
  server.maxConnections = MAX_SESSIONS;
  await once(server.listen(from.port, from.host), 'listening');
  // A failed accept, for example when file descriptors run out, must drop one client and not crash the process.
  server.on('error', () => undefined);
  return {
    async close() {
      const closed = once(server.close(), 'close');
      for (const client of clients) client.destroy();
      await closed;
    },
  };
}

const socketFor = ({ host }: Address): dgram.Socket => dgram.createSocket(net.isIPv6(host) ? 'udp6' : 'udp4');

/** Opens one socket to the target for each client, so that each reply can be sent back to the right client. */
class UdpForwarder implements Forwarder {
  /** Ordered by each client's latest datagram, oldest first. */
  private readonly sessions = new Map<string, { readonly socket: dgram.Socket; lastActiveMs: number }>();
  private readonly closing = new AbortController();
  private isExpiring = false;

  constructor(
    private readonly listening: dgram.Socket,
    private readonly to: Address,
    private readonly rules: SessionRules,
    private readonly clock: Clock,
  ) {
    // UDP promises no delivery, so a failed send is only a lost datagram.
    listening.on('error', () => undefined);
    listening.on('message', (datagram, client) => this.forward(datagram, client));
  }

  async close(): Promise<void> {
    this.closing.abort();
    for (const key of this.sessions.keys()) this.endSession(key);
    await once(this.listening.close(), 'close');
  }

  private forward(datagram: Buffer, client: dgram.RemoteInfo): void {
    const key = `${client.address} ${client.port}`;
    if (!this.sessions.has(key) && this.rules().closed) return;
    const socket = this.sessions.get(key)?.socket ?? this.openSession(key, client);
    this.sessions.delete(key);
    this.sessions.set(key, { socket, lastActiveMs: this.clock.nowMs() });
    socket.send(datagram, this.to.port, this.to.host);
    if (!this.isExpiring) void this.expireIdleSessions();
  }

  private openSession(key: string, client: dgram.RemoteInfo): dgram.Socket {
    const [oldest] = this.sessions.keys();
    if (oldest !== undefined && this.sessions.size >= MAX_SESSIONS) this.endSession(oldest);
    const socket = socketFor(this.to).on('error', () => this.endSession(key));
    return socket.on('message', (reply, sender) => {
      const session = this.sessions.get(key);
      // Only the sender's port is checked. A target that listens on all its addresses may reply from any of them.
      if (!session || sender.port !== this.to.port) return;
      session.lastActiveMs = this.clock.nowMs();
      this.listening.send(reply, client.port, client.address);
    });
  }

  private endSession(key: string): void {
    this.sessions.get(key)?.socket.close();
    this.sessions.delete(key);
  }

  private async expireIdleSessions(): Promise<void> {
    this.isExpiring = true;
    while (this.sessions.size > 0 && (await pause(this.clock, UDP_IDLE_MS, this.closing.signal))) {
      for (const [key, { lastActiveMs }] of this.sessions) {
        if (this.clock.nowMs() - lastActiveMs >= UDP_IDLE_MS) this.endSession(key);
      }
    }
    this.isExpiring = false;
  }
}

export async function forwardUdp(
  from: Address,
  to: Address,
  rules: SessionRules,
  clock: Clock,
): Promise<Forwarder> {
  const listening = socketFor(from);
  try {
    await once(listening.bind(from.port, from.host), 'listening');
  } catch (error) {
    listening.close();
    throw error;
  }
  return new UdpForwarder(listening, to, rules, clock);
}
