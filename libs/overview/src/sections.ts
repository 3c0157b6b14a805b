import { formatEnum } from '#libs/contracts/enums';
import type { JoinStatus } from '#libs/contracts/federation';
import type { Target } from '#libs/contracts/metrics';
import type { Finding, Overview, PoolUse, Propagation } from './gather.js';

/** Rows that need attention come first, so a long table loses only the others. */
const MOST_ROWS = 100;
const NEARLY_FULL = 0.9;

type Tone = 'good' | 'warning' | 'bad';

export interface Cell {
  /** Users' text, to be shown as text. */
  readonly text: string;
  readonly tone?: Tone | undefined;
  /** From 0 to 1, for a bar beside the text. */
  readonly share?: number;
}

export interface Field<T> {
  readonly header: string;
  readonly cell: (item: T) => Cell;
}

export interface Section {
  readonly title: string;
  readonly source: string;
  readonly headers: readonly string[];
  readonly rows: readonly (readonly Cell[])[];
  /** Why there are no rows, or no more. */
  readonly note?: Cell | undefined;
}

const TONES: Readonly<Record<Tone, readonly string[]>> = {
  good: ['Up', 'Ready', 'Joined', 'Succeeded'],
  warning: ['Draining', 'Joining', 'Retrying', 'Skipped', 'Paused', 'Undoing', 'Undone'],
  bad: ['Down', 'NotReady', 'Failed', 'Halted'],
};

function state(text: string): Cell {
  return { text, tone: (['good', 'warning', 'bad'] as const).find((tone) => TONES[tone].includes(text)) };
}

export function isBad(row: readonly Cell[]): boolean {
  return row.some(({ tone }) => tone === 'bad');
}

function plain<T>(header: string, valueOf: (item: T) => string | number | undefined): Field<T> {
  return { header, cell: (item) => ({ text: String(valueOf(item) ?? '') }) };
}

function qualified({ namespace, name }: { namespace: string; name: string }): string {
  return namespace === '' ? name : `${namespace}/${name}`;
}

function shareUsed({ capacity, free }: PoolUse): number {
  return capacity === 0 ? 0 : (capacity - free) / capacity;
}

interface PoolRow extends PoolUse {
  /** Items fill in order, so a full one is no fault while another of its pool has room for the protocol. */
  readonly poolHasRoom: boolean;
}

function poolRowsOf(uses: readonly PoolUse[]): PoolRow[] {
  const keyOf = ({ namespace, pool, protocol }: PoolUse): string => `${namespace}/${pool}/${protocol}`;
  const withRoom = new Set(uses.filter(({ state, free }) => state === 'Ready' && free > 0).map(keyOf));
  return uses.map((use) => ({ ...use, poolHasRoom: withRoom.has(keyOf(use)) }));
}

function fullness(use: PoolRow): Cell {
  const share = shareUsed(use);
  const cell = { text: `${use.capacity - use.free}/${use.capacity}`, share };
  // An item that drains offers no slot, so it always looks full.
  if (use.state === 'Draining' || share < NEARLY_FULL) return cell;
  return { ...cell, tone: share === 1 && !use.poolHasRoom ? 'bad' : 'warning' };
}

export const TARGET_FIELDS: readonly Field<Target>[] = [
  plain('Name', ({ name }) => name),
  { header: 'Health', cell: ({ health }) => state(formatEnum(health, 'TARGET_HEALTH_')) },
  plain('Up', ({ instances }) =>
    instances.length === 0
      ? ''
      : `${instances.filter(({ lastError }) => !lastError).length}/${instances.length}`,
  ),
  plain('Samples', ({ instances }) => instances.reduce((sum, { samples }) => sum + samples, 0)),
  plain('Origin', ({ origin }) => formatEnum(origin, 'TARGET_ORIGIN_').toLowerCase()),
  plain('URL', ({ url }) => url),
  plain('Last error', ({ lastError }) => lastError),
];

const POOL_FIELDS: readonly Field<PoolRow>[] = [
  plain('Pool', ({ namespace, pool }) => qualified({ namespace, name: pool })),
  plain('Item', ({ item }) => item),
  plain('Protocol', ({ protocol }) => protocol),
  { header: 'State', cell: (use) => state(use.state) },
  { header: 'Used', cell: fullness },
  plain('Bound', ({ bound }) => bound),
  plain('Reserved', ({ reserved }) => reserved),
  plain('Kept', ({ kept }) => kept),
  plain('Message', ({ message }) => message),
];

type PolicyRow = Propagation['policies'][number];
const heldOf = ({ resources }: PolicyRow): number => resources?.held ?? 0;

