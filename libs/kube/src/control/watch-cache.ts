import { EventEmitter, once } from 'node:events';
import { forEachYielding } from '#libs/async';
import type { ListOptions, Page } from '../client/client.js';
import type { WatchEvent } from '../client/watch-events.js';
import { keyOf, type KubeObject, nameOfResource, type Resource } from '../resources.js';
import type { KubeRuntime } from '../runtime.js';
import { type Indexes, KeyIndexes } from './key-indexes.js';
import { Reflector } from './reflector.js';

export interface CacheOptions<T, Cached> extends Omit<ListOptions, 'signal'> {
  /** Gives what to cache of an object, or undefined to leave it out. The default drops only `managedFields`. */
  readonly transform?: (object: T) => Cached | undefined;
  readonly indexes?: Indexes<Cached>;
  /**
   * Set this if the listeners would block the event loop for too long on a whole list. The cache then applies a list
   * object by object, as it does a watch's events, and counts as synced after the last object.
   */
  readonly gradual?: boolean;
  /** Called after each failed list or watch, and once when the cache is current again. `fault` says which. */
  readonly onFault?: () => void;
  /** Called after each complete list has been applied. */
  readonly onListed?: () => void;
}

export interface Change<Cached> {
  readonly key: string;
  /** Undefined if the object is new. After a broken watch, this may be an earlier object of the same name: compare UIDs. */
  readonly before: Cached | undefined;
  /** Undefined if the object was deleted. */
  readonly after: Cached | undefined;
}

interface Entry<Cached> {
  readonly version: string;
  readonly value: Cached;
}

