import path from 'node:path';
import { PODS } from '#libs/kube';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import { aPod, ENTRIES, portOf, STATUS } from '#services/port-allocator/src/testing/pods';
import { writeKubeconfig } from '#test/control-plane';
import { sampleValue, scrape } from '#test/metrics';
import { startTypeScript } from '#test/processes';
import { startLink } from '#test/tcp-link';
import { waitFor } from '#test/wait';
import { type Benchmark, elapsedMs, inTurns, type Result, usageOf } from './benchmark.js';

const [IN_FLIGHT, ROUNDS] = [16, 5];
const POD = aPod({ generateName: 'game-' }, 'pool TCP 8000');

async function times<T>(count: number, call: () => Promise<T>) {
  const results: T[] = [];
  let begun = 0;
  const work = async () => {
    while (begun++ < count) results.push(await call());
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
  return results;
}

/** The same configuration, pointed in turns at us and at a webhook that does nothing. */
async function admissionAlone(cluster: Cluster, pods: number): Promise<Result> {
  const idleEndpoint = await cluster.webhookEndpoint();
  const idle = startTypeScript(path.join(import.meta.dirname, 'idle-webhook.ts'), idleEndpoint.args);
  await idle.until(() => idle.output.stdout !== '', 'the idle webhook listened');
  const link = await startLink(cluster.port);
  const token = await cluster.tokenFor('fleetport', 'port-allocator');
  const kubeconfig = writeKubeconfig(
    { ...cluster.cluster, server: `https://127.0.0.1:${link.port}` },
    { token },
  );
  const allocator = await cluster.start(['--kubeconfig', kubeconfig, '--reservation-ttl', '1h']);
  const space = await cluster.namespaceNamed('admission');
  await space.createPool('pool', 1, { loadBalancerIDs: ['local:127.0.0.2'], startPort: 1, endPort: 65_535 });
  await waitFor(async () => (await allocator.api.getPool({ namespace: 'admission', name: 'pool' })).ready);
  // Cut off from the API server, the service admits and does nothing else.
  link.cut();

  const rateWith = (address: string, injects: boolean) => async () => {
    await cluster.registerShippedWebhooks(address);
    await waitFor(
      async () => ENTRIES in (await space.createPod(POD, { dryRun: true })).metadata.annotations === injects,
    );
    let created = [];
    const ms = await elapsedMs(async () => (created = await times(pods, () => space.createPod(POD))));
    if (injects && new Set(created.map(portOf)).size !== pods)
      throw new Error('Two pods were given one port.');
    return pods / (ms / 1000);
  };
  const contenders = [rateWith(cluster.endpoint.address, true), rateWith(idleEndpoint.address, false)];
  await inTurns(2, ...contenders);
  const [ours, peer] = await inTurns(ROUNDS, ...contenders);
  const result = {
    work: 'Pod creation, admission alone',
    unit: 'pods/s',
    ours: { name: 'port-allocator', value: ours, ...usageOf(allocator.child.pid) },
    peer: { name: 'a webhook that does nothing', value: peer, ...usageOf(idle.child.pid) },
    target: 0.8,
  };
  await Promise.all([allocator.stop(), idle.stop()]);
  return result;
}

async function untilReady(cluster: Cluster, pods: number): Promise<Result> {
  await cluster.registerShippedWebhooks();
  const allocator = await cluster.start();
  await cluster.webhooksAnswer();
  const space = await cluster.namespaceNamed('ready');
  await space.createPool('pool', pods);
  await waitFor(() => space.createPod(POD, { dryRun: true }));
  // The service counts a pod once it has been told, and asking it costs the API server nothing.
  const told = async () =>
    sampleValue(await scrape(allocator.httpAddress), 'bkbcs_ingressctrl_portpool_bind_latency_seconds_count');
  const createAndRun = async () =>
    space.setStatus((await space.createPod(POD)).metadata.name, { podIP: '127.0.0.1' });
  const ms = await elapsedMs(async () => {
    await times(pods, createAndRun);
    await waitFor(async () => (await told()) >= pods, 'every pod to be Ready', 600_000);
  });
  const ready = (await space.list(PODS)).filter(({ metadata }) => metadata.annotations[STATUS] === 'Ready');
  if (new Set(ready.map(portOf)).size !== pods)
    throw new Error(`Only ${ready.length} of ${pods} pods are Ready.`);
  const ours = { name: 'port-allocator', value: ms / 1000, ...usageOf(allocator.child.pid) };
  await allocator.stop();
  return {
    work: `From the first of ${pods} pods created to the last Ready`,
    unit: 's',
    ours,
    note: 'Each pod gets its address at once, on a local: pool.',
  };
}

export default {
  summary:
    'Pod creation through our webhook beside one that does nothing, and the time until 500 pods are Ready. It needs etcd and kube-apiserver.',
  async run({ scale }) {
    const results: Result[] = [];
    // A control plane each, so that the second does not adopt the pods of the first.
    for (const measure of [admissionAlone, untilReady]) {
      const cluster = await startCluster();
      results.push(await measure(cluster, Math.ceil(500 * scale)));
      await cluster.stop();
    }
    return results;
  },
} satisfies Benchmark;
