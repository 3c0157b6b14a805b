import { type Clock, pause, Wakeup } from '#libs/async';
import { backoffDelayMs, DRIVER_BACKOFF } from '#libs/retry';
import { currentSpan, type Logger, messageOf, PendingCauses, runSpan, tracer } from '#libs/service';
import type { Store, Term } from '#libs/store';
import { type Binding, BINDINGS, sameForwarding } from '../bindings/binding.js';
import { isForwardedBy, type PortResult, withPortResults } from '../bindings/forwarding.js';
import { itemOf } from '../bindings/hold.js';
import { BALANCERS, clearRetired, rangesOn } from '../pools/balancer.js';
import { itemsOn } from '../pools/pool.js';
import { parseSlotId } from '../pools/slots.js';
import { type AwaitedSlot, confirmRemoval, slotsAwaiting } from '../pools/vacancy.js';
import type { DriverMetrics } from './driver-metrics.js';
import type { Driver, ListenerFailure, PortRange, Wanted } from './driver.js';
import { type BoundListener, boundListenersOn } from './wanted.js';

const BINDINGS_PER_WRITE = 2000;

/** Stores a driver's results on the bindings. A binding whose target changed during the driver's call is skipped. */
async function recordResults(
  term: Term,
  id: string,
  listeners: readonly BoundListener[],
  failureOf: (one: BoundListener) => string | undefined,
): Promise<void> {
  const byBinding = new Map<Binding, PortResult[]>();
  for (const one of listeners) {
    const results = byBinding.get(one.binding) ?? [];
    results.push({ position: one.position, failure: failureOf(one) });
    byBinding.set(one.binding, results);
  }
  const changed = [...byBinding].filter(
    ([binding, results]) => withPortResults(binding, id, results) !== binding,
  );
  for (let at = 0; at < changed.length; at += BINDINGS_PER_WRITE) {
    await term.write((tx) => {
      for (const [given, results] of changed.slice(at, at + BINDINGS_PER_WRITE)) {
        const binding = tx.get(BINDINGS, given.id);
        if (!binding || !sameForwarding(binding, given)) continue;
        const stillHere = results.filter(({ position }) => {
          const port = binding.ports[position];
          return port && itemOf(tx, port)?.balancers.includes(id);
        });
        tx.put(BINDINGS, withPortResults(binding, id, stillHere));
      }
    });
  }
}

/**
 * Keeps one load balancer's listeners as wanted. It makes one driver call at a time, and each call covers every slot
 * that changed since the call before.
 */
export class BalancerSync {
  /** Whether at least one pass has ended, with or without success. */
  hasTried = false;
  private dirty = new Set<number>();
  private needsFullPass = true;
  private readonly failed = new Set<number>();
  private readonly causes = new PendingCauses();
  private retries = 0;
  private retryAtMs = Infinity;
  private readonly wakeup: Wakeup;

  constructor(
    private readonly id: string,
    private readonly driver: Driver,
    private readonly term: Term,
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly metrics: DriverMetrics,
  ) {
    this.wakeup = new Wakeup(clock);
  }

  markDirty(ports: Iterable<number> | 'all'): void {
    if (ports === 'all') this.needsFullPass = true;
    else for (const port of ports) this.dirty.add(port);
    this.causes.addCurrent();
    this.wakeup.notify();
  }

  /** Runs until the term ends, or the load balancer is gone. */
  async run(onGone: () => void): Promise<void> {
    const { clock, term, logger, store } = this;
    let crashes = 0;
    do {
      if (this.retryAtMs <= clock.nowMs()) {
        for (const port of this.failed) this.dirty.add(port);
        this.retryAtMs = Infinity;
      }
      try {
        await this.pass();
        crashes = 0;
        this.hasTried = true;
        const isGone = await store.peek((view) => {
          if (view.get(BALANCERS, this.id)) return false;
          // This runs inside `peek`, so a later commit that adds the load balancer again starts a new sync.
          onGone();
          return true;
        });
        if (isGone) return;
      } catch (err) {
        if (term.signal.aborted) return;
        logger.warn({ err, loadBalancer: this.id }, 'could not update a load balancer, and will try again');
        this.hasTried = true;
        await pause(clock, backoffDelayMs(DRIVER_BACKOFF, crashes++), term.signal);
        this.wakeup.notify();
      }
    } while (await this.wakeup.wait(this.term.signal, this.retryAtMs - clock.nowMs()));
  }

