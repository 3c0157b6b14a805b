import type { Address } from '#libs/service';
import type { Listener, Protocol } from '../driver.js';

export interface Route {
  readonly protocol: Protocol;
  readonly from: Address;
  readonly to: Address;
}

/** One for each port of the slot. */
export function routesOf(
  host: string,
  { protocol, port, length, targetAddress, targetPort }: Listener,
): Route[] {
  return Array.from({ length }, (_, offset) => ({
    protocol,
    from: { host, port: port + offset },
    to: { host: targetAddress, port: targetPort + offset },
  }));
}

const keyOf = (protocol: Protocol, { host, port }: Address): string => `${protocol} ${host} ${port}`;

/** Where the ports of all local addresses lead. It holds no loop, in which one client would open sockets without end. */
export class RouteTable {
  private readonly targets = new Map<string, string>();

  /** Adds all of a slot's routes, or none if one of them would lead back to the slot. */
  tryAdd(routes: readonly Route[]): boolean {
    const added = new Map(
      routes.map(({ protocol, from, to }) => [keyOf(protocol, from), keyOf(protocol, to)]),
    );
    for (const target of added.values()) {
      for (let hop: string | undefined = target; hop !== undefined; hop = this.targets.get(hop))
        if (added.has(hop)) return false;
    }
    for (const [from, to] of added) this.targets.set(from, to);
    return true;
  }

  remove(routes: readonly Route[]): void {
    for (const { protocol, from } of routes) this.targets.delete(keyOf(protocol, from));
  }
}
