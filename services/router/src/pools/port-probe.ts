import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, isIPv6 } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { errorCodeOf } from '#libs/retry';
import { formatAddress, messageOf } from '#libs/service';

const HELD = 'is held by another program. Stop it, or leave the port out of the pool';

const ADVICE = new Map([
  ['EADDRINUSE', HELD],
  ['EACCES', 'needs the capability NET_BIND_SERVICE. Grant it, or use ports from 1024'],
  ['EADDRNOTAVAIL', "is not an address of this machine. Correct the router's --bind-address"],
]);

export interface PortFault {
  readonly message: string;
  /** Another program has this very port, as opposed to a fault of the router. */
  readonly isHeld: boolean;
}

/** Binds a port and releases it again. Gives the reason if the port cannot be bound. */
export async function portFault(
  protocol: 'TCP' | 'UDP',
  host: string,
  port: number,
): Promise<PortFault | undefined> {
  const socket =
    protocol === 'TCP'
      ? createServer((client) => client.destroy()).listen(port, host)
      : createSocket(isIPv6(host) ? 'udp6' : 'udp4').bind(port, host);
  try {
    await once(socket, 'listening');
    return undefined;
  } catch (error) {
    const cause = ADVICE.get(errorCodeOf(error) ?? '') ?? `cannot be bound: ${messageOf(error)}`;
    return { message: `${protocol} ${formatAddress({ host, port })} ${cause}.`, isHeld: cause === HELD };
  } finally {
    socket.close();
    // Neither binding nor closing waits for I/O, so without this yield a long range would block the event loop.
    await setImmediate();
  }
}

/** The ports of all UDP sockets, on any address. Reading the kernel's lists is far cheaper than probing a whole range. */
export async function udpPortsInUse(): Promise<Set<number>> {
  const lists = await Promise.all(
    ['udp', 'udp6'].map((name) => readFile(`/proc/net/${name}`, 'utf8').catch(() => '')),
  );
  const sockets = lists.join('').matchAll(/^ *\d+: [\dA-F]+:([\dA-F]{4}) /gm);
  return new Set([...sockets].map(([, port = '']) => Number.parseInt(port, 16)));
}
