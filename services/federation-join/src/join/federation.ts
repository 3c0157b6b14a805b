import { Injectable } from '@nestjs/common';
import { Clock } from '#libs/async';
import type { LeaveRequest } from '#libs/contracts/federation';
import { objectAt } from '#libs/json';
import { NEUVECTOR_CODE, STALE_MEMBERSHIP_RETRY_MS } from '#libs/retry';
import { FleetError } from '#libs/service';
import type { Client } from '../neuvector/client.js';
import { Clients } from '../neuvector/clients.js';
import { isRefusal, Refusal } from '../neuvector/errors.js';
import { textOf } from '../neuvector/fields.js';
import { isKicked, type Membership, readMembership, ROLE } from '../neuvector/membership.js';
import { Records } from '../state/records.js';
import { assessMembership, hasUnknownPrimary, type MembershipAssessment, REMOVED } from './assessment.js';
import { emptyRecord, isStale, type JoinRecord, joins } from './join-record.js';
import { completeAddress, type JoinPlan } from './plan.js';
import { isNameOfStore, joinBody, newClusterName } from './request.js';
import { fetchToken } from './token-url.js';
import type { JoinToken } from './token.js';

/** Each of the two controllers may wait 20 s for a lock, and 10 s for the other controller. */
const CHANGE_TIMEOUT_MS = 70_000;

/** Reads and changes the cluster's membership at its controller, and keeps our record of each change. */
@Injectable()
export class Federation {
  readonly controller: string;
  private readonly id: string;
  private readonly api: Client;
  /** The primary's host in each plan's fetched token, so that polling the membership does not poll the token's URL. */
  private readonly tokenHosts = new WeakMap<JoinPlan, string>();

  constructor(
    clients: Clients,
    readonly records: Records,
    private readonly clock: Clock,
  ) {
    this.controller = clients.connection.address;
    this.id = this.controller.toLowerCase();
    this.api = clients.join;
  }

  async record(): Promise<JoinRecord> {
    return (await this.records.get(joins, this.id)) ?? emptyRecord(this.id);
  }

  /** Calls `listener` for each join or leave that any replica stores. */
  onChange(listener: (record: JoinRecord) => void): void {
    this.records.watch(joins, this.id, (record, before) => {
      if (record.lastChange !== 'none' && record.changedAtMs !== before?.changedAtMs) listener(record);
    });
  }

  /**
   * Reads the membership, and waits until it reflects our last change. A stale read would look like a reason to join
   * again.
   */
  async membership(signal: AbortSignal): Promise<Membership> {
    for (;;) {
      const membership = await readMembership((path) => this.api.get(path, { signal }));
      if (!isStale(membership, await this.record(), this.clock.nowMs())) return membership;
      await this.clock.sleep(STALE_MEMBERSHIP_RETRY_MS, signal);
    }
  }

  /** Tells what the membership means for the plan. It changes nothing. */
  async compare(membership: Membership, plan: JoinPlan, signal: AbortSignal): Promise<MembershipAssessment> {
    const { tokenHosts } = this;
    if ('url' in plan.token && !tokenHosts.has(plan) && hasUnknownPrimary(membership, plan))
      tokenHosts.set(plan, (await fetchToken(plan.token, completeAddress(plan.primary), signal)).host);
    return assessMembership(membership, plan, tokenHosts.get(plan));
  }

  /** Like `compare`, but also records a membership and how it ended, so that rejoining never undoes a kick. */
  async assess(membership: Membership, plan: JoinPlan, signal: AbortSignal): Promise<MembershipAssessment> {
    const assessment = await this.compare(membership, plan, signal);
    const { memberName, kicked } = await this.record();
    if (assessment.kind === 'member' && (memberName !== assessment.name || kicked))
      await this.update(() => ({ memberName: assessment.name, kicked: false }));
    if (isKicked(membership) && !kicked) await this.endMembership(true);
    if (assessment.kind !== 'standalone') return assessment;
    const rejoins = plan.rejoinIntervalMs > 0;
    if (!memberName) return rejoins && kicked ? REMOVED : assessment;
    const wasRemoved = rejoins && (await this.stillHasName(memberName, signal));
    await this.endMembership(wasRemoved);
    return wasRemoved ? REMOVED : assessment;
  }

