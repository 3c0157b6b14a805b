import type { Applied, PolicyManifest } from './policy.js';
import type { PolicyRef } from './refs.js';

export type Phase =
  'running' | 'paused' | 'halted' | 'promoting' | 'handing-back' | 'succeeded' | 'undoing' | 'undone';

export interface RolloutOptions {
  readonly onEdit: boolean;
  /** One of these two is zero. */
  readonly batchSize: number;
  readonly batchPercent: number;
  readonly orderByLabel: string;
  readonly batchTimeoutMs: number;
  readonly unhealthyGraceMs: number;
  readonly intervalMs: number;
  readonly skipHealthCheck: boolean;
  readonly undoOnFailure: boolean;
}

export interface Batch {
  readonly number: number;
  readonly templateIds: readonly string[];
  readonly startedAtMs: number;
  /** When its last claim had moved. The timeout runs from here, so downtime does not use it up. */
  readonly movedAtMs: number | null;
  readonly reportedHealthy: readonly string[];
}

/** What the moved resources ran before, where that was not their policy's revision. */
export interface Earlier {
  readonly revisionByTemplate: Readonly<Record<string, string>>;
  readonly appliedByRevision: Readonly<Record<string, Applied>>;
}

/**
 * The move of a policy's resources to its new version. That version is staged as a second policy, and claims move to
 * it, so what has moved is read from the claims and is not recorded here. It has the policy's ID.
 */
export interface Rollout {
  readonly id: string;
  readonly phase: Phase;
  /** Why it halted or is being undone. */
  readonly cause: string;
  readonly options: RolloutOptions;
  readonly original: PolicyManifest;
  readonly target: PolicyManifest;
  readonly staged: PolicyRef;
  /** Both policies as they must stay. The staged one's is null until it exists. */
  readonly fingerprints: { readonly original: string; readonly staged: string | null };
  readonly batchSize: number;
  readonly batch: Batch | null;
  readonly earlier: Earlier;
  /** For `onEdit`: the hash of each template at the start. */
  readonly baselines: Readonly<Record<string, string>>;
  /** How many resources it covered, once claims no longer tell. */
  readonly finalTotal: number | null;
  readonly startedAtMs: number;
  readonly endedAtMs: number | null;
}

export function isFinished({ phase }: Rollout): boolean {
  return phase === 'succeeded' || phase === 'undone';
}

/** Whether it still has resources to move forward, or may have again. */
export function isUnderway({ phase }: Rollout): boolean {
  return phase === 'running' || phase === 'paused' || phase === 'halted';
}

export const NOTHING_EARLIER: Earlier = { revisionByTemplate: {}, appliedByRevision: {} };
