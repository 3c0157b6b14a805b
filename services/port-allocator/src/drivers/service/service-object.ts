// The Service that a load balancer's ranges and template call for.
import type { KubeObject } from '#libs/kube/resources';
import type { PortRange, Protocol } from '../driver.js';
import type { ServiceName } from './id.js';
import type { Template } from './template.js';

/** Marks a Service as ours. Its value is the Service's name, so that a copy under another name is not ours. */
export const OWNER_LABEL = 'fleetport.io/load-balancer';
/** List the keys that came from the template, so that a key which leaves the template is removed, and no other key. */
const TEMPLATE_KEYS = {
  annotations: 'fleetport.io/template-annotations',
  labels: 'fleetport.io/template-labels',
};

export interface ServicePort {
  name: string;
  protocol: Protocol;
  port: number;
  targetPort?: number | string;
  nodePort?: number;
}

export interface Service extends KubeObject {
  spec?: {
    type?: string;
    ports?: ServicePort[];
    selector?: Record<string, string>;
    clusterIP?: string;
    ipFamilies?: string[];
    loadBalancerClass?: string;
    loadBalancerSourceRanges?: readonly string[];
    externalTrafficPolicy?: string;
    allocateLoadBalancerNodePorts?: boolean;
  };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

export function isOurService({ metadata }: Service): boolean {
  return metadata.labels?.[OWNER_LABEL] === metadata.name;
}

export function familyOf({ spec }: Service): 4 | 6 {
  return spec?.ipFamilies?.[0] === 'IPv6' ? 6 : 4;
}

export function portNameOf(protocol: Protocol, port: number): string {
  return `${protocol.toLowerCase()}-${port}`;
}

/** Every port of every slot, held or not, so that a binding never changes the Service. */
export function portsFor(ranges: readonly PortRange[]): ServicePort[] {
  return ranges
    .filter(({ retired }) => !retired)
    .flatMap(({ startPort, endPort, protocols }) =>
      protocols.flatMap((protocol) =>
        Array.from({ length: endPort - startPort }, (_, i) => ({
          name: portNameOf(protocol, startPort + i),
          protocol,
          port: startPort + i,
        })),
      ),
    );
}

/** The Service as it should be. What others have added to the existing Service, such as node ports, stays. */
export function desiredService(
  name: ServiceName,
  ranges: readonly PortRange[],
  template: Template,
  existing: Service = { metadata: name },
): Service {
  const { metadata, spec = {} } = existing;
  const withTemplate = (field: 'annotations' | 'labels'): Record<string, string> => {
    const earlier = metadata.annotations?.[TEMPLATE_KEYS[field]]?.split(',') ?? [];
    const others = Object.entries(metadata[field] ?? {}).filter(([key]) => !earlier.includes(key));
    return { ...Object.fromEntries(others), ...template[field] };
  };
  const existingPorts = new Map(spec.ports?.map((port) => [port.name, port]));
  // With a number as `targetPort`, Alibaba's controller would send each port to the pods of all the slices.
  const ports = portsFor(ranges).map((port) => ({
    ...existingPorts.get(port.name),
    ...port,
    targetPort: template.numbersTargetPorts ? port.port : port.name,
  }));
  return {
    ...existing,
    metadata: {
      ...metadata,
      labels: { ...withTemplate('labels'), [OWNER_LABEL]: name.name },
      annotations: {
        ...withTemplate('annotations'),
        [TEMPLATE_KEYS.annotations]: Object.keys(template.annotations ?? {}).join(),
        [TEMPLATE_KEYS.labels]: Object.keys(template.labels ?? {}).join(),
      },
    },
    spec: {
      ...spec,
      type: 'LoadBalancer',
      selector: undefined,
      ports,
      ipFamilies: template.ipFamily ? [template.ipFamily] : spec.ipFamilies,
      loadBalancerClass: template.loadBalancerClass ?? spec.loadBalancerClass,
      loadBalancerSourceRanges: template.sourceRanges,
      externalTrafficPolicy: template.externalTrafficPolicy,
      allocateLoadBalancerNodePorts: template.allocateNodePorts,
    },
  };
}
