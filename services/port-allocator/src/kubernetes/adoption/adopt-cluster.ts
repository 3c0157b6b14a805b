import { keyOf } from '#libs/kube/resources';
import type { Transaction } from '#libs/store';
import { BINDINGS, isLive } from '../../bindings/binding.js';
import { removeBinding } from '../../bindings/hold.js';
import { releaseBinding } from '../../bindings/lifecycle.js';
import { podBindingIds } from '../sync/follow-pod.js';
import { clusterPoolIds, type FollowOptions, followPools } from '../sync/follow-pools.js';
import { activePod, type AdoptionStep, type ClusterSnapshot } from '../sync/snapshot.js';

/** Brings the database in line with the whole cluster. No live pod's port moves. */
export function adoptCluster(
  tx: Transaction,
  cluster: ClusterSnapshot,
  options: Omit<FollowOptions, 'evictForLivePods'>,
): AdoptionStep[] {
  const released: AdoptionStep[] = [];
  for (const id of podBindingIds(tx)) {
    const binding = tx.get(BINDINGS, id);
    if (!isLive(binding) || activePod(cluster, id)) continue;
    // A PortBinding lasts as long as the keep window. If it is gone too, the window has already ended.
    if (!cluster.portBindings.get(id) && binding.phase.promisedUntilMs === null)
      removeBinding(tx, binding, options.nowMs);
    else releaseBinding(tx, binding, options.nowMs);
    released.push({ kind: 'Binding', id, action: 'released', message: 'Its pod is gone.' });
  }
  const ids = clusterPoolIds(tx).concat(Array.from(cluster.pools.values(), (pool) => keyOf(pool.metadata)));
  return [...released, ...followPools(tx, cluster, ids, { ...options, evictForLivePods: true })];
}
