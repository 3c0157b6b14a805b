import { groupIndex, type View } from '#libs/store';
import { BALANCERS } from '../pools/balancer.js';
import { POOLS } from '../pools/pool.js';
import { holdersOf, itemKeyOf } from '../pools/slots.js';
import { type Binding, BINDINGS } from './binding.js';
import { awaitedBalancers } from './status.js';

/** It has a target, and a load balancer has failed it or one of its ports is not forwarded at all. */
function isWaiting({ kept, targetAddress, forwardedBy, failures }: Binding): boolean {
  if (kept || targetAddress === null) return false;
  return failures !== null || !forwardedBy || forwardedBy.some((balancers) => balancers.length === 0);
}

export const WAITING_BY_POOL = groupIndex(BINDINGS, (binding) =>
  isWaiting(binding) ? binding.ports.map(({ pool }) => pool) : [],
);

/** A load balancer that cannot be found is never called, so its bindings show no failure while another serves them. */
function* waitingForMissingBalancers(view: View, pool: string): Generator<string, void> {
  const isMissing = (id: string): boolean => {
    const balancer = view.get(BALANCERS, id);
    return !balancer?.facts || balancer.problem !== null;
  };
  for (const { name, balancers } of view.get(POOLS, pool)?.items ?? []) {
    if (balancers.length < 2 || !balancers.some(isMissing)) continue;
    for (const id of holdersOf(view, itemKeyOf(pool, name))) {
      const binding = view.get(BINDINGS, id);
      if (binding && awaitedBalancers(view, binding).length > 0) yield id;
    }
  }
}

/** While the oldest stays the same, one binding is stuck; a count alone could not tell that from a busy pool. */
export function waitingIn(
  view: View,
  pool: string,
): { count: number; oldestCreatedAtMs: number | undefined } {
  const ids = new Set([...view.index(WAITING_BY_POOL).get(pool), ...waitingForMissingBalancers(view, pool)]);
  let oldestMs = Infinity;
  for (const id of ids) oldestMs = Math.min(oldestMs, view.get(BINDINGS, id)?.createdAtMs ?? Infinity);
  return { count: ids.size, oldestCreatedAtMs: ids.size > 0 ? oldestMs : undefined };
}
