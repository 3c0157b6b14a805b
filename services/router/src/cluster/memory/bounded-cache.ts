import { EventEmitter } from 'node:events';
import {
  type CacheOptions,
  type Change,
  keyOf,
  type Kube,
  type KubeObject,
  type Resource,
  splitKey,
  WatchCache,
} from '#libs/kube';
import type { Budget, Holding } from './budget.js';

export interface BoundedOptions<T, Value> extends Omit<CacheOptions<T, Value>, 'transform' | 'onListed'> {
  readonly transform: (object: T) => Value | undefined;
  readonly bytesOf: (value: Value) => number;
  /** The little that is kept of a value for which there is no room. It must have the same entries in `indexes`. */
  readonly stubOf: (value: Value) => Value;
  readonly isNeeded: (value: Value, key: string) => boolean;
}

export interface Restorable extends Holding {
  /** Reads the object from the cluster again. Gives false if it has changed meanwhile, and is still a stub. */
  restore(signal: AbortSignal): Promise<boolean>;
}

/** One version of an object. */
class Held<T extends KubeObject, Value> implements Restorable {
  readonly key: string;
  readonly namespace: string;
  readonly createdMs: number;
  readonly version: string | undefined;
  readonly bytes: number;
  isWhole = true;

  constructor(
    private readonly cache: BoundedCache<T, Value>,
    { metadata }: T,
    public value: Value,
  ) {
    this.key = keyOf(metadata);
    this.namespace = metadata.namespace ?? '';
    this.createdMs = Date.parse(metadata.creationTimestamp ?? '');
    this.version = metadata.resourceVersion;
    this.bytes = cache.options.bytesOf(value);
  }

  isNeeded(): boolean {
    return this.cache.options.isNeeded(this.value, this.key);
  }

  drop(): void {
    const before = this.value;
    [this.value, this.isWhole] = [this.cache.options.stubOf(before), false];
    this.cache.announce(this, before);
  }

  restore(signal: AbortSignal): Promise<boolean> {
    return this.cache.restore(this.key, signal);
  }
}

/** A watch cache that keeps only stubs of the objects for which its budget has no room. */
export class BoundedCache<T extends KubeObject, Value> {
  readonly watch: WatchCache<T, Held<T, Value>>;
  /** What the budget counts. During a list it includes the objects that `watch` does not show yet. */
  private readonly counted = new Map<string, Held<T, Value>>();
  private readonly events = new EventEmitter<{ change: [Change<Value>] }>();

  constructor(
    private readonly kube: Kube,
    private readonly resource: Resource<T>,
    private readonly budget: Budget<Restorable>,
    readonly options: BoundedOptions<T, Value>,
  ) {
    const indexes = Object.entries(options.indexes ?? {}).map(
      ([name, valuesOf]) => [name, ({ value }: Held<T, Value>) => valuesOf(value)] as const,
    );
    this.watch = new WatchCache<T, Held<T, Value>>(kube, resource, {
      ...options,
      indexes: Object.fromEntries(indexes),
      gradual: true,
      transform: (object) => this.receive(object),
      // A list that failed halfway may have brought objects that have been deleted since.
      onListed: () => {
        for (const key of this.counted.keys()) this.count(key, this.watch.get(key));
      },
    });
    this.watch.onChange(({ key, before, after }) => {
      this.count(key, after);
      this.events.emit('change', { key, before: before?.value, after: after?.value });
    });
  }

  get synced(): boolean {
    return this.watch.synced;
  }

  get(key: string): Value | undefined {
    return this.watch.get(key)?.value;
  }

  isStub(key: string): boolean {
    return this.watch.get(key)?.isWhole === false;
  }

  /** Also reports a value that has become a stub, or whole again. */
  onChange(listener: (change: Change<Value>) => void): void {
    this.events.on('change', listener);
  }

  announce(held: Held<T, Value>, before: Value): void {
    const { key, value: after } = held;
    if (this.watch.get(key) === held) this.events.emit('change', { key, before, after });
  }

  async restore(key: string, signal: AbortSignal): Promise<boolean> {
    const { namespace, name } = splitKey(key);
    // The router may list these kinds, but has no right to get one.
    const query = { namespace, fieldSelector: `metadata.name=${name}`, signal };
    const [object] = await this.kube.client.list(this.resource, query);
    if (object) this.watch.remember(object);
    const [held, value] = [this.counted.get(key), object && this.options.transform(object)];
    if (!held || value === undefined || held.version !== object?.metadata.resourceVersion) return !held;
    const before = held.value;
    this.budget.update(held, () => ([held.value, held.isWhole] = [value, true]));
    this.announce(held, before);
    return true;
  }

  private receive(object: T): Held<T, Value> | undefined {
    const value = this.options.transform(object);
    if (value === undefined) return undefined;
    const held = new Held(this, object, value);
    // Each write of a stub's status would otherwise bring the whole object back for a moment.
    if (this.isStub(held.key)) held.drop();
    this.count(held.key, held);
    return held;
  }

  private count(key: string, held: Held<T, Value> | undefined): void {
    const before = this.counted.get(key);
    if (before === held) return;
    this.budget.delete(before);
    if (!held) return void this.counted.delete(key);
    this.counted.set(key, held);
    this.budget.add(held);
  }
}
