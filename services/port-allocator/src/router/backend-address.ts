import { BlockList, isIP } from 'node:net';

function blockList(...subnets: string[]): BlockList {
  const list = new BlockList();
  for (const [network = '', bits] of subnets.map((subnet) => subnet.split('/'))) {
    list.addSubnet(network, Number(bits), network.includes(':') ? 'ipv6' : 'ipv4');
  }
  return list;
}

const LOOPBACK = blockList('127.0.0.0/8', '::1/128');
const NEVER = blockList(
  ...['0.0.0.0/8', '::/128', '169.254.0.0/16', 'fe80::/10', '224.0.0.0/4', '255.255.255.255/32', 'ff00::/8'],
  // The clouds' metadata services that are not link-local.
  ...['100.100.100.200/32', '168.63.129.16/32', 'fd00:ec2::254/128', 'fd20:ce::254/128'],
);

/** Why the router must not send a tenant's traffic to an address, if it must not. */
export function backendAddressFault(address: string, allowLoopback: boolean): string | undefined {
  const version = address.includes('%') ? 0 : isIP(address);
  if (version === 0) return 'is not an IP address';
  const family = version === 4 ? 'ipv4' : 'ipv6';
  if (NEVER.check(address, family))
    return "is unspecified, link-local, multicast or a cloud's metadata service";
  if (!allowLoopback && LOOPBACK.check(address, family))
    return 'is loopback, which needs --allow-loopback on the router';
  return undefined;
}