/** Resource versions are decimal counters. A version in any other form cannot be compared, and never counts as newer. */
function isNewer(version: string, than: string): boolean {
  if (!/^\d+$/.test(version) || !/^\d+$/.test(than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}

/** The objects of one resource, kept current in memory. Callers must not modify the cached objects. */
export class WatchCache<T extends KubeObject, Cached = T> {
  readonly resourceName: string;
  private listed = false;
  private readonly entries = new Map<string, Entry<Cached>>();
  private readonly indexes: KeyIndexes<Cached>;
  private readonly listeners = new Set<(change: Change<Cached>) => void>();
  private readonly firstList = new EventEmitter().setMaxListeners(0);
  private readonly reflector: Reflector<T>;
  private readonly logger: KubeRuntime['logger'];

  constructor(
    private readonly runtime: KubeRuntime,
    resource: Resource<T>,
    private readonly options: CacheOptions<T, Cached> = {},
  ) {
    this.resourceName = nameOfResource(resource);
    this.logger = runtime.logger.child({ resource: this.resourceName });
    this.indexes = new KeyIndexes(options.indexes ?? {});
    this.reflector = new Reflector(runtime, resource, options, {
      replace: (pages) => this.replace(pages),
      apply: (event) => this.apply(event),
      faultChanged: () => options.onFault?.(),
    });
  }

  /** Follows the resource until the signal aborts, and retries after any failure. */
  async run(signal: AbortSignal): Promise<void> {
    this.runtime.metrics.caches.add(this);
    await this.reflector.run(signal);
    this.runtime.metrics.caches.delete(this);
    this.listed = false;
  }

  /** Whether the first list is complete. Until then, an object that is not in the cache may still exist. */
  get synced(): boolean {
    return this.listed;
  }

  async whenSynced(signal?: AbortSignal): Promise<void> {
    if (!this.listed) await once(this.firstList, 'complete', { signal });
  }

  /** Why the cache cannot be used yet, for a readiness check. */
  obstacle(): string | undefined {
    if (this.listed) return undefined;
    return `${this.resourceName} are not listed yet${this.fault === undefined ? '' : `: ${this.fault}`}`;
  }

  /** Why the cache is falling behind, if it is. */
  get fault(): string | undefined {
    return this.reflector.fault?.message;
  }

  /** The HTTP status behind `fault`, if the API server refused the list or the watch. */
  get faultStatus(): number | undefined {
    return this.reflector.fault?.status;
  }

  /** How long ago the API server last confirmed the contents. */
  get ageMs(): number {
    return this.runtime.clock.nowMs() - this.reflector.confirmedMs;
  }

  get size(): number {
    return this.entries.size;
  }

  /** The key is what `keyOf` gives: `NAMESPACE/NAME`. */
  get(key: string): Cached | undefined {
    return this.entries.get(key)?.value;
  }

  keys(): IterableIterator<string> {
    return this.entries.keys();
  }

  *values(): IterableIterator<Cached> {
    for (const { value } of this.entries.values()) yield value;
  }

  keysBy(index: string, value: string): ReadonlySet<string> {
    return this.indexes.keysAt(index, value);
  }

  /**
   * Calls the listener after each change is applied. Unless the cache is `gradual`, all the changes of a list are
   * applied before the first call. Returns a function that unsubscribes.
   */
  onChange(listener: (change: Change<Cached>) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /**
   * Caches the server's answer to one of our writes before the watch reports that write, so that the next reconcile
   * does not repeat the write. Never pass the answer to a dry run.
   */
  remember(object: T): void {
    const { resourceVersion = '', namespace } = object.metadata;
    const { lastVersion } = this.reflector;
    if (lastVersion === undefined || !isNewer(resourceVersion, lastVersion)) return;
    const { labelSelector, fieldSelector, namespace: watched = '' } = this.options;
    const surelyWatched = !labelSelector && !fieldSelector && (watched === '' || watched === namespace);
    // The watch would never report the deletion of an object that it does not cover, so such an object is not added.
    if (surelyWatched || this.entries.has(keyOf(object.metadata))) this.apply({ type: 'MODIFIED', object });
  }

  /** Has `transform` called again, within a minute, for the objects that it has left out. */
  listAgain(): void {
    this.reflector.isListWanted = true;
  }

  private apply({ type, object }: WatchEvent<T>): void {
    const key = keyOf(object.metadata);
    const { resourceVersion = '' } = object.metadata;
    const current = this.entries.get(key);
    if (current && isNewer(current.version, resourceVersion)) return;
    if (current?.version === resourceVersion && type !== 'DELETED') return;
    const entry = type === 'DELETED' ? undefined : this.entryOf(object);
    if (current ?? entry) this.notifyListeners(this.put(key, entry));
  }

  private async replace(pages: AsyncIterable<Page<T>>): Promise<string> {
    const listed = new Map<string, Entry<Cached>>();
    let version = '';
    for await (const { items, resourceVersion } of pages) {
      version = resourceVersion;
      await forEachYielding(items, (object) => {
        const key = keyOf(object.metadata);
        const current = this.entries.get(key);
        const entry = current?.version === object.metadata.resourceVersion ? current : this.entryOf(object);
        if (entry) listed.set(key, entry);
      });
    }
    const gone = [...this.entries.keys()].filter((key) => !listed.has(key));
    const changed = gone.concat(
      [...listed.keys()].filter((key) => this.entries.get(key) !== listed.get(key)),
    );
    const putListed = (key: string): Change<Cached> => this.put(key, listed.get(key));
    if (this.options.gradual) {
      await forEachYielding(changed, (key) => this.notifyListeners(putListed(key)));
      this.listed = true;
    } else {
      const changes = changed.map(putListed);
      this.listed = true;
      for (const change of changes) this.notifyListeners(change);
    }
    this.options.onListed?.();
    this.firstList.emit('complete');
    return version;
  }

  private entryOf(object: T): Entry<Cached> | undefined {
    const { transform } = this.options;
    const version = object.metadata.resourceVersion ?? '';
    if (!transform) {
      const { managedFields, ...metadata } = object.metadata;
      return { version, value: { ...object, metadata } as Cached };
    }
    try {
      const value = transform(object);
      return value === undefined ? undefined : { version, value };
    } catch (err) {
      // A malformed object must neither stop the cache nor look deleted.
      const key = keyOf(object.metadata);
      this.logger.error({ err, key }, 'cannot read an object; keeping what was known of it');
      return this.entries.get(key);
    }
  }

  private put(key: string, entry: Entry<Cached> | undefined): Change<Cached> {
    const change = { key, before: this.get(key), after: entry?.value };
    this.indexes.update(key, change.before, change.after);
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
    return change;
  }

  private notifyListeners(change: Change<Cached>): void {
    for (const listener of this.listeners) {
      try {
        listener(change);
      } catch (err) {
        this.logger.error({ err, key: change.key }, 'a listener of the cache failed');
      }
    }
  }
}
