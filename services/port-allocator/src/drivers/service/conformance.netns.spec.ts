import { ENDPOINT_SLICES } from '#libs/kube';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { KUBE_PROXY_TOOLS, startKubeProxy } from '#test/kube-proxy';
import { describeInOwnNetwork } from '#test/network-suite';
import { ask, startBackends } from '#test/traffic';
import { waitFor } from '#test/wait';
import { startCluster } from '../../testing/cluster.js';
import { describeDriverConformance } from '../testing/conformance.js';
import { startProvider } from './testing/provider.js';

const PODS = ['10.244.0.1', '10.244.0.2'];
const namespace = 'default';

async function setUp() {
  const cluster = await startCluster();
  const { client } = cluster;
  await startKubeProxy(cluster);
  const { addresses } = startProvider(client);
  for (const address of PODS) await startBackends(4, address, 8000);
  const nameOf = (id) => id.split(':')[1];
  const sliceAt = async (id, protocol, port) => {
    const slices = await client.list(ENDPOINT_SLICES, {
      namespace,
      labelSelector: `kubernetes.io/service-name=${nameOf(id)}`,
    });
    const name = `${protocol.toLowerCase()}-${port}`;
    const slice = slices.find(({ ports }) => ports.some((one) => one.name === name));
    return (
      slice && {
        ...slice,
        target: `${slice.endpoints[0].addresses[0]}:${slice.ports.find((one) => one.name === name).port}`,
      }
    );
  };
  return {
    args: ['--kubeconfig', cluster.allocatorKubeconfig],
    loadBalancers: ['service:east', 'service:west'],
    targets: { addresses: PODS, port: 8000 },
    // kube-proxy confirms nothing, so a port that has a pod in its slice at this moment is given time to lead there.
    async probe(id, protocol, port) {
      const send = () => ask(protocol, addresses.get(`${namespace}/${nameOf(id)}`), port);
      const { target } = (await sliceAt(id, protocol, port)) ?? {};
      let answer;
      await waitFor(async () => {
        answer = await send();
        return (
          !target?.startsWith('10.244.') ||
          answer === target ||
          (await sliceAt(id, protocol, port))?.target !== target
        );
      });
      return answer;
    },
    async occupy(id, port) {
      const { metadata } = await client.create(ENDPOINT_SLICES, {
        metadata: { namespace, name: 'by-hand', labels: { 'kubernetes.io/service-name': nameOf(id) } },
        addressType: 'IPv4',
        endpoints: [{ addresses: [PODS[1]] }],
        ports: [{ name: `tcp-${port}`, port: 8003 }],
      });
      return {
        isIntact: async () =>
          (await client.get(ENDPOINT_SLICES, metadata))?.metadata.resourceVersion ===
          metadata.resourceVersion,
        remove: () => client.delete(ENDPOINT_SLICES, metadata),
      };
    },
    disturb: async (id, port) => client.delete(ENDPOINT_SLICES, (await sliceAt(id, 'TCP', port)).metadata),
  };
}

describeInOwnNetwork([...CONTROL_PLANE_TOOLS, ...KUBE_PROXY_TOOLS], 'with the real kube-proxy', () => {
  describeDriverConformance('service', setUp, { drift: true });
});
