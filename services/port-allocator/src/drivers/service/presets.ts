// What each provider needs and allows. docs/service-driver.md gives the sources of these limits.
import type { ServiceTemplate } from '../../pools/pool.js';

export interface Preset extends Omit<ServiceTemplate, 'preset'> {
  /** The provider checks a node's health for the whole Service, so `Local` would drop the traffic of most ports. */
  readonly needsClusterPolicy?: true;
  /** The provider ignores an endpoint that is not a pod. */
  readonly needsPods?: true;
  /** The provider would look for a named `targetPort` among the pod's own ports. */
  readonly numbersTargetPorts?: true;
  readonly requiredAnnotation?: string;
}

const AWS = 'service.beta.kubernetes.io/aws-load-balancer';
const ALIBABA = 'service.beta.kubernetes.io/alibaba-cloud-loadbalancer';

export const PRESETS: ReadonlyMap<string, Preset> = new Map<string, Preset>([
  [
    'gke',
    {
      loadBalancerClass: 'networking.gke.io/l4-regional-external',
      allocateNodePorts: false,
      maxPorts: 100,
      mixedProtocols: false,
      needsClusterPolicy: true,
    },
  ],
  ['aks', { maxPorts: 300, needsClusterPolicy: true }],
  [
    'eks',
    {
      loadBalancerClass: 'service.k8s.aws/nlb',
      annotations: {
        [`${AWS}-scheme`]: 'internet-facing',
        [`${AWS}-nlb-target-type`]: 'ip',
        // A port's only pod is in one zone, but clients arrive in every zone.
        [`${AWS}-attributes`]: 'load_balancing.cross_zone.enabled=true',
        [`${AWS}-target-group-attributes`]:
          'deregistration_delay.timeout_seconds=0,deregistration_delay.connection_termination.enabled=true',
      },
      allocateNodePorts: false,
      maxPorts: 50,
      mixedProtocols: false,
      podTargets: true,
      needsPods: true,
      numbersTargetPorts: true,
    },
  ],
  [
    'ack',
    {
      loadBalancerClass: 'alibabacloud.com/nlb',
      annotations: {
        'service.beta.kubernetes.io/backend-type': 'eni',
        [`${ALIBABA}-connection-drain`]: 'on',
        [`${ALIBABA}-connection-drain-timeout`]: '10',
      },
      allocateNodePorts: false,
      maxPorts: 50,
      podTargets: true,
      requiredAnnotation: `${ALIBABA}-zone-maps`,
    },
  ],
  ['metallb', { allocateNodePorts: false, needsClusterPolicy: true }],
]);
