import path from 'node:path';
import { inParallel } from '#libs/async';
import { PODS } from '#libs/kube';
import { jsonPatchBetween } from '#libs/kube/patches';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import { aPod, aPortPool, portOf, STATUS } from '#services/port-allocator/src/testing/pods';
import { sampleValue, scrape } from '#test/metrics';
import { startTypeScript } from '#test/processes';
import { waitFor } from '#test/wait';
import {
  type Benchmark,
  elapsedMs,
  healthResult,
  inTurns,
  type Result,
  usageOf,
  watchHealth,
} from './benchmark.js';

const [IN_FLIGHT, WARM_UPS, ROUNDS] = [16, 2, 5];
/** Fewer would fall between two of the API server's garbage collections, or on one. */
const PODS_PER_ROUND = 2000;
const POD = aPod({ generateName: 'game-' }, 'pool TCP 8000');

async function times<T>(count: number, call: () => Promise<T>) {
  const results: T[] = [];
  await inParallel(Array(count).fill(0), IN_FLIGHT, async () => void results.push(await call()));
  return results;
}

/** Polls /healthz until the returned function is called, which gives the slowest answer as a result. */
function watchHealthDuring(work: string, httpAddress: string) {
  const stopWatching = watchHealth(httpAddress);
  return async (): Promise<Result> =>
    healthResult(`The slowest /healthz during ${work}`, {
      name: 'port-allocator',
      value: await stopWatching(),
    });
}

async function startIdleWebhook(cluster: Cluster, patch?: object[]) {
  const { address, args } = await cluster.webhookEndpoint();
  const env = patch && { PATCH: JSON.stringify(patch) };
  const idle = startTypeScript(path.join(import.meta.dirname, 'idle-webhook.ts'), args, { env });
  await idle.until(() => idle.output.stdout !== '', 'the idle webhook listened');
  return { ...idle, address };
}

/**
 * The same configuration, pointed in turns at us, at a webhook that does nothing, and at one that only patches. The peers
 * go without our guard, so what that costs the API server counts against us.
 */
async function admissionAlone(cluster: Cluster, pods: number): Promise<Result[]> {
  const { link, kubeconfig } = await cluster.linkedKubeconfig();
  // The service never sees these pods, so every reservation stays pending. Those may take only half of the pool.
  const patience = ['--reservation-ttl', '1h', '--max-pending-per-namespace', '1000000'];
  const allocator = await cluster.start(['--kubeconfig', kubeconfig, ...patience]);
  const space = await cluster.namespaceNamed('admission');
  const items = [2, 3].map((host) => ({
    itemName: `item${host}`,
    loadBalancerIDs: [`local:127.0.0.${host}`],
    startPort: 1,
    endPort: 65_535,
  }));
  await cluster.apply(aPortPool({ namespace: 'admission', name: 'pool' }, ...items));
  await waitFor(async () => (await allocator.api.getPool({ namespace: 'admission', name: 'pool' })).ready);
  // Cut off from the API server, the service admits and does nothing else.
  link.cut();

  const pointAt = async (address: string, status: string | undefined) => {
    await cluster.registerShippedWebhooks({ address, guarded: address === cluster.endpoint.address });
    return waitFor(async () => {
      const pod = await space.createPod(POD, { dryRun: true });
      return pod.metadata.annotations[STATUS] === status && pod;
    });
  };
  const rateWith = (address: string, status?: string) => async () => {
    await pointAt(address, status);
    let created = [];
    const ms = await elapsedMs(async () => (created = await times(pods, () => space.createPod(POD))));
    if (address === cluster.endpoint.address && new Set(created.map(portOf)).size !== pods)
      throw new Error('Two pods were given one port.');
    return pods / (ms / 1000);
  };

  const idle = await startIdleWebhook(cluster);
  const changeable = ({ metadata: { labels, annotations }, spec }) => ({
    metadata: { labels, annotations },
    spec,
  });
  const plain = changeable(await pointAt(idle.address, undefined));
  const injected = changeable(await pointAt(cluster.endpoint.address, 'NotReady'));
  injected.metadata.annotations[STATUS] = 'Constant';
  const patching = await startIdleWebhook(cluster, jsonPatchBetween(plain, injected));

  const contenders = [
    rateWith(cluster.endpoint.address, 'NotReady'),
    rateWith(idle.address),
    rateWith(patching.address, 'Constant'),
  ];
  const stopWatching = watchHealthDuring('admission', allocator.httpAddress);
  await inTurns(WARM_UPS, ...contenders);
  const rates = await inTurns(ROUNDS, ...contenders);
  const health = await stopWatching();
  const [ours, ofIdle, ofPatching] = [allocator, idle, patching].map(({ child }, position) => ({
    value: rates[position],
    ...usageOf(child.pid),
  }));
  await Promise.all([allocator.stop(), idle.stop(), patching.stop()]);
  const result = {
    work: 'Pod creation, admission alone',
    unit: 'pods/s',
    ours: { name: 'port-allocator', ...ours },
  };
  return [
    { ...result, peer: { name: 'a webhook that does nothing', ...ofIdle } },
    {
      ...result,
      peer: { name: 'a webhook that returns our patch as a constant', ...ofPatching },
      target: 0.9,
    },
    health,
  ];
}

