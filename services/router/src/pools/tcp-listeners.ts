import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { Injectable } from '@nestjs/common';
import { isAnyAddress, portsIn, type PortSpan, spanOfRange, spansOf } from '#libs/addresses';
import type { PortRange } from '#libs/contracts/router';
import { wantsCluster } from '#libs/kube/settings';
import type { CommonSettings } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { routeAddressesOf } from '../settings/route-settings.js';
import type { RouterSettings } from '../settings/settings.js';
import { type PortFault, portFault } from './port-probe.js';

/** Each listening port uses one file descriptor. The other quarter of the descriptors is left for connections. */
const SHARE_OF_FILES = 0.75;

/** How many ports HAProxy can listen on. HAProxy raises its own limit on open files to the hard limit. */
function mostListeningPorts(): number {
  try {
    const [, hardLimit] =
      /^Max open files +\d+ +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8')) ?? [];
    return Math.floor(Number(hardLimit ?? Infinity) * SHARE_OF_FILES);
  } catch {
    return Infinity;
  }
}

/** Where HAProxy may listen for pools, and on how many ports. */
@Injectable()
export class ListenerLimits {
  readonly host: string;
  /** The ports on which the router serves something else. */
  readonly reserved: ReadonlySet<number>;
  readonly mostPorts = mostListeningPorts();

  constructor(@InjectSettings() settings: RouterSettings & CommonSettings) {
    const { bindAddress, grpcAddr, statsPort } = settings;
    const { http, https } = wantsCluster(settings) ? routeAddressesOf(settings) : {};
    // gRPC listens only after HAProxy has opened the saved ports, so a probe would wrongly find gRPC's port free.
    const isOneAddress = (host: string): boolean => isIP(host) !== 0 && !isAnyAddress(host);
    const grpcMayClash = grpcAddr.host === bindAddress || ![grpcAddr.host, bindAddress].every(isOneAddress);
    const ports = [http?.port, https?.port, statsPort, grpcMayClash ? grpcAddr.port : undefined];
    this.reserved = new Set(ports.filter((port) => port !== undefined));
    this.host = bindAddress;
  }
}

/** Which ports of the pools HAProxy listens on. A single port that cannot be bound would stop HAProxy from starting. */
@Injectable()
export class TcpListeners {
  /** `change` means that other ports are open or busy than before. */
  readonly events = new EventEmitter<{ change: [] }>();
  private wanted: readonly number[] = [];
  private open: ReadonlySet<number> = new Set();
  /** The ports that could not be bound, with the reasons. */
  private readonly busy = new Map<number, PortFault>();
  private overLimit: ReadonlySet<number> = new Set();

  constructor(private readonly limits: ListenerLimits) {}

  setRanges(ranges: readonly PortRange[]): void {
    const ports = new Set(portsIn(ranges.map(spanOfRange)));
    this.wanted = [...ports].sort((a, b) => a - b);
    for (const port of this.busy.keys()) if (!ports.has(port)) this.busy.delete(port);
  }

  /** Chooses the ports for the next configuration. Each port that is not open yet is probed first. */
  async portsToOpen(): Promise<PortSpan[]> {
    const { host, reserved, mostPorts } = this.limits;
    const [chosen, busyBefore] = [[] as number[], this.busy.size];
    const overLimit = new Set<number>();
    // The open ports come first, so that a new range cannot push them over the limit.
    const { wanted, open } = this;
    const openFirst = wanted.toSorted((a, b) => Number(open.has(b)) - Number(open.has(a)));
    for (const port of openFirst) {
      if (reserved.has(port) || this.busy.has(port)) continue;
      if (chosen.length >= mostPorts) {
        overLimit.add(port);
        continue;
      }
      const fault = open.has(port) ? undefined : await portFault('TCP', host, port);
      if (fault) this.busy.set(port, fault);
      else chosen.push(port);
    }
    this.overLimit = overLimit;
    if (this.busy.size !== busyBefore) this.events.emit('change');
    return spansOf(chosen);
  }

  /** Records the ports that the serving HAProxy has bound. */
  setOpen(spans: readonly PortSpan[]): void {
    this.open = new Set(portsIn(spans));
    this.events.emit('change');
  }

  /** Why no port at all can be opened, as when the bind address is wrong. Empty if some can. */
  problem(): string {
    const [first] = this.busy.values();
    const areAllBusy =
      this.busy.size > 1 &&
      this.wanted.every((port) => this.busy.has(port) || this.limits.reserved.has(port));
    return areAllBusy ? (first?.message ?? '') : '';
  }

  /** The pools' ports that something else on this machine has. */
  held(): number[] {
    if (this.problem() !== '') return [];
    const reserved = [...this.limits.reserved].filter((port) => this.wanted.includes(port));
    return [...reserved, ...[...this.busy].flatMap(([port, { isHeld }]) => (isHeld ? port : []))];
  }

  /** Probes the busy ports again. Gives true if a reload would open any. */
  recheck(): Promise<boolean> {
    return this.couldOpen([...this.busy.keys()]);
  }

  /** Whether a reload would open any of these ports. The busy ones among them are probed again. */
  async couldOpen(ports: readonly number[]): Promise<boolean> {
    const closed = ports.filter((port) => !this.open.has(port));
    for (const port of closed) {
      if (this.busy.has(port) && !(await portFault('TCP', this.limits.host, port))) this.busy.delete(port);
    }
    return closed.some((port) => this.whyClosed(port) === undefined);
  }

  isOpen(port: number): boolean {
    return this.open.has(port);
  }

  whyClosed(port: number): string | undefined {
    if (this.limits.reserved.has(port))
      return `TCP port ${port} serves Routes or statistics on this router. Leave it out of the pool.`;
    if (!this.overLimit.has(port)) return this.busy.get(port)?.message;
    return `The router's limit on open files allows only ${this.limits.mostPorts} TCP ports. Raise it (ulimit -Hn).`;
  }
}
