import type { Claim } from './claim.js';
import type { Forecast, TargetCluster } from './location.js';
import type { AppliedSpec } from './policy.js';
import { bindingIdOf, groupOf, type ObjectRef } from './refs.js';
import type { DependencyRef, Template, Workload } from './template.js';

/** The binding of a workload that needs a dependency, with the clusters that the workload runs on. */
export interface RequiringBinding {
  readonly namespace: string;
  readonly name: string;
  readonly clusters?: readonly TargetCluster[];
}

/** What a dependency without a policy takes from the workloads that need it. */
export interface InheritedSettings {
  readonly conflictResolution: string;
  readonly preserveResourcesOnDeletion: boolean;
}

/** What one member cluster reports of its copy. */
export interface MemberStatus {
  readonly name: string;
  readonly health: 'healthy' | 'unhealthy' | 'unknown';
  /** Why the copy could not be created or updated. */
  readonly applyError: string;
  /** Null for a kind that does not count its pods. */
  readonly pods: { readonly total: number; readonly ready: number } | null;
  /** False while the member's controller has yet to see the copy's latest generation. */
  readonly isObserved: boolean;
  /** The generation of the template that the copy was made from, if the kind reports it. */
  readonly templateGeneration: number | null;
}

/** What the scheduler and the member clusters say of a binding. */
export interface BindingStatus {
  /** `done` means that the scheduler has placed this very generation of the binding. */
  readonly scheduling: 'pending' | 'done' | 'failed';
  readonly schedulerMessage: string;
  readonly affinityName: string;
  /** The clusters that a failover is taking the resource from. */
  readonly evicting: readonly string[];
  readonly members: readonly MemberStatus[];
}

/** Where a binding was before a move. `clusters` is null if the binding had none of its own. */
export interface Origin {
  readonly revision: string;
  readonly clusters: readonly TargetCluster[] | null;
  readonly replicas: number;
  readonly affinityName: string;
}

/** A rollout's note on a binding that it has moved. It is written together with the move, so a crash cannot lose it. */
export interface Move {
  /** These two identify the rollout. */
  readonly rollout: string;
  readonly startedAtMs: number;
  /**
   * - `moving`: the new copies are not healthy yet, and the old copies are kept.
   * - `moved`: the new copies were healthy, and are still watched.
   * - `vouched`: the move counts as healthy, whatever the status says.
   * - `returning`: an undo has restored the earlier revision, whose copies are not healthy yet.
   */
  readonly state: 'moving' | 'moved' | 'vouched' | 'returning';
  /** The step of the rollout's plan that made the move. */
  readonly step?: number;
  /** What an undo restores. */
  readonly from: Origin;
  /** Where a superseded rollout had put the binding, if this move started from there. */
  readonly via?: Origin & { readonly wasUnschedulable: boolean };
  /** The share of the resource that was ready before the move, from 0 to 1. */
  readonly readyShare: number;
  /** Whether the scheduler had failed to place the resource before the move. */
  readonly wasUnschedulable: boolean;
}

export interface Binding {
  readonly id: string;
  readonly resource: ObjectRef;
  readonly resourceUid: string;
  /** Karmada sends the template to member clusters again when this version changes. */
  readonly resourceVersion: string;
  readonly claim: Claim | null;
  /** Null until a policy is applied. */
  readonly applied: AppliedSpec | null;
  /** The permanent ID of the policy that `applied` came from. */
  readonly appliedBy: string | null;
  /** These two are the template's hashes at the time when the binding was last pointed at the template. */
  readonly templateHash: string | null;
  readonly systemHash: string;
  /** When Karmada's controller last wrote the binding. */
  readonly writtenAtMs: number | null;
  readonly workload: Workload;
  /** The clusters that the scheduler chose. */
  readonly clusters: readonly TargetCluster[];
  /** Where no scheduler has chosen: our model's result, unless `clusters` says all of it. */
  readonly forecast: Forecast | null;
  /** The clusters on which a rollout keeps the resource, whatever the scheduler chooses. */
  readonly kept: readonly TargetCluster[] | null;
  readonly move: Move | null;
  /** Null while the binding's dependencies are not propagated. */
  readonly dependencies: readonly DependencyRef[] | null;
  readonly requiredBy: readonly RequiringBinding[];
  readonly inherited: InheritedSettings | null;
  /** Null if nothing has written a status. */
  readonly status: BindingStatus | null;
  readonly deleting: boolean;
}

/** Is false if the binding is for another resource with the same binding name, or for a deleted predecessor. */
export function belongsTo({ resource, resourceUid }: Binding, { ref, uid }: Template): boolean {
  const sameKind = resource.kind === ref.kind && groupOf(resource.apiVersion) === groupOf(ref.apiVersion);
  return sameKind && resource.name === ref.name && (resourceUid === uid || resourceUid === '');
}

export function blankBindingOf({ ref, uid, version, workload }: Template): Binding {
  return {
    id: bindingIdOf(ref),
    resource: ref,
    resourceUid: uid,
    resourceVersion: version,
    claim: null,
    applied: null,
    appliedBy: null,
    templateHash: null,
    systemHash: '',
    writtenAtMs: null,
    workload: workload ?? {},
    clusters: [],
    forecast: null,
    kept: null,
    move: null,
    dependencies: null,
    requiredBy: [],
    inherited: null,
    status: null,
    deleting: false,
  };
}
