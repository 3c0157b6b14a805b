import path from 'node:path';
import { connectPorts } from '#libs/contracts/ports';
import { PODS } from '#libs/kube/resources';
import { readManifests } from '#libs/manifests';
import { onCleanUp } from '#test/cleanup';
import { startControlPlane, writeKubeconfig } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { startLink } from '#test/tcp-link';
import { waitFor } from '#test/wait';
import { PORT_POOLS } from '../kubernetes/bcs.js';
import { aPod, aPortPool, STATUS } from './pods.js';

const deployed = (file: string) => path.join(PROJECT_ROOT, 'deploy', file);

/** A real control plane with the CRDs, RBAC and webhooks that we ship, and ways to run port-allocator against it. */
export async function startCluster({
  crds = ['portpools', 'portbindings'].map((name) => deployed(`crds/${name}.yaml`)),
  controllers = false,
} = {}) {
  const plane = await startControlPlane({ controllers });
  const { client } = plane;
  const kubeconfig = await plane.kubeconfigFor('fleetport', 'port-allocator');
  await plane.applyFiles(...crds, deployed('kubernetes/port-allocator/rbac.yaml'));
  const endpoint = await plane.webhookEndpoint();

  const registerWebhooks = async ({ address = endpoint.address, token = undefined, guarded = true } = {}) => {
    for (const { value } of await readManifests([deployed('kubernetes/port-allocator/webhooks.yaml')])) {
      const webhooks = value['webhooks'].filter(({ failurePolicy }) => guarded || failurePolicy !== 'Fail');
      await plane.registerWebhooks({ ...(value as object), webhooks }, address, token);
    }
  };

  /** A real process. Later flags replace earlier ones. */
  const launch = async (args: string[] = []) => {
    const running = await serve('port-allocator', ['--kubeconfig', kubeconfig, ...endpoint.args, ...args]);
    const api = connectPorts(running.grpcAddress);
    onCleanUp(() => api.close());
    const readiness = async () => (await fetch(`http://${running.httpAddress}/readyz`)).text();
    const whenReady = () => running.until(async () => (await readiness()).startsWith('ok'), 'it was ready');
    return { ...running, api, readiness, whenReady };
  };

  /** The allocator's kubeconfig, through a link that can be cut. */
  const linkedKubeconfig = async () => {
    const link = await startLink(plane.port);
    const token = await plane.tokenFor('fleetport', 'port-allocator');
    const server = `https://127.0.0.1:${link.port}`;
    return { link, kubeconfig: writeKubeconfig({ ...plane.cluster, server }, { token }) };
  };

  const webhooksAnswer = async () => {
    const refusal = (work: Promise<unknown>) =>
      work.then(
        () => '',
        (error) => error.message,
      );
    const metadata = { namespace: 'default', name: 'probe' };
    const badPool = aPortPool(metadata, { loadBalancerIDs: ['?'], startPort: 1, endPort: 2 });
    await waitFor(async () =>
      (await refusal(client.create(PODS, aPod(metadata, '?'), { dryRun: true }))).includes('bad entry'),
    );
    await waitFor(async () =>
      (await refusal(client.create(PORT_POOLS, badPool, { dryRun: true }))).includes('denied'),
    );
  };

  const start = async (args: string[] = []) => {
    const allocator = await launch(args);
    await allocator.whenReady();
    return allocator;
  };

  /** A namespace, and what a test does in one. There is no kubelet, so the test gives pods their addresses. */
  const namespaceNamed = async (namespace: string) => {
    await plane.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    const get = (resource, name: string) => client.get(resource, { namespace, name });
    const setStatus = (name: string, status: object) =>
      client.mergePatch(PODS, { namespace, name }, { status }, { subresource: 'status' });
    const whenPodIs = (name: string, status: string) =>
      waitFor(async () => {
        const pod = await get(PODS, name);
        return pod.metadata.annotations[STATUS] === status && pod;
      }, `${name} to be ${status}`);
    return {
      namespace,
      get,
      setStatus,
      whenPodIs,
      list: (resource) => client.list(resource, { namespace }),
      remove: (resource, name: string) =>
        client.delete(resource, { namespace, name }, { gracePeriodSeconds: 0 }),
      createPod: (pod, options?: object) =>
        client.create(PODS, { ...pod, metadata: { ...pod.metadata, namespace } }, options),
      async run(name: string, podIP = '127.0.0.1', hostIP?: string) {
        await setStatus(name, { phase: 'Running', podIP, podIPs: [{ ip: podIP }], hostIP });
        return whenPodIs(name, 'Ready');
      },
      /** Gives its first port. */
      async createPool(name: string, size: number, item: object = {}, metadata: object = {}) {
        const startPort = await freePorts(size);
        await plane.apply(
          aPortPool({ namespace, name, ...metadata }, { startPort, endPort: startPort + size, ...item }),
        );
        return startPort;
      },
    };
  };

  return {
    ...plane,
    endpoint,
    allocatorKubeconfig: kubeconfig,
    registerShippedWebhooks: registerWebhooks,
    linkedKubeconfig,
    webhooksAnswer,
    launch,
    start,
    namespaceNamed,
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
