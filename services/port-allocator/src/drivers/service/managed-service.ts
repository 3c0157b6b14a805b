import { pause } from '#libs/async';
import type { Kube } from '#libs/kube';
import { KubeError } from '#libs/kube/client/errors';
import { EVENTS, type KubeObject, SERVICES } from '#libs/kube/resources';
import { backoffDelayMs, DRIVER_BACKOFF } from '#libs/retry';
import type { Description, ListenerFailure, PortRange, Wanted } from '../driver.js';
import { hasAddress, type ServiceEvent, serviceFactsOf } from './facts.js';
import type { ServiceName } from './id.js';
import { desiredService, isOurService, portsFor, type Service } from './service-object.js';
import { SliceWriter } from './slice-writer.js';
import { portsFaultOf, type TemplateChoice } from './template.js';

/** kube-proxy confirms nothing, and by default applies changes once a second. */
const KUBE_PROXY_DELAY_MS = 1000;
const NOT_OURS = 'A Service of this name exists, and Fleetport did not make it. Choose another name.';

/** One Service of ours, for one term as leader. */
export class ManagedService {
  private readonly slices: SliceWriter;
  private refusal: string | undefined;
  private removal: Promise<void> | undefined;
  private lookups = 0;
  private isLookupPlanned = false;

  constructor(
    private readonly kube: Kube,
    private readonly name: ServiceName,
    private readonly describeAgain: () => void,
  ) {
    this.slices = new SliceWriter(kube.client, name);
  }

  /** A Service that is missing or has no address still has facts, because only a load balancer with facts is synced. */
  async describe(ranges: readonly PortRange[], signal: AbortSignal): Promise<Description> {
    // A pool that is deleted and made again must not be given the address of a Service that is about to go.
    await this.removal?.catch(() => undefined);
    const service = await this.read(signal);
    if (service && !isOurService(service)) return { problem: NOT_OURS };
    const events = service && !hasAddress(service) ? await this.readEvents(service, signal) : [];
    return { facts: serviceFactsOf(this.name, ranges, { service, events, refusal: this.refusal }) };
  }

  async sync(wanted: Wanted, choice: TemplateChoice, signal: AbortSignal): Promise<ListenerFailure[]> {
    const existing = await this.read(signal);
    if (existing && !isOurService(existing)) throw new Error(NOT_OURS);
    const isBeingDeleted = existing?.metadata.deletionTimestamp !== undefined;
    if (existing && wanted.ports === 'all') await this.endRetiredFlows(existing, wanted, choice, signal);
    const service =
      existing && (wanted.ports !== 'all' || isBeingDeleted || choice.mayBeLost)
        ? existing
        : await this.write(existing, wanted.ranges, choice, signal);
    const failAll = (failure: Pick<ListenerFailure, 'message' | 'isPending'>): ListenerFailure[] =>
      wanted.listeners.map(({ protocol, port }) => ({ protocol, port, ...failure }));
    if (!service) {
      const message = `The Service could not be created. ${this.refusal ?? ''}`;
      // Both ways bring another try, but throwing would leave the bindings ready.
      if (wanted.listeners.length === 0) throw new Error(message);
      return failAll({ message });
    }
    const { failures, hasBound } = await this.slices.sync(service, choice.template, wanted, signal);
    if (hasBound) await this.kube.clock.sleep(KUBE_PROXY_DELAY_MS, signal);
    if (hasAddress(service) && !isBeingDeleted) return failures;
    // The watch asks for a full pass when the Service goes, and when its address appears.
    const message = isBeingDeleted ? 'The Service is being deleted.' : 'The Service has no address yet.';
    return [...failAll({ message, isPending: true }), ...failures];
  }

  remove(signal: AbortSignal): Promise<void> {
    return (this.removal = this.delete(signal));
  }

  /** kube-proxy forgets a port that has left the Service, but not its UDP flows. So those are ended while it is there. */
  private async endRetiredFlows(
    service: Service,
    wanted: Wanted,
    { template }: TemplateChoice,
    signal: AbortSignal,
  ): Promise<void> {
    if (
      template.podTargets ||
      !wanted.ranges.some(({ retired, protocols }) => retired && protocols.includes('UDP'))
    )
      return;
    const ranges = wanted.ranges.map((range) => ({ ...range, retired: false }));
    await this.slices.sync(service, template, { ...wanted, ranges }, signal);
    await this.kube.clock.sleep(3 * KUBE_PROXY_DELAY_MS, signal);
  }

  private read(signal: AbortSignal): Promise<Service | undefined> {
    return this.kube.client.get<Service>(SERVICES, this.name, { signal });
  }

  /** No watch covers events, so they are read again after a while. */
  private readEvents({ metadata }: Service, signal: AbortSignal): Promise<ServiceEvent[]> {
    const { clock, client } = this.kube;
    if (!this.isLookupPlanned) {
      this.isLookupPlanned = true;
      void pause(clock, backoffDelayMs(DRIVER_BACKOFF, this.lookups++), signal).then((elapsed) => {
        this.isLookupPlanned = false;
        if (elapsed) this.describeAgain();
      });
    }
    const fieldSelector = `involvedObject.uid=${metadata.uid ?? ''}`;
    return client.list<ServiceEvent & KubeObject>(EVENTS, {
      namespace: metadata.namespace,
      fieldSelector,
      signal,
    });
  }

  /** If an update is refused, the Service goes on serving as it is. */
  private async write(
    existing: Service | undefined,
    ranges: readonly PortRange[],
    { template, conflict }: TemplateChoice,
    signal: AbortSignal,
  ): Promise<Service | undefined> {
    const { client } = this.kube;
    const fault = conflict ?? portsFaultOf(portsFor(ranges), template);
    if (fault !== undefined) return this.refuse(fault, existing);
    const desired = desiredService(this.name, ranges, template, existing);
    try {
      const service = await (existing
        ? client.update(SERVICES, existing, desired, { signal })
        : client.create(SERVICES, desired, { signal }));
      this.setRefusal(undefined);
      return service;
    } catch (error) {
      if (!(error instanceof KubeError) || error.kubeStatus === 409) throw error;
      return this.refuse(error.message, existing);
    }
  }

  private refuse(refusal: string, existing: Service | undefined): Service | undefined {
    this.setRefusal(refusal);
    return existing;
  }

  private setRefusal(refusal: string | undefined): void {
    if (refusal === this.refusal) return;
    this.refusal = refusal;
    this.describeAgain();
  }

  private async delete(signal: AbortSignal): Promise<void> {
    const service = await this.read(signal);
    if (service && !isOurService(service)) return;
    await this.slices.removeAll(signal);
    if (service)
      await this.kube.client.delete(SERVICES, this.name, {
        preconditions: { uid: service.metadata.uid },
        signal,
      });
  }
}
