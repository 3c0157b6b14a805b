// Matches requests to the ports that a name already has.
import { isItemOrGrownFrom, protocolsOf, type WantedProtocol } from '../pools/pool.js';
import type { BoundPort } from './binding.js';

export const MAX_REQUESTS = 256;

export interface PortRequest {
  /** The pool's ID. */
  readonly pool: string;
  /** The item's name, or empty if any item will do. */
  readonly item: string;
  readonly protocol: WantedProtocol;
  readonly targetPort: number;
  readonly hostPort?: number;
  readonly passthrough?: true;
}

/** For each request, its ports (two for TCP_UDP), or undefined if the request has none yet. */
export type Assignment = (readonly BoundPort[] | undefined)[];

/**
 * Orders the requests so that a request which any slot would suit cannot take the only slot that suits another request.
 */
export function mostConstrainedFirst(requests: readonly PortRequest[]): [number, PortRequest][] {
  const constraints = ({ item, protocol }: PortRequest): number =>
    (item ? 2 : 0) + (protocol === 'TCP_UDP' ? 1 : 0);
  return [...requests.entries()].sort(([, a], [, b]) => constraints(b) - constraints(a));
}

export function portsFor(request: PortRequest, item: string, port: number): BoundPort[] {
  const { pool, targetPort, hostPort, passthrough } = request;
  if (passthrough)
    return protocolsOf(request.protocol).map((protocol) => ({
      pool,
      item,
      protocol,
      port,
      targetPort,
      passthrough,
    }));
  return protocolsOf(request.protocol).map((protocol) =>
    hostPort === undefined
      ? { pool, item, protocol, port, targetPort }
      : { pool, item, protocol, port, targetPort, hostPort },
  );
}

/**
 * A request that names an item is matched before a TCP_UDP request that names none. The first request must not take
 * half of the TCP and UDP pair that the second needs, so it tries unpaired ports first.
 */
function unpairedPortsFirst(
  fitting: readonly BoundPort[],
  { item, protocol, pool, targetPort }: PortRequest,
  requests: readonly PortRequest[],
  unused: ReadonlySet<BoundPort>,
): readonly BoundPort[] {
  if (item === '' || protocol === 'TCP_UDP' || fitting.length < 2) return fitting;
  const isAlike = (other: PortRequest): boolean => other.pool === pool && other.targetPort === targetPort;
  if (!requests.some((other) => isAlike(other) && other.protocol === 'TCP_UDP' && other.item === ''))
    return fitting;
  const partners = [...unused].filter(
    (other) => isAlike(other) && other.item === item && other.protocol !== protocol,
  );
  const paired = new Set(partners.map(({ port }) => port));
  return fitting.toSorted((a, b) => Number(paired.has(a.port)) - Number(paired.has(b.port)));
}

/** Gives each request the port among `ports` that has the same pool, protocol and target port, in any order. */
export function matchPorts(requests: readonly PortRequest[], ports: readonly BoundPort[]): Assignment {
  const unused = new Set(ports);
  const assignment: Assignment = requests.map(() => undefined);
  for (const [position, request] of mostConstrainedFirst(requests)) {
    const protocols = protocolsOf(request.protocol);
    const fitting = [...unused].filter(
      ({ pool, item, protocol, targetPort }) =>
        pool === request.pool &&
        targetPort === request.targetPort &&
        protocols.includes(protocol) &&
        (request.item === '' || isItemOrGrownFrom(item, request.item)),
    );
    for (const { item, port } of unpairedPortsFirst(fitting, request, requests, unused)) {
      const slot = fitting.filter((other) => other.item === item && other.port === port);
      if (slot.length < protocols.length) continue;
      for (const taken of slot) unused.delete(taken);
      assignment[position] = portsFor(request, item, port);
      break;
    }
  }
  return assignment;
}

/** Whether every request has a port among `ports`, and no port is left over. */
export function matchesExactly(ports: readonly BoundPort[], requests: readonly PortRequest[]): boolean {
  const assignment = matchPorts(requests, ports);
  return !assignment.includes(undefined) && assignment.flat().length === ports.length;
}
