import { readFile } from 'node:fs/promises';
import { isIP, isIPv6 } from 'node:net';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import PQueue from 'p-queue';
import { isLoopback, mergeSpans, spanOfRange, spansInclude } from '#libs/addresses';
import { Clock } from '#libs/async';
import type { PortRange } from '#libs/contracts/router';
import { InjectSettings } from '#libs/service/nest';
import type { RouterSettings } from '../settings/settings.js';
import { type Flow, Netfilter } from './netfilter.js';
import { changeScript, leaseScript, nameOf, removalScript, tableScript } from './nftables.js';
import { onThisMachine } from './own-addresses.js';
import { portFault, udpPortsInUse } from './port-probe.js';
import type { Forward, ForwardChanges } from './wanted-ports.js';

/** Forwards UDP by DNAT, in an nftables table of its own. The table outlasts the agent, so an upgrade ends no flow. */
@Injectable()
export class UdpForwarder implements OnModuleInit {
  /** Why UDP cannot be forwarded here. Empty if it can be. */
  problem = '';
  /** The pools' ports that another program has. */
  readonly held = new Set<number>();

  private readonly forwards = new Map<number, Forward>();
  /** Ports whose flows have yet to be checked: those of an earlier agent's table, and those of a change that failed. */
  private readonly unchecked = new Set<number>();
  /** Ports whose flows belong to an earlier holder. */
  private readonly vacated = new Set<number>();
  /** Whether the kernel's table is known to match `forwards`. */
  private inSync = false;
  private leaseEndMs = 0;
  /** Two probes of one port at the same time would each take the other for another program. */
  private readonly probes = new PQueue({ concurrency: 1 });

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly netfilter: Netfilter,
    private readonly clock: Clock,
  ) {}

  async onModuleInit(): Promise<void> {
    this.problem = await this.findProblem();
    if (this.problem) return;
    for (const { port } of await this.netfilter.readSet(nameOf(this.settings), 'ports'))
      this.unchecked.add(port);
  }

  /** Gives the ports that cannot be forwarded, with the reasons. No new flow is forwarded after `leaseEndMs`. */
  async sync(wanted: ForwardChanges, repair: boolean, leaseEndMs: number): Promise<Map<number, string>> {
    const { problem, settings } = this;
    if (problem)
      return new Map([...wanted].flatMap(([port, forward]) => (forward ? [[port, problem] as const] : [])));
    const faults = await this.faultsIn(wanted);
    const [removed, added]: [[number, Forward][], [number, Forward][]] = [[], []];
    for (const port of wanted.keys()) {
      const [before, after] = [this.forwards.get(port), faults.has(port) ? undefined : wanted.get(port)];
      if (before && before.holder !== after?.holder) this.vacated.add(port);
      if (
        before?.address !== after?.address ||
        before?.port !== after?.port ||
        before?.closed !== after?.closed
      ) {
        if (before) removed.push([port, before]);
        if (after) added.push([port, after]);
      }
      if (after) this.forwards.set(port, after);
      else this.forwards.delete(port);
    }
    const rewritesTable = repair || !this.inSync;
    const isChanged = removed.length + added.length + this.vacated.size > 0;
    if (!rewritesTable && !isChanged && leaseEndMs === this.leaseEndMs) return faults;
    // Clients that were turned away after the lease had ended have flows that lead nowhere.
    const checksAll = rewritesTable || this.leaseEndMs - 1000 < this.clock.nowMs();
    for (const port of [...(isChanged ? wanted.keys() : []), ...(checksAll ? this.forwards.keys() : [])])
      this.unchecked.add(port);
    [this.inSync, this.leaseEndMs] = [false, leaseEndMs];
    await this.write(rewritesTable ? undefined : changeScript(settings, removed, added));
    await this.deleteStaleFlows();
    this.inSync = true;
    return faults;
  }

  /** Removes the table and its flows, for a router that will not be back soon. */
  async remove(): Promise<void> {
    await this.sync(new Map([...this.forwards.keys()].map((port) => [port, undefined])), true, 0);
  }

  /** Finds the ports of these ranges that other programs have, so that no binding gets one. Gives true on a change. */
  async recheck(ranges: readonly PortRange[]): Promise<boolean> {
    const spans = this.problem ? [] : mergeSpans(ranges.map(spanOfRange));
    const inUse = spans.length > 0 ? [...(await udpPortsInUse())] : [];
    const suspects = inUse.filter((port) => spansInclude(spans, port) && !this.forwards.has(port));
    let isChanged = false;
    for (const port of new Set([...this.held, ...suspects])) {
      const wasHeld = this.held.has(port);
      await this.probe(port);
      isChanged ||= this.held.has(port) !== wasHeld;
    }
    return isChanged;
  }

  /** The flows that lead to a port's present target. */
  async sessions(): Promise<Flow[]> {
    if (this.forwards.size === 0) return [];
    return (await this.netfilter.flows()).filter(
      (flow) => this.forwards.has(flow.port) && this.isCurrent(flow),
    );
  }

  /** Checks the tools and the privilege, and changes nothing. Gives the reason if UDP cannot be forwarded here. */
  private async findProblem(): Promise<string> {
    if (this.settings.udpMode === 'off') return 'The router runs with --udp-mode off.';
    if (!this.netfilter.isInstalled)
      return 'The router needs nft and conntrack for UDP (on Debian: apt-get install nftables conntrack).';
    const refusal = await this.netfilter.run(tableScript(this.settings, []), '--check');
    return refusal === undefined
      ? ''
      : `The router cannot use nftables, which needs the capability NET_ADMIN: ${refusal}`;
  }

  private async faultsIn(wanted: ForwardChanges): Promise<Map<number, string>> {
    const faults = new Map<number, string>();
    if (wanted.size === 0) return faults;
    const { bindAddress } = this.settings;
    const [isOwn, remoteFault] = [onThisMachine(), await this.whyNoRemoteTargets()];
    for (const [port, forward] of wanted) {
      if (!forward) continue;
      let fault = isOwn(forward.address) ? undefined : remoteFault;
      if (isIP(forward.address) !== isIP(bindAddress))
        fault = `UDP cannot be forwarded from ${bindAddress} to ${forward.address}, which is of another IP version.`;
      // DNAT would silently divert the packets of another program that listens on the port.
      if (!this.forwards.has(port)) fault ??= await this.probe(port);
      if (fault) faults.set(port, fault);
    }
    return faults;
  }

  /** Notes whether another program has the port. Gives the reason if the port cannot be bound. */
  private async probe(port: number): Promise<string | undefined> {
    const fault = await this.probes.add(() => portFault('UDP', this.settings.bindAddress, port));
    if (fault?.isHeld) this.held.add(port);
    else this.held.delete(port);
    return fault?.message;
  }

  private async whyNoRemoteTargets(): Promise<string | undefined> {
    const { bindAddress } = this.settings;
    if (isLoopback(bindAddress))
      return 'UDP cannot be forwarded from loopback to another machine. Give the router a --bind-address.';
    const switchName = isIPv6(bindAddress) ? 'net.ipv6.conf.all.forwarding' : 'net.ipv4.ip_forward';
    const value = await readFile(`/proc/sys/${switchName.replaceAll('.', '/')}`, 'utf8').catch(() => '');
    return value.trim() === '0'
      ? `UDP needs IP forwarding where the router runs: sysctl -w ${switchName}=1`
      : undefined;
  }

  /** Applies a change. If there is none, or it fails because the table is missing, this writes the whole table. */
  private async write(change: string | undefined): Promise<void> {
    const { settings, netfilter } = this;
    const lease = leaseScript(settings, this.leaseEndMs - this.clock.nowMs());
    if (change !== undefined && (await netfilter.run(change + lease)) === undefined) return;
    const whole =
      this.forwards.size > 0
        ? tableScript(settings, [...this.forwards]) + lease
        : removalScript(nameOf(settings));
    const refusal = await netfilter.run(whole);
    if (refusal !== undefined) throw new Error(`nftables refuses the router's table: ${refusal}`);
  }

  private isCurrent({ address, port, toAddress, toPort }: Flow): boolean {
    const target = this.forwards.get(port) ?? { address, port };
    return toAddress === target.address && toPort === target.port;
  }

  /** The kernel keeps a flow on its first target, so a client that keeps its source port would never reach a new one. */
  private async deleteStaleFlows(): Promise<void> {
    const { unchecked, vacated, netfilter } = this;
    if (unchecked.size === 0) return;
    const flows = (await netfilter.flows()).filter(({ port }) => unchecked.has(port));
    await netfilter.deleteFlows(flows.filter((flow) => vacated.has(flow.port) || !this.isCurrent(flow)));
    unchecked.clear();
    vacated.clear();
  }
}
