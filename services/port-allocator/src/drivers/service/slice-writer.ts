import { inParallel } from '#libs/async';
import type { KubeClient } from '#libs/kube';
import { isKubeStatus } from '#libs/kube/client/errors';
import { ENDPOINT_SLICES, type KubeObject, PODS, splitKey } from '#libs/kube/resources';
import type { Listener, ListenerFailure, Wanted } from '../driver.js';
import type { ServiceName } from './id.js';
import type { Service } from './service-object.js';
import {
  type Endpoint,
  type EndpointSlice,
  isOurSlice,
  planSlices,
  SERVICE_LABEL,
  type SliceWrite,
} from './slices.js';
import type { Template } from './template.js';

const CONCURRENCY = 8;
const NOT_A_POD = 'This provider forwards only to pods that got their ports at admission. Use another pool.';

interface Pod extends KubeObject {
  spec?: { nodeName?: string };
}

/** Writes one Service's EndpointSlices. It remembers them between full passes, so that a binding needs no list. */
export class SliceWriter {
  private known: Map<string | undefined, EndpointSlice> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly name: ServiceName,
  ) {}

  /** `hasBound` says whether a port now leads to a new target. */
  async sync(
    service: Service,
    template: Template,
    wanted: Wanted,
    signal: AbortSignal,
  ): Promise<{ failures: ListenerFailure[]; hasBound: boolean }> {
    const known = (wanted.ports === 'all' ? undefined : this.known) ?? (await this.list(signal));
    // After any failure the next pass lists again, since what we remember may be wrong.
    this.known = undefined;
    const { remove, write, failures } = planSlices(service, template, wanted, [...known.values()]);
    await inParallel(remove, CONCURRENCY, async ({ slice }) => {
      await this.delete(slice, signal);
      known.delete(slice.metadata.name);
    });
    await inParallel(write, CONCURRENCY, async (one) => {
      const { slot, slice } = one;
      const existing = known.get(slice.metadata.name);
      const result = await this.write(one, existing, template, signal);
      if (typeof result !== 'string') return void known.set(slice.metadata.name, result);
      failures.push({ protocol: slot.protocol, port: slot.port, message: result });
      // The slot must not go on leading to its last target.
      if (existing && isOurSlice(existing)) await this.delete(existing, signal);
    });
    if (failures.length === 0) this.known = known;
    return { failures, hasBound: write.some(({ listener }) => listener) };
  }

  async removeAll(signal: AbortSignal): Promise<void> {
    this.known = undefined;
    const ours = [...(await this.list(signal)).values()].filter(isOurSlice);
    await inParallel(ours, CONCURRENCY, (slice) => this.delete(slice, signal));
  }

  private async list(signal: AbortSignal): Promise<Map<string | undefined, EndpointSlice>> {
    const { namespace, name } = this.name;
    const slices = await this.client.list<EndpointSlice>(ENDPOINT_SLICES, {
      namespace,
      labelSelector: `${SERVICE_LABEL}=${name}`,
      signal,
    });
    return new Map(slices.map((slice) => [slice.metadata.name, withoutManagedFields(slice)]));
  }

  private async delete({ metadata }: EndpointSlice, signal: AbortSignal): Promise<void> {
    await this.client.delete(ENDPOINT_SLICES, metadata, { preconditions: { uid: metadata.uid }, signal });
  }

  /** Gives the stored slice, or why the slice cannot be stored. */
  private async write(
    { slice, listener }: SliceWrite,
    existing: EndpointSlice | undefined,
    template: Template,
    signal: AbortSignal,
  ): Promise<EndpointSlice | string> {
    const pod = listener && (await this.podOf(listener, signal));
    if (listener && !pod && template.needsPods) return NOT_A_POD;
    const resourceVersion = existing && isOurSlice(existing) ? existing.metadata.resourceVersion : undefined;
    const endpoints = slice.endpoints?.map((endpoint) => ({ ...endpoint, ...pod }));
    const object = { ...slice, metadata: { ...slice.metadata, resourceVersion }, endpoints };
    try {
      const verb = resourceVersion === undefined ? 'create' : 'replace';
      return withoutManagedFields(
        await this.client[verb]<EndpointSlice>(ENDPOINT_SLICES, object, { signal }),
      );
    } catch (error) {
      const isAboutThisSlice =
        isKubeStatus(error, 422) || (isKubeStatus(error, 409) && resourceVersion === undefined);
      if (isAboutThisSlice && error instanceof Error) return error.message;
      throw error;
    }
  }

  /** The providers that forward straight to pods find a pod by `targetRef`, and MetalLB finds its node by `nodeName`. */
  private async podOf(
    { binding = '', holder }: Listener,
    signal: AbortSignal,
  ): Promise<Omit<Endpoint, 'addresses'> | undefined> {
    const name = splitKey(binding);
    const pod = await this.client.get<Pod>(PODS, name, { signal });
    if (pod?.metadata.uid !== holder) return undefined;
    return { nodeName: pod.spec?.nodeName, targetRef: { kind: 'Pod', ...name, uid: holder } };
  }
}

function withoutManagedFields(slice: EndpointSlice): EndpointSlice {
  return { ...slice, metadata: { ...slice.metadata, managedFields: undefined } };
}
