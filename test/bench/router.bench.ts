import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { inParallel } from '#libs/async';
import { ENDPOINT_SLICES } from '#libs/kube';
import { scratchFolder } from '#test/cleanup';
import { findTool } from '#test/find-tool';
import { isInOwnNetwork } from '#test/network';
import { aRoute, aSlice, ROUTES, startPod, startRouteCluster, startRouter } from '#test/routes';
import { waitFor } from '#test/wait';
import {
  type Benchmark,
  elapsedMs,
  healthResult,
  median,
  type Result,
  usageOf,
  watchHealth,
} from './benchmark.js';
import { runInOwnNetwork } from './own-network.js';

const CHANGES = 40;
const RELOADS = 5;
const POLL_MS = 10;
const WRITES_IN_FLIGHT = 16;
const PATIENCE_MS = 1_800_000;

async function createRoutes(cluster, count: number, pods) {
  await inParallel([...Array(count).keys()], WRITES_IN_FLIGHT, async (index) => {
    const name = `app-${index}`;
    await cluster.client.create(ENDPOINT_SLICES, aSlice(name, pods));
    await cluster.client.create(ROUTES, aRoute(name, { to: { name } }));
  });
}

/** What any reload costs: HAProxy checks the router's own configuration, and starts on it. */
async function checkAndStartMs(folder: string) {
  const copy = scratchFolder();
  const generation = path.join(copy, 'config');
  const isNoSocket = (file: string) => !file.endsWith('.sock');
  fs.cpSync(path.join(folder, 'certs'), path.join(copy, 'certs'), { recursive: true });
  fs.cpSync(fs.realpathSync(path.join(folder, 'current')), generation, {
    recursive: true,
    filter: isNoSocket,
  });
  const config = path.join(generation, 'haproxy.cfg');
  fs.writeFileSync(config, fs.readFileSync(config, 'utf8').replaceAll('bind 127.0.0.1:', 'bind 127.0.0.2:'));
  const [haproxy, args] = [findTool('haproxy'), ['-f', 'agent.cfg', '-f', 'haproxy.cfg']];
  const ms = await elapsedMs(async () => {
    // With -D, the command ends once the ports are bound.
    for (const mode of [['-c'], ['-D', '-p', 'pid']])
      execFileSync(haproxy, [...mode, ...args], { cwd: generation, stdio: 'ignore' });
  });
  process.kill(Number(fs.readFileSync(path.join(generation, 'pid'), 'utf8')), 'SIGKILL');
  return ms;
}

async function measure(count: number): Promise<Result[]> {
  const cluster = await startRouteCluster();
  const [blue, green] = [await startPod('blue'), await startPod('green')];
  await createRoutes(cluster, count, [blue]);
  const startedMs = performance.now();
  const dataDir = scratchFolder();
  const limits = ['--max-routes=1000000', '--max-servers=1000000', '--object-memory=1GiB'];
  const router = await startRouter(cluster, [...limits, '--data-dir', dataDir], {
    waitUntilReady: false,
  });
  await waitFor(router.isReady, 'the router to be ready', PATIENCE_MS);
  const startMs = performance.now() - startedMs;
  const slowestHealthCheck = watchHealth(router.httpAddress);
  // In the order of a list, which is also that of the writes, so that few have to be asked for twice.
  for (const { metadata } of await cluster.client.list(ROUTES)) {
    if (metadata.name.endsWith('99')) await cluster.verdict(metadata.name);
  }
  const isAdmitted = ({ status }) => status?.ingress[0].conditions[0].status === 'True';
  await waitFor(
    async () => (await cluster.client.list(ROUTES)).every(isAdmitted),
    'every Route to be admitted',
    PATIENCE_MS,
  );

  // From sending the change to the API server until the new pod has answered a request.
  const reloadsBefore = await router.reloads();
  const changes = [];
  for (let change = 0; change < CHANGES; change++) {
    const name = `app-${Math.floor((change * count) / CHANGES)}`;
    changes.push(
      await elapsedMs(async () => {
        await cluster.client.mergePatch(
          ENDPOINT_SLICES,
          { namespace: 'default', name },
          { endpoints: aSlice(name, [green]).endpoints },
        );
        while ((await router.request(`http://${name}.test`)).pod !== 'green');
      }),
    );
  }
  if ((await router.reloads()) !== reloadsBefore) throw new Error('An endpoint change caused a reload.');

  const [reloads, floors] = [[], []];
  for (let reload = 0; reload < RELOADS; reload++) {
    floors.push(await checkAndStartMs(path.join(dataDir, 'router-public')));
    reloads.push(
      await elapsedMs(async () => {
        await cluster.client.create(ROUTES, aRoute(`new-${reload}`, { to: { name: 'app-1' } }));
        while (!(await router.request(`http://new-${reload}.test`)).pod) await setTimeout(POLL_MS);
      }),
    );
    await cluster.verdict(`new-${reload}`);
    if ((await router.metric('haproxy_backend_up', { route: `new-${reload}` })) === undefined)
      throw new Error('The metrics lack a Route.');
  }
  const { cpuSeconds, peakMiB } = usageOf(router.child.pid);
  const of = `${count.toLocaleString('en')} Routes`;
  const ours = (value: number) => ({ name: 'router', value });
  return [
    {
      work: `${of}: an endpoint change is live, median of ${CHANGES}`,
      unit: 'ms',
      ours: ours(median(changes)),
      target: 100,
    },
    { work: `${of}: the slowest of those`, unit: 'ms', ours: ours(Math.max(...changes)), target: 100 },
    {
      work: `${of}: the agent's peak memory`,
      unit: 'MiB',
      ours: { ...ours(peakMiB), cpuSeconds, peakMiB },
      target: count / 20,
    },
    {
      work: `${of}: a new Route is live`,
      unit: 'ms',
      ours: ours(median(reloads)),
      peer: { name: "HAProxy's own check and start", value: median(floors) },
      target: 0.67,
    },
    { work: `${of}: ready from a cold start`, unit: 'ms', ours: ours(startMs) },
    healthResult(`${of}: the slowest health check meanwhile`, ours(await slowestHealthCheck())),
  ];
}

export default {
  summary:
    'The router with 5,000 Routes, each with a Service of its own, on a real API server in a network namespace.',
  run: ({ scale }) => (isInOwnNetwork ? measure(Math.round(5000 * scale)) : runInOwnNetwork('router', scale)),
} satisfies Benchmark;
