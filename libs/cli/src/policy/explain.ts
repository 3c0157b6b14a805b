import type { Command } from 'commander';
import { formatEnum } from '#libs/contracts/enums';
import type * as api from '#libs/contracts/policy';
import { type Column, formatTable } from '../output/table.js';
import type { Session } from '../session.js';
import { describeWhere, detectorOf, formatObject, resourceNamedBy } from './detector.js';

const HELD_COLUMNS: Column<api.Difference>[] = [
  { header: 'HELD FIELD', cell: ({ field }) => field },
  { header: 'NOW', cell: ({ applied }) => applied },
  { header: 'WILL BE', cell: ({ wanted }) => wanted },
];

const CANDIDATE_COLUMNS: Column<api.Candidate>[] = [
  { header: 'RANK', cell: ({ rank }) => rank || undefined },
  { header: 'POLICY', cell: ({ policy }) => formatObject(policy) },
  { header: 'PRIORITY', cell: ({ priority }) => priority },
  { header: 'SELECTOR', cell: ({ reason }) => reason },
];

function describeRevision({ binding, policyRevision }: api.Explanation): string {
  const runs = binding?.revision ?? '';
  if (policyRevision === '' || runs === policyRevision) return runs;
  return `${runs || 'none'} (the policy is at ${policyRevision})`;
}

function describe(explanation: api.Explanation): string {
  const { resource, state, reason, policy, binding, held, releaseCommand, candidates } = explanation;
  const facts = Object.entries({
    Resource: formatObject(resource),
    State: formatEnum(state, 'RESOURCE_STATE_'),
    Why: reason,
    Policy: formatObject(policy),
    Revision: describeRevision(explanation),
    Clusters: binding && describeWhere(binding),
    'Needed by': binding?.requiredBy.join(', '),
    Release: releaseCommand,
  }).flatMap(([label, value]) => (value ? [`${`${label}:`.padEnd(11)}${value}\n`] : []));
  return [
    facts.join(''),
    ...(held.length > 0 ? [formatTable(HELD_COLUMNS, held)] : []),
    ...(candidates.length > 0 ? [formatTable(CANDIDATE_COLUMNS, candidates)] : []),
  ].join('\n');
}

export function addExplain(program: Command, session: Session): void {
  program
    .command('explain')
    .description('say why a resource has its policy, and what is held back from it')
    .argument('<kind>', 'such as deployment, or deployment/NAME')
    .argument('[name]', "the resource's name")
    .option('-n, --namespace <namespace>', 'its namespace (default: "default")')
    .action(async (word: string, second: string | undefined, { namespace = '' }: { namespace?: string }) => {
      const resource = { ...resourceNamedBy(word, second), namespace };
      const explanation = await detectorOf(session).explain({ resource });
      session.printer.result(explanation, () => describe(explanation));
      for (const { message } of explanation.warnings) session.printer.warn(message);
    });
}
