import { type Clock, Wakeup } from '#libs/async';
import { type Action, joinDelayMs, mayHaveJoined } from '#libs/retry';
import type { Logger } from '#libs/service';
import { Refusal } from '../neuvector/errors.js';
import { failedStatus } from './assessment.js';
import { type AttemptResult, type Failure, failureOf, failureOfJoin } from './failure.js';
import type { Federation } from './federation.js';
import { completeAddress, type JoinPlan } from './plan.js';
import { primaryAddressOf } from './request.js';
import type { StatusTracker } from './status-tracker.js';
import { NO_ERROR } from './status.js';
import { fetchToken } from './token-url.js';
import type { JoinToken } from './token.js';

/** One join, from its first attempt to its result. */
export class JoinRun {
  /** Aborted when the cluster leaves, which ends the join. */
  readonly cancellation = new AbortController();
  private readonly wakeup: Wakeup;
  private readonly stepsLogged = new Set<string>();
  private attempts = 0;
  private logger: Logger;
  /** The plan of the latest attempt. */
  private plan: JoinPlan;

  constructor(
    /** Gives each attempt its plan, as a token's file may change. An operator's newer token replaces the planner. */
    public planner: () => JoinPlan,
    private readonly federation: Federation,
    private readonly tracker: StatusTracker,
    private readonly clock: Clock,
    private readonly serviceLogger: Logger,
  ) {
    this.logger = serviceLogger;
    this.plan = planner();
    this.wakeup = new Wakeup(clock);
  }

  /** Ends the wait for the next attempt. */
  retryNow(): void {
    if (this.tracker.status.state === 'retrying') this.wakeup.notify();
  }

  /** Throws only the signal's reason. */
  async run(signal: AbortSignal): Promise<void> {
    await this.chooseName();
    const { token } = this.plan;
    const primary = primaryAddressOf(this.plan, 'url' in token ? undefined : token) ?? "the token's";
    this.logger.info({ step: 'start', primary }, 'starting the federation join');
    try {
      this.finish(await this.attemptUntilDone(signal));
    } catch (error) {
      this.logResult('info', {}, 'the federation join was stopped');
      throw error;
    }
  }

  /** The name stays the same, unless an attempt finds that it belongs to a membership that has ended. */
  private async chooseName(): Promise<string> {
    const clusterName = await this.federation.nameFor(this.plan.storeId);
    this.logger = this.serviceLogger.child({ clusterName });
    if (!this.cancellation.signal.aborted) this.tracker.update({ clusterName });
    return clusterName;
  }

  private async attemptUntilDone(signal: AbortSignal): Promise<AttemptResult> {
    const { tracker } = this;
    let previous: Action | undefined;
    for (;;) {
      signal.throwIfAborted();
      const { planner } = this;
      const plan = (this.plan = planner());
      const attempts = ++this.attempts;
      const maxAttempts = Math.max(attempts, plan.maxRetries + 1);
      tracker.update({ state: 'joining', attempts, maxAttempts });
      const result = await this.attempt(plan, signal);
      signal.throwIfAborted();
      tracker.countAttempt(result);
      if (result.kind !== 'failed') return result;
      // A token that arrived during this attempt is tried at once, even if no retries are left.
      if (this.planner !== planner) continue;
      if (result.failure.action === 'stop' || attempts > plan.maxRetries) return result;
      await this.waitAfter(result.failure, previous, signal);
      previous = result.failure.action;
    }
  }

  /** Reads the membership first, because even a failed join request renames the cluster. Throws only on abort. */
  private async attempt(plan: JoinPlan, signal: AbortSignal): Promise<AttemptResult> {
    try {
      return await this.federation.records.exclusively(async (leaseSignal): Promise<AttemptResult> => {
        if ((await this.federation.record()).lastChange === 'left') return { kind: 'left' };
        return (await this.checkMembership(plan, leaseSignal)) ?? this.sendJoin(plan, leaseSignal);
      }, signal);
    } catch (error) {
      signal.throwIfAborted();
      return { kind: 'failed', failure: failureOf(error) };
    }
  }

  /** Returns a result if no request is needed, because the cluster is already a member or has a conflict. */
  private async checkMembership(plan: JoinPlan, signal: AbortSignal): Promise<AttemptResult | undefined> {
    const membership = await this.federation.membership(signal);
    this.tracker.update({ membership });
    const assessment = await this.federation.assess(membership, plan, signal);
    if (assessment.kind === 'conflict') return { kind: 'failed', failure: assessment.failure };
    return assessment.kind === 'member' ? assessment : undefined;
  }

