import { formatEnum } from '#libs/contracts/enums';
import type { Overview, Propagation } from './gather.js';
import {
  answersIn,
  type Cell,
  type Field,
  qualifiedName,
  type Section,
  sectionFor,
  stateCell,
  textField,
} from './table.js';

type PolicyRow = Propagation['policies'][number];
const heldOf = ({ resources }: PolicyRow): number => resources?.held ?? 0;

const POLICY_FIELDS: readonly Field<PolicyRow>[] = [
  textField('Policy', qualifiedName),
  textField('Kind', ({ kind }) => kind),
  textField('Strategy', ({ strategy }) => formatEnum(strategy, 'STRATEGY_')),
  textField('Claimed', ({ resources }) => resources?.claimed),
  {
    header: 'Held',
    cell: (policy) => ({ text: String(heldOf(policy)), tone: heldOf(policy) > 0 ? 'warning' : undefined }),
  },
  textField('Waiting', ({ resources }) => resources?.waiting),
  { header: 'Problem', cell: ({ problem }) => ({ text: problem, tone: problem ? 'bad' : undefined }) },
];

type RolloutRow = Propagation['rollouts'][number];
const stateOfRollout = (rollout: RolloutRow): Cell => stateCell(formatEnum(rollout.state, 'ROLLOUT_STATE_'));

function awaitedCell({ awaiting }: RolloutRow): Cell {
  const text = awaiting
    .replace(/^AWAITING_(UNSPECIFIED)?/, '')
    .replace('_', ' ')
    .toLowerCase();
  return { text, tone: ['approval', 'report'].includes(text) ? 'warning' : undefined };
}

const ROLLOUT_FIELDS: readonly Field<RolloutRow>[] = [
  { header: 'Policy', cell: (rollout) => ({ text: qualifiedName(rollout), opens: 'rollout' }) },
  { header: 'State', cell: stateOfRollout },
  {
    header: 'Moved',
    cell: ({ moved, total }) => ({
      text: `${moved}/${total}`,
      share: total === 0 ? 1 : Math.min(1, moved / total),
    }),
  },
  textField('Step', ({ batch, batches }) => (batches === 0 ? '' : `${batch} of ${batches}`)),
  { header: 'Awaits', cell: awaitedCell },
  textField('Next step', ({ nextStepTime }) => nextStepTime?.toISOString().replace(/\.\d+Z$/, 'Z')),
  textField('Message', ({ message }) => message),
];

const isOpen = (rollout: RolloutRow): boolean =>
  !['Succeeded', 'Undone'].includes(stateOfRollout(rollout).text);

type StepRow = RolloutRow['steps'][number] & { readonly rollout: RolloutRow };
type ClusterRow = RolloutRow['clusters'][number] & { readonly rollout: RolloutRow };

function stepStateCell({ number, rollout }: StepRow): Cell {
  const state = stateOfRollout(rollout).text;
  if (state === 'Undone') return { text: number <= rollout.batch ? 'Undone' : 'Not begun' };
  if (state === 'Succeeded' || number < rollout.batch) return { text: 'Done', tone: 'good' };
  return { text: number === rollout.batch ? 'Current' : 'To come' };
}

const STEP_FIELDS: readonly Field<StepRow>[] = [
  textField('Policy', ({ rollout }) => qualifiedName(rollout)),
  textField('Step', ({ number, name }) => `${number} ${name}`.trim()),
  textField('Moves', ({ moves }) => moves),
  textField('Then', ({ gates }) => gates),
  { header: 'State', cell: stepStateCell },
];

const CLUSTER_FIELDS: readonly Field<ClusterRow>[] = [
  textField('Policy', ({ rollout }) => qualifiedName(rollout)),
  textField('Cluster', ({ name }) => name),
  {
    header: 'Updated',
    cell: ({ updated, earlier }) => ({
      text: `${updated}/${updated + earlier}`,
      share: updated / Math.max(1, updated + earlier),
    }),
  },
  {
    header: 'Healthy',
    cell: ({ healthy, updated }) => ({
      text: String(healthy),
      tone: healthy < updated ? 'warning' : undefined,
    }),
  },
  textField('Leaving', ({ leaving }) => leaving),
];

type Replies = Overview['propagation'];
type RolloutFilter = (rollout: RolloutRow) => boolean;

function rolloutsSectionOf(replies: Replies, isShown: RolloutFilter): Section[] {
  return sectionFor(replies, {
    id: 'rollouts',
    title: 'Rollouts',
    itemsOf: ({ rollouts }) => rollouts.filter(isShown),
    fields: ROLLOUT_FIELDS,
    urgencyOf: (rollout) => Number(isOpen(rollout)),
    whenEmpty: 'There are no rollouts.',
  });
}

function stepsSectionOf(replies: Replies, isShown: RolloutFilter): Section[] {
  return sectionFor(answersIn(replies), {
    id: 'steps',
    title: 'Rollout steps',
    itemsOf: ({ rollouts }) =>
      rollouts.filter(isShown).flatMap((rollout) => rollout.steps.map((step) => ({ ...step, rollout }))),
    fields: STEP_FIELDS,
  });
}

function clustersSectionOf(replies: Replies, isShown: RolloutFilter): Section[] {
  return sectionFor(answersIn(replies), {
    id: 'clusters',
    title: 'Rollouts by cluster',
    itemsOf: ({ rollouts }) =>
      rollouts
        .filter(isShown)
        .flatMap((rollout) => rollout.clusters.map((cluster) => ({ ...cluster, rollout }))),
    fields: CLUSTER_FIELDS,
    urgencyOf: ({ updated, healthy }) => updated - healthy,
  });
}

export function policySectionsOf(replies: Replies): Section[] {
  return [
    ...sectionFor(replies, {
      id: 'policies',
      title: 'Policies',
      itemsOf: ({ policies }) => policies,
      fields: POLICY_FIELDS,
      urgencyOf: heldOf,
      whenEmpty: 'There are no policies.',
    }),
    ...rolloutsSectionOf(answersIn(replies), () => true),
  ];
}

/** The steps and clusters of all rollouts, for a terminal, where no rollout can be opened. */
export function rolloutProgressOf(replies: Replies): Section[] {
  return [...stepsSectionOf(replies, isOpen), ...clustersSectionOf(replies, () => true)];
}

/** The rollout of one policy, with its steps and clusters. */
export function rolloutDetailsOf(replies: Replies, policy: string): Section[] {
  const isShown: RolloutFilter = (rollout) => qualifiedName(rollout) === policy;
  return [rolloutsSectionOf, stepsSectionOf, clustersSectionOf].flatMap((sectionOf) =>
    sectionOf(replies, isShown),
  );
}
