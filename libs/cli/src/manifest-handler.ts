import type { Manifest } from '#libs/manifests';
import type { Extension, Outcome } from './extension.js';
import type { Session } from './session.js';

export interface ChangeOptions {
  readonly dryRun: boolean;
  /** From `--details`: a summary should list every object, not only counts. */
  readonly details: boolean;
}

export interface Report {
  readonly outcomes: readonly Outcome[];
  readonly warnings?: readonly string[];
  /** What else follows from the change. Scripts get the fields of `data` beside `items`; people get the whole lines of `describe`. */
  readonly summary?: { readonly data: Readonly<Record<string, unknown>>; describe(): string };
}

/**
 * How a service takes its share of `apply -f` and `delete -f`. It is called only if it has a share: first for a dry
 * run, which must throw what the real run would, and then for real. It prints nothing itself.
 */
export interface ManifestHandler {
  /** Without it, the handler gets whatever no other takes. */
  takes?(manifest: Manifest): boolean;
  apply(session: Session, manifests: readonly Manifest[], options: ChangeOptions): Promise<Report>;
  delete(session: Session, manifests: readonly Manifest[], options: ChangeOptions): Promise<Report>;
}

export function handlersOf(extensions: readonly Extension[]): ManifestHandler[] {
  return extensions.flatMap(({ manifests }) => (manifests ? [manifests] : []));
}