  private async pass(): Promise<void> {
    const { store, term, logger } = this;
    const batch = await store.peek((view) => {
      const causes = this.causes.take();
      const balancer = view.get(BALANCERS, this.id);
      if (!balancer || (!this.needsFullPass && this.dirty.size === 0)) return undefined;
      if (!balancer.facts || balancer.problem !== null) {
        // The load balancer is not usable. It gets a full pass once a lookup finds it.
        this.dirty.clear();
        this.needsFullPass = true;
        // A load balancer that we made must be deleted, so its first lookup is awaited even if no item uses it.
        const awaitsLookup = balancer.problem === null && this.driver.listCreated !== undefined;
        const isAbandoned = !awaitsLookup && itemsOn(view, this.id).length === 0;
        return isAbandoned ? { abandoned: balancer } : undefined;
      }
      const ports = this.needsFullPass ? ('all' as const) : [...this.dirty];
      const changed = this.dirty;
      [this.needsFullPass, this.dirty] = [false, new Set()];
      const bound = boundListenersOn(view, this.id, ports);
      const listeners = bound.map(({ listener }) => listener);
      const freed = slotsAwaiting(view, this.id, ports);
      const unconfirmed = bound.filter(({ binding, position }) => !isForwardedBy(binding, position, this.id));
      const urgent =
        ports !== 'all'
          ? undefined
          : new Set([...changed, ...this.failed, ...unconfirmed.map(({ listener }) => listener.port)]);
      return { causes, bound, freed, wanted: { ranges: rangesOn(view, this.id), ports, listeners, urgent } };
    });
    if (!batch) return;
    if (batch.abandoned) {
      const { facts, problem, retired } = batch.abandoned;
      if (facts)
        logger.warn({ loadBalancer: this.id, problem }, 'left a load balancer without cleaning it up');
      return term.write((tx) => {
        confirmRemoval(tx, this.id, slotsAwaiting(tx, this.id));
        clearRetired(tx, this.id, retired.length);
      });
    }
    const span = tracer?.start('driver sync', {
      causes: batch.causes,
      mayStartTrace: true,
      attributes: { 'fleetport.driver': this.driver.name, 'fleetport.load_balancer': this.id },
    });
    try {
      await runSpan(span, () => this.apply(batch.wanted, batch.bound, batch.freed));
    } catch (error) {
      this.markDirty(batch.wanted.ports);
      this.markDirty(batch.wanted.urgent ?? []);
      throw error;
    }
  }

  private async apply(
    wanted: Wanted,
    bound: readonly BoundListener[],
    freed: readonly AwaitedSlot[],
  ): Promise<void> {
    const { term, metrics } = this;
    const { ranges, ports } = wanted;
    let failures: readonly ListenerFailure[];
    try {
      const call = (): Promise<readonly ListenerFailure[]> => this.driver.sync(this.id, wanted, term.signal);
      failures = await metrics.timed(this.driver.name, 'sync', call);
    } catch (error) {
      term.signal.throwIfAborted();
      const waiting = bound.filter(({ binding, position }) => !isForwardedBy(binding, position, this.id));
      await recordResults(term, this.id, waiting, () => messageOf(error));
      throw error;
    }
    currentSpan()?.setAttributes({ 'fleetport.failed_listeners': failures.length });
    const messages = new Map(failures.map(({ protocol, port, message }) => [`${protocol} ${port}`, message]));
    await recordResults(term, this.id, bound, ({ listener }) =>
      messages.get(`${listener.protocol} ${listener.port}`),
    );
    const closed = freed.filter(({ row, port }) => !messages.has(`${parseSlotId(row.id).protocol} ${port}`));
    if (closed.length > 0) await term.write((tx) => confirmRemoval(tx, this.id, closed));
    this.scheduleRetry(
      ports,
      failures.filter(({ isPending }) => !isPending),
    );

    // Only a full pass shows that a retired range has no listeners left, so one is run once the retries have succeeded.
    const retired = ranges.filter((range) => range.retired);
    if (retired.length === 0) return;
    const isCleared = ({ startPort, endPort }: PortRange): boolean =>
      !failures.some(({ port }) => port >= startPort && port < endPort);
    if (ports === 'all' && retired.every(isCleared))
      await term.write((tx) => clearRetired(tx, this.id, retired.length));
    else if (ports !== 'all' && this.failed.size === 0) this.markDirty('all');
  }

  private scheduleRetry(ports: Wanted['ports'], failures: readonly ListenerFailure[]): void {
    const { clock, logger, metrics } = this;
    if (ports === 'all') this.failed.clear();
    else for (const port of ports) this.failed.delete(port);
    for (const { port } of failures) this.failed.add(port);
    if (this.failed.size === 0) [this.retries, this.retryAtMs] = [0, Infinity];
    if (failures.length === 0) return;
    metrics.listenerFailures.inc({ driver: this.driver.name }, failures.length);
    if (this.retryAtMs !== Infinity) return;
    const details = { loadBalancer: this.id, failed: failures.length, first: failures[0] };
    logger.warn(details, 'some listeners failed');
    this.retryAtMs = clock.nowMs() + backoffDelayMs(DRIVER_BACKOFF, this.retries++);
  }
}