  /** Returns the cluster name that earlier attempts used, or stores and returns a new name. */
  async nameFor(storeId: string): Promise<string> {
    const fresh = newClusterName(storeId);
    const record = await this.update(({ clusterName }) => ({
      clusterName: isNameOfStore(clusterName, storeId) ? clusterName : fresh,
    }));
    return record.clusterName;
  }

  async forgetName(): Promise<void> {
    await this.update(() => ({ clusterName: '' }));
  }

  async forgetLeaveAndKick(): Promise<void> {
    await this.update(({ lastChange }) => ({
      lastChange: lastChange === 'left' ? 'none' : lastChange,
      kicked: false,
    }));
  }

  async join(plan: JoinPlan, name: string, token: JoinToken, signal: AbortSignal): Promise<void> {
    const options = { signal, timeoutMs: CHANGE_TIMEOUT_MS, secrets: [token.text, token.ticket] };
    await this.api.post('/v1/fed/join', joinBody(plan, name, token), options);
    await this.update(() => ({
      clusterName: name,
      memberName: name,
      kicked: false,
      lastChange: 'joined',
      changedAtMs: this.clock.nowMs(),
    }));
  }

  /** Leaves the federation. Returns the membership from before the leave. */
  async leave({ force, dryRun }: LeaveRequest, signal: AbortSignal): Promise<Membership> {
    const membership = await this.membership(signal);
    if (membership.role === ROLE.primary) {
      const message =
        "This cluster is the federation's primary, and cannot leave. Demote it in the NeuVector console.";
      throw new FleetError('FAILED_PRECONDITION', 'CLUSTER_IS_PRIMARY', message);
    }
    if (dryRun) return membership;
    if (membership.role === ROLE.managed) await this.sendLeave(force, signal);
    // The name is cleared, because after a forced leave the primary still lists the old name and would refuse it.
    await this.update(() => ({
      clusterName: '',
      memberName: '',
      lastChange: 'left',
      changedAtMs: this.clock.nowMs(),
    }));
    return membership;
  }

  /** Throws if the last leave could not be saved. Repeating the leave saves it. */
  requireLeaveStored(): void {
    const cause = this.records.whyUnsaved(joins, this.id);
    if (!cause) return;
    const message = `This cluster has left, but that is not stored, so a restart could join again. ${cause.message}`;
    throw new FleetError(cause.code, cause.reason, message, {}, { cause });
  }

  /**
   * A cluster that is kicked while it is reachable becomes standalone, just as a reinstalled one is. Only its name tells
   * the two apart: a kick, or a leave in the console, keeps the name, and a reinstall forgets it.
   */
  private async stillHasName(name: string, signal: AbortSignal): Promise<boolean> {
    try {
      const answer = await this.api.get('/v1/system/config?scope=local', { signal });
      return textOf(objectAt(answer.config).cluster_name) === name;
    } catch (error) {
      if (isRefusal(error, 404, NEUVECTOR_CODE.notFound)) return false;
      throw error;
    }
  }

  /** The name is cleared, because the primary may still list it and would then refuse it. */
  private async endMembership(kicked: boolean): Promise<void> {
    await this.update(() => ({ clusterName: '', memberName: '', kicked }));
  }

  private async sendLeave(force: boolean, signal: AbortSignal): Promise<void> {
    try {
      await this.api.post('/v1/fed/leave', { force }, { signal, timeoutMs: CHANGE_TIMEOUT_MS });
    } catch (error) {
      // The cluster has already left.
      if (isRefusal(error, 400, NEUVECTOR_CODE.notAllowed)) return;
      if (!(error instanceof Refusal) || error.neuVectorCode !== NEUVECTOR_CODE.federationFailed) throw error;
      const message = `The primary cannot be reached, or refused (${error.detail}). Try again, or leave with force and remove this cluster on the primary.`;
      throw new FleetError('FAILED_PRECONDITION', 'PRIMARY_UNREACHABLE', message);
    }
  }

  private async update(change: (record: JoinRecord) => Partial<JoinRecord>): Promise<JoinRecord> {
    const { row } = await this.records.update(joins, this.id, (record = emptyRecord(this.id)) => ({
      row: { ...record, ...change(record) },
    }));
    return row;
  }
}
