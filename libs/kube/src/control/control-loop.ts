import { setMaxListeners } from 'node:events';
import { reconcileDelayMs } from '#libs/retry';
import { Pacer } from '#libs/service/pacer';
import { isKubeStatus } from '../client/errors.js';
import type { KubeObject } from '../resources.js';
import type { KubeRuntime } from '../runtime.js';
import type { Change, WatchCache } from './watch-cache.js';
import { type Priority, type Work, WorkQueue } from './work-queue.js';

const DEFAULT_CONCURRENCY = 8;

/** Passes that need no I/O never yield by themselves, and many at once, or a long backlog, would stall health checks. */
const pacer = new Pacer();

/** Thrown by a pass that cannot succeed until its object changes. It is logged, and not retried. */
export class TerminalError extends Error {}

export interface PassResult {
  readonly requeueAfterMs?: number | undefined;
}

export interface LoopOptions {
  /** For logs and metrics. */
  readonly name: string;
  /** Makes the actual state of one key the wanted one. It throws in place of retrying, and never sleeps. */
  readonly reconcile: (key: string, signal: AbortSignal) => Promise<PassResult | undefined> | Promise<void>;
  /** Keys worked on at once. The default is 8. */
  readonly concurrency?: number;
  /** Keys that no cache holds, such as stored ones whose object went while we were away. Asked at each start. */
  readonly backlog?: () => Iterable<string> | Promise<Iterable<string>>;
}

interface Trigger {
  whenSynced(signal: AbortSignal): Promise<void>;
  /** Queues what the cache holds, and then its changes until the result is called. */
  feed(queue: WorkQueue): () => void;
}

/** Runs `reconcile` for each key that may be out of step, and owns the retries. */
export class ControlLoop {
  readonly name: string;
  private readonly concurrency: number;
  private readonly triggers: Trigger[] = [];
  private queue: WorkQueue | undefined;
  private working = false;

  constructor(
    private readonly runtime: Omit<KubeRuntime, 'client'>,
    private readonly options: LoopOptions,
  ) {
    this.name = options.name;
    this.concurrency = options.concurrency ?? DEFAULT_CONCURRENCY;
    for (const result of ['ok', 'error', 'terminal'])
      runtime.metrics.reconciles.inc({ loop: this.name, result }, 0);
  }

  get waiting(): number {
    return this.queue?.waiting ?? 0;
  }

  /** It is running, and has caught up. Keys that are due later do not count. */
  get idle(): boolean {
    return this.working && (this.queue?.idle ?? false);
  }

  /**
   * Call it before `run`. The loop waits for the cache's first list, and then reconciles the keys that `keysOf` gives:
   * for each change, and at low priority for each object that is there at the start.
   */
  watch<T extends KubeObject, Kept>(
    cache: WatchCache<T, Kept>,
    keysOf: (change: Change<Kept>) => Iterable<string> = ({ key }) => [key],
  ): this {
    this.triggers.push({
      whenSynced: (signal) => cache.whenSynced(signal),
      feed(queue) {
        for (const key of cache.keys()) {
          for (const affected of keysOf({ key, before: undefined, after: cache.get(key) }))
            queue.add(affected, 'low');
        }
        return cache.onChange((change) => {
          for (const affected of keysOf(change)) queue.add(affected);
        });
      },
    });
    return this;
  }

  /** Does nothing unless the loop runs, so a replica that is not the leader collects no keys. */
  enqueue(key: string, priority?: Priority): void {
    this.queue?.add(key, priority);
  }

  /** Works until the signal aborts, then waits for the passes under way. It can be run again. */
  async run(signal: AbortSignal): Promise<void> {
    const queue = new WorkQueue(this.runtime.clock);
    const close = (): void => queue.close();
    const unsubscribers: (() => void)[] = [];
    this.queue = queue;
    this.runtime.metrics.loops.add(this);
    setMaxListeners(0, signal);
    signal.addEventListener('abort', close);
    try {
      signal.throwIfAborted();
      await Promise.all(this.triggers.map((trigger) => trigger.whenSynced(signal)));
      for (const trigger of this.triggers) unsubscribers.push(trigger.feed(queue));
      for (const key of (await this.options.backlog?.()) ?? []) queue.add(key, 'low');
      this.working = true;
      const failures = new Map<string, number>();
      await Promise.all(Array.from({ length: this.concurrency }, () => this.work(queue, failures, signal)));
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      for (const unsubscribe of unsubscribers) unsubscribe();
      signal.removeEventListener('abort', close);
      close();
      this.runtime.metrics.loops.delete(this);
      this.queue = undefined;
      this.working = false;
    }
  }

  private async work(queue: WorkQueue, failures: Map<string, number>, signal: AbortSignal): Promise<void> {
    for (let work = await queue.take(); work; work = await queue.take()) {
      while (pacer.isSpent()) await pacer.rest();
      if (signal.aborted) return;
      const delayMs = await this.pass(work, failures, signal);
      if (delayMs !== undefined) queue.addAfter(work.key, delayMs, work.priority);
      queue.done(work.key);
    }
  }

  /** Gives the time until the key's next pass, if it needs one. */
  private async pass(
    { key }: Work,
    failures: Map<string, number>,
    signal: AbortSignal,
  ): Promise<number | undefined> {
    const { logger, metrics } = this.runtime;
    const loop = this.name;
    const earlier = failures.get(key) ?? 0;
    const stopTimer = metrics.reconcileSeconds.startTimer({ loop });
    failures.delete(key);
    try {
      const result = (await this.options.reconcile(key, signal)) as PassResult | undefined;
      metrics.reconciles.inc({ loop, result: 'ok' });
      return result?.requeueAfterMs;
    } catch (err) {
      if (signal.aborted) return undefined;
      const terminal = err instanceof TerminalError;
      metrics.reconciles.inc({ loop, result: terminal ? 'terminal' : 'error' });
      // A write from a cache that is a moment behind conflicts now and then, which is no news.
      const level = isKubeStatus(err, 409) && earlier < 5 ? 'debug' : 'warn';
      logger[level](
        { err, loop, key },
        terminal ? 'cannot reconcile until the object changes' : 'reconciling failed; trying again',
      );
      if (terminal) return undefined;
      failures.set(key, earlier + 1);
      return reconcileDelayMs(err, earlier);
    } finally {
      stopTimer();
    }
  }
}
