import type { Manifest } from '#libs/manifests';
import { FleetError } from '#libs/service';
import type { Outcome } from '../extension.js';
import type { ChangeOptions, ManifestHandler, Report } from '../manifest-handler.js';
import type { Printer } from '../output/printer.js';
import type { Session } from '../session.js';

export interface FileFlags extends Partial<ChangeOptions> {
  /** Files, folders, or `-` for standard input. */
  readonly filename: readonly string[];
  readonly namespace?: string;
  readonly recursive?: boolean;
}

function share(
  manifests: readonly Manifest[],
  handlers: readonly ManifestHandler[],
): [ManifestHandler, Manifest[]][] {
  const shares = new Map(handlers.map((handler) => [handler, [] as Manifest[]]));
  const fallback = handlers.find((handler) => !('takes' in handler));
  for (const manifest of manifests) {
    const handler = handlers.find((candidate) => candidate.takes?.(manifest)) ?? fallback;
    if (!handler) throw manifest.fault(['kind'], 'is not a kind that any service takes. Remove the object.');
    shares.get(handler)?.push(manifest);
  }
  return [...shares].filter(([, taken]) => taken.length > 0);
}

function describeOutcome({ kind, namespace, name, action }: Outcome, dryRun: boolean): string {
  return `${kind} ${namespace === '' ? name : `${namespace}/${name}`} ${action}${dryRun ? ' (dry run)' : ''}\n`;
}

/** Prints what was done, or would be, in the format asked for. */
export function printReports(printer: Printer, reports: readonly Report[], dryRun: boolean): void {
  const items = reports.flatMap(({ outcomes }) => outcomes);
  const warnings = reports.flatMap((report) => report.warnings ?? []);
  const summaries = reports.flatMap(({ summary }) => (summary ? [summary] : []));
  const extras = Object.fromEntries(summaries.flatMap(({ data }) => Object.entries(data)));
  printer.result({ dryRun, items, ...extras, warnings }, () => {
    const sections = [
      items.map((item) => describeOutcome(item, dryRun)).join(''),
      ...summaries.map((summary) => summary.describe()),
    ];
    return sections.filter((section) => section !== '').join('\n');
  });
  for (const warning of warnings) printer.warn(warning);
}

/** Reads manifests and hands each service its share. Nothing changes until every service has accepted a dry run. */
export async function changeFiles(
  verb: 'apply' | 'delete',
  session: Session,
  handlers: readonly ManifestHandler[],
  { filename, namespace, recursive, dryRun = false, details = false }: FileFlags,
): Promise<void> {
  const { printer } = session;
  const { readManifests } = await import('#libs/manifests');
  const manifests = await readManifests(filename, { namespace, recursive, stdin: printer.streams.stdin });
  if (manifests.length === 0) {
    const where = filename.map((path) => (path === '-' ? 'standard input' : path)).join(', ');
    throw new FleetError(
      'INVALID_ARGUMENT',
      'NO_MANIFESTS',
      `There are no objects to ${verb} in ${where}. Check what -f names.`,
    );
  }
  const shares = share(manifests, handlers);

  const previews: Report[] = [];
  for (const [handler, taken] of shares)
    previews.push(await handler[verb](session, taken, { dryRun: true, details }));
  if (dryRun) {
    printReports(printer, previews, true);
    return;
  }

  const reports: Report[] = [];
  try {
    for (const [handler, taken] of shares)
      reports.push(await handler[verb](session, taken, { dryRun: false, details }));
  } finally {
    // If a later service fails, the user still needs to know what the earlier ones did.
    if (reports.length > 0) printReports(printer, reports, false);
  }
}
