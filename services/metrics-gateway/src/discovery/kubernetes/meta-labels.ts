// Turns pods and EndpointSlices into candidates for targets, with the meta labels that Prometheus gives them.
import { isIP } from 'node:net';
import type { KubeObject, ObjectMeta } from '#libs/kube/resources';
import type { Label } from '../../exposition/sample.js';

interface Container {
  name: string;
  image?: string;
  ports?: { name?: string; containerPort: number; protocol?: string }[];
}

interface ContainerStatus {
  name: string;
  containerID?: string;
}

export interface Pod extends KubeObject {
  spec?: { nodeName?: string; containers?: Container[]; initContainers?: Container[] };
  status?: {
    podIP?: string;
    hostIP?: string;
    phase?: string;
    conditions?: { type: string; status: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Service extends KubeObject {
  spec?: { ipFamilies?: string[] };
}

interface Endpoint {
  addresses: string[];
  conditions?: { ready?: boolean; serving?: boolean; terminating?: boolean };
  hostname?: string;
  nodeName?: string;
  zone?: string;
  targetRef?: { kind?: string; namespace?: string; name?: string };
}

export interface EndpointSlice extends KubeObject {
  addressType: string;
  endpoints?: Endpoint[] | null;
  ports?: { name?: string; port?: number; protocol?: string; appProtocol?: string }[] | null;
}

/** What is kept of a pod. */
export interface PodInfo {
  readonly name: string;
  readonly namespace: string;
  readonly ip: string;
  readonly labels: readonly Label[];
  /** One for each declared port, and one without a port for each container that declares none. */
  readonly ports: readonly { readonly port: number | undefined; readonly labels: readonly Label[] }[];
}

export interface ServiceInfo {
  readonly labels: readonly Label[];
  readonly primaryFamily: string | undefined;
}

export interface SliceInfo extends Pick<EndpointSlice, 'addressType' | 'endpoints' | 'ports'> {
  readonly name: string;
  readonly namespace: string;
  readonly serviceName: string | undefined;
  readonly labels: readonly Label[];
}

/** This annotation is a second copy of the whole object. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

function meta(prefix: string, values: Record<string, string | number | boolean | undefined>): Label[] {
  return Object.entries(values).flatMap(([name, value]): Label[] =>
    value === undefined ? [] : [[`__meta_kubernetes_${prefix}${name}`, String(value)]],
  );
}

function objectLabels(role: string, { name, namespace, labels = {}, annotations = {} }: ObjectMeta): Label[] {
  const labelsOf = (kind: string, entries: Record<string, string>): Label[] =>
    Object.entries(entries)
      .filter(([key]) => key !== LAST_APPLIED)
      .flatMap(([key, value]) => {
        const safe = key.replace(/\W/g, '_');
        return meta(`${role}_`, { [`${kind}_${safe}`]: value, [`${kind}present_${safe}`]: true });
      });
  return [
    ...meta('', { namespace, [`${role}_name`]: name }),
    ...labelsOf('label', labels),
    ...labelsOf('annotation', annotations),
  ];
}

function portsOf(
  containers: Container[] | undefined,
  statuses: ContainerStatus[] | undefined,
  init: boolean,
): PodInfo['ports'] {
  return (containers ?? []).flatMap(({ name, image, ports = [] }): PodInfo['ports'] => {
    const id = statuses?.find((status) => status.name === name)?.containerID;
    const labels = meta('pod_container_', { name, image, id, init });
    if (ports.length === 0) return [{ port: undefined, labels }];
    return ports.map(({ name: portName, containerPort: port, protocol }) => ({
      port,
      labels: [...labels, ...meta('pod_container_port_', { name: portName, number: port, protocol })],
    }));
  });
}

export function podInfoOf({ metadata, spec = {}, status = {} }: Pod): PodInfo {
  const controller = metadata.ownerReferences?.find((owner) => owner.controller);
  const own = meta('pod_', {
    ip: status.podIP,
    ready: status.conditions?.find(({ type }) => type === 'Ready')?.status.toLowerCase() ?? 'unknown',
    phase: status.phase,
    node_name: spec.nodeName,
    host_ip: status.hostIP,
    uid: metadata.uid,
    controller_kind: controller?.kind,
    controller_name: controller?.name,
  });
  return {
    name: metadata.name ?? '',
    namespace: metadata.namespace ?? '',
    ip: status.podIP ?? '',
    labels: [...objectLabels('pod', metadata), ...own],
    ports: [
      ...portsOf(spec.containers, status.containerStatuses, false),
      ...portsOf(spec.initContainers, status.initContainerStatuses, true),
    ],
  };
}

export function serviceInfoOf({ metadata, spec }: Service): ServiceInfo {
  return { labels: objectLabels('service', metadata), primaryFamily: spec?.ipFamilies?.[0] };
}

export function sliceInfoOf({ metadata, addressType, endpoints, ports }: EndpointSlice): SliceInfo {
  return {
    name: metadata.name ?? '',
    namespace: metadata.namespace ?? '',
    serviceName: metadata.labels?.['kubernetes.io/service-name'],
    labels: [
      ...objectLabels('endpointslice', metadata),
      ...meta('endpointslice_', { address_type: addressType }),
    ],
    addressType,
    endpoints,
    ports,
  };
}

function addressLabel(host: string, port: number | undefined): Label {
  return ['__address__', `${isIP(host) === 6 ? `[${host}]` : host}${port === undefined ? '' : `:${port}`}`];
}

export function* candidatesOfPod({ ip, labels, ports }: PodInfo): Generator<Label[], void> {
  if (ip === '') return;
  for (const { port, labels: portLabels } of ports) yield [...labels, ...portLabels, addressLabel(ip, port)];
}

function endpointLabels({ conditions, hostname, nodeName, zone, targetRef }: Endpoint): Label[] {
  return [
    ...meta('endpointslice_endpoint_conditions_', { ...conditions }),
    ...meta('endpointslice_endpoint_', { hostname, node_name: nodeName, zone }),
    ...meta('endpointslice_address_target_', { kind: targetRef?.kind, name: targetRef?.name }),
  ];
}

/** Each address with each of the slice's ports, and then its pod's other ports. `pods` has an entry for each endpoint. */
export function* candidatesOfSlice(
  slice: SliceInfo,
  service: ServiceInfo | undefined,
  pods: readonly (PodInfo | undefined)[],
): Generator<Label[], void> {
  // Kubernetes keeps loopback out of a slice's IP addresses, but a name could lead the gateway to its own.
  if (slice.addressType === 'FQDN') return;
  // A dual-stack Service has a slice for each family, and both lead to the same pods.
  if ((service?.primaryFamily ?? slice.addressType) !== slice.addressType) return;
  const shared = [...slice.labels, ...(service?.labels ?? [])];
  const ports = slice.ports ?? [];
  for (const [index, endpoint] of (slice.endpoints ?? []).entries()) {
    const pod = pods[index];
    const labels = [...shared, ...(pod?.labels ?? [])];
    for (const { name, port, protocol, appProtocol } of ports) {
      const portLabels = [
        ...endpointLabels(endpoint),
        ...meta('endpointslice_', {
          port,
          port_name: name,
          port_protocol: protocol,
          port_app_protocol: appProtocol,
        }),
        ...(pod?.ports.find((declared) => port !== undefined && declared.port === port)?.labels ?? []),
      ];
      for (const address of endpoint.addresses) yield [...labels, ...portLabels, addressLabel(address, port)];
    }
    if (!pod?.ip || ports.length === 0) continue;
    for (const { port, labels: portLabels } of pod.ports) {
      if (port !== undefined && ports.every((served) => served.port !== port))
        yield [...labels, ...portLabels, addressLabel(pod.ip, port)];
    }
  }
}
