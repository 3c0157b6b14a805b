import { FleetError } from '#libs/service';
import { ROLE } from '../neuvector/membership.js';
import { Alarm } from './alarm.js';
import type { JoinRecord } from './join-record.js';
import { JoinRun, type RunParts } from './join-run.js';
import { changeAfterObserving } from './observation.js';
import { type JoinPlan, planJoin } from './plan.js';
import type { JoinSettings } from './settings.js';
import { standingOf } from './standing.js';
import { planAtStart } from './start-up.js';
import { NO_ERROR, type Status } from './status-board.js';

const MEMBERSHIP_POLL_MS = 60_000;

interface JoinerParts extends RunParts {
  readonly settings: JoinSettings;
  /** Aborts at shutdown, once calls have drained. */
  readonly stopping: AbortSignal;
  /** Lets a suspended password have another try, unless that could lock the account. */
  readonly pardonLogins: () => Promise<void>;
}

/** Runs at most one join at a time, and between joins keeps the status true to the controller. */
export class Joiner {
  /** The join that is wanted or running. */
  private wanted: { readonly run: JoinRun; readonly cancel: AbortController } | undefined;
  private plan: JoinPlan | undefined;
  private readonly alarm: Alarm;

  /** Decides at once whether there will be a join. It begins with `work`. */
  constructor(private readonly parts: JoinerParts) {
    const { settings, board, federation, logger } = parts;
    this.alarm = new Alarm(parts.clock);
    federation.onChange((record) => this.follow(record));
    board.update({ state: 'disabled', controller: federation.controller });
    const plan = planAtStart(settings, board, logger);
    if (plan) this.want(plan);
  }

  async work(signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.runWantedJoin(signal);
      if (['joined', 'failed', 'left'].includes(this.parts.board.status.state)) {
        await this.refresh(signal).catch((err: unknown) =>
          this.parts.logger.debug({ err }, 'could not read the membership'),
        );
      }
      if (!this.wanted) await this.alarm.sleep(MEMBERSHIP_POLL_MS, signal);
      signal.throwIfAborted();
    }
  }

  async refresh(signal: AbortSignal): Promise<void> {
    const { board, federation, logger } = this.parts;
    const membership = await federation.membership(signal);
    const standing = standingOf(membership, this.plan);
    const before = board.status.state;
    if (this.wanted && standing.kind !== 'free') this.wanted.run.hurry();
    board.update({ membership, ...(!this.wanted && changeAfterObserving(board.status, standing)) });
    const { state, error } = board.status;
    if (before === 'joined' && state !== before)
      logger.warn({ state }, `This cluster is no longer a member of the federation. ${error}`.trim());
  }

  /** Starts a join, or hurries the one that runs. */
  async join(
    { joinToken, dryRun }: { joinToken: string; dryRun: boolean },
    signal: AbortSignal,
  ): Promise<Status> {
    const { settings, board, federation, pardonLogins } = this.parts;
    if (dryRun || board.status.state === 'joined') await this.refresh(signal);
    const asked = joinToken === '' ? settings : { ...settings, joinToken };
    if (board.status.state === 'joined' && !this.isInOtherFederation(asked)) return board.status;
    const plan = planJoin(asked);
    if (dryRun) return this.checkFree(plan);
    await federation.requireDatabase();
    await pardonLogins();
    await federation.forgetLeave();
    if (!this.wanted || !['joining', 'retrying'].includes(board.status.state)) this.want(plan);
    else {
      if (joinToken !== '') this.wanted.run.plan = plan;
      this.wanted.run.hurry();
    }
    return board.status;
  }

  /** A caller who hangs up stops only a leave that has not begun. One that has must also be recorded. */
  async leave(request: { force: boolean; dryRun: boolean }, signal: AbortSignal): Promise<Status> {
    const { board, federation, logger, stopping } = this.parts;
    await federation.requireDatabase();
    // A running attempt is waited for: the controller would finish its join even if we hung up.
    await federation.exclusively(async (turn) => {
      turn.throwIfAborted();
      const membership = await federation.leave(request, stopping);
      if (request.dryRun) {
        board.update({ membership });
        return;
      }
      if (membership.role === ROLE.managed) logger.info({ force: request.force }, 'left the federation');
      this.follow(await federation.record());
      federation.requireLeaveStored();
    }, signal);
    return board.status;
  }

  /** Cuts short a wait that a working login has made needless. */
  hurry(): void {
    this.wanted?.run.hurry();
  }

  private want(plan: JoinPlan): void {
    this.plan = plan;
    this.wanted = { run: new JoinRun(plan, this.parts), cancel: new AbortController() };
    this.parts.board.update({ state: 'joining', attempts: 0, maxAttempts: plan.maxRetries + 1, ...NO_ERROR });
    this.alarm.ring();
  }

  private async runWantedJoin(signal: AbortSignal): Promise<void> {
    const { wanted } = this;
    if (!wanted) return;
    try {
      await wanted.run.run(AbortSignal.any([signal, wanted.cancel.signal]));
    } catch (error) {
      if (!wanted.cancel.signal.aborted) throw error;
    }
    if (this.wanted === wanted) this.wanted = undefined;
  }

  /** With joining off, any membership shows as joined. Settings that make no plan name no other primary. */
  private isInOtherFederation(settings: JoinSettings): boolean {
    const { membership } = this.parts.board.status;
    try {
      return membership !== undefined && standingOf(membership, planJoin(settings)).kind === 'conflict';
    } catch (error) {
      if (error instanceof FleetError) return false;
      throw error;
    }
  }

  private checkFree(plan: JoinPlan): Status {
    const { status } = this.parts.board;
    const standing = status.membership && standingOf(status.membership, plan);
    if (standing?.kind !== 'conflict') return status;
    throw new FleetError('FAILED_PRECONDITION', standing.failure.reason, standing.failure.message);
  }

  /** Brings the status in line with a join or a leave, which may be another replica's. */
  private follow({ lastChange, clusterName }: JoinRecord): void {
    const { board } = this.parts;
    if (lastChange === 'left') {
      this.wanted?.cancel.abort();
      this.wanted = undefined;
      board.update({ state: 'left', clusterName, membership: undefined, ...NO_ERROR });
    } else if (this.wanted) this.wanted.run.hurry();
    else board.update({ state: 'joined', clusterName, membership: undefined, ...NO_ERROR });
    this.alarm.ring();
  }
}
