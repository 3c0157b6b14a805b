import { isIP } from 'node:net';
import { type Listener, ListenerUpdate, type PortRange, Protocol } from '#libs/contracts/router';

export const PROTOCOLS = [Protocol.PROTOCOL_TCP, Protocol.PROTOCOL_UDP] as const;
export type KnownProtocol = (typeof PROTOCOLS)[number];

export function perProtocol<T>(create: () => T): Record<KnownProtocol, T> {
  return { PROTOCOL_TCP: create(), PROTOCOL_UDP: create() };
}

/** The target of one pool port. */
export interface Forward {
  readonly address: string;
  readonly port: number;
  /** Identifies the binding that holds the port. When the holder changes, the port's sessions are ended. */
  readonly holder: string;
  /** The port takes no new sessions, and open ones go on. */
  readonly closed: boolean;
  /** The version of the PROXY protocol, or 0 for none. */
  readonly proxyVersion: number;
}

/** The new target of each changed port. Undefined means that the port should forward nothing. */
export type ForwardChanges = ReadonlyMap<number, Forward | undefined>;

const LAST_PORT = 65_535;

/** The listeners that the allocator has asked for, indexed by each port that they cover. */
export class WantedPorts {
  tcpRanges: readonly PortRange[] = [];
  udpRanges: readonly PortRange[] = [];
  draining = false;
  /** 0 if the allocator sets no limit. */
  leaseSeconds = 0;
  private readonly listeners = perProtocol(() => new Map<number, Listener>());
  /** Each port that changed, mapped to the first port of its slot. The allocator identifies a slot by that port. */
  private touched = perProtocol(() => new Map<number, number>());

  apply({ full, tcpRanges, udpRanges, draining, leaseSeconds, ports, listeners }: ListenerUpdate): void {
    if (full) {
      [this.tcpRanges, this.udpRanges] = [tcpRanges, udpRanges];
      [this.draining, this.leaseSeconds] = [draining, leaseSeconds];
    }
    for (const protocol of PROTOCOLS) {
      const byPort = this.listeners[protocol];
      for (const slot of full ? [...byPort.keys()] : ports) {
        const listener = byPort.get(slot);
        if (listener?.port === slot) this.put(protocol, listener, false);
      }
      for (const listener of listeners)
        if (listener.protocol === protocol) this.put(protocol, listener, true);
    }
  }

  touchAll(protocol: KnownProtocol): void {
    for (const [port, listener] of this.listeners[protocol]) this.touched[protocol].set(port, listener.port);
  }

  takeTouched(): Record<KnownProtocol, Map<number, number>> {
    const { touched } = this;
    this.touched = perProtocol(() => new Map<number, number>());
    return touched;
  }

  listenersOf(protocol: KnownProtocol): ReadonlyMap<number, Listener> {
    return this.listeners[protocol];
  }

  /** A dual-stack target is reached in the IP version of `bindAddress`. */
  forwardAt(protocol: KnownProtocol, port: number, bindAddress: string): Forward | undefined {
    const listener = this.listeners[protocol].get(port);
    if (!listener) return undefined;
    const { targetAddress, otherTargetAddress, targetPort, holder, closed, proxyVersion } = listener;
    const address = isIP(otherTargetAddress) === isIP(bindAddress) ? otherTargetAddress : targetAddress;
    return { address, port: targetPort + port - listener.port, holder, closed, proxyVersion };
  }

  countOf(protocol: KnownProtocol): number {
    return this.listeners[protocol].size;
  }

  asUpdate(): ListenerUpdate {
    const listeners = PROTOCOLS.flatMap((protocol) => [...new Set(this.listeners[protocol].values())]);
    const { draining, leaseSeconds } = this;
    return ListenerUpdate.create({
      full: true,
      tcpRanges: [...this.tcpRanges],
      udpRanges: [...this.udpRanges],
      draining,
      leaseSeconds,
      listeners,
    });
  }

  private put(protocol: KnownProtocol, listener: Listener, present: boolean): void {
    const lastPort = Math.min(listener.port + listener.length - 1, LAST_PORT);
    for (let port = Math.max(listener.port, 1); port <= lastPort; port++) {
      if (present) this.listeners[protocol].set(port, listener);
      else this.listeners[protocol].delete(port);
      this.touched[protocol].set(port, listener.port);
    }
  }
}
