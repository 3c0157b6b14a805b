import { setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import type { Clock } from '#libs/async';
import { messageOf } from '#libs/service';
import type { Client } from '../neuvector/client.js';
import { MAX_CALLS_IN_FLIGHT } from '../neuvector/http.js';
import type { ConnectedSettings } from '../settings.js';
import type { Family } from './families.js';
import { Samples } from './samples.js';
import type { SourceContext } from './source-context.js';
import type { Source } from './sources.js';

/** One read of every source. The samples that have arrived can be served before the collection is done. */
export class Collection {
  /** The sources that have finished. `failure` is the error's message, or undefined if the source was read in full. */
  readonly results = new Map<string, { readonly failure: string | undefined; readonly seconds: number }>();
  /** Never rejects. */
  readonly done: Promise<unknown>;
  readonly cancellation = new AbortController();

  private readonly samples: Samples;
  /** Each unfinished source keeps one of the calls that may be in flight. This queue shares out the rest. */
  private readonly spareSlots: PQueue;
  private readonly startedMs: number;
  private answered = false;

  constructor(
    api: Client,
    private readonly sources: readonly Source[],
    private readonly clock: Clock,
    { server, exporterTimeout: timeoutMs, maxAnswerSize }: ConnectedSettings,
    expectedStores: readonly string[],
  ) {
    this.samples = new Samples(maxAnswerSize);
    const { signal } = this.cancellation;
    setMaxListeners(0, signal);
    this.startedMs = clock.nowMs();
    this.spareSlots = new PQueue({ concurrency: MAX_CALLS_IN_FLIGHT - sources.length });
    const context: Omit<SourceContext, 'add'> = {
      target: server.host,
      expectedStores,
      get: async (path) => {
        const answer = await api.get(path, { signal, timeoutMs });
        this.answered = true;
        return answer;
      },
      forEach: (items, visit) => this.forEach(items, visit),
    };
    this.done = Promise.all(sources.map((source) => this.read(source, context)));
  }

  /** A source that is still being read counts as down. */
  async page(): Promise<Buffer> {
    const unfinished = { failure: 'unfinished', seconds: this.elapsedSeconds() };
    const health = new Samples();
    health.add('fleetport_neuvector_up', {}, Number(this.answered));
    for (const { name: source } of this.sources) {
      const { failure, seconds } = this.results.get(source) ?? unfinished;
      health.add('fleetport_neuvector_source_up', { source }, Number(failure === undefined));
      health.add('fleetport_neuvector_source_duration_seconds', { source }, seconds);
    }
    return Buffer.concat([...(await health.encode()), ...(await this.samples.encode())]);
  }

  /**
   * Visits the items on the source's own call slot, and on each spare slot that becomes free. The source does not wait
   * for a spare slot, because another source that hangs may hold them all.
   */
  private async forEach<T>(items: readonly T[], visit: (item: T) => Promise<void>): Promise<void> {
    const pending = items.values();
    const failures: unknown[] = [];
    const work = async (): Promise<void> => {
      for (const item of pending) await visit(item).catch((error: unknown) => failures.push(error));
    };
    const running = [work()];
    for (let count = 1; count < Math.min(items.length, MAX_CALLS_IN_FLIGHT); count++)
      void this.spareSlots.add(() => (running[count] = work()));
    await running[0];
    await Promise.all(running);
    if (failures.length > 0) throw failures[0];
  }

  private async read({ name, read }: Source, context: Omit<SourceContext, 'add'>): Promise<void> {
    const families = new Set<Family>();
    const add: SourceContext['add'] = (family, labels, value) => {
      families.add(family);
      this.samples.add(family, labels, value);
    };
    const failure = await read({ ...context, add }).then(() => undefined, messageOf);
    this.results.set(name, { failure, seconds: this.elapsedSeconds() });
    this.spareSlots.concurrency++;
    // Encoding now uses the time in which slower sources wait for the controller.
    await this.samples.encode(families);
  }

  private elapsedSeconds(): number {
    return Math.max(0, this.clock.nowMs() - this.startedMs) / 1000;
  }
}