const POLICY_FIELDS: readonly Field<PolicyRow>[] = [
  plain('Policy', qualified),
  plain('Kind', ({ kind }) => kind),
  plain('Strategy', ({ strategy }) => formatEnum(strategy, 'STRATEGY_')),
  plain('Claimed', ({ resources }) => resources?.claimed),
  {
    header: 'Held',
    cell: (policy) => ({ text: String(heldOf(policy)), tone: heldOf(policy) > 0 ? 'warning' : undefined }),
  },
  plain('Waiting', ({ resources }) => resources?.waiting),
  { header: 'Problem', cell: ({ problem }) => ({ text: problem, tone: problem ? 'bad' : undefined }) },
];

type RolloutRow = Propagation['rollouts'][number];
const stateOfRollout = (rollout: RolloutRow): Cell => state(formatEnum(rollout.state, 'ROLLOUT_STATE_'));

const ROLLOUT_FIELDS: readonly Field<RolloutRow>[] = [
  plain('Policy', qualified),
  { header: 'State', cell: stateOfRollout },
  {
    header: 'Moved',
    cell: ({ moved, total }) => ({
      text: `${moved}/${total}`,
      share: total === 0 ? 1 : Math.min(1, moved / total),
    }),
  },
  plain('Batch', ({ batch, batches }) => (batches === 0 ? '' : `${batch} of ${batches}`)),
  plain('Message', ({ message }) => message),
];

const JOIN_FIELDS: readonly Field<JoinStatus>[] = [
  { header: 'State', cell: (join) => state(formatEnum(join.state, 'JOIN_STATE_')) },
  plain('Cluster', ({ clusterName }) => clusterName),
  plain('Primary', ({ membership }) => membership?.primaryName),
  plain('Attempts', ({ attempts }) => attempts),
  plain('Message', ({ message }) => message),
  plain('Last error', ({ lastError }) => lastError),
];

interface Layout<Data, Item> {
  readonly title: string;
  readonly itemsOf: (data: Data) => readonly Item[];
  readonly fields: readonly Field<Item>[];
  /** Higher comes first, after the rows that are bad. */
  readonly urgencyOf?: (item: Item) => number;
  readonly whenEmpty: string;
}

function sectionsFor<Data, Item>(findings: readonly Finding<Data>[], layout: Layout<Data, Item>): Section[] {
  const { title, itemsOf, fields, urgencyOf = () => 0, whenEmpty } = layout;
  const headers = fields.map(({ header }) => header);
  return findings.map((finding) => {
    const { source } = finding;
    if ('error' in finding)
      return { title, source, headers, rows: [], note: { text: finding.error, tone: 'bad' } };
    const items = itemsOf(finding.data).toSorted((a, b) => urgencyOf(b) - urgencyOf(a));
    const rows = items
      .map((item) => fields.map(({ cell }) => cell(item)))
      .sort((a, b) => Number(isBad(b)) - Number(isBad(a)))
      .slice(0, MOST_ROWS);
    const note =
      items.length === 0
        ? whenEmpty
        : items.length > rows.length && `And ${items.length - rows.length} more.`;
    return { title, source, headers, rows, note: note ? { text: note } : undefined };
  });
}

export function sectionsOf({ targets, pools, propagation, join }: Overview): Section[] {
  return [
    ...sectionsFor(targets, {
      title: 'Targets',
      itemsOf: (all) => all,
      fields: TARGET_FIELDS,
      whenEmpty: 'There are no targets.',
    }),
    ...sectionsFor(pools, {
      title: 'Port pools',
      itemsOf: poolRowsOf,
      fields: POOL_FIELDS,
      urgencyOf: (use) => Number(use.state === 'NotReady') + shareUsed(use),
      whenEmpty: 'There are no pools.',
    }),
    ...sectionsFor(propagation, {
      title: 'Policies',
      itemsOf: ({ policies }) => policies,
      fields: POLICY_FIELDS,
      urgencyOf: (policy) => (policy.problem === '' ? heldOf(policy) : Number.MAX_SAFE_INTEGER),
      whenEmpty: 'There are no policies.',
    }),
    // A detector that is down is reported once, under its policies.
    ...sectionsFor(
      propagation.filter((finding) => 'data' in finding),
      {
        title: 'Rollouts',
        itemsOf: ({ rollouts }) => rollouts,
        fields: ROLLOUT_FIELDS,
        urgencyOf: (rollout) => Number(!['Succeeded', 'Undone'].includes(stateOfRollout(rollout).text)),
        whenEmpty: 'There are no rollouts.',
      },
    ),
    ...sectionsFor(join, {
      title: 'NeuVector federation',
      itemsOf: (status) => [status],
      fields: JOIN_FIELDS,
      whenEmpty: '',
    }),
  ];
}
