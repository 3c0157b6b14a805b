// A binding that is read from the database has its own copy of every name in it, and the copies add a fifth to its
// memory. Each function here returns a value that equals the one it is given, made of what memory already holds.
import { sameJson } from '#libs/json';
import type { View } from '#libs/store';
import { POOLS } from '../pools/pool.js';
import { SLOTS } from '../pools/slots.js';
import type { BoundPort } from './binding.js';
import { itemOf, slotIdFor } from './hold.js';
import type { Target } from './phase.js';

/** The first slot of a binding has the binding's ID as its holder. */
export function sharedId(view: View, id: string, [port]: readonly BoundPort[]): string {
  const holder = port && view.get(SLOTS, slotIdFor(view, port) ?? '')?.holder;
  return holder === id ? holder : id;
}

export function sharedPorts(view: View, ports: readonly BoundPort[]): readonly BoundPort[] {
  return ports.map((port) => {
    const [pool, item] = [view.get(POOLS, port.pool), itemOf(view, port)];
    return pool && item ? { ...port, pool: pool.id, item: item.name } : port;
  });
}

/** A port is usually forwarded by exactly the load balancers of its item. */
export function sharedForwardedBy(
  view: View,
  forwardedBy: Target['forwardedBy'],
  ports: readonly BoundPort[],
): Target['forwardedBy'] {
  if (!forwardedBy) return null;
  return forwardedBy.map((balancers, position) => {
    const port = ports[position];
    const item = port && itemOf(view, port);
    return item && sameJson(item.balancers, balancers) ? item.balancers : balancers;
  });
}
