import type { Command } from 'commander';
import { type SelectionFlags, splitKindAndName } from '../commands/get.js';
import { DETAILS_FLAG } from '../flags.js';
import { dryRunMark } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { describePlacementChanges, detectorOf, wantsSummaryOnly } from './detector.js';

interface Flags extends SelectionFlags {
  readonly allNamespaces?: boolean;
  readonly dryRun?: boolean;
  readonly details?: boolean;
}

async function reconcile(session: Session, word: string, rest: string[], flags: Flags): Promise<void> {
  const { kind, name } = splitKindAndName(word);
  const names = name === undefined ? rest : [name, ...rest];
  const { selector, dryRun = false } = flags;
  // With an unset shell variable, `-l "$SELECTOR"` would otherwise reconcile the whole fleet.
  if (selector?.trim() === '' || flags.namespace?.trim() === '') {
    throw usageError('-l or -n is empty. Give it a value, or leave it out to reconcile everything.');
  }
  const { printer } = session;
  const reply = await detectorOf(session).reconcile({
    kinds: [kind],
    names,
    namespace: flags.namespace ?? (names.length > 0 && !flags.allNamespaces ? 'default' : ''),
    labelSelector: selector ?? '',
    dryRun,
    summaryOnly: wantsSummaryOnly(session, flags.details),
  });
  if (reply.selected === 0) {
    printer.note('No resource is selected. "fleetport get resources" lists them.');
    session.exitCode = 1;
  }
  const heading = `${reply.selected} selected${dryRunMark(dryRun)}\n`;
  printer.result({ dryRun, ...reply }, () =>
    reply.selected === 0 ? '' : heading + describePlacementChanges(reply),
  );
  for (const { message } of reply.warnings) printer.warn(message);
}

export function addReconcile(program: Command, session: Session): void {
  program
    .command('reconcile')
    .description('give resources the policy edit that is held back from them')
    .argument('<kinds>', 'such as secrets or deployments,configmaps; "all" is every kind')
    .argument('[names...]', 'only the resources of these names')
    .option('-n, --namespace <namespace>', 'only this namespace (default: all; for a name, "default")')
    .option('-A, --all-namespaces', 'all namespaces, also for a name')
    .option('-l, --selector <selector>', 'only resources with these labels, such as app=nginx')
    .option('--dry-run', 'show what would move, but change nothing')
    .option(...DETAILS_FLAG)
    .action((word: string, rest: string[], flags: Flags) => reconcile(session, word, rest, flags));
}
