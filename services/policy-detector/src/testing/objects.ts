export const DEPLOYMENTS = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const SECRETS = { apiVersion: 'v1', kind: 'Secret' };

/** A ClusterPropagationPolicy or, given a namespace, a PropagationPolicy. Other options go into its spec. */
export function policy(
  name,
  clusterNames,
  { namespace, strategy, selectors = [DEPLOYMENTS], ...spec }: Record<string, unknown> = {},
) {
  return {
    apiVersion: 'policy.karmada.io/v1alpha1',
    kind: namespace ? 'PropagationPolicy' : 'ClusterPropagationPolicy',
    metadata: {
      name,
      ...(namespace && { namespace }),
      labels: strategy ? { 'effect-strategy': strategy } : {},
    },
    spec: { resourceSelectors: selectors, placement: { clusterAffinity: { clusterNames } }, ...spec },
  };
}

export function deployment(
  name,
  { namespace = 'shop', labels = {}, annotations = {}, replicas = 1, secret = '', pod = {} } = {},
) {
  const container = {
    name: 'app',
    image: 'app:1',
    ...(secret && { envFrom: [{ secretRef: { name: secret } }] }),
  };
  return {
    ...DEPLOYMENTS,
    metadata: { namespace, name, labels, annotations },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: { containers: [container], ...pod } },
    },
  };
}

export function secret(name, { namespace = 'shop', labels = {}, value = 'first' } = {}) {
  return { ...SECRETS, metadata: { namespace, name, labels }, stringData: { password: value } };
}

export const manifestsOf = (...objects) => JSON.stringify(objects.flat());
