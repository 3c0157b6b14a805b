// Manifests as BCS's users write them. The names are spelled out, so that a slip in the service's own copy shows.
export const ENABLED = 'portpools.networkextension.bkbcs.tencent.com';
const PORTS = 'ports.portpools.networkextension.bkbcs.tencent.com';
export const GATE = 'readinessgate.portpools.networkextension.bkbcs.tencent.com';
export const KEEP = 'keepduration.portbinding.bkbcs.tencent.com';
export const ENTRIES = 'poolbindings.portpool.networkextension.bkbcs.tencent.com';
export const STATUS = 'status.portpools.networkextension.bkbcs.tencent.com';
export const BCS_FINALIZER = 'ingresscontroller.bkbcs.tencent.com';
export const API_VERSION = 'networkextension.bkbcs.tencent.com/v1';

export function aPod(
  metadata: object,
  ports: string,
  { annotations = {}, containerPorts = [{ containerPort: 8000 }] as object[] } = {},
) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { annotations: { [ENABLED]: 'true', [PORTS]: ports, ...annotations }, ...metadata },
    spec: { containers: [{ name: 'server', image: 'server', ports: containerPorts }] },
  };
}

export function aPortPool(metadata: object, ...items: object[]) {
  const poolItems = items.map((item) => ({
    itemName: 'item1',
    loadBalancerIDs: ['local:127.0.0.1'],
    ...item,
  }));
  return { apiVersion: API_VERSION, kind: 'PortPool', metadata, spec: { poolItems } };
}

export const entriesOf = (pod) => JSON.parse(pod.metadata.annotations[ENTRIES]);
export const portOf = (pod) => entriesOf(pod)[0].startPort as number;
