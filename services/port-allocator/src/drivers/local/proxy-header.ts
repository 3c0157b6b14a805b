// The header of the PROXY protocol, which tells a server where a forwarded connection came from.
import { isIPv6, type Socket } from 'node:net';

const V2_START = Buffer.from('\r\n\r\n\0\r\nQUIT\n\x21', 'latin1');
const TCP_OVER = { v4: 0x11, v6: 0x21 };

const twoBytes = (value: number): number[] => [value >> 8, value & 0xff];

function bytesOf(address: string): number[] {
  if (!isIPv6(address)) return address.split('.').map(Number);
  const [head = [], tail = []] = address.split('::').map((part) => part.split(':').filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return groups.flatMap((group) => twoBytes(parseInt(group, 16)));
}

export function proxyHeaderOf(version: 'v1' | 'v2', client: Socket): Buffer {
  const { remoteAddress = '0.0.0.0', localAddress = '0.0.0.0', remotePort = 0, localPort = 0 } = client;
  const isV6 = isIPv6(localAddress);
  if (version === 'v1')
    return Buffer.from(
      `PROXY ${isV6 ? 'TCP6' : 'TCP4'} ${remoteAddress} ${localAddress} ${remotePort} ${localPort}\r\n`,
    );
  const addresses = [remoteAddress, localAddress].flatMap(bytesOf);
  const body = [...addresses, ...twoBytes(remotePort), ...twoBytes(localPort)];
  return Buffer.from([...V2_START, isV6 ? TCP_OVER.v6 : TCP_OVER.v4, ...twoBytes(body.length), ...body]);
}
