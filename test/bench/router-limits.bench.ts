import path from 'node:path';
import { inParallel } from '#libs/async';
import { ENDPOINT_SLICES, SECRETS } from '#libs/kube';
import { createAuthority } from '#test/authority';
import { PROJECT_ROOT } from '#test/find-tool';
import { isInOwnNetwork } from '#test/network';
import {
  aNamespace,
  aRoute,
  aSlice,
  aTlsSecret,
  pemOf,
  ROUTES,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { waitFor } from '#test/wait';
import { type Benchmark, type Result, usageOf, watchHealth } from './benchmark.js';
import { runInOwnNetwork } from './own-network.js';

const range = (length: number) => [...Array(Math.round(length)).keys()];
const PATIENCE_MS = 900_000;
const MIB = 2 ** 20;

async function measure(scale: number): Promise<Result[]> {
  const cluster = await startRouteCluster();
  const { client } = cluster;
  await cluster.applyFiles(path.join(PROJECT_ROOT, 'deploy/kubernetes/router/rbac-secrets.yaml'));
  await cluster.apply(aNamespace('large'));
  const pem = pemOf(createAuthority().issue('/CN=bench'));
  const pods = range(1000).map((at) => ({
    ip: `10.244.${1 + (at >> 7)}.${1 + (at & 127)}`,
    name: `pod-${at}`,
  }));
  await inParallel(range(9900 * scale), 16, async (at) => {
    const name = `app-${at}`;
    const tls = at % 3 === 0 ? { termination: 'edge', externalCertificate: { name } } : undefined;
    if (tls)
      await client.create(SECRETS, { ...aTlsSecret(name, pem), metadata: { namespace: 'default', name } });
    await client.create(ENDPOINT_SLICES, aSlice(name, pods.slice(0, 5)));
    await client.create(ROUTES, aRoute(name, { to: { name }, tls }));
  });
  const large = { namespace: 'large' };
  const padded = { termination: 'edge', ...pem, certificate: pem.certificate + ' '.repeat(MIB) };
  await inParallel(range(300 * scale), 2, (at) =>
    client.create(ROUTES, aRoute(`large-${at}`, { tls: padded }, large)),
  );
  await inParallel(range(1500 * scale), 4, (at) =>
    client.create(ENDPOINT_SLICES, aSlice(`unused-${at}`, pods, large)),
  );

  const env = { NODE_OPTIONS: '--max-old-space-size=1024', ROUTER_BACKEND_CHECK_INTERVAL: '10m' };
  const router = await startRouter(cluster, [], { env, waitUntilReady: false });
  const slowestHealthCheck = watchHealth(router.httpAddress);
  await waitFor(router.isReady, 'the router to be ready', PATIENCE_MS);
  const admitted = () => router.metric('fleetport_router_routes', { state: 'Admitted' });
  await waitFor(async () => (await admitted()) >= 9900 * scale, 'the Routes to be admitted', PATIENCE_MS);
  for (const at of range(3)) {
    const reloads = await router.reloads();
    await client.delete(ROUTES, { namespace: 'default', name: `app-${at}` });
    await waitFor(async () => (await router.reloads()) > reloads, 'a reload', PATIENCE_MS);
  }
  const haproxyMiB = (await router.metric('haproxy_process_resident_memory_bytes')) / MIB;
  const result = (work: string, unit: string, value: number, target?: number) => ({
    work: `At the default limits: ${work}`,
    unit,
    ours: { name: 'router', value },
    target,
  });
  return [
    result("the agent's peak memory", 'MiB', usageOf(router.child.pid).peakMiB),
    result('one HAProxy process', 'MiB', haproxyMiB),
    result('the slowest health check', 'ms', await slowestHealthCheck(), 1000),
  ];
}

export default {
  summary:
    'The router at its default limits: 9,900 Routes with five pods each and 3,300 Secrets, beside a namespace that has more than its share of memory.',
  run: ({ scale }) => (isInOwnNetwork ? measure(scale) : runInOwnNetwork('router-limits', scale)),
} satisfies Benchmark;
