import path from 'node:path';
import { loadAll } from 'js-yaml';
import { Agent, fetch } from 'undici';
import { scratchFolder } from '../cleanup.js';
import type { ControlPlane } from '../control-plane.js';
import { PROJECT_ROOT } from '../find-tool.js';
import { run } from '../processes.js';

export const CHART = path.join(PROJECT_ROOT, 'deploy/helm/fleetport');

/** The services, by their keys in the chart's values. */
export const SERVICES = {
  federationJoin: 'federation-join',
  portAllocator: 'port-allocator',
  policyDetector: 'policy-detector',
  metricsGateway: 'metrics-gateway',
};
export const COMPONENTS = { ...SERVICES, router: 'router' };

/** Values that enable one component and no other. */
export function alone(key: string, own: object = {}) {
  const others = Object.keys(COMPONENTS).map((other) => [other, { enabled: false }]);
  return { ...Object.fromEntries(others), [key]: { enabled: true, ...own } };
}

export const objectsIn = (text: string) => loadAll(text).filter(Boolean);

export const componentOf = ({ metadata }) => metadata.labels?.['app.kubernetes.io/component'];

/** Runs helm with none of the developer's configuration, and gives its output or throws its error. */
export async function helm(args: string[], { kubeconfig = '', input = '' } = {}) {
  const home = scratchFolder();
  const env = {
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
    KUBECACHEDIR: home,
    KUBECONFIG: kubeconfig || path.join(home, 'none'),
  };
  const { code, stdout, stderr } = await run('helm', args, { env, input, cwd: PROJECT_ROOT });
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

/** `helm template`, with no cluster. */
export async function render(values: object = {}, { release = 'fleetport', flags = [] } = {}) {
  const args = ['template', release, CHART, '--namespace=fleetport', '--values=-', ...flags];
  const objects = objectsIn(await helm(args, { input: JSON.stringify(values) }));
  const all = (kind: string) => objects.filter((object) => object.kind === kind);
  const one = (kind: string, name: string) => all(kind).find(({ metadata }) => metadata.name === name);
  const podOf = (name: string) => one('Deployment', `${release}-${name}`).spec.template.spec;
  return { objects, all, one, podOf };
}

/** A release on a real API server, in a namespace of its own that enforces a level of Pod Security. */
export async function releaseOn(
  plane: ControlPlane,
  name: string,
  { namespace = name, level = 'restricted', chart = CHART } = {},
) {
  const labels = { 'pod-security.kubernetes.io/enforce': level };
  await plane.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } });
  const call = (args: string[], values: object = {}) =>
    helm([...args, `--namespace=${namespace}`], {
      kubeconfig: plane.kubeconfig,
      input: JSON.stringify(values),
    });
  const deploy =
    (verb: string) =>
    (values?: object, ...flags: string[]) =>
      call([verb, name, chart, '--values=-', ...flags], values);
  const secret = async (secretName: string) => {
    const { data } = await plane.client.request<{ data: Record<string, string> }>({
      method: 'GET',
      path: `/api/v1/namespaces/${namespace}/secrets/${secretName}`,
    });
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
  };
  /** Gets a page of a component over TLS, with a token of the release unless `token` is false. */
  const page = async (component: string, url: string, { token = true } = {}) => {
    const fullname = name.includes('fleetport') ? name : `${name}-fleetport`;
    const ca = (await secret(`${fullname}-${component}-tls`))['ca.crt'];
    const dispatcher = new Agent({
      connect: { ca, servername: `${fullname}-${component}.${namespace}.svc` },
    });
    const authorization = token ? `Bearer ${(await secret(`${fullname}-tokens`))['reader.token']}` : '';
    try {
      const reply = await fetch(url, { dispatcher, headers: { authorization } });
      return { status: reply.status, text: await reply.text() };
    } finally {
      await dispatcher.destroy();
    }
  };
  return {
    page,
    install: deploy('install'),
    upgrade: deploy('upgrade'),
    uninstall: () => call(['uninstall', name]),
    objects: async () => objectsIn(await call(['get', 'manifest', name])),
    secret,
  };
}
