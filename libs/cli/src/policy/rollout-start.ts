import { type Command, Option } from 'commander';
import { toDuration } from '#libs/contracts/duration';
import * as api from '#libs/contracts/policy';
import { integerFrom, parseDurationMs } from '#libs/service';
import { checked, DETAILS_FLAG } from '../flags.js';
import type { Session } from '../session.js';
import { describePlacementChanges, detectorOf, wantsSummaryOnly } from './detector.js';
import { describeRollout, followRollout } from './rollout-status.js';

type BatchSize = Partial<Pick<api.RolloutOptions, 'batchSize' | 'batchPercent'>>;

/** Most flags have the name of the option that they set. */
export interface StartFlags extends Partial<api.RolloutOptions> {
  readonly namespace?: string;
  readonly batch?: BatchSize;
  readonly orderBy?: string;
  readonly timeout?: api.RolloutOptions['batchTimeout'];
  readonly dryRun?: boolean;
  readonly details?: boolean;
  readonly watch?: boolean;
}

function parseBatch(text: string): BatchSize {
  if (text.endsWith('%')) return { batchPercent: integerFrom(1, 100)(text.slice(0, -1).trim()) };
  return { batchSize: integerFrom(1, 1_000_000)(text) };
}

/** Returns the key of the label to order by, or an empty string to order by namespace. */
function parseOrder(text: string): string {
  const key = text.toLowerCase() === 'namespace' ? '' : /^label[:=](.+)$/i.exec(text)?.[1];
  if (key === undefined) throw new Error('expected namespace or label:KEY');
  return key;
}

const duration = checked((text) => toDuration(Math.round(parseDurationMs(text))));

export async function startRollout(session: Session, manifests: string, flags: StartFlags): Promise<void> {
  const { printer } = session;
  const { namespace, dryRun = false, details, watch, batch, orderBy, timeout, ...passedThrough } = flags;
  const reply = await detectorOf(session).startRollout({
    manifests,
    dryRun,
    summaryOnly: wantsSummaryOnly(session, details),
    options: { ...passedThrough, ...batch, orderByLabel: orderBy ?? '', batchTimeout: timeout },
  });
  for (const { message } of reply.warnings) printer.warn(message);
  const started = reply.rollout ?? api.Rollout.create();
  const follows = watch && !dryRun;
  const rollout = follows ? await followRollout(session, started) : started;
  if (follows && rollout.state !== api.RolloutState.ROLLOUT_STATE_SUCCEEDED) session.exitCode = 1;
  const [one, many] = rollout.steps.length > 0 ? ['step', 'steps'] : ['batch', 'batches'];
  const batches = rollout.batches > 0 ? ` in ${rollout.batches} ${rollout.batches > 1 ? many : one}` : '';
  printer.result({ dryRun, ...reply, rollout }, () => {
    if (follows) return describeRollout(rollout);
    const ending = dryRun ? `${rollout.total} to move${batches} (dry run)\n` : describeRollout(rollout);
    return `When it is done:\n${describePlacementChanges(reply)}\n${ending}`;
  });
}

export function withRolloutOptions(command: Command): Command {
  const onEdit = new Option(
    '--on-edit',
    'move each resource when its owner edits or reconciles it, not in batches',
  );
  const plan = new Option(
    '--plan <name>',
    "go by a RolloutPlan's steps (default for a staged policy: its own plan)",
  );
  return command
    .addOption(onEdit.conflicts(['batch', 'orderBy', 'interval']))
    .addOption(plan.conflicts(['onEdit', 'batch', 'orderBy', 'interval']))
    .option(
      '--batch <size>',
      'a count such as 50, or a share such as 10% (default: 10%)',
      checked(parseBatch),
    )
    .option('--order-by <order>', 'namespace, or label:KEY (default: namespace)', checked(parseOrder))
    .option(
      '--timeout <duration>',
      'how long a moved resource has to become healthy (default: 10m)',
      duration,
    )
    .option(
      '--unhealthy-grace <duration>',
      'how long it may be unhealthy, as it is while pods start (default: 1m)',
      duration,
    )
    .option('--interval <duration>', 'the least time between the starts of two batches', duration)
    .option('--skip-health-check', "go on as soon as a batch's bindings are updated, and keep no old copies")
    .option('--undo-on-failure', 'move everything back when a batch fails or times out')
    .option(
      '--force',
      'go ahead although a resource would be left nowhere, a cluster cannot take it, or a volume would be deleted',
    )
    .option('--dry-run', 'show what would move, but start nothing')
    .option(...DETAILS_FLAG)
    .option('-w, --watch', 'show progress until it ends; exit with 1 unless it succeeds');
}

export function addRolloutStart(rollout: Command, session: Session): void {
  const command = rollout
    .command('start')
    .description("move a policy's resources to its new version")
    .requiredOption('-f, --filename <path>', 'the new version of one policy, or - for standard input')
    .option('-n, --namespace <namespace>', 'for a PropagationPolicy that names none (default: "default")');
  withRolloutOptions(command).action(async ({ filename, ...flags }: StartFlags & { filename: string }) => {
    const { bundleManifests, readManifests } = await import('#libs/manifests');
    const { stdin } = session.streams;
    const manifests = await readManifests([filename], { namespace: flags.namespace, stdin });
    await startRollout(session, bundleManifests(manifests), flags);
  });
}
