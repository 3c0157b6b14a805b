import { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { spansOf } from '#libs/addresses';
import { Clock, pause, Wakeup } from '#libs/async';
import {
  type ConfirmListenersRequest,
  type ListenerFailure,
  type ListenerUpdate,
  type PortRange,
  Protocol,
} from '#libs/contracts/router';
import { Logger, messageOf } from '#libs/service';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { backendAddressFault } from '../routes/endpoints.js';
import type { RouterSettings } from '../settings/settings.js';
import { Lease } from './lease.js';
import { arrivesAt } from './own-addresses.js';
import { Snapshot } from './snapshot.js';
import { TcpForwarder } from './tcp-forwarder.js';
import { UdpForwarder } from './udp-forwarder.js';
import {
  type Forward,
  type ForwardChanges,
  type KnownProtocol,
  perProtocol,
  PROTOCOLS,
  WantedPorts,
} from './wanted-ports.js';

const RETRY_MS = 2000;
const RECHECK_HELD_MS = 5000;
const NO_PROXY_BACKEND =
  "The router's template cannot send the PROXY protocol. Copy the ports frontend and its backends from the built-in one.";

const rangesOf = (ports: Iterable<number>): PortRange[] =>
  spansOf(ports).map(([first, last]) => ({ startPort: first, endPort: last + 1 }));

/** For each port that cannot forward, the reason. */
type Faults = Map<number, string>;

/** Puts the allocator's updates into effect, and keeps trying the ports that fail. */
@Injectable()
export class PoolPorts implements OnModuleInit, OnApplicationBootstrap {
  /** The allocator's ID for the latest update that is in effect. The agent sends it back as its confirmation. */
  round = '';
  readonly wanted = new WantedPorts();
  /** `progress` means that `report()` has changed, so the allocator should be told. */
  readonly events = new EventEmitter<{ progress: [] }>();

  /** Awaited after some ports have lost their holder, and before the allocator is told. */
  afterRelease?: () => Promise<void>;

  private readonly wakeup = new Wakeup(this.clock);
  private readonly problems = perProtocol(() => new Map<number, { slot: number; message: string }>());
  private readonly received: ListenerUpdate[] = [];
  private retryAtMs = Infinity;
  /** When the agent made its last call that the allocator answered. */
  private contactMs: number | undefined;
  /** Whether the ports were last set to take no new sessions. */
  private readonly refuses = perProtocol(() => false);
  /** Why the last change failed as a whole. */
  private readonly breakdowns = perProtocol(() => '');

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly snapshot: Snapshot,
    private readonly lease: Lease,
    private readonly tcp: TcpForwarder,
    private readonly udp: UdpForwarder,
    private readonly reloads: ReloadQueue,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Restores the saved bindings before HAProxy first starts, so that the first process already forwards them. */
  async onModuleInit(): Promise<void> {
    const saved = await this.snapshot.load();
    for (const update of saved) this.wanted.apply(update);
    await this.lease.load();
    this.noteRefusals();
    this.tcp.listeners.events.on('change', () => this.events.emit('progress'));
    this.tcp.listeners.setRanges(this.wanted.tcpRanges);
    const ports = this.wanted.takeTouched().PROTOCOL_TCP.keys();
    await this.tcp.sync(this.changesAt(Protocol.PROTOCOL_TCP, ports, new Map()), false);
    if (saved.length > 0) this.receive(this.wanted.asUpdate());
  }

  onApplicationBootstrap(): void {
    this.tasks.runOnceStarted('pool ports', async (signal) => {
      while (await this.wakeup.wait(signal, this.nextDueMs() - this.clock.nowMs())) await this.reconcile();
    });
    this.tasks.runOnceStarted('held ports', async (signal) => {
      while (await pause(this.clock, RECHECK_HELD_MS, signal)) {
        if (await this.tcp.listeners.recheck()) this.reloads.request();
        if (await this.udp.recheck(this.wanted.udpRanges)) this.events.emit('progress');
      }
    });
  }

  receive(update: ListenerUpdate): void {
    this.received.push(update);
    this.wakeup.notify();
  }

  /** Renews the lease, but only together with the updates that have been received so far. */
  heardAt(contactMs: number): void {
    this.contactMs = contactMs;
    if (this.lease.isDue(contactMs, this.wanted.leaseSeconds * 1000)) this.wakeup.notify();
  }

  hasLease(): boolean {
    return PROTOCOLS.every((protocol) => this.leaseEndOf(protocol) > this.clock.nowMs());
  }

  async report(): Promise<Omit<ConfirmListenersRequest, 'name' | 'instanceId' | 'leaving'>> {
    const { round, tcp, udp, breakdowns } = this;
    const state = {
      round,
      failures: this.failures(),
      tcpProblem: tcp.problem() || breakdowns.PROTOCOL_TCP,
      udpProblem: breakdowns.PROTOCOL_UDP,
      heldTcpPorts: rangesOf(tcp.listeners.held()),
      heldUdpPorts: rangesOf(udp.held),
    };
    if (!this.wanted.draining) return { ...state, drain: undefined };
    return { ...state, drain: { sessions: (await tcp.countSessions()) + (await udp.sessions()).length } };
  }

  /**
   * Prepares for a stop that the allocator is about to be told of. The kernel goes on forwarding UDP for the next agent,
   * unless this one was drained.
   */
  async leave(): Promise<void> {
    await this.lease.giveUp(this.clock.nowMs());
    this.noteRefusals();
    const ports = this.wanted.listenersOf(Protocol.PROTOCOL_TCP).keys();
    await this.tcp.sync(this.changesAt(Protocol.PROTOCOL_TCP, ports, new Map()), false);
    if (this.wanted.draining) await this.udp.remove();
    else await this.udp.sync(new Map(), false, this.leaseEndOf(Protocol.PROTOCOL_UDP));
  }

  failures(): ListenerFailure[] {
    return PROTOCOLS.flatMap((protocol) => {
      const bySlot = new Map<number, string>();
      for (const { slot, message } of this.problems[protocol].values()) bySlot.set(slot, message);
      return [...bySlot].map(([port, message]) => ({ protocol, port, message }));
    });
  }

  countFailing(protocol: KnownProtocol): number {
    return this.problems[protocol].size;
  }

  private leaseEndOf(protocol: KnownProtocol): number {
    return this.wanted.leaseSeconds === 0 ? Infinity : this.lease.untilMs[protocol];
  }

  private nextDueMs(): number {
    return Math.min(
      this.retryAtMs,
      ...PROTOCOLS.map((protocol) => (this.refuses[protocol] ? Infinity : this.leaseEndOf(protocol))),
    );
  }

  private noteRefusals(): void {
    for (const protocol of PROTOCOLS) {
      const refuses = this.wanted.draining || this.leaseEndOf(protocol) <= this.clock.nowMs();
      if (refuses === this.refuses[protocol]) continue;
      this.refuses[protocol] = refuses;
      this.wanted.touchAll(protocol);
      if (refuses && !this.wanted.draining)
        this.logger.warn(
          { protocol },
          'without a lease, pool ports take no new sessions until the allocator is reached',
        );
    }
  }

  private async reconcile(): Promise<void> {
    const { snapshot, lease, clock, contactMs } = this;
    const updates = this.received.splice(0);
    for (const update of updates) this.wanted.apply(update);
    await snapshot.save(updates, () => this.wanted.asUpdate());
    const leaseMs = this.wanted.leaseSeconds * 1000;
    if (contactMs !== undefined && lease.isDue(contactMs, leaseMs)) await lease.renew(contactMs, leaseMs);
    this.noteRefusals();
    if (updates.some(({ full }) => full)) {
      this.tcp.listeners.setRanges(this.wanted.tcpRanges);
      this.reloads.request();
    }
    const touched = this.wanted.takeTouched();
    const retrying = clock.nowMs() >= this.retryAtMs;
    const repair = updates.some((update) => update.repair);
    const failuresChanged = await Promise.all(
      PROTOCOLS.map((protocol) => {
        const retried = new Map<number, number>();
        if (retrying) for (const [port, { slot }] of this.problems[protocol]) retried.set(port, slot);
        return this.bringUpToDate(protocol, new Map([...retried, ...touched[protocol]]), repair);
      }),
    );
    if (updates.some(({ full }) => full)) await this.udp.recheck(this.wanted.udpRanges);
    if (!PROTOCOLS.some((protocol) => this.countFailing(protocol) > 0 || this.breakdowns[protocol] !== ''))
      this.retryAtMs = Infinity;
    else if (retrying || this.retryAtMs === Infinity) this.retryAtMs = clock.nowMs() + RETRY_MS;
    const isFreed = (protocol: KnownProtocol): boolean =>
      [...touched[protocol].keys()].some((port) => !this.wanted.listenersOf(protocol).has(port));
    if (PROTOCOLS.some(isFreed)) await this.afterRelease?.();
    const round = updates.findLast((update) => update.round !== '')?.round;
    this.round = round ?? this.round;
    if (round !== undefined || updates.some(({ full }) => full) || failuresChanged.includes(true))
      this.events.emit('progress');
  }

  /** Updates some ports of one protocol. Gives true if any port's failure has appeared, changed or gone. */
  private async bringUpToDate(
    protocol: KnownProtocol,
    slotsByPort: ReadonlyMap<number, number>,
    repair: boolean,
  ): Promise<boolean> {
    const [faults, lastBreakdown] = [new Map() as Faults, this.breakdowns[protocol]];
    const changes = this.changesAt(protocol, slotsByPort.keys(), faults);
    try {
      if (protocol === Protocol.PROTOCOL_TCP) await this.syncTcp(changes, repair, faults);
      else
        for (const [port, fault] of await this.udp.sync(changes, repair, this.leaseEndOf(protocol)))
          faults.set(port, fault);
      this.breakdowns[protocol] = '';
    } catch (err) {
      this.breakdowns[protocol] = messageOf(err);
      this.logger.error({ err, protocol }, 'cannot change what pool ports forward');
      for (const port of changes.keys()) faults.set(port, faults.get(port) ?? messageOf(err));
    }
    const problems = this.problems[protocol];
    const changed = [...slotsByPort].filter(([port]) => problems.get(port)?.message !== faults.get(port));
    for (const [port, slot] of changed) {
      const message = faults.get(port);
      if (message === undefined) problems.delete(port);
      else problems.set(port, { slot, message });
    }
    const fresh = changed.flatMap(([port]) => faults.get(port) ?? []);
    if (fresh.length > 0)
      this.logger.warn({ protocol, count: fresh.length, first: fresh[0] }, 'some pool ports do not forward');
    return changed.length > 0 || this.breakdowns[protocol] !== lastBreakdown;
  }

  /** A port whose target is not allowed forwards nothing. */
  private changesAt(protocol: KnownProtocol, ports: Iterable<number>, faults: Faults): ForwardChanges {
    const changes = new Map<number, Forward | undefined>();
    const { bindAddress, advertiseAddress, allowLoopback } = this.settings;
    const isOurs = arrivesAt(bindAddress);
    const poolRanges = protocol === Protocol.PROTOCOL_TCP ? this.wanted.tcpRanges : [];
    const targetFault = ({ address, port }: Forward): string | undefined => {
      const isPoolPort = poolRanges.some(({ startPort, endPort }) => port >= startPort && port < endPort);
      if (isPoolPort && (address === advertiseAddress || isOurs(address)))
        return `is the router itself, on the pool port ${port}`;
      return backendAddressFault(address, allowLoopback);
    };
    for (const port of ports) {
      const forward = this.wanted.forwardAt(protocol, port, bindAddress);
      const fault = forward && targetFault(forward);
      if (fault) faults.set(port, `The target ${forward.address} ${fault}.`);
      changes.set(
        port,
        fault || !forward ? undefined : { ...forward, closed: forward.closed || this.refuses[protocol] },
      );
    }
    return changes;
  }

  private async syncTcp(changes: ForwardChanges, repair: boolean, faults: Faults): Promise<void> {
    const { listeners } = this.tcp;
    await this.tcp.sync(changes, repair);
    const forwarding = [...changes.keys()].filter((port) => changes.get(port));
    if (await listeners.couldOpen(forwarding)) await this.reloads.requestAndWait(this.tasks.signal);
    const notOpened = `HAProxy has not opened the port. ${this.reloads.failure ?? ''}`.trim();
    const versionAt = (port: number): number => changes.get(port)?.proxyVersion ?? 0;
    const versions = [0, ...(forwarding.some(versionAt) ? await this.tcp.proxyVersions() : [])];
    for (const port of forwarding) {
      if (!listeners.isOpen(port)) faults.set(port, listeners.whyClosed(port) ?? notOpened);
      else if (!versions.includes(versionAt(port))) faults.set(port, NO_PROXY_BACKEND);
    }
  }
}