  private async sendJoin(plan: JoinPlan, signal: AbortSignal): Promise<AttemptResult> {
    const { federation } = this;
    const name = await this.chooseName();
    const token = await this.getToken(plan, signal);
    const primaryAddress = primaryAddressOf(plan, token) ?? '';
    const joint = `${plan.joint.host}:${plan.joint.port}`;
    const addresses = { controller: federation.controller, primary: primaryAddress, joint };
    this.logStep('request', addresses, 'sending the join request');
    try {
      await federation.join(plan, name, token, signal);
      return { kind: 'joined', name };
    } catch (error) {
      const failure =
        error instanceof Refusal ? failureOfJoin(error, { plan, name, primaryAddress }) : failureOf(error);
      const knownResult = mayHaveJoined(failure.reason)
        ? await this.checkMembership(plan, signal).catch(() => undefined)
        : undefined;
      if (!knownResult && failure.reason === 'NAME_TAKEN') await federation.forgetName();
      return knownResult ?? { kind: 'failed', failure };
    }
  }

  private async getToken({ token, primary }: JoinPlan, signal: AbortSignal): Promise<JoinToken> {
    if (!('url' in token)) {
      this.logStep('token', { source: 'direct' }, 'using the join token that was given');
      return token;
    }
    this.logStep('token', { source: 'url', host: token.url.host }, 'fetching the join token');
    return fetchToken(token, completeAddress(primary), signal);
  }

  private async waitAfter(
    failure: Failure,
    previous: Action | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const { reason, message, action, status, code, notBeforeMs = 0 } = failure;
    const nowMs = this.clock.nowMs();
    const backoffMs = joinDelayMs(this.plan.backoff, this.attempts - 1, action, previous);
    const delayMs = Math.max(backoffMs, notBeforeMs - nowMs);
    const nextAttemptMs = nowMs + delayMs;
    this.logger.warn(
      { attempt: this.attempts, reason, status, code, retryInSeconds: delayMs / 1000 },
      `The join attempt failed and will be retried. ${message}`,
    );
    this.tracker.update({ state: 'retrying', errorReason: reason, error: message, nextAttemptMs });
    await this.wakeup.wait(signal, delayMs);
  }

  private finish(result: AttemptResult): void {
    const { tracker } = this;
    // If the first check of the membership showed that no request was needed, no attempt is counted.
    const attemptsMade = this.attempts === 1 && !this.stepsLogged.has('request') ? 0 : this.attempts;
    if (result.kind === 'failed') {
      const { reason, message, action, status, code } = result.failure;
      const summary =
        action === 'stop' ? 'The federation join stopped.' : 'The federation join has no retries left.';
      const level = reason === 'NAME_TAKEN' ? 'warn' : 'error';
      this.logResult(level, { reason, status, code }, `${summary} ${message}`);
      tracker.update(failedStatus(result.failure, tracker.status.membership));
    } else if (result.kind === 'left') {
      const fix = 'Run "fleetport join start" to join again.';
      this.logResult('warn', {}, `Not joining, as this cluster was told to leave. ${fix}`);
      tracker.update({ state: 'left', clusterName: '', attempts: attemptsMade, ...NO_ERROR });
    } else if (result.kind === 'member') {
      this.logResult('info', { memberName: result.name }, 'already a member of the federation');
      tracker.update({ state: 'joined', clusterName: result.name, attempts: attemptsMade, ...NO_ERROR });
    } else {
      this.logResult('info', { status: 200 }, 'joined the federation');
      tracker.update({ state: 'joined', membership: undefined, ...NO_ERROR });
    }
  }

  private logStep(step: 'token' | 'request', fields: object, message: string): void {
    this.stepsLogged.add(step);
    this.logger.info({ step, attempt: this.attempts, ...fields }, message);
  }

  /** Also logs each step that the join did not reach, so that the log always shows every step. */
  private logResult(level: 'info' | 'warn' | 'error', fields: object, message: string): void {
    if (!this.stepsLogged.has('token'))
      this.logger.info({ step: 'token', source: 'none' }, 'no join token was retrieved');
    if (!this.stepsLogged.has('request')) this.logger.info({ step: 'request' }, 'no join request was sent');
    this.logger[level]({ step: 'result', ...fields }, message);
  }
}
