import type { Claim } from './claim.js';
import { type Applied, clustersNamedBy } from './policy.js';
import { groupKindOf, type ObjectRef } from './refs.js';
import type { Reference, Template, Workload } from './template.js';

export interface TargetCluster {
  readonly name: string;
  readonly replicas?: number;
}

/** A binding that depends on this one, with its clusters. */
export interface Requirer {
  readonly namespace: string;
  readonly name: string;
  readonly clusters?: readonly TargetCluster[];
}

/** What a dependency without a policy takes from the workloads that need it. */
export interface Inherited {
  readonly conflictResolution: string;
  readonly preserveResourcesOnDeletion: boolean;
}

/** What a binding's status says. `unhealthy` may pass, as while pods start; `failed` will not. */
export interface Health {
  readonly verdict: 'healthy' | 'unknown' | 'unhealthy' | 'failed';
  readonly detail: string;
}

export interface Binding {
  readonly id: string;
  readonly resource: ObjectRef;
  readonly resourceUid: string;
  /** Changing it is what sends an edit of the template to member clusters. */
  readonly resourceVersion: string;
  readonly claim: Claim | null;
  /** Null until a policy is applied. */
  readonly applied: Applied | null;
  /** The permanent ID of the policy that `applied` came from. */
  readonly appliedBy: string | null;
  /** The template's hashes when the binding last followed it. */
  readonly templateHash: string | null;
  readonly systemHash: string;
  readonly workload: Workload;
  /** The scheduler's result. */
  readonly clusters: readonly TargetCluster[];
  /** Null while its dependencies are not followed. */
  readonly dependencies: readonly Reference[] | null;
  readonly requiredBy: readonly Requirer[];
  readonly inherited: Inherited | null;
  readonly health: Health | null;
  readonly deleting: boolean;
}

/** False if another resource has taken the binding's name, or if it is left from a namesake that was deleted. */
export function belongsTo({ resource, resourceUid }: Binding, { ref, uid }: Template): boolean {
  const sameName = resource.name === ref.name && groupKindOf(resource) === groupKindOf(ref);
  return sameName && (resourceUid === uid || resourceUid === '');
}

/** Where the resource goes: its own clusters and those of the workloads that need it. */
export function clustersOf(binding: Binding | undefined): string[] {
  if (!binding) return [];
  const named = clustersNamedBy(binding.applied);
  const own = named.length > 0 ? named : binding.clusters.map(({ name }) => name);
  const required = binding.requiredBy.flatMap(({ clusters = [] }) => clusters.map(({ name }) => name));
  return [...new Set([...own, ...required])];
}
