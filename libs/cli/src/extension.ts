import type { Command } from 'commander';
import { FleetError } from '#libs/service';
import type { ManifestHandler } from './manifest-handler.js';
import type { Session } from './session.js';

/** What `get` and `delete` were asked for. */
export interface Selection {
  /** Empty for all. */
  readonly names: readonly string[];
  /** From `-n`. Without it, a list covers all namespaces and a name is looked up in `default`. */
  readonly namespace: string | undefined;
  /** From `-l`; empty for all. */
  readonly labelSelector: string;
}

/** What `apply` or `delete` did, or would do, to one object. */
export interface Outcome {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  /** `created`, `configured`, `unchanged`, `deleted`… */
  readonly action: string;
}

/** A word that `get` and `delete` accept. */
export interface ResourceKind {
  /** The plural first, which is what help shows; then the singular and short forms. In lower case. */
  readonly names: readonly string[];
  /** Whether `-l` means anything for it. */
  readonly hasLabels?: boolean;
  get(session: Session, selection: Selection): Promise<void>;
  watch?(session: Session, selection: Selection): Promise<void>;
  /** `details` is for a kind whose deletion moves other objects: it should list them, not only count them. */
  delete?(session: Session, selection: Selection, dryRun: boolean, details?: boolean): Promise<void>;
}

/** One service's part of the command line. */
export interface Extension {
  readonly resources?: readonly ResourceKind[];
  readonly manifests?: ManifestHandler;
  /** Adds its commands. An action gets its session from `sessionOf()`. */
  addCommands?(program: Command, sessionOf: () => Session): void;
}

/** The user's mistake on the command line: printed without a reason, exit status 2. */
export function usageError(message: string): FleetError {
  return new FleetError('INVALID_ARGUMENT', 'USAGE', message);
}
