import { type Command, Option } from 'commander';
import { dnsLabelFault } from '#libs/manifests/names';
import { checked, DETAILS_FLAG, withFileFlags } from '../flags.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { changeFiles, type ChangeFlags, type ManifestHandler } from './change-files.js';
import { kindList, type ResourceKind, select, type SelectionFlags } from './get.js';

function parseNamespace(text: string): string {
  const fault = dnsLabelFault(text);
  if (fault) throw new Error(`a namespace ${fault.replace(/\.$/, '')}`);
  return text;
}

function withChangeFlags(command: Command): Command {
  const namespaceHelp = 'for objects that name none (default: "default")';
  withFileFlags(command)
    .option('-n, --namespace <namespace>', namespaceHelp, checked(parseNamespace))
    .option('--dry-run', 'check everything and show what would happen, but change nothing');
  // kubectl spells the flag in these two ways.
  for (const flag of ['--dry-run=server', '--dry-run=client'])
    command.addOption(new Option(flag).hideHelp().implies({ dryRun: true }));
  return command.option(...DETAILS_FLAG);
}

export function addApply(program: Command, session: Session, handlers: readonly ManifestHandler[]): void {
  withChangeFlags(program.command('apply'))
    .description('create or update port pools, policies and workloads from manifests')
    .option('--force', "remove the last working load balancer of a pool's item, which ends its sessions")
    .action((flags: ChangeFlags) => {
      if (!flags.filename)
        throw usageError('Say what to apply: -f FILE, -f FOLDER, or -f - for standard input.');
      return changeFiles('apply', session, handlers, flags);
    });
}

export function addDelete(
  program: Command,
  session: Session,
  handlers: readonly ManifestHandler[],
  kinds: readonly ResourceKind[],
): void {
  const deletable = kindList(kinds.filter((kind) => 'delete' in kind));
  withChangeFlags(program.command('delete'))
    .description('delete the objects in manifests, or some by name')
    .argument('[kind]', deletable)
    .argument('[names...]', 'the names of the objects')
    .option('-l, --selector <selector>', 'the objects of the kind with these labels, such as app=nginx')
    .action((word: string | undefined, names: string[], flags: ChangeFlags & SelectionFlags) => {
      if (flags.filename) {
        if (word !== undefined || flags.selector !== undefined)
          throw usageError('-f deletes all that its files hold. Give it without a kind or -l.');
        return changeFiles('delete', session, handlers, flags);
      }
      if (word === undefined) throw usageError('Say what to delete: KIND NAME, or -f FILE.');
      const { kind, selection } = select(kinds, [word, ...names], flags);
      if (!kind.delete) throw usageError(`Only these can be deleted: ${deletable}.`);
      if (selection.names.length === 0 && selection.labelSelector.trim() === '') {
        throw usageError(`Name the ${kindList([kind])} to delete.`);
      }
      return kind.delete(session, selection, flags.dryRun ?? false, flags.details ?? false);
    });
}
