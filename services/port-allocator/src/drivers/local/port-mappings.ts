import type { Address } from '#libs/service';
import type { Listener, Protocol } from '../driver.js';

export interface PortMapping {
  readonly protocol: Protocol;
  readonly from: Address;
  readonly to: Address;
}

/** Returns one mapping for each port of the slot. */
export function mappingsOf(
  host: string,
  { protocol, port, length, targetAddress, targetPort }: Listener,
): PortMapping[] {
  return Array.from({ length }, (_, offset) => ({
    protocol,
    from: { host, port: port + offset },
    to: { host: targetAddress, port: targetPort + offset },
  }));
}

const keyOf = (protocol: Protocol, { host, port }: Address): string => `${protocol} ${host} ${port}`;

/**
 * The targets of the ports on all local addresses. The table refuses a forwarding loop, in which one client would
 * make this process open sockets without end.
 */
export class PortMappingTable {
  private readonly targets = new Map<string, string>();

  /** Adds all of a slot's mappings. Adds none, and returns false, if one of them would lead back to the slot. */
  tryAdd(mappings: readonly PortMapping[]): boolean {
    const added = new Map(
      mappings.map(({ protocol, from, to }) => [keyOf(protocol, from), keyOf(protocol, to)]),
    );
    for (const target of added.values()) {
      for (let hop: string | undefined = target; hop !== undefined; hop = this.targets.get(hop))
        if (added.has(hop)) return false;
    }
    for (const [from, to] of added) this.targets.set(from, to);
    return true;
  }

  has({ protocol, from }: PortMapping): boolean {
    return this.targets.has(keyOf(protocol, from));
  }

  remove(mappings: readonly PortMapping[]): void {
    for (const { protocol, from } of mappings) this.targets.delete(keyOf(protocol, from));
  }
}
