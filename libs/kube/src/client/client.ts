import { mergePatchBetween } from '../patches.js';
import type { KubeObject, ObjectName, Resource } from '../resources.js';
import { unlessNotFound } from './errors.js';
import { collectionPath, objectPath } from './paths.js';
import { isTooLarge, type KubeRequest, type Transport } from './transport.js';
import { type WatchEvent, watchEvents } from './watch-events.js';

const PAGE_SIZE = 500;
const MERGE_PATCH = 'application/merge-patch+json';
const STRATEGIC_MERGE_PATCH = 'application/strategic-merge-patch+json';
const APPLY_PATCH = 'application/apply-patch+yaml';

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
}

export interface ListOptions extends CallOptions {
  /** If no namespace is given, the list covers all namespaces. */
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  /** Asks the server for only each object's `metadata`, which is far less to parse. */
  readonly metadataOnly?: boolean;
  readonly pageSize?: number;
}

export interface WriteOptions extends CallOptions {
  readonly dryRun?: boolean | undefined;
  /** Such as `status`. */
  readonly subresource?: string;
  /** The default is the program's name. */
  readonly fieldManager?: string;
  /** By default the server drops unknown fields and warns. `Strict` refuses them, and `Ignore` skips the check. */
  readonly fieldValidation?: 'Strict' | 'Ignore';
}

export interface DeleteOptions extends CallOptions {
  readonly dryRun?: boolean | undefined;
  /** The call fails with 409 if the stored object has another UID or version. */
  readonly preconditions?: {
    readonly uid?: string | undefined;
    readonly resourceVersion?: string | undefined;
  };
  readonly gracePeriodSeconds?: number;
}

export interface Page<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

interface ListReply<T> {
  readonly items: T[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

function typeOf({ apiVersion, kind }: Resource): Pick<KubeObject, 'apiVersion' | 'kind'> {
  return { apiVersion, kind };
}

/** The request for a list or, if the query says so, for a watch. */
function listRequest(resource: Resource, options: ListOptions, query: KubeRequest['query']): KubeRequest {
  const { namespace, labelSelector, fieldSelector, metadataOnly, signal } = options;
  const partialKind = query?.watch ? 'PartialObjectMetadata' : 'PartialObjectMetadataList';
  return {
    method: 'GET',
    path: collectionPath(resource, namespace),
    query: { labelSelector, fieldSelector, ...query },
    accept: metadataOnly
      ? `application/json;as=${partialKind};g=meta.k8s.io;v=v1,application/json`
      : undefined,
    signal,
  };
}

/** A refusal is thrown as a KubeError. Only a 401 or a 429 is retried here; the control loop retries other failures. */
export class KubeClient {
  constructor(private readonly transport: Transport) {}

  /** Sends a request that the other methods do not cover. */
  async request<Reply>(request: KubeRequest): Promise<Reply> {
    return (await this.transport.json(request)) as Reply;
  }

  /** Reads from the API server, not from a cache. Undefined if there is no such object. */
  async get<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    { signal }: CallOptions = {},
  ): Promise<T | undefined> {
    return this.request<T>({ method: 'GET', path: objectPath(resource, name), signal }).catch(unlessNotFound);
  }

  /**
   * The pages of one consistent list. A page fails with 410 if the server has since dropped the list's version.
   * The server counts a page in objects, which may have a megabyte each, so a page that is too large is asked for again.
   */
  async *pages<T extends KubeObject>(resource: Resource<T>, options?: ListOptions): AsyncGenerator<Page<T>> {
    let token: string | undefined;
    const pageSize = options?.pageSize ?? PAGE_SIZE;
    for (let limit = pageSize; ;) {
      let reply: ListReply<T>;
      try {
        reply = await this.request(listRequest(resource, options ?? {}, { limit, continue: token }));
      } catch (error) {
        if (limit === 1 || !isTooLarge(error)) throw error;
        limit = Math.ceil(limit / 4);
        continue;
      }
      const { items, metadata } = reply;
      // The items of a built-in kind's list come without `apiVersion` and `kind`.
      for (const item of items ?? []) Object.assign(item, typeOf(resource));
      yield { items: items ?? [], resourceVersion: metadata.resourceVersion };
      token = metadata.continue;
      if (!token) return;
      limit = Math.min(pageSize, Math.ceil(limit * 1.25));
    }
  }

  async list<T extends KubeObject>(resource: Resource<T>, options?: ListOptions): Promise<T[]> {
    const pages: T[][] = [];
    for await (const { items } of this.pages(resource, options)) pages.push(items);
    return pages.flat();
  }

  /** The changes after a version, until the server ends the watch. Use a WatchCache to keep following a resource. */
  async *watch<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions & { readonly resourceVersion: string; readonly timeoutSeconds: number },
  ): AsyncGenerator<WatchEvent<T>> {
    const { resourceVersion, timeoutSeconds } = options;
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const request = listRequest(resource, options, query);
    for await (const event of watchEvents<T>(await this.transport.stream(request), request.path)) {
      Object.assign(event.object, typeOf(resource));
      yield event;
    }
  }

