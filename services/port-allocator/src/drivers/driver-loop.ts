import { setMaxListeners } from 'node:events';
import { crc32 } from 'node:zlib';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Clock, pause } from '#libs/async';
import { Logger } from '#libs/service';
import { InjectSettings, Readiness } from '#libs/service/nest';
import { type Change, changesOf, Store, type Term, type View } from '#libs/store';
import { BALANCERS } from '../pools/balancer.js';
import type { Settings } from '../settings.js';
import { BalancerSync } from './balancer-sync.js';
import { Describer } from './describer.js';
import { DriverMetrics } from './driver-metrics.js';
import { DriverSet } from './driver-set.js';
import type { Driver } from './driver.js';
import { GrowthLoop } from './growth-loop.js';
import { SyncRequests } from './sync-requests.js';
import { portsChangedBy } from './wanted.js';

const RESYNC_TURNS = 30;

/** Passes each change on to the right driver, and starts the periodic full passes that repair drift. */
@Injectable()
export class DriverLoop implements OnModuleInit {
  private readonly describers = new Map<Driver, Describer>();
  private readonly syncs = new Map<string, BalancerSync>();
  private readonly tasks = new Set<Promise<void>>();
  /** The syncs that reopen this process's own listeners. The service is not ready until each has made a pass. */
  private restoring: readonly BalancerSync[] = [];

  constructor(
    private readonly drivers: DriverSet,
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly metrics: DriverMetrics,
    private readonly requests: SyncRequests,
    private readonly readiness: Readiness,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  onModuleInit(): void {
    this.readiness.addCheck(() =>
      this.restoring.some((sync) => !sync.hasTried) ? 'opening the local listeners' : undefined,
    );
  }

  /** Keeps the load balancers as wanted, for one term as leader. */
  async run(term: Term): Promise<void> {
    const { drivers, store, clock, logger, metrics } = this;
    setMaxListeners(0, term.signal);
    for (const driver of drivers.all)
      this.describers.set(driver, new Describer(driver, term, store, clock, logger, metrics));
    const unsubscribe = await store.peek((view) => {
      for (const { id } of view.rows(BALANCERS)) this.startSync(term, id);
      this.restoring = [...this.syncs].filter(([id]) => drivers.isImmediate(id)).map(([, sync]) => sync);
      return store.subscribe((changes, after) => this.onCommit(term, changes, after));
    });
    this.requests.handler = (id, ports) => this.refresh(id, ports);
    for (const describer of this.describers.values()) this.track(describer.run());
    const repairAll = (): void => {
      for (const id of this.syncs.keys()) this.refresh(id, 'all');
    };
    term.onPredecessorStopped(repairAll);
    this.track(new GrowthLoop(drivers, term, store, clock, logger, this.settings.coolDown).run());
    await this.resync(term.signal);

    unsubscribe();
    this.requests.handler = undefined;
    this.restoring = [];
    this.syncs.clear();
    await Promise.all(this.tasks);
    for (const driver of drivers.all) await driver.standDown?.();
  }

  /** Gives each load balancer one full pass in every interval, spread out so that the reads do not come in a burst. */
  private async resync(signal: AbortSignal): Promise<void> {
    for (let turn = 0; await pause(this.clock, this.settings.resyncInterval / RESYNC_TURNS, signal); turn++) {
      const ids = [...this.syncs.keys()].filter((id) => crc32(id) % RESYNC_TURNS === turn % RESYNC_TURNS);
      for (const id of ids) this.refresh(id, 'all');
    }
  }

  private onCommit(term: Term, changes: readonly Change[], view: View): void {
    for (const { id, before, after } of changesOf(BALANCERS, changes)) {
      if (after) this.startSync(term, id);
      const wasUsable = before?.facts && before.problem === null;
      if (!wasUsable || !after) this.syncs.get(id)?.markDirty('all');
    }
    for (const [id, ports] of portsChangedBy(changes, view)) {
      // A change of ranges can change the quota that is left to us, because listeners outside our ranges count as
      // someone else's.
      if (ports === 'all') this.describe(id);
      this.syncs.get(id)?.markDirty(ports);
    }
  }

  private refresh(id: string, ports: Iterable<number> | 'all'): void {
    this.describe(id);
    this.syncs.get(id)?.markDirty(ports);
  }

  private describe(id: string): void {
    const driver = this.drivers.find(id);
    if (driver) this.describers.get(driver)?.enqueue(id);
  }

  private startSync(term: Term, id: string): void {
    const driver = this.drivers.find(id);
    if (!driver || this.syncs.has(id)) return;
    const sync = new BalancerSync(id, driver, term, this.store, this.clock, this.logger, this.metrics);
    this.syncs.set(id, sync);
    this.describe(id);
    this.track(sync.run(() => this.syncs.delete(id)));
  }

  private track(work: Promise<void>): void {
    const task = work.finally(() => this.tasks.delete(task));
    this.tasks.add(task);
  }
}
