import { Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { Clock, Wakeup } from '#libs/async';
import type { JoinRequest, LeaveRequest } from '#libs/contracts/federation';
import { rejoinDelayMs } from '#libs/retry';
import { FleetError, Logger } from '#libs/service';
import { BackgroundTasks } from '#libs/service/nest';
import { CredentialFiles } from '../credentials/credential-files.js';
import { Clients } from '../neuvector/clients.js';
import { ControllerTrust } from '../neuvector/controller-trust.js';
import { ROLE } from '../neuvector/membership.js';
import { assessMembership, callsForAnotherRun, statusChangeFor } from './assessment.js';
import type { Failure } from './failure.js';
import { Federation } from './federation.js';
import type { JoinRecord } from './join-record.js';
import { JoinRun } from './join-run.js';
import { isJoinEnabled, type JoinPlan, planJoin } from './plan.js';
import { StatusTracker } from './status-tracker.js';
import { NO_ERROR, type Status } from './status.js';

const MEMBERSHIP_POLL_MS = 60_000;

/** Returns undefined if a setting is missing or wrong. */
function ifValid(plan: () => JoinPlan | undefined): JoinPlan | undefined {
  try {
    return plan();
  } catch (error) {
    if (error instanceof FleetError) return undefined;
    throw error;
  }
}

/**
 * Runs at most one join at a time. Between joins, it polls the membership to keep the status up to date, and starts
 * another join if REJOIN_INTERVAL asks for that.
 */
@Injectable()
export class Joiner implements OnModuleInit, OnApplicationBootstrap {
  /** The join that is running or about to run. */
  private scheduled: JoinRun | undefined;
  private plan: JoinPlan | undefined;
  private readonly wakeup: Wakeup;

  constructor(
    private readonly files: CredentialFiles,
    private readonly federation: Federation,
    private readonly clients: Clients,
    private readonly tracker: StatusTracker,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly trust: ControllerTrust,
  ) {
    this.wakeup = new Wakeup(clock);
  }

  onModuleInit(): void {
    const { tracker, federation, clients } = this;
    clients.on('change', () => tracker.update({ login: clients.join.session.state }));
    federation.onChange((record) => this.applyRecord(record));
    tracker.update({ state: 'disabled', controller: federation.controller });
  }

  onApplicationBootstrap(): void {
    this.tasks.runOnceStarted('join', (signal) => this.work(signal));
  }

  /** `joinToken` is an operator's token, if the plan was made with one. */
  schedule(plan: JoinPlan, joinToken = ''): void {
    this.plan = plan;
    const planner = this.plannerFor(plan, joinToken);
    this.scheduled = new JoinRun(planner, this.federation, this.tracker, this.clock, this.logger);
    this.tracker.update({
      state: 'joining',
      isRequested: true,
      attempts: 0,
      maxAttempts: plan.maxRetries + 1,
      ...NO_ERROR,
    });
    this.wakeup.notify();
  }

  async refresh(signal: AbortSignal): Promise<void> {
    const { tracker, federation, logger, plan } = this;
    const membership = await federation.membership(signal);
    // A running join keeps the record itself. What was read here may be from before that join's request.
    const assessment =
      plan && !this.scheduled
        ? await federation.assess(membership, plan, signal)
        : assessMembership(membership, undefined);
    const before = tracker.status.state;
    if (this.scheduled && assessment.kind !== 'standalone') this.scheduled.retryNow();
    tracker.update({
      membership,
      ...(!this.scheduled && statusChangeFor(tracker.status, membership, assessment)),
    });
    this.planNextRun();
    const { state, error } = tracker.status;
    if (before === 'joined' && state !== before)
      logger.warn({ state }, `This cluster is no longer a member of the federation. ${error}`.trim());
  }

  /** Starts a join. If a join is already waiting to retry, it retries now. */
  async join({ joinToken, dryRun }: JoinRequest, signal: AbortSignal): Promise<Status> {
    const { tracker, federation } = this;
    if (dryRun || tracker.status.state === 'joined') await this.refresh(signal);
    // While joining is off, membership of any federation shows as joined. Invalid settings name no other federation.
    if (tracker.status.state === 'joined') {
      const requested = ifValid(() => this.planWith(joinToken));
      if (!requested || !(await this.conflictWith(requested, signal))) return tracker.status;
    }
    const plan = this.planWith(joinToken);
    if (dryRun) {
      const conflict = await this.conflictWith(plan, signal);
      if (conflict) throw new FleetError('FAILED_PRECONDITION', conflict.reason, conflict.message);
      return tracker.status;
    }
    await federation.records.requireDatabase();
    await this.clients.resumeLogins();
    await federation.forgetLeaveAndKick();
    if (!this.scheduled || !['joining', 'retrying'].includes(tracker.status.state))
      this.schedule(plan, joinToken);
    else {
      if (joinToken !== '') this.scheduled.planner = this.plannerFor(plan, joinToken);
      this.scheduled.retryNow();
    }
    return tracker.status;
  }

  /** A caller who disconnects cancels the leave only if it has not begun. A leave that has begun must be recorded. */
  async leave(request: LeaveRequest, signal: AbortSignal): Promise<Status> {
    const { tracker, federation, logger } = this;
    await federation.records.requireDatabase();
    // This waits for a running attempt, because the controller would finish that join even if we aborted the request.
    await federation.records.exclusively(async (leaseSignal) => {
      leaseSignal.throwIfAborted();
      const membership = await federation.leave(request, this.tasks.signal);
      if (request.dryRun) {
        tracker.update({ membership });
        return;
      }
      if (membership.role === ROLE.managed) logger.info({ force: request.force }, 'left the federation');
      this.applyRecord(await federation.record());
      federation.requireLeaveStored();
    }, signal);
    return tracker.status;
  }

  /** Logs in even at the risk of locking the account, and then retries a waiting join at once. */
  async retryLogin(): Promise<Status> {
    await this.clients.retryLogins();
    this.scheduled?.retryNow();
    return this.tracker.status;
  }

  /** Pins another certificate, and then retries a waiting join at once. */
  async trustCertificate(fingerprint: string): Promise<Status> {
    await this.trust.pin(fingerprint);
    this.scheduled?.retryNow();
    return this.tracker.status;
  }

  private async work(signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.runScheduledJoin(signal);
      if (['joined', 'failed', 'left'].includes(this.tracker.status.state)) {
        await this.refresh(signal).catch((err: unknown) =>
          this.logger.debug({ err }, 'could not read the membership'),
        );
      }
      this.startRunIfDue();
      const untilRunMs = (this.tracker.status.nextRunMs || Infinity) - this.clock.nowMs();
      if (!this.scheduled) await this.wakeup.wait(signal, Math.min(MEMBERSHIP_POLL_MS, untilRunMs));
      signal.throwIfAborted();
    }
  }

  private planNextRun(): void {
    const { tracker, plan } = this;
    if (!plan?.rejoinIntervalMs || tracker.status.nextRunMs > 0 || !callsForAnotherRun(tracker.status))
      return;
    const delayMs = rejoinDelayMs(plan.rejoinIntervalMs);
    tracker.update({ nextRunMs: this.clock.nowMs() + delayMs });
    this.logger.info({ startsInSeconds: Math.round(delayMs / 1000) }, 'another join is planned');
  }

  private startRunIfDue(): void {
    const { state, nextRunMs } = this.tracker.status;
    if (this.scheduled) return;
    if (state === 'skipped') {
      // The credential that was missing or wrong may have reached its file since.
      const plan = ifValid(() => (isJoinEnabled(this.files.current()) ? this.planWith('') : undefined));
      if (plan) this.schedule(plan);
    } else if (this.plan && nextRunMs > 0 && this.clock.nowMs() >= nextRunMs) this.schedule(this.plan);
  }

  private planWith(joinToken: string): JoinPlan {
    const settings = this.files.forJoin();
    return planJoin(joinToken === '' ? settings : { ...settings, joinToken });
  }

  /** Plans each attempt with the files as they are then. While they are not valid, the first plan stands. */
  private plannerFor(first: JoinPlan, joinToken: string): () => JoinPlan {
    return () => ifValid(() => this.planWith(joinToken)) ?? first;
  }

  private async runScheduledJoin(signal: AbortSignal): Promise<void> {
    const { scheduled } = this;
    if (!scheduled) return;
    try {
      await scheduled.run(AbortSignal.any([signal, scheduled.cancellation.signal]));
    } catch (error) {
      if (!scheduled.cancellation.signal.aborted) throw error;
    }
    if (this.scheduled === scheduled) this.scheduled = undefined;
    this.planNextRun();
  }

  private async conflictWith(plan: JoinPlan, signal: AbortSignal): Promise<Failure | undefined> {
    const { membership } = this.tracker.status;
    const assessment = membership && (await this.federation.compare(membership, plan, signal));
    return assessment?.kind === 'conflict' ? assessment.failure : undefined;
  }

  /** Updates the status after a join or a leave, which another replica may have made. */
  private applyRecord({ lastChange, clusterName }: JoinRecord): void {
    const { tracker } = this;
    if (lastChange === 'left') {
      this.scheduled?.cancellation.abort();
      this.scheduled = undefined;
      tracker.update({ state: 'left', clusterName, membership: undefined, ...NO_ERROR });
    } else if (this.scheduled) this.scheduled.retryNow();
    else tracker.update({ state: 'joined', clusterName, membership: undefined, ...NO_ERROR });
    this.wakeup.notify();
  }
}
