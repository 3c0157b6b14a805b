// The slots of an item that are not given out even when they are free.
import { type PortSpan, spanOfRange } from '#libs/addresses';
import type { View } from '#libs/store';
import { type Balancer, BALANCERS, type WithheldPorts } from './balancer.js';
import { type Item, type PoolItem, protocolsOf, slotCountOf, type WantedProtocol } from './pool.js';

export interface Withheld {
  readonly slots: ReadonlySet<number>;
  /** The load balancers' reasons. The pool's own exclusions need none. */
  readonly reasons: readonly string[];
}

export const CLOSING = 'a router has yet to confirm that it has closed the ports of an earlier item.';

const NONE: Withheld = { slots: new Set(), reasons: [] };

/** Every allocation asks, and the answer changes only with the rows in `sources`. */
const known = new WeakMap<Item, { sources: readonly unknown[]; byProtocol: Map<WantedProtocol, Withheld> }>();

/** Adds each slot that has one of the ports, and says whether there was any. */
function addSlots(slots: Set<number>, item: Item, spans: readonly PortSpan[]): boolean {
  const slotOf = (port: number): number => Math.floor((port - item.startPort) / item.segmentLength);
  let overlaps = false;
  for (const [first, last] of spans) {
    const end = Math.min(slotOf(last) + 1, slotCountOf(item));
    for (let slot = Math.max(slotOf(first), 0); slot < end; slot++) {
      slots.add(slot);
      overlaps = true;
    }
  }
  return overlaps;
}

/** The ports of an item that has gone are withheld too, until a sync has confirmed that they are closed. */
function withheldOn(balancer: Balancer | undefined): WithheldPorts[] {
  const closing = (balancer?.facts?.confirmsRemoval ? balancer.retired : []).flatMap((range) =>
    range.protocols.map((protocol) => ({ protocol, ports: [spanOfRange(range)], reason: CLOSING })),
  );
  return [...(balancer?.facts?.withheld ?? []), ...closing];
}

export function withheldIn(view: View, { pool, item }: PoolItem, wanted: WantedProtocol): Withheld {
  const balancers = item.balancers.map((id) => view.get(BALANCERS, id));
  if (
    pool.excludedPorts.length === 0 &&
    balancers.every((one) => !one?.facts?.withheld && !one?.retired.length)
  )
    return NONE;
  const sources = [pool.excludedPorts, ...balancers];
  let entry = known.get(item);
  if (!entry?.sources.every((source, at) => source === sources[at]))
    known.set(item, (entry = { sources, byProtocol: new Map() }));
  const cached = entry.byProtocol.get(wanted);
  if (cached) return cached;

  const slots = new Set<number>();
  addSlots(slots, item, pool.excludedPorts);
  const reasons = balancers
    .flatMap(withheldOn)
    .filter(({ protocol, ports }) => protocolsOf(wanted).includes(protocol) && addSlots(slots, item, ports))
    .map(({ reason }) => reason);
  entry.byProtocol.set(wanted, { slots, reasons });
  return { slots, reasons };
}
