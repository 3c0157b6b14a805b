import path from 'node:path';
import { inParallel } from '#libs/async';
import { ENDPOINT_SLICES } from '#libs/kube';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { findTool, PROJECT_ROOT } from '#test/find-tool';
import { inOwnNetwork, isInOwnNetwork, NAMESPACE_ADVICE } from '#test/network';
import { run } from '#test/processes';
import { aRoute, aSlice, ROUTES, startPod, startRouteCluster, startRouter } from '#test/routes';
import { waitFor } from '#test/wait';
import { type Benchmark, elapsedMs, median, type Result, usageOf, watchHealth } from './benchmark.js';

const CHANGES = 40;
const RELOADS = 3;
const WRITES_IN_FLIGHT = 16;
const PATIENCE_MS = 1_800_000;

async function createRoutes(cluster, count: number, pods) {
  await inParallel([...Array(count).keys()], WRITES_IN_FLIGHT, async (index) => {
    const name = `app-${index}`;
    await cluster.client.create(ENDPOINT_SLICES, aSlice(name, pods));
    await cluster.client.create(ROUTES, aRoute(name, { to: { name } }));
  });
}

async function measure(count: number): Promise<Result[]> {
  const cluster = await startRouteCluster();
  const [blue, green] = [await startPod('blue'), await startPod('green')];
  await createRoutes(cluster, count, [blue]);
  const startedMs = performance.now();
  const router = await startRouter(cluster, ['--max-routes', '1000000', '--max-servers', '1000000'], {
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

  const reloads = [];
  for (let reload = 0; reload < RELOADS; reload++) {
    reloads.push(await elapsedMs(() => cluster.admit(aRoute(`new-${reload}`))));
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
      target: 250,
    },
    { work: `${of}: a new Route is admitted`, unit: 'ms', ours: ours(median(reloads)) },
    { work: `${of}: ready from a cold start`, unit: 'ms', ours: ours(startMs) },
    {
      work: `${of}: the slowest health check meanwhile`,
      unit: 'ms',
      ours: ours(await slowestHealthCheck()),
      target: 1000,
    },
  ];
}

export default {
  summary:
    'The router with 5,000 Routes, each with a Service of its own, on a real API server in a network namespace.',
  async run({ scale }) {
    if (isInOwnNetwork) return measure(Math.round(5000 * scale));
    const missing = ['haproxy', ...CONTROL_PLANE_TOOLS].filter((tool) => !findTool(tool));
    if (missing.length > 0) throw new Error(`It needs ${missing.join(', ')}. Run scripts/install-tools.sh.`);
    const harness = [process.execPath, ...process.execArgv, path.join(import.meta.dirname, 'main.ts')];
    const command = inOwnNetwork([...harness, 'router', '--json', '--scale', String(scale)]);
    if (!command) throw new Error(`It needs a network namespace of its own. ${NAMESPACE_ADVICE}`);
    const { stdout, stderr } = await run(command[0], command.slice(1), { cwd: PROJECT_ROOT });
    if (!stdout.includes('"work"')) throw new Error(stderr);
    return JSON.parse(stdout).results;
  },
} satisfies Benchmark;
