export const INGRESSES = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'Ingress',
  plural: 'ingresses',
  namespaced: true,
};

export const backend = (name, port: object = { number: 80 }) => ({ service: { name, port } });
/** Each path is `TYPE PATH SERVICE`. */
export const rule = (host, ...paths) => ({
  host,
  http: {
    paths: paths
      .map((line) => line.split(' '))
      .map(([pathType, path, service]) => ({ pathType, path, backend: backend(service) })),
  },
});
export const anIngress = (name, spec, metadata = {}) => ({
  apiVersion: INGRESSES.apiVersion,
  kind: 'Ingress',
  metadata: { namespace: 'default', name, ...metadata },
  spec: { ingressClassName: 'fleetport', ...spec },
});
