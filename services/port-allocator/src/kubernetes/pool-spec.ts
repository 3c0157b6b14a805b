// Converts a PortPool into the core's pool, and words the core's refusals in terms of the PortPool's fields.
import type { JsonObject } from '#libs/json';
import { keyOf } from '#libs/kube/resources';
import { FORCE_REMOVAL } from '#libs/manifests/pool-annotations';
import { describeFinding, portPoolPathOf, readPortPoolObject } from '#libs/manifests/port-pool';
import { ManifestError } from '#libs/manifests/problems';
import type { FleetError } from '#libs/service';
import { nameOf } from '../names.js';
import { type BalancerRules, checkPool } from '../pools/check-pool.js';
import type { PoolSpec } from '../pools/pool.js';
import { isFromBcs, type PortPool, type PortPoolItemStatus } from './bcs.js';

export function readSpec(object: PortPool, rules: BalancerRules): { spec: PoolSpec; warnings: string[] } {
  const { warnings, ...content } = readPortPoolObject(object as unknown as JsonObject);
  const spec = checkPool({ ...nameOf(keyOf(object.metadata)), ...content }, rules);
  return { spec: { ...spec, adopt: isFromBcs(object) }, warnings: warnings.map(describeFinding) };
}

/**
 * Which load balancers may leave an item although its sessions end: those that the annotation names, and those that the
 * status no longer lists, which only a database from a backup still has.
 */
export function forcedBy(
  object: PortPool | undefined,
  rules: BalancerRules,
): (item: string, balancer: string) => boolean {
  const names = (ids: readonly string[], balancer: string): boolean =>
    ids.some((id) => {
      try {
        return rules.canonicalId(id.trim(), object?.metadata.namespace ?? '') === balancer;
      } catch {
        return false;
      }
    });
  const forced = object?.metadata.annotations?.[FORCE_REMOVAL]?.split(/[\s,;]+/) ?? [];
  return (item, balancer) => {
    const listed = object?.status?.poolItems?.find(({ itemName }) => itemName === item)?.loadBalancerIDs;
    return names(forced, balancer) || (listed !== undefined && !names(listed, balancer));
  };
}

/** Builds a pool that has only these items, which come from the PortPool's status. */
export function specFromStatus(
  object: PortPool,
  items: PortPoolItemStatus[],
  rules: BalancerRules,
): PoolSpec {
  const poolItems = items.map((item) => {
    const { itemName, loadBalancerIDs, startPort, endPort, segmentLength, external } = item;
    const protocol = item.protocol?.join();
    return { itemName, loadBalancerIDs, startPort, endPort, segmentLength, protocol, external };
  });
  const { name, namespace, finalizers } = object.metadata;
  return readSpec({ metadata: { name, namespace, finalizers }, spec: { poolItems } } as PortPool, rules).spec;
}

/** The refusal, in terms of the PortPool's own fields. */
export function describeRefusal(refusal: FleetError): string {
  if (refusal instanceof ManifestError) return refusal.problems.map(describeFinding).join(' ');
  const { field, fault } = refusal.metadata;
  return field && fault ? describeFinding({ path: portPoolPathOf(field), text: fault }) : refusal.message;
}
