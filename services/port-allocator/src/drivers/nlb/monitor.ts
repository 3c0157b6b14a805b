import PQueue from 'p-queue';
import { type Clock, pause } from '#libs/async';
import { backoffDelayMs, CLOUD_TARGET_BACKOFF } from '#libs/retry';
import type { Logger } from '#libs/service';
import { isRefusal } from '../cloud/errors.js';
import { type DesiredListener, type Kept, slotOf } from '../cloud/plan.js';
import type { PortRange } from '../driver.js';
import type { SyncRequests } from '../sync-requests.js';
import type { NlbApi, NlbCall } from './api.js';
import type { NlbListener, OurNlb } from './listeners.js';
import { diffSettings, findOrphans, readGroups } from './target-groups.js';
import { diffTargets, readObstacle } from './targets.js';

export interface PendingTarget {
  readonly groupArn: string;
  readonly desired: DesiredListener;
}

interface Audit {
  readonly ranges: readonly PortRange[];
  readonly listeners: readonly Kept<NlbListener>[];
}

/**
 * Makes the reads that take two calls for each port, outside the passes and with the part of the rate limit that they
 * leave unused. It never writes: when it finds work, it asks for a pass over those slots.
 */
export class NlbMonitor {
  /** The NLBs that have target groups without a listener. Their next full pass removes those groups. */
  readonly withOrphans = new Set<string>();
  /** One queue for each region, so that the NLBs that share a rate limit are audited one after another. */
  private readonly queues = new Map<string, PQueue>();
  private readonly waitingAudits = new Map<string, Audit>();
  /** For each NLB, the targets that are not in service yet, by their group's ARN. */
  private readonly pending = new Map<string, Map<string, PendingTarget & { readonly slot: number }>>();

  constructor(
    private readonly api: NlbApi,
    private readonly requests: SyncRequests,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Queues a search for drift. An NLB that is already waiting keeps its place, so the queue cannot pile up. */
  audit(id: OurNlb, audit: Audit, signal: AbortSignal): void {
    const isWaiting = this.waitingAudits.has(id.arn);
    this.waitingAudits.set(id.arn, audit);
    if (isWaiting) return;
    const queue = this.queues.get(id.region) ?? new PQueue({ concurrency: 1 });
    this.queues.set(id.region, queue);
    void queue.add(async () => {
      const latest = this.waitingAudits.get(id.arn);
      this.waitingAudits.delete(id.arn);
      if (latest) await this.inBackground(id, signal, (call) => this.findDrift(call, id, latest));
    });
  }

  /** Asks for a pass over the target's slot once the target is no longer pending. */
  awaitTarget(id: OurNlb, target: PendingTarget, slot: number, signal: AbortSignal): void {
    const targets = this.pending.get(id.arn);
    const entry = [target.groupArn, { ...target, slot }] as const;
    if (targets) return void targets.set(...entry);
    this.pending.set(id.arn, new Map([entry]));
    void this.pollTargets(id, signal);
  }

  clear(): void {
    for (const queue of this.queues.values()) queue.clear();
    for (const held of [this.queues, this.waitingAudits, this.pending, this.withOrphans]) held.clear();
  }

  private async pollTargets(id: OurNlb, signal: AbortSignal): Promise<void> {
    const targets = this.pending.get(id.arn);
    for (let polls = 0; targets?.size; polls++) {
      if (!(await pause(this.clock, backoffDelayMs(CLOUD_TARGET_BACKOFF, polls), signal))) return;
      const slots: number[] = [];
      await this.inBackground(id, signal, async (call) => {
        for (const target of [...targets.values()]) {
          // If the read fails, the pass reads again, and shows the error on the binding.
          const obstacle = await readObstacle(call, target.groupArn, target.desired).catch(() => undefined);
          if (obstacle?.isPending || targets.get(target.groupArn) !== target) continue;
          targets.delete(target.groupArn);
          slots.push(target.slot);
        }
      });
      if (signal.aborted) return;
      if (slots.length > 0) this.requests.request(id.arn, slots);
    }
    this.pending.delete(id.arn);
  }

  private async findDrift(call: NlbCall, id: OurNlb, { ranges, listeners }: Audit): Promise<void> {
    const groups = await readGroups(call);
    const byArn = new Map(groups.map((group) => [group.TargetGroupArn, group]));
    const hasDrifted = async ({ groupArn, creator, desired }: Kept<NlbListener>): Promise<boolean> => {
      const group = byArn.get(groupArn);
      if (!group) return false;
      const { stale, isMissing, obstacle } = await diffTargets(call, groupArn, desired);
      if (stale.length > 0 || isMissing || obstacle) return true;
      const settings = desired && (await diffSettings(call, group, desired, { adopted: creator === 'bcs' }));
      return settings !== undefined && (settings.healthCheck !== undefined || settings.attributes.length > 0);
    };
    const slots: number[] = [];
    for (const listener of listeners) {
      try {
        if (await hasDrifted(listener)) slots.push(slotOf(listener, ranges));
      } catch (error) {
        // The port was released after the audit began.
        if (!isRefusal(error, /NotFound/)) throw error;
      }
    }
    if (slots.length > 0) this.requests.request(id.arn, slots);
    if (findOrphans(groups, id, ranges).length === 0) return;
    this.withOrphans.add(id.arn);
    this.requests.request(id.arn, 'all');
  }

  private async inBackground(
    id: OurNlb,
    signal: AbortSignal,
    work: (call: NlbCall) => Promise<void>,
  ): Promise<void> {
    try {
      signal.throwIfAborted();
      await work(await this.api.forRegion(id.region, signal, { isBackground: true }));
    } catch (err) {
      if (!signal.aborted) this.logger.warn({ err, loadBalancer: id.arn }, 'could not check an NLB');
    }
  }
}