  async create<T extends KubeObject>(resource: Resource<T>, object: T, options?: WriteOptions): Promise<T> {
    const path = collectionPath(resource, object.metadata.namespace);
    return this.write({ method: 'POST', path, body: { ...typeOf(resource), ...object } }, options);
  }

  /** Fails with 409 if the object has changed since its `resourceVersion`. */
  async replace<T extends KubeObject>(resource: Resource<T>, object: T, options?: WriteOptions): Promise<T> {
    const path = objectPath(resource, object.metadata, options?.subresource);
    return this.write({ method: 'PUT', path, body: { ...typeOf(resource), ...object } }, options);
  }

  /** A `null` removes a field. Put `metadata.resourceVersion` or `metadata.uid` in the patch to make it conditional. */
  async mergePatch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    patch: object,
    options?: WriteOptions,
  ): Promise<T> {
    const path = objectPath(resource, name, options?.subresource);
    return this.write({ method: 'PATCH', path, body: patch, contentType: MERGE_PATCH }, options);
  }

  /** Works on built-in kinds only. The server merges lists, such as a pod's conditions, by their keys. */
  async strategicMergePatch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    patch: object,
    options?: WriteOptions,
  ): Promise<T> {
    const path = objectPath(resource, name, options?.subresource);
    return this.write({ method: 'PATCH', path, body: patch, contentType: STRATEGIC_MERGE_PATCH }, options);
  }

  /**
   * Writes the difference between two states of an object, and nothing if there is none. Fields that neither state has
   * are left alone, so `before` may be a trimmed copy. Fails with 409 if the object has changed since `before`.
   */
  async update<T extends KubeObject>(
    resource: Resource<T>,
    before: T,
    after: T,
    options?: WriteOptions,
  ): Promise<T> {
    const patch = mergePatchBetween(before, after);
    if (!patch) return before;
    const { resourceVersion } = before.metadata;
    const metadata = { ...(patch.metadata as object | undefined), resourceVersion };
    return this.mergePatch(resource, before.metadata, { ...patch, metadata }, options);
  }

  /** Server-side apply: creates or updates, and takes over the fields that `object` sets. */
  async apply<T extends KubeObject>(resource: Resource<T>, object: T, options?: WriteOptions): Promise<T> {
    const path = objectPath(resource, object.metadata, options?.subresource);
    const body = { ...typeOf(resource), ...object };
    const query = { force: true, fieldManager: options?.fieldManager ?? 'fleetport' };
    return this.write({ method: 'PATCH', path, body, contentType: APPLY_PATCH, query }, options);
  }

  /** Resolves to false if there was no such object. */
  async delete(resource: Resource, name: ObjectName, options: DeleteOptions = {}): Promise<boolean> {
    const { signal, dryRun, ...rest } = options;
    const path = objectPath(resource, name);
    const body = { propagationPolicy: 'Background', ...rest, dryRun: dryRun ? ['All'] : undefined };
    return (await this.request({ method: 'DELETE', path, body, signal }).catch(unlessNotFound)) !== undefined;
  }

  private write<T>(request: KubeRequest, options: WriteOptions = {}): Promise<T> {
    const { dryRun, fieldManager, fieldValidation, signal } = options;
    const query = { dryRun: dryRun ? 'All' : undefined, fieldManager, fieldValidation, ...request.query };
    return this.request({ ...request, query, signal });
  }
}
