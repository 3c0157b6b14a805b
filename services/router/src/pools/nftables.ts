// Scripts for `nft -f`. The kernel applies each script atomically.
import { isIPv6 } from 'node:net';
import { isAnyAddress } from '#libs/addresses';
import type { RouterSettings } from '../settings/settings.js';
import type { Forward } from './wanted-ports.js';

type TableSettings = Pick<RouterSettings, 'name' | 'bindAddress' | 'udpMode'>;
type Entries = readonly (readonly [port: number, forward: Forward])[];

const familyOf = ({ bindAddress }: TableSettings): string => (isIPv6(bindAddress) ? 'ip6' : 'ip');

/** Each agent has its own table, so that several agents can share a machine. */
export function nameOf(table: TableSettings): string {
  return `${familyOf(table)} fleetport_${table.name}_${table.bindAddress.replaceAll(':', '-')}`;
}

/** The counters have a table of their own, because each repair writes the other table anew. */
export const countersNameOf = (table: TableSettings): string => `${nameOf(table)}_counters`;

export function removalScript(name: string): string {
  // Deleting a missing table is an error, so the table is added first. Adding an existing table does nothing.
  return `add table ${name}\ndelete table ${name}\n`;
}

/** A closed port has no target, so only the flows that the kernel already tracks go on. */
export function changeScript(table: TableSettings, removed: Entries, added: Entries): string {
  const line = (verb: string, set: string, elements: readonly (string | number)[]): string =>
    elements.length > 0 ? `${verb} element ${nameOf(table)} ${set} { ${elements.join(', ')} }\n` : '';
  const open = (entries: Entries): Entries => entries.filter(([, { closed }]) => !closed);
  const portsOf = (entries: Entries): number[] => entries.map(([port]) => port);
  const targets = open(added).map(([port, forward]) => `${port} : ${forward.address} . ${forward.port}`);
  const deletions =
    line('delete', 'targets', portsOf(open(removed))) + line('delete', 'ports', portsOf(removed));
  return deletions + line('add', 'targets', targets) + line('add', 'ports', portsOf(added));
}

/** The kernel ends the lease by itself, so that the rules of an agent that is gone take no new flows for ever. */
export function leaseScript(table: TableSettings, leftMs: number): string {
  const seconds = Math.floor(leftMs / 1000);
  const element = `add element ${nameOf(table)} lease { udp${seconds === Infinity ? '' : ` timeout ${seconds}s`} }\n`;
  return `flush set ${nameOf(table)} lease\n${seconds > 0 ? element : ''}`;
}

/** Matches the packets of the flows that the agent's own rule has sent on. */
function wasForwarded(table: TableSettings): string {
  const { bindAddress } = table;
  return `meta l4proto udp ct status dnat ${isAnyAddress(bindAddress) ? '' : `ct original ${familyOf(table)} daddr ${bindAddress}`}`;
}

export function tableScript(table: TableSettings, entries: Entries): string {
  const { bindAddress, udpMode } = table;
  const ip = familyOf(table);
  const isForUs = isAnyAddress(bindAddress) ? 'fib daddr type local' : `${ip} daddr ${bindAddress}`;
  const dnat = `meta l4proto @lease ${isForUs} dnat ${ip} to udp dport map @targets`;
  // Without masquerading, a pod replies to the client by its default route, which usually bypasses the router.
  const masquerade = `oifname != "lo" ${wasForwarded(table)} ct original proto-dst @ports masquerade`;
  return `${removalScript(nameOf(table))}table ${nameOf(table)} {
  map targets { type inet_service : ${ip === 'ip' ? 'ipv4_addr' : 'ipv6_addr'} . inet_service; }
  set ports { type inet_service; }
  set lease { type inet_proto; flags timeout; }
  chain prerouting { type nat hook prerouting priority -100; ${dnat}; }
  chain output { type nat hook output priority -100; ${dnat}; }
  chain postrouting { type nat hook postrouting priority 100; ${udpMode === 'masquerade' ? `${masquerade};` : ''} }
}
${changeScript(table, [], entries)}`;
}

export function countersScript(table: TableSettings): string {
  const counted = {
    received: 'ct direction original',
    sent: 'ct direction reply',
    sessions: 'ct status ! confirmed',
  };
  const sets = Object.keys(counted).map(
    (set) => `set ${set} { type inet_service; flags dynamic; size 65535; }`,
  );
  const rules = Object.entries(counted).map(
    ([set, match]) => `${wasForwarded(table)} ${match} update @${set} { ct original proto-dst counter }`,
  );
  // A packet between two local programs passes both hooks, and is counted at the first.
  return `${removalScript(countersNameOf(table))}table ${countersNameOf(table)} {
  ${sets.join('\n  ')}
  chain count { ${rules.join('; ')}; }
  chain prerouting { type filter hook prerouting priority 0; iifname != "lo" jump count; }
  chain output { type filter hook output priority 0; jump count; }
}
`;
}
