import { Injectable, type OnApplicationBootstrap, type OnModuleInit } from '@nestjs/common';
import { Clock, Wakeup } from '#libs/async';
import type { JoinRequest, LeaveRequest } from '#libs/contracts/federation';
import { FleetError, Logger } from '#libs/service';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { Clients } from '../neuvector/clients.js';
import { ControllerTrust } from '../neuvector/controller-trust.js';
import { ROLE } from '../neuvector/membership.js';
import { assessMembership, statusChangeFor } from './assessment.js';
import { Federation } from './federation.js';
import type { JoinRecord } from './join-record.js';
import { JoinRun } from './join-run.js';
import { type JoinPlan, planJoin } from './plan.js';
import type { JoinSettings } from './settings.js';
import { StatusTracker } from './status-tracker.js';
import { NO_ERROR, type Status } from './status.js';

const MEMBERSHIP_POLL_MS = 60_000;

/** Runs at most one join at a time. Between joins, it polls the membership to keep the status up to date. */
@Injectable()
export class Joiner implements OnModuleInit, OnApplicationBootstrap {
  /** The join that is running or about to run. */
  private scheduled: JoinRun | undefined;
  private plan: JoinPlan | undefined;
  private readonly wakeup: Wakeup;

  constructor(
    @InjectSettings() private readonly settings: JoinSettings,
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
    const { tracker, federation } = this;
    const { session } = this.clients.join;
    session.on('change', () => tracker.update({ login: session.state }));
    federation.onChange((record) => this.applyRecord(record));
    tracker.update({ state: 'disabled', controller: federation.controller });
  }

  onApplicationBootstrap(): void {
    this.tasks.runOnceStarted('join', (signal) => this.work(signal));
  }

  schedule(plan: JoinPlan): void {
    this.plan = plan;
    this.scheduled = new JoinRun(plan, this.federation, this.tracker, this.clock, this.logger);
    this.tracker.update({ state: 'joining', attempts: 0, maxAttempts: plan.maxRetries + 1, ...NO_ERROR });
    this.wakeup.notify();
  }

  async refresh(signal: AbortSignal): Promise<void> {
    const { tracker, federation, logger } = this;
    const membership = await federation.membership(signal);
    const assessment = assessMembership(membership, this.plan);
    const before = tracker.status.state;
    if (this.scheduled && assessment.kind !== 'standalone') this.scheduled.retryNow();
    tracker.update({ membership, ...(!this.scheduled && statusChangeFor(tracker.status, assessment)) });
    const { state, error } = tracker.status;
    if (before === 'joined' && state !== before)
      logger.warn({ state }, `This cluster is no longer a member of the federation. ${error}`.trim());
  }

  /** Starts a join. If a join is already waiting to retry, it retries now. */
  async join({ joinToken, dryRun }: JoinRequest, signal: AbortSignal): Promise<Status> {
    const { settings, tracker, federation } = this;
    if (dryRun || tracker.status.state === 'joined') await this.refresh(signal);
    const requested = joinToken === '' ? settings : { ...settings, joinToken };
    if (tracker.status.state === 'joined' && !this.isInOtherFederation(requested)) return tracker.status;
    const plan = planJoin(requested);
    if (dryRun) return this.requireNoConflict(plan);
    await federation.records.requireDatabase();
    await this.clients.resumeLogins();
    await federation.forgetLeave();
    if (!this.scheduled || !['joining', 'retrying'].includes(tracker.status.state)) this.schedule(plan);
    else {
      if (joinToken !== '') this.scheduled.plan = plan;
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
      if (!this.scheduled) await this.wakeup.wait(signal, MEMBERSHIP_POLL_MS);
      signal.throwIfAborted();
    }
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
  }

  /**
   * While joining is off, membership of any federation shows as joined. This tells whether it is a different
   * federation from the one in the settings. Invalid settings name no federation, so the answer is then false.
   */
  private isInOtherFederation(settings: JoinSettings): boolean {
    const { membership } = this.tracker.status;
    try {
      return membership !== undefined && assessMembership(membership, planJoin(settings)).kind === 'conflict';
    } catch (error) {
      if (error instanceof FleetError) return false;
      throw error;
    }
  }

  private requireNoConflict(plan: JoinPlan): Status {
    const { status } = this.tracker;
    const assessment = status.membership && assessMembership(status.membership, plan);
    if (assessment?.kind !== 'conflict') return status;
    throw new FleetError('FAILED_PRECONDITION', assessment.failure.reason, assessment.failure.message);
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
