// Fleetport's own settings of a PortPool. They are annotations, because BCS's CRD would drop a field that it does not know.
export const ALLOWED_NAMESPACES = 'fleetport.io/allowed-namespaces';
export const EXCLUDED_PORTS = 'fleetport.io/excluded-ports';
export const NAMESPACE_QUOTAS = 'fleetport.io/namespace-quotas';
export const PROXY_PROTOCOL = 'fleetport.io/proxy-protocol';
export const FORCE_REMOVAL = 'fleetport.io/force-removal';
export const SERVICE_TEMPLATE = 'fleetport.io/service-template';
export const GROWTH = 'fleetport.io/growth';

export const POOL_ANNOTATIONS = [
  ALLOWED_NAMESPACES,
  EXCLUDED_PORTS,
  NAMESPACE_QUOTAS,
  PROXY_PROTOCOL,
  FORCE_REMOVAL,
  SERVICE_TEMPLATE,
  GROWTH,
];
