import { BlockList, isIP } from 'node:net';

// Clouds serve a machine's credentials at these addresses, to whoever can make the machine ask.
const REFUSED = new BlockList();
REFUSED.addSubnet('169.254.0.0', 16);
REFUSED.addSubnet('fe80::', 10, 'ipv6');
// The IPv4 range again, as NAT64 and the old IPv4-compatible form spell it. BlockList itself knows the mapped form.
REFUSED.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
REFUSED.addSubnet('::a9fe:0', 112, 'ipv6');
// Metadata services outside the link-local ranges: Alibaba Cloud's, and those of AWS and Google over IPv6.
REFUSED.addAddress('100.100.100.200');
REFUSED.addSubnet('fd00:ec2::', 32, 'ipv6');
REFUSED.addAddress('fd20:ce::254', 'ipv6');

/** Whether a target that was added over the API may be dialled there. A name passes, and its addresses are asked. */
export function isAllowedForApi(host: string): boolean {
  const address = host.replace(/%.*/, '');
  const family = isIP(address);
  return family === 0 || !REFUSED.check(address, family === 6 ? 'ipv6' : 'ipv4');
}
