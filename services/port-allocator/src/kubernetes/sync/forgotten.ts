import { keyOf } from '#libs/kube/resources';
import { FleetError } from '#libs/service';
import type { Transaction } from '#libs/store';
import { attempt } from '../../errors.js';
import { retireUnknown } from '../../pools/balancer.js';
import type { BalancerRules } from '../../pools/check-pool.js';
import { POOLS } from '../../pools/pool.js';
import type { PortPool } from '../bcs.js';
import { specFromStatus } from '../pool-spec.js';

/**
 * If a PortPool was edited or deleted while the database was lost, only its status still names the load balancers that
 * were made for its old items. Call this once every pool is stored, for a PortPool whose spec was accepted.
 */
export function retireForgottenBalancers(tx: Transaction, object: PortPool, rules: BalancerRules): void {
  const mayGrowTo = new Set(
    tx.get(POOLS, keyOf(object.metadata))?.items.map(({ grownFrom }) => grownFrom?.balancer),
  );
  for (const status of object.status?.poolItems ?? []) {
    const spec = attempt(tx, () => specFromStatus(object, [status], rules));
    for (const item of spec instanceof FleetError ? [] : spec.items) {
      for (const id of item.balancers)
        if (rules.canCreate(id) && !mayGrowTo.has(id)) retireUnknown(tx, id, item);
    }
  }
}
