import { EventEmitter, once } from 'node:events';
import { Pacer } from '#libs/service/pacer';
import type { ListOptions, Page } from '../client/client.js';
import type { WatchEvent } from '../client/watch-events.js';
import { keyOf, type KubeObject, nameOfResource, type Resource } from '../resources.js';
import type { KubeRuntime } from '../runtime.js';
import { type Indexes, KeyIndexes } from './key-indexes.js';
import { Reflector } from './reflector.js';

export interface CacheOptions<T, Kept> extends Omit<ListOptions, 'signal'> {
  /** What to keep of an object; undefined keeps nothing. The default keeps all but `managedFields`. */
  readonly transform?: (object: T) => Kept | undefined;
  readonly indexes?: Indexes<Kept>;
  /**
   * For listeners too slow to hear of a whole list in one turn. A complete list is then shown object by object, with
   * pauses, as if by a watch, and the cache is synced after the last.
   */
  readonly gradual?: boolean;
}

export interface Change<Kept> {
  readonly key: string;
  /** Undefined if it is new. After a gap it may be another object of the same name: compare UIDs. */
  readonly before: Kept | undefined;
  /** Undefined if it is gone. */
  readonly after: Kept | undefined;
}

interface Entry<Kept> {
  readonly version: string;
  readonly kept: Kept;
}

const pacer = new Pacer();

/** Versions are decimal counters. One that is not cannot be compared, and is never taken to be newer. */
function isNewer(version: string, than: string): boolean {
  if (!/^\d+$/.test(version) || !/^\d+$/.test(than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}

/** The objects of one resource, kept current in memory. Treat what it gives as read-only. */
export class WatchCache<T extends KubeObject, Kept = T> {
  readonly resourceName: string;
  private listed = false;
  private readonly entries = new Map<string, Entry<Kept>>();
  private readonly indexes: KeyIndexes<Kept>;
  private readonly listeners = new Set<(change: Change<Kept>) => void>();
  private readonly firstList = new EventEmitter().setMaxListeners(0);
  private readonly reflector: Reflector<T>;

  constructor(
    private readonly runtime: KubeRuntime,
    resource: Resource<T>,
    private readonly options: CacheOptions<T, Kept> = {},
  ) {
    this.resourceName = nameOfResource(resource);
    this.indexes = new KeyIndexes(options.indexes ?? {});
    this.reflector = new Reflector(runtime, resource, options, {
      replace: (pages) => this.replace(pages),
      apply: (event) => this.apply(event),
    });
  }

  /** Follows the resource until the signal aborts, through any failure. */
  async run(signal: AbortSignal): Promise<void> {
    this.runtime.metrics.caches.add(this);
    await this.reflector.run(signal);
    this.runtime.metrics.caches.delete(this);
    this.listed = false;
  }

  /** Until the first list is complete, an absent object means nothing. */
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
    return this.reflector.fault;
  }

  /** How long ago the API server last confirmed the contents. */
  get ageMs(): number {
    return this.runtime.clock.nowMs() - this.reflector.confirmedMs;
  }

  get size(): number {
    return this.entries.size;
  }

  /** By `keyOf`: `NAMESPACE/NAME`. */
  get(key: string): Kept | undefined {
    return this.entries.get(key)?.kept;
  }

  keys(): IterableIterator<string> {
    return this.entries.keys();
  }

  *values(): IterableIterator<Kept> {
    for (const { kept } of this.entries.values()) yield kept;
  }

  keysBy(index: string, value: string): ReadonlySet<string> {
    return this.indexes.keysAt(index, value);
  }

  valuesBy(index: string, value: string): Kept[] {
    return [...this.keysBy(index, value)].map((key) => this.get(key) as Kept);
  }

  /** Hears of each change once the cache shows it; of a list's changes, once it shows them all. Gives the way to stop. */
  onChange(listener: (change: Change<Kept>) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Takes the answer to a write of ours ahead of the watch, so that the next pass does not write again. Not for dry runs. */
  remember(object: T): void {
    const { resourceVersion = '', namespace } = object.metadata;
    const { position } = this.reflector;
    if (position === undefined || !isNewer(resourceVersion, position)) return;
    const { labelSelector, fieldSelector, namespace: watched = '' } = this.options;
    const surelyWatched = !labelSelector && !fieldSelector && (watched === '' || watched === namespace);
    // An object outside the watch would never leave the cache.
    if (surelyWatched || this.entries.has(keyOf(object.metadata))) this.apply({ type: 'MODIFIED', object });
  }

  private apply({ type, object }: WatchEvent<T>): void {
    const key = keyOf(object.metadata);
    const { resourceVersion = '' } = object.metadata;
    const held = this.entries.get(key);
    if (
      held &&
      (isNewer(held.version, resourceVersion) || (held.version === resourceVersion && type !== 'DELETED'))
    )
      return;
    const entry = type === 'DELETED' ? undefined : this.entryOf(object);
    if (held ?? entry) this.announce(this.put(key, entry));
  }

  private async replace(pages: AsyncIterable<Page<T>>): Promise<void> {
    const listed = new Map<string, Entry<Kept>>();
    for await (const { items } of pages) {
      await pacer.each(items, (object) => {
        const key = keyOf(object.metadata);
        const held = this.entries.get(key);
        const entry = held?.version === object.metadata.resourceVersion ? held : this.entryOf(object);
        if (entry) listed.set(key, entry);
      });
    }
    const gone = [...this.entries.keys()].filter((key) => !listed.has(key));
    const changed = [
      ...gone,
      ...[...listed.keys()].filter((key) => this.entries.get(key) !== listed.get(key)),
    ];
    const show = (key: string): Change<Kept> => this.put(key, listed.get(key));
    if (this.options.gradual) {
      await pacer.each(changed, (key) => this.announce(show(key)));
      this.listed = true;
    } else {
      const changes = changed.map(show);
      this.listed = true;
      for (const change of changes) this.announce(change);
    }
    this.firstList.emit('complete');
  }

  private entryOf(object: T): Entry<Kept> | undefined {
    const { transform } = this.options;
    const version = object.metadata.resourceVersion ?? '';
    if (!transform) {
      const { managedFields, ...metadata } = object.metadata;
      return { version, kept: { ...object, metadata } as Kept };
    }
    try {
      const kept = transform(object);
      return kept === undefined ? undefined : { version, kept };
    } catch (err) {
      // One odd object must neither stop the cache nor look deleted.
      const key = keyOf(object.metadata);
      this.runtime.logger.error(
        { err, resource: this.resourceName, key },
        'cannot read an object; keeping what was known of it',
      );
      return this.entries.get(key);
    }
  }

  private put(key: string, entry: Entry<Kept> | undefined): Change<Kept> {
    const change = { key, before: this.get(key), after: entry?.kept };
    this.indexes.move(key, change.before, change.after);
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
    return change;
  }

  private announce(change: Change<Kept>): void {
    for (const listener of this.listeners) {
      try {
        listener(change);
      } catch (err) {
        this.runtime.logger.error(
          { err, resource: this.resourceName, key: change.key },
          'a listener of the cache failed',
        );
      }
    }
  }
}
