import type { Manifest } from '#libs/manifests';
import { FleetError } from '#libs/service';
import type { FileFlags } from '../flags.js';
import type { Printer } from '../output/printer.js';
import { dryRunMark, qualifiedName } from '../output/table.js';
import type { Session } from '../session.js';

export interface ChangeOptions {
  readonly dryRun: boolean;
  /** From `--details`: a summary should list every object, not only counts. */
  readonly details: boolean;
  /** From `--force`: a pool's change is made although it ends sessions. */
  readonly force?: boolean | undefined;
}

/** What `apply` or `delete` did, or would do, to one object. */
export interface ObjectResult {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  /** `created`, `configured`, `unchanged`, `deleted`… */
  readonly action: string;
}

/** What one service did, or would do, with its manifests. */
export interface ChangeReport {
  readonly results: readonly ObjectResult[];
  readonly warnings?: readonly string[];
  /**
   * The change's further effects. JSON and YAML output has the fields of `data` beside `items`.
   * Table output has the lines that `describe` returns.
   */
  readonly summary?: { readonly data: Readonly<Record<string, unknown>>; describe(): string };
}

/**
 * Sends one service its objects for `apply -f` and `delete -f`. A handler is called only if there are objects for it:
 * first for a dry run, which must throw whatever the real run would throw, and then for real. It prints nothing.
 */
export interface ManifestHandler {
  /** Each manifest goes to the first handler that takes it. A handler without this method takes every kind. */
  takes?(manifest: Manifest): boolean;
  apply(session: Session, manifests: readonly Manifest[], options: ChangeOptions): Promise<ChangeReport>;
  delete(session: Session, manifests: readonly Manifest[], options: ChangeOptions): Promise<ChangeReport>;
}

export interface ChangeFlags extends FileFlags, Partial<ChangeOptions> {
  readonly namespace?: string;
}

/** Prints what was done, or would be, in the format asked for. */
export function printReports(printer: Printer, reports: readonly ChangeReport[], dryRun: boolean): void {
  const items = reports.flatMap(({ results }) => results);
  const warnings = reports.flatMap((report) => report.warnings ?? []);
  const summaries = reports.flatMap(({ summary }) => summary ?? []);
  const extras = Object.fromEntries(summaries.flatMap(({ data }) => Object.entries(data)));
  printer.result({ dryRun, items, ...extras, warnings }, () => {
    const lines = items.map(
      (item) => `${item.kind} ${qualifiedName(item)} ${item.action}${dryRunMark(dryRun)}\n`,
    );
    const sections = [lines.join(''), ...summaries.map((summary) => summary.describe())];
    return sections.filter((section) => section !== '').join('\n');
  });
  for (const warning of warnings) printer.warn(warning);
}

/** Reads manifests and sends each service the objects of its kinds. Nothing changes until every service has accepted a dry run. */
export async function changeFiles(
  verb: 'apply' | 'delete',
  session: Session,
  handlers: readonly ManifestHandler[],
  { filename = [], namespace, recursive, dryRun = false, details = false, force }: ChangeFlags,
): Promise<void> {
  const { printer, streams } = session;
  const { readManifests } = await import('#libs/manifests');
  const manifests = await readManifests(filename, { namespace, recursive, stdin: streams.stdin });
  if (manifests.length === 0) {
    const where = filename.map((path) => (path === '-' ? 'standard input' : path)).join(', ');
    const message = `There are no objects to ${verb} in ${where}. Check what -f names.`;
    throw new FleetError('INVALID_ARGUMENT', 'NO_MANIFESTS', message);
  }
  const handlerOf = (manifest: Manifest): ManifestHandler | undefined =>
    handlers.find((handler) => handler.takes?.(manifest) ?? true);
  const groups = handlers
    .map((handler) => [handler, manifests.filter((one) => handlerOf(one) === handler)] as const)
    .filter(([, taken]) => taken.length > 0);

  const previews: ChangeReport[] = [];
  for (const [handler, taken] of groups)
    previews.push(await handler[verb](session, taken, { dryRun: true, details, force }));
  if (dryRun) {
    printReports(printer, previews, true);
    return;
  }

  const reports: ChangeReport[] = [];
  try {
    for (const [handler, taken] of groups)
      reports.push(await handler[verb](session, taken, { dryRun: false, details, force }));
  } finally {
    // If a later service fails, the user still needs to know what the earlier ones did.
    if (reports.length > 0) printReports(printer, reports, false);
  }
}
