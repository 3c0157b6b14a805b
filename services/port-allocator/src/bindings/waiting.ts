import { groupIndex, type View } from '#libs/store';
import { type Binding, BINDINGS } from './binding.js';

/** It has a target, and a load balancer has failed it or one of its ports is not forwarded at all. */
function isWaiting({ kept, targetAddress, forwardedBy, failures }: Binding): boolean {
  if (kept || targetAddress === null) return false;
  return failures !== null || !forwardedBy || forwardedBy.some((balancers) => balancers.length === 0);
}

export const WAITING_BY_POOL = groupIndex(BINDINGS, (binding) =>
  isWaiting(binding) ? binding.ports.map(({ pool }) => pool) : [],
);

/** While the oldest stays the same, one binding is stuck; a count alone could not tell that from a busy pool. */
export function waitingIn(
  view: View,
  pool: string,
): { count: number; oldestCreatedAtMs: number | undefined } {
  const ids = view.index(WAITING_BY_POOL).get(pool);
  let oldestMs = Infinity;
  for (const id of ids) oldestMs = Math.min(oldestMs, view.get(BINDINGS, id)?.createdAtMs ?? Infinity);
  return { count: ids.size, oldestCreatedAtMs: ids.size > 0 ? oldestMs : undefined };
}
