import path from 'node:path';
import { inParallel } from '#libs/async';
import { connectPolicy, EventType } from '#libs/contracts/policy';
import { definitionOf, deployment, manifestsOf, policy } from '#services/policy-detector/src/testing/objects';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CLUSTERS, clusterOf, DEPLOYMENTS, namespaceOf, startPolicyPlane } from '#test/karmada';
import { MEMBERS } from '#test/karmada/members';
import { scrape } from '#test/metrics';
import { serve } from '#test/processes';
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

const { FLEETPORT_BENCH_BASELINE: baseline } = process.env;
const PATIENCE_MS = 1_800_000;
const PREVIEWS = 5;

/** An empty database or cluster: the flags that start a detector on it, and the way to put objects into it. */
interface Site {
  args: string[];
  addClusters(api): Promise<unknown>;
  addDeployments(api, deployments): Promise<unknown>;
}

const placedOn = (cluster: string) => ({
  manifests: manifestsOf(policy('global', [cluster])),
  summaryOnly: true,
});

async function startDetector(args: string[], program?: string) {
  const service = await serve('policy-detector', args, { program });
  const stopWatchingHealth = watchHealth(service.httpAddress);
  const api = connectPolicy(service.grpcAddress);
  onCleanUp(() => api.close());
  await waitFor(
    async () => (await fetch(`http://${service.httpAddress}/readyz`)).ok,
    'readiness',
    PATIENCE_MS,
  );
  return { ...service, api, stopWatchingHealth };
}

/** Resolves once a watch has shown that many bindings on the cluster. */
async function untilPlaced(api, cluster: string, count: number) {
  const placed = new Set<string>();
  for await (const { type, binding } of api.watchBindings({})) {
    if (type !== EventType.EVENT_TYPE_SYNCED && binding.placement.includes(cluster)) placed.add(binding.name);
    if (placed.size === count) return;
  }
  throw new Error('The watch ended early.');
}

function place(api, cluster: string, count: number) {
  return Promise.all([untilPlaced(api, cluster, count), api.apply(placedOn(cluster))]);
}

async function previewMove(api, count: number) {
  const { summary } = await api.apply({ ...placedOn('member2'), dryRun: true });
  if (summary[0].count !== count) throw new Error('The preview is not complete.');
}

/** Only the model of the scheduler can tell which cluster has a label. It runs once the detector knows the clusters. */
function untilSchedulerIsModelled(api) {
  const placement = { clusterAffinity: { labelSelector: { matchLabels: { env: 'new' } } } };
  const manifests = manifestsOf(deployment('trial'), policy('trial', [], { placement }));
  return waitFor(async () => {
    const { changes } = await api.apply({ manifests, dryRun: true });
    return changes[0].addedClusters.join() === 'member3';
  }, "the scheduler's model");
}

const deploymentsOf = (count: number) => Array.from({ length: count }, (_, i) => deployment(`app-${i}`));

/** Starts the older build, and binds the same Deployments with it. */
async function startBaseline({ args, addDeployments }: Site, count: number) {
  const older = await startDetector(args, path.join(baseline, 'bin/fleetport.js'));
  await addDeployments(older.api, deploymentsOf(count));
  await place(older.api, 'member1', count);
  await older.stopWatchingHealth();
  return older;
}

/** The first preview of a process is slower than the later ones, so it is compared on its own. */
async function comparePreviews(size: string, count: number, ...detectors): Promise<Result[]> {
  const contenders = detectors.map(
    ({ api }) =>
      async () =>
        (await elapsedMs(() => previewMove(api, count))) / 1000,
  );
  const resultOf = (work: string, values: number[]): Result => {
    const [ours, peer] = detectors.map(({ child }, position) => ({
      name: ['policy-detector', 'the baseline'][position],
      value: values[position],
      peakMiB: usageOf(child.pid).peakMiB,
    }));
    return { work: `${work} ${size}`, unit: 's', ours, ...(peer && { peer, target: 1 }) };
  };
  return [
    resultOf('Preview a move of', await inTurns(1, ...contenders)),
    resultOf('Preview again a move of', await inTurns(PREVIEWS, ...contenders)),
  ];
}

/** A watcher follows each change, and health is checked throughout. */
async function measure(where: string, count: number, newSite: () => Promise<Site>): Promise<Result[]> {
  const older = baseline ? [await startBaseline(await newSite(), count)] : [];
  const { args, addClusters, addDeployments } = await newSite();
  const results: Result[] = [];
  const size = `${count.toLocaleString('en')} Deployments ${where}`;
  let detector = await startDetector(args);
  const timed = async (work: string, step: () => Promise<unknown>) => {
    const value = (await elapsedMs(step)) / 1000;
    const { peakMiB } = usageOf(detector.child.pid);
    results.push({ work: `${work} ${size}`, unit: 's', ours: { name: 'policy-detector', value, peakMiB } });
    await scrape(detector.httpAddress);
  };

  await addClusters(detector.api);
  await untilSchedulerIsModelled(detector.api);
  await addDeployments(detector.api, deploymentsOf(count));
  await timed('Bind', () => place(detector.api, 'member1', count));
  results.push(...(await comparePreviews(size, count, detector, ...older)));
  await older[0]?.stop();
  await timed('Move', () => place(detector.api, 'member2', count));
  const slowestMs = await detector.stopWatchingHealth();
  await detector.stop();
  await timed('Restart, and list', async () => {
    detector = await startDetector(args);
    await untilPlaced(detector.api, 'member2', count);
  });
  const health = { name: 'health check', value: Math.max(slowestMs, await detector.stopWatchingHealth()) };
  await detector.stop();
  return [...results, healthResult(`Slowest health check ${where}`, health)];
}

async function newDatabase(): Promise<Site> {
  const add = (api, objects) => api.apply({ manifests: manifestsOf(objects), summaryOnly: true });
  return {
    args: ['--data-dir', scratchFolder()],
    addClusters: (api) => add(api, MEMBERS.map(clusterOf)),
    addDeployments: add,
  };
}

async function newCluster(): Promise<Site> {
  const plane = await startPolicyPlane('standalone');
  await plane.apply([namespaceOf('shop'), definitionOf(CLUSTERS, { scope: 'Cluster' })]);
  return {
    args: ['--kubeconfig', plane.detectorKubeconfig, '--mode', 'standalone'],
    addClusters: () => plane.apply(MEMBERS.map(clusterOf)),
    addDeployments: (_api, deployments) =>
      inParallel(deployments, 16, async (one) => void (await plane.client.create(DEPLOYMENTS, one))),
  };
}

export default {
  summary:
    'policy-detector in a database and on an API server: binding, previewing, moving and restarting with 2,000 Deployments times --scale. Previews are compared with those of the built checkout in FLEETPORT_BENCH_BASELINE.',
  async run({ scale }) {
    const count = Math.ceil(2000 * scale);
    return [
      ...(await measure('in a database', count, newDatabase)),
      ...(await measure('on a cluster', count, newCluster)),
    ];
  },
} satisfies Benchmark;
