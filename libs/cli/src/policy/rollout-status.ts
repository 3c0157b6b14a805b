import { systemClock } from '#libs/async';
import { formatEnum } from '#libs/contracts/enums';
import * as api from '#libs/contracts/policy';
import { type Column, formatAge, formatTable, printable, qualifiedName } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { detectorOf, formatObject } from './detector.js';
import type { Listing } from './listing.js';

const { ROLLOUT_STATE_RUNNING, ROLLOUT_STATE_FINISHING, ROLLOUT_STATE_UNDOING, ROLLOUT_STATE_SUCCEEDED } =
  api.RolloutState;
const IN_PROGRESS = [ROLLOUT_STATE_RUNNING, ROLLOUT_STATE_FINISHING, ROLLOUT_STATE_UNDOING];
const BAR_WIDTH = 30;
const POLL_MS = 300;
const REDRAW_LINE = '\r\u001B[2K';
const MOST_ROWS = 20;

export const stateOf = ({ state }: api.Rollout): string => formatEnum(state, 'ROLLOUT_STATE_');
const batchOf = ({ batch, batches }: api.Rollout): string => (batches > 0 ? `${batch}/${batches}` : '');

export const ROLLOUTS: Listing<api.Rollout, api.ListRolloutsResponse> = {
  plural: 'rollouts',
  page(session, { labelSelector, ...request }) {
    if (labelSelector) throw usageError('Rollouts have no labels, so leave out -l.');
    return detectorOf(session).listRollouts(request);
  },
  itemsOf: ({ rollouts }) => rollouts,
  identityOf: ({ namespace, name }) => ({ namespace, names: [name] }),
  columns: [
    { header: 'NAMESPACE', cell: ({ namespace }) => namespace },
    { header: 'NAME', cell: ({ name }) => name },
    { header: 'STATE', cell: stateOf },
    { header: 'MOVED', cell: ({ moved, total }) => `${moved}/${total}` },
    { header: 'BATCH', cell: batchOf },
    { header: 'AGE', cell: ({ startTime }) => formatAge(startTime) },
    { header: 'MESSAGE', cell: ({ message }) => message },
  ],
};

export const PLANS: Listing<api.RolloutPlan, api.ListRolloutPlansResponse> = {
  plural: 'rolloutplans',
  page: (session, { pageSize, pageToken }) => detectorOf(session).listRolloutPlans({ pageSize, pageToken }),
  itemsOf: ({ plans }) => plans,
  identityOf: ({ name }) => ({ namespace: '', names: [name] }),
  columns: [
    { header: 'NAME', cell: ({ name }) => name },
    {
      header: 'STEPS',
      cell: ({ steps }) =>
        steps.map(({ moves, gates }) => (gates ? `${moves} (${gates})` : moves)).join('; '),
    },
    { header: 'PROBLEM', cell: ({ problem }) => problem },
  ],
};

function progressLine(rollout: api.Rollout): string {
  const { moved, total, state, steps } = rollout;
  const share = total > 0 ? moved / total : Number(state === ROLLOUT_STATE_SUCCEEDED);
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  const batch = batchOf(rollout) && `  ${steps.length > 0 ? 'step' : 'batch'} ${batchOf(rollout)}`;
  return `${qualifiedName(rollout)}  [${bar}] ${moved}/${total}${batch}  ${stateOf(rollout)}`;
}

function stateOfStep(rollout: api.Rollout, { number }: api.RolloutStep): string {
  const { state, batch, awaiting, nextStepTime } = rollout;
  if (number < batch || (number === batch && state === ROLLOUT_STATE_SUCCEEDED)) return 'done';
  if (number > batch) return '';
  if (state !== ROLLOUT_STATE_RUNNING) return stateOf(rollout).toLowerCase();
  if (!nextStepTime) return `awaits ${awaiting.replace('AWAITING_', '').replace('_', ' ').toLowerCase()}`;
  return `waits ${Math.max(0, Math.ceil((nextStepTime.getTime() - Date.now()) / 1000))}s more`;
}

const stepColumnsOf = (rollout: api.Rollout): Column<api.RolloutStep>[] => [
  { header: 'STEP', cell: ({ number, name }) => `${number} ${name}`.trim() },
  { header: 'MOVES', cell: ({ moves }) => moves },
  { header: 'THEN', cell: ({ gates }) => gates },
  { header: 'STATE', cell: (step) => stateOfStep(rollout, step) },
];

const CHECK_COLUMNS: Column<api.CheckResult>[] = [
  { header: 'CHECK', cell: ({ name }) => name },
  { header: 'RESULT', cell: ({ verdict }) => formatEnum(verdict, 'CHECK_VERDICT_') },
  { header: 'WHY', cell: ({ detail }) => detail },
];

const CLUSTER_COLUMNS: Column<api.ClusterProgress>[] = [
  { header: 'CLUSTER', cell: ({ name }) => name },
  { header: 'UPDATED', cell: ({ updated }) => updated },
  { header: 'HEALTHY', cell: ({ healthy }) => healthy },
  { header: 'EARLIER', cell: ({ earlier }) => earlier },
  { header: 'LEAVING', cell: ({ leaving }) => leaving },
];

const SKIPPED_COLUMNS: Column<api.SkippedResource>[] = [
  { header: 'SKIPPED', cell: ({ resource }) => formatObject(resource) },
  { header: 'FAILURE', cell: ({ failure }) => failure },
];

/** Gives a table after a blank line, or nothing if it has no rows. */
export function sectionOf<T>(columns: readonly Column<T>[], items: readonly T[], most = Infinity): string {
  const more = items.length > most ? `And ${items.length - most} more, which -o json lists.\n` : '';
  return items.length > 0 ? `\n${formatTable(columns, items.slice(0, most))}${more}` : '';
}

export function describeRollout(rollout: api.Rollout): string {
  return `${progressLine(rollout)}\n${rollout.message}\n`;
}

/** The clusters with the most unhealthy resources come first, because a large fleet's table is cut. */
export function describeStatus(rollout: api.Rollout): string {
  const clusters = rollout.clusters.toSorted((a, b) => b.updated - b.healthy - (a.updated - a.healthy));
  return [
    describeRollout(rollout),
    sectionOf(stepColumnsOf(rollout), rollout.steps),
    sectionOf(CHECK_COLUMNS, rollout.checks),
    sectionOf(CLUSTER_COLUMNS, clusters, MOST_ROWS),
    sectionOf(SKIPPED_COLUMNS, rollout.skipped, MOST_ROWS),
  ].join('');
}

/** Shows progress on standard error until the rollout stops. A terminal gets one bar, and a pipe a line per change. */
export async function followRollout(session: Session, first: api.Rollout): Promise<api.Rollout> {
  const { stderr } = session.streams;
  const { namespace, name, number } = first;
  const detector = detectorOf(session);
  let rollout = first;
  let shown = '';
  try {
    while (IN_PROGRESS.includes(rollout.state)) {
      const step = rollout.steps[rollout.batch - 1];
      const note = stderr.isTTY ? step && stateOfStep(rollout, step) : rollout.message;
      const line = printable([progressLine(rollout), note].filter(Boolean).join('  '));
      if (line !== shown) stderr.write(stderr.isTTY ? `${REDRAW_LINE}${line}` : `${line}\n`);
      shown = line;
      await systemClock.sleep(POLL_MS);
      rollout = await detector.getRollout({ namespace, name, number });
    }
  } finally {
    if (stderr.isTTY) stderr.write(REDRAW_LINE);
  }
  return rollout;
}
