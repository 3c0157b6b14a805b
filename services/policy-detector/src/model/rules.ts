/** What the decisions depend on besides the objects. */
export interface Rules {
  /** Karmada's feature gates PropagationPolicyPreemption and PropagateDeps. */
  readonly preemption: boolean;
  readonly propagateDeps: boolean;
  /** Karmada's --skipped-propagating-namespaces and --skipped-propagating-apis. */
  readonly skipsNamespace: (namespace: string) => boolean;
  readonly skipsApi: (type: { apiVersion: string; kind: string }) => boolean;
  /**
   * Who sets a binding's clusters. With `none` they are the ones that its placement names. `guessed` is the same for
   * a preview on a cluster, where a placement that names none keeps the last result.
   */
  readonly scheduler: 'real' | 'none' | 'guessed';
  /** Karmada's detector makes the decisions, and ours only foretell them. */
  readonly besideKarmada: boolean;
}
