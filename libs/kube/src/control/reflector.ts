import { pause, yieldIfBusy } from '#libs/async';
import { backoffDelayMs, KUBE_WATCH_BACKOFF, kubeStatusOf } from '#libs/retry';
import { messageOf } from '#libs/service';
import type { ListOptions, Page } from '../client/client.js';
import { isKubeStatus } from '../client/errors.js';
import type { WatchEvent } from '../client/watch-events.js';
import { type KubeObject, nameOfResource, type Resource } from '../resources.js';
import type { KubeRuntime } from '../runtime.js';

/** Watches are kept short: a quiet resource and a dead connection look alike until the server ends the watch. */
const WATCH_SECONDS = 60;
const OVERDUE_MS = WATCH_SECONDS * 1000 + 15_000;
/** After a watch that ends sooner than this, the reflector backs off before it opens the next watch. */
const SHORTEST_HEALTHY_MS = 1000;

interface ReflectorStore<T extends KubeObject> {
  /** Replaces the contents with a complete list, and gives the list's version. Changes nothing if a page fails. */
  replace(pages: AsyncIterable<Page<T>>): Promise<string>;
  apply(event: WatchEvent<T>): void;
  /** Called after each failure, and once when the store is current again. */
  faultChanged(): void;
}

/** Keeps a store current: it lists the resource, watches from the list's version, and lists again if a watch breaks. */
export class Reflector<T extends KubeObject> {
  /** The resource version that the store has reached; undefined until a list is complete. */
  lastVersion: string | undefined;
  /** When the API server last confirmed that the store is current. */
  confirmedMs: number;
  /** Why the last list or watch failed, and the HTTP status if the API server refused it. */
  fault: { readonly message: string; readonly status: number | undefined } | undefined;
  /** Set this to have the resource listed again when the present watch ends, which is within a minute. */
  isListWanted = false;
  private readonly name: string;

  constructor(
    private readonly runtime: KubeRuntime,
    private readonly resource: Resource<T>,
    private readonly scope: ListOptions,
    private readonly store: ReflectorStore<T>,
  ) {
    this.name = nameOfResource(resource);
    this.confirmedMs = runtime.clock.nowMs();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.runtime;
    for (let retries = 0; !signal.aborted;) {
      let watchingSinceMs = Infinity;
      let failed = false;
      try {
        if (this.isListWanted) [this.lastVersion, this.isListWanted] = [undefined, false];
        const resourceVersion = this.lastVersion ?? (await this.list(signal));
        watchingSinceMs = clock.nowMs();
        await this.watch(resourceVersion, signal);
      } catch (error) {
        failed = true;
        this.handleFailure(error, signal);
      }
      const lasted = clock.nowMs() - watchingSinceMs >= SHORTEST_HEALTHY_MS;
      if (lasted && (!failed || this.lastVersion === undefined)) retries = 0;
      if (failed || !lasted) await pause(clock, backoffDelayMs(KUBE_WATCH_BACKOFF, retries++), signal);
    }
    this.lastVersion = undefined;
  }

  private async list(signal: AbortSignal): Promise<string> {
    const pages = this.runtime.client.pages(this.resource, { ...this.scope, signal });
    const version = await this.store.replace(pages);
    this.runtime.metrics.lists.inc({ resource: this.name });
    this.confirm(version);
    return version;
  }

  private async watch(resourceVersion: string, stop: AbortSignal): Promise<void> {
    stop.throwIfAborted();
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const { signal } = ending;
    stop.addEventListener('abort', end);
    void pause(this.runtime.clock, OVERDUE_MS, signal).then(() =>
      ending.abort(new Error('The watch went silent.')),
    );
    try {
      const options = { ...this.scope, resourceVersion, timeoutSeconds: WATCH_SECONDS, signal };
      for await (const event of this.runtime.client.watch(this.resource, options)) {
        this.confirm(event.object.metadata.resourceVersion);
        if (event.type !== 'BOOKMARK') this.store.apply(event);
        // One read from a busy watch can hold hundreds of events.
        await yieldIfBusy();
        signal.throwIfAborted();
      }
      this.confirm(this.lastVersion);
    } finally {
      stop.removeEventListener('abort', end);
      end();
    }
  }

  private confirm(lastVersion: string | undefined): void {
    this.lastVersion = lastVersion;
    this.confirmedMs = this.runtime.clock.nowMs();
    if (!this.fault) return;
    this.runtime.logger.info({ resource: this.name }, 'the cache is current again');
    this.fault = undefined;
    this.store.faultChanged();
  }

  private handleFailure(error: unknown, signal: AbortSignal): void {
    if (signal.aborted) return;
    // List again, because the server may have been restored from a backup, and a watch from a version that the server
    // has not reached stays silent. A 429 is the exception: a list would only add to the server's load.
    if (!isKubeStatus(error, 429)) this.lastVersion = undefined;
    if (isKubeStatus(error, 410)) return;
    const fault = isKubeStatus(error, 404)
      ? 'The API server does not serve this kind. Install its CustomResourceDefinition.'
      : messageOf(error);
    if (fault !== this.fault?.message)
      this.runtime.logger.warn({ resource: this.name, fault }, 'cannot follow the cluster; trying again');
    this.fault = { message: fault, status: kubeStatusOf(error) };
    this.store.faultChanged();
  }
}
