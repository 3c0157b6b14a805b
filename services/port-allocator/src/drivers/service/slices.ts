// Decides a Service's EndpointSlices. Each slot and protocol has a slice of its own, because a slice leads all of its
// ports to all of its endpoints.
import { isIP } from 'node:net';
import { sameJson } from '#libs/json';
import type { KubeObject } from '#libs/kube/resources';
import type { Listener, ListenerFailure, PortRange, Protocol, Wanted } from '../driver.js';
import { familyOf, portNameOf, type Service } from './service-object.js';
import type { Template } from './template.js';

export const SERVICE_LABEL = 'kubernetes.io/service-name';
const MANAGER_LABEL = 'endpointslice.kubernetes.io/managed-by';
const MANAGER = 'port-allocator.fleetport.io';
const HOLDER = 'fleetport.io/holder';
const DISCARD_PORT = 9;

export interface Endpoint {
  addresses: string[];
  conditions?: { ready?: boolean };
  nodeName?: string | undefined;
  targetRef?: { kind: string; namespace?: string | undefined; name?: string | undefined; uid: string };
}

export interface EndpointSlice extends KubeObject {
  addressType: string;
  endpoints?: Endpoint[] | null;
  ports?: { name: string; protocol: Protocol; port: number }[] | null;
}

type Slot = Pick<Listener, 'protocol' | 'port' | 'length'>;

export interface SliceWrite {
  readonly slot: Pick<Slot, 'protocol' | 'port'>;
  readonly slice: EndpointSlice;
  /** Undefined if the slice closes a freed slot. */
  readonly listener?: Listener;
}

export interface SlicePlan {
  readonly remove: SliceWrite[];
  readonly write: SliceWrite[];
  readonly failures: ListenerFailure[];
}

export function isOurSlice({ metadata }: EndpointSlice): boolean {
  return metadata.labels?.[MANAGER_LABEL] === MANAGER;
}

function portNamesOf({ protocol, port, length }: Slot): string[] {
  return Array.from({ length }, (_, i) => portNameOf(protocol, port + i));
}

function sliceFor(
  service: Service,
  slot: Slot,
  address: string,
  holder: string,
  portAt: (offset: number) => number,
): EndpointSlice {
  const { namespace, name = '', uid = '' } = service.metadata;
  return {
    metadata: {
      namespace,
      name: `${name}-${portNameOf(slot.protocol, slot.port)}`,
      labels: { [SERVICE_LABEL]: name, [MANAGER_LABEL]: MANAGER },
      annotations: { [HOLDER]: holder },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid }],
    },
    addressType: `IPv${familyOf(service)}`,
    endpoints: [{ addresses: [address], conditions: { ready: true } }],
    ports: portNamesOf(slot).map((portName, i) => ({
      name: portName,
      protocol: slot.protocol,
      port: portAt(i),
    })),
  };
}

/**
 * From Kubernetes 1.32, kube-proxy may leave a UDP flow going to its old pod for as long as the port has no endpoint. So
 * a freed UDP slot gets an endpoint that leads nowhere: a port of the Service's cluster IP that nothing serves.
 */
function closingSliceFor(service: Service, slot: Slot): EndpointSlice {
  return sliceFor(service, slot, service.spec?.clusterIP ?? '', '', () => DISCARD_PORT);
}

function essenceOf({ metadata, endpoints, ports }: EndpointSlice): unknown {
  const targets = endpoints?.map(({ addresses, conditions }) => [addresses, conditions?.ready]);
  return [metadata.annotations?.[HOLDER], metadata.ownerReferences?.[0]?.uid, targets, ports];
}

/** The slot that one of our slices is named after. */
function slotNamedBy({ metadata }: EndpointSlice): SliceWrite['slot'] {
  const [port, protocol] = (metadata.name ?? '').split('-').reverse();
  return { protocol: protocol === 'udp' ? 'UDP' : 'TCP', port: Number(port) };
}

function liveSlotAt({ protocol, port }: SliceWrite['slot'], ranges: readonly PortRange[]): Slot | undefined {
  const range = ranges.find(
    ({ retired, protocols, startPort, endPort, segmentLength }) =>
      !retired &&
      protocols.includes(protocol) &&
      port >= startPort &&
      port < endPort &&
      (port - startPort) % segmentLength === 0,
  );
  return range && { protocol, port, length: range.segmentLength };
}

export function planSlices(
  service: Service,
  template: Template,
  wanted: Wanted,
  slices: readonly EndpointSlice[],
): SlicePlan {
  const plan: SlicePlan = { remove: [], write: [], failures: [] };
  const asked = wanted.ports === 'all' ? undefined : new Set(wanted.ports);
  const ours = slices.filter((slice) => isOurSlice(slice) && (asked?.has(slotNamedBy(slice).port) ?? true));
  const unclaimed = new Map(ours.map((slice) => [slice.metadata.name, slice]));
  const foreign = slices.filter((slice) => !isOurSlice(slice) && slice.endpoints?.length);
  const servicePorts = new Set(service.spec?.ports?.map(({ name }) => name));
  const want = (write: SliceWrite): void => {
    const existing = unclaimed.get(write.slice.metadata.name);
    unclaimed.delete(write.slice.metadata.name);
    if (!existing || !sameJson(essenceOf(existing), essenceOf(write.slice))) plan.write.push(write);
  };
  const faultOf = (listener: Listener): string | undefined => {
    const names = portNamesOf(listener);
    const other = foreign.find(({ ports }) => ports?.some(({ name }) => names.includes(name)));
    if (other)
      return `The EndpointSlice ${other.metadata.name ?? ''}, which is not ours, leads this port elsewhere. Delete it.`;
    if (!names.every((name) => servicePorts.has(name)))
      return "The Service lacks this port. The pool's status says why.";
    if (isIP(listener.targetAddress) === familyOf(service)) return undefined;
    return `The Service forwards only to IPv${familyOf(service)} targets. Give the target such an address.`;
  };

  for (const listener of wanted.listeners) {
    const { protocol, port, targetAddress, targetPort, holder } = listener;
    const message = faultOf(listener);
    if (message !== undefined) plan.failures.push({ protocol, port, message });
    else
      want({
        slot: listener,
        listener,
        slice: sliceFor(service, listener, targetAddress, holder, (i) => targetPort + i),
      });
  }
  for (const slice of [...unclaimed.values()]) {
    const slot = slotNamedBy(slice);
    const live =
      slot.protocol === 'UDP' && !template.podTargets ? liveSlotAt(slot, wanted.ranges) : undefined;
    if (live) want({ slot, slice: closingSliceFor(service, live) });
    else plan.remove.push({ slot, slice });
  }
  return plan;
}