async function untilReady(cluster: Cluster, pods: number): Promise<Result[]> {
  await cluster.registerShippedWebhooks();
  const allocator = await cluster.start();
  await cluster.webhooksAnswer();
  const space = await cluster.namespaceNamed('ready');
  // An address of its own, since the other servers' ports may leave no gap this wide on 127.0.0.1.
  await space.createPool('pool', 1, {
    loadBalancerIDs: ['local:127.0.0.2'],
    startPort: 10_000,
    endPort: 10_000 + pods,
  });
  await waitFor(() => space.createPod(POD, { dryRun: true }));
  // The service counts a pod once it has been told, and asking it costs the API server nothing.
  const told = async () =>
    sampleValue(await scrape(allocator.httpAddress), 'bkbcs_ingressctrl_portpool_bind_latency_seconds_count');
  const createAndRun = async () =>
    space.setStatus((await space.createPod(POD)).metadata.name, { podIP: '127.0.0.1' });
  const stopWatching = watchHealthDuring('the wait for Ready', allocator.httpAddress);
  const ms = await elapsedMs(async () => {
    await times(pods, createAndRun);
    await waitFor(async () => (await told()) >= pods, 'every pod to be Ready', 600_000);
  });
  const health = await stopWatching();
  const ready = (await space.list(PODS)).filter(({ metadata }) => metadata.annotations[STATUS] === 'Ready');
  if (new Set(ready.map(portOf)).size !== pods)
    throw new Error(`Only ${ready.length} of ${pods} pods are Ready.`);
  const ours = { name: 'port-allocator', value: ms / 1000, ...usageOf(allocator.child.pid) };
  await allocator.stop();
  const result = {
    work: `From the first of ${pods} pods created to the last Ready`,
    unit: 's',
    ours,
    note: 'Each pod gets its address at once, on a local: pool.',
  };
  return [result, health];
}

export default {
  summary:
    'Pod creation through our webhook beside one that does nothing, and the time until 500 pods are Ready. It needs etcd and kube-apiserver.',
  async run({ scale }) {
    const results: Result[] = [];
    // A control plane each, so that the second does not adopt the pods of the first.
    for (const measure of [
      (cluster) =>
        admissionAlone(cluster, Math.ceil(Math.max(PODS_PER_ROUND * Math.min(scale, 1), 500 * scale))),
      (cluster) => untilReady(cluster, Math.ceil(500 * scale)),
    ]) {
      const cluster = await startCluster();
      results.push(...(await measure(cluster)));
      await cluster.stop();
    }
    return results;
  },
} satisfies Benchmark;
