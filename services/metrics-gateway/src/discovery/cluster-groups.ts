import type { KubernetesConfig, TargetGroup } from './job.js';

/** The groups in a cluster. It is a class so that it can be injected without loading the Kubernetes client. */
export abstract class ClusterGroups {
  /** Starts the watches that these configs need, and ends the others. `onChange` is called after each change. */
  abstract watch(configs: readonly KubernetesConfig[], onChange: () => void): void;
  /** A group stays the same object until the objects behind it change. */
  abstract groupsOf(config: KubernetesConfig): Iterable<TargetGroup>;
  abstract stateOf(config: KubernetesConfig): 'listing' | 'failing' | 'current';
}
