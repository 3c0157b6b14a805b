import { spansOf } from '#libs/addresses';
import { PROTOCOLS } from '../../pools/pool.js';
import type { LoadBalancerFacts, PortRange } from '../driver.js';
import type { ServiceName } from './id.js';
import { familyOf, portsFor, type Service } from './service-object.js';

export interface ServiceEvent {
  type?: string;
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
}

/** What is known of a Service of ours, which may not exist yet. */
export interface Observation {
  readonly service: Service | undefined;
  /** Why our last write of the Service failed. */
  readonly refusal: string | undefined;
  readonly events: readonly ServiceEvent[];
}

const MAX_EVENT_LENGTH = 500;
/** A busy API server may give a new Service these warnings. It repairs the cause itself, and no address depends on it. */
const REPAIR_NOTICES = new Set(['ClusterIPNotAllocated', 'PortNotAllocated']);

export function addressesIn(service: Service | undefined): Pick<LoadBalancerFacts, 'ips' | 'dnsName'> {
  const ingress = service?.status?.loadBalancer?.ingress ?? [];
  const dnsName = ingress.find(({ hostname }) => hostname)?.hostname;
  return { ips: ingress.flatMap(({ ip }) => (ip ? [ip] : [])), ...(dnsName && { dnsName }) };
}

export function hasAddress(service: Service): boolean {
  const { ips, dnsName } = addressesIn(service);
  return ips.length > 0 || dnsName !== undefined;
}

/** A controller reports each new try as a normal event, so the latest warning says more than the latest event. */
function mostTellingOf(events: readonly ServiceEvent[]): ServiceEvent | undefined {
  const timeOf = ({ lastTimestamp, eventTime }: ServiceEvent): number =>
    Date.parse(lastTimestamp ?? eventTime ?? '') || 0;
  const inOrder = events.toSorted((a, b) => timeOf(a) - timeOf(b));
  return inOrder.findLast(({ type }) => type === 'Warning') ?? inOrder.at(-1);
}

function obstacleIn({ service, refusal, events }: Observation): string | undefined {
  if (!service)
    return refusal === undefined
      ? 'The Service is being created.'
      : `The Service could not be created. ${refusal}`;
  if (service.metadata.deletionTimestamp !== undefined)
    return 'The Service is being deleted, and will be made again.';
  if (hasAddress(service)) return undefined;
  const event = mostTellingOf(events.filter(({ reason = '' }) => !REPAIR_NOTICES.has(reason)));
  if (!event)
    return 'The Service has no address yet, and no event. If this lasts, check that a controller serves its loadBalancerClass.';
  return `The Service has no address yet. ${event.reason ?? ''}: ${event.message?.slice(0, MAX_EVENT_LENGTH) ?? ''}`;
}

export function serviceFactsOf(
  { namespace, name }: ServiceName,
  ranges: readonly PortRange[],
  observation: Observation,
): LoadBalancerFacts {
  const { service, refusal } = observation;
  const obstacle = obstacleIn(observation);
  const present = new Set(service?.spec?.ports?.map((port) => port.name));
  const missing = service ? portsFor(ranges).filter((port) => !present.has(port.name)) : [];
  const withheld = PROTOCOLS.map((protocol) => ({
    protocol,
    ports: spansOf(missing.filter((port) => port.protocol === protocol).map(({ port }) => port)),
    reason: 'the Service does not have them yet.',
  }));
  return {
    name,
    providerId: `${namespace}/${name}`,
    region: '',
    type: 'Service',
    ...addressesIn(ranges.every(({ retired }) => retired) ? undefined : service),
    isDeletedWhenUnused: true,
    segments: 'listener-per-port',
    portSpace: 'separate',
    ...(service && { targetFamily: familyOf(service) }),
    ...(obstacle !== undefined && { unavailable: { TCP: obstacle, UDP: obstacle } }),
    ...(missing.length > 0 && { withheld }),
    ...(service &&
      refusal !== undefined && {
        caution: { ports: [1, 65_535], message: `The Service could not be updated. ${refusal}` },
      }),
  };
}
