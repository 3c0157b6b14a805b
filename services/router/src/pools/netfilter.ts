import { isIPv6 } from 'node:net';
import { Injectable } from '@nestjs/common';
import type { Environment } from '#libs/service';
import { InjectEnvironment, InjectSettings } from '#libs/service/nest';
import type { RouterSettings } from '../settings/settings.js';
import { findProgram, runProgram } from '../system/programs.js';
import { arrivesAt } from './own-addresses.js';

// A flow as `conntrack -L` lists it: the address and port that the client sent to, then the target after DNAT.
const LISTED_FLOW = /src=\S+ dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)/g;

const firstLineOf = (text: string): string => text.trim().split('\n')[0] ?? '';

/** A UDP flow to one of the router's addresses. If nothing forwards it, it leads to that same address and port. */
export interface Flow {
  readonly address: string;
  readonly port: number;
  readonly toAddress: string;
  readonly toPort: number;
}

type Element = number | { elem: { val: number; counter?: { packets: number; bytes: number } } };

export interface SetElement {
  readonly port: number;
  readonly packets: number;
  readonly bytes: number;
}

/** Runs `nft` and `conntrack`. */
@Injectable()
export class Netfilter {
  private readonly tools: Readonly<Record<'nft' | 'conntrack', string>>;
  private readonly family: readonly string[];

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    @InjectEnvironment() env: Environment,
  ) {
    this.tools = { nft: findProgram('nft', env) ?? '', conntrack: findProgram('conntrack', env) ?? '' };
    this.family = ['-f', isIPv6(settings.bindAddress) ? 'ipv6' : 'ipv4', '-p', 'udp'];
  }

  get isInstalled(): boolean {
    return this.tools.nft !== '' && this.tools.conntrack !== '';
  }

  /** Runs a script, and gives nft's error message if the script fails. */
  async run(input: string, ...options: string[]): Promise<string | undefined> {
    const { succeeded, stderr } = await runProgram(this.tools.nft, [...options, '-f', '-'], { input });
    return succeeded ? undefined : firstLineOf(stderr);
  }

  /** Reads a set of ports. A set that does not exist is empty. */
  async readSet(table: string, set: string): Promise<SetElement[]> {
    const { succeeded, stdout } = await runProgram(this.tools.nft, ['--json', `list set ${table} ${set}`]);
    if (!succeeded) return [];
    const { nftables } = JSON.parse(stdout) as { nftables: { set?: { elem?: Element[] } }[] };
    return nftables
      .flatMap((object) => object.set?.elem ?? [])
      .map((element) => ({
        packets: 0,
        bytes: 0,
        ...(typeof element === 'number'
          ? { port: element }
          : { port: element.elem.val, ...element.elem.counter }),
      }));
  }

  async flows(): Promise<Flow[]> {
    const listing = await runProgram(this.tools.conntrack, ['-L', ...this.family]);
    if (!listing.succeeded) throw new Error(`conntrack cannot list flows: ${firstLineOf(listing.stderr)}`);
    const isOurs = arrivesAt(this.settings.bindAddress);
    return [...listing.stdout.matchAll(LISTED_FLOW)].flatMap(
      ([, address = '', port, toAddress = '', toPort]) =>
        isOurs(address) ? { address, port: Number(port), toAddress, toPort: Number(toPort) } : [],
    );
  }

  /** Deletes every flow that has the same destination and target as one of these. */
  async deleteFlows(flows: readonly Flow[]): Promise<void> {
    for (const { address, port, toAddress, toPort } of new Map(
      flows.map((flow) => [JSON.stringify(flow), flow]),
    ).values()) {
      const filter = [
        '--orig-dst',
        address,
        '--orig-port-dst',
        String(port),
        '--reply-src',
        toAddress,
        '--reply-port-src',
        String(toPort),
      ];
      // The result is ignored, because conntrack reports a failure if the flows have just expired.
      await runProgram(this.tools.conntrack, ['-D', ...this.family, ...filter]);
    }
  }
}
