// An object does not say when its host was last edited, and its author can forge whatever it does say. The router
// therefore dates each claim when it first sees it, and records the date where tenants cannot write.

/** What is known of an object's claim on a host. `changedMs` is undefined if the object was created with the host. */
export type KnownClaim = { readonly changedMs: number | undefined } | 'had other hosts' | undefined;

export interface ClaimEvidence {
  readonly generation: number | undefined;
  /** From the cluster, where every replica reads the same. */
  readonly recorded: KnownClaim;
  /** From this agent's last decision. */
  readonly remembered: KnownClaim;
  /** Whether routers keep records of such objects, so that an edited object without one is new to them. */
  readonly keepsRecords: boolean;
}

/** Gives the time at which an object claimed its host, or undefined if that was at its creation. */
export function hostChangedMs(
  { generation, recorded, remembered, keepsRecords }: ClaimEvidence,
  nowMs: number,
): number | undefined {
  if (generation === 1) return undefined;
  if (typeof recorded === 'object' && recorded.changedMs !== undefined) return recorded.changedMs;
  const known = remembered ?? recorded;
  if (typeof known === 'object') return known.changedMs;
  if (known === undefined && (!keepsRecords || generation === undefined)) return undefined;
  // Creation times are rounded down to seconds. Rounding this up lets an edit never beat a Route that was there first.
  return (Math.floor(nowMs / 1000) + 1) * 1000;
}
