// The agent runs with a capped heap, so that it dies if it holds what it should not.
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { inParallel } from '#libs/async';
import { ENDPOINT_SLICES, EVENTS, SECRETS } from '#libs/kube/resources';
import { createAuthority } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { anIngress, INGRESSES, rule } from '#test/ingresses';
import { describeInOwnNetwork } from '#test/network-suite';
import {
  aNamespace,
  aRoute,
  aSlice,
  aTlsSecret,
  outlive,
  pemOf,
  ROUTES,
  startPod,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { eventually } from '#test/wait';

const range = (length: number) => [...Array(length).keys()];
const CAPPED = { env: { NODE_OPTIONS: '--max-old-space-size=160' } };
const GREEDY = { namespace: 'greedy' };
const numbered = (prefix: string, at: number) => `${prefix}-${String(at).padStart(3, '0')}`;

async function startSharedCluster() {
  const cluster = await startRouteCluster();
  const files = ['ingress-class.yaml', 'rbac-secrets.yaml'];
  await cluster.applyFiles(...files.map((file) => path.join(PROJECT_ROOT, 'deploy/kubernetes/router', file)));
  const greedyPod = await startPod('greedy');
  await cluster.apply([
    aNamespace('greedy'),
    aSlice('web', [await startPod('modest')]),
    aSlice('web', [greedyPod], GREEDY),
  ]);
  const create = (resource, count: number, objectOf) =>
    inParallel(range(count), 1, (at) => cluster.client.create(resource, objectOf(at)));
  return { ...cluster, create, greedyPod };
}

describeInOwnNetwork(['haproxy', ...CONTROL_PLANE_TOOLS], "the router's memory", () => {
  test('a namespace with large Routes and Ingresses keeps its share and its hosts, and the router restarts', async () => {
    const cluster = await startSharedCluster();
    const args = ['--object-memory=16MiB', '--data-dir', scratchFolder()];
    const router = await startRouter(cluster, args, CAPPED);
    const tls = { termination: 'edge', insecureEdgeTerminationPolicy: 'Allow' };
    const padded = { tls: { ...tls, ...pemOf(createAuthority().issue('/CN=large')) } };
    padded.tls.certificate += ' '.repeat(1_200_000);
    await cluster.create(ROUTES, 100, (at) => aRoute(numbered('large', at), padded, GREEDY));
    const paths = range(1000).map((at) => `Prefix /${at} web`);
    await cluster.create(INGRESSES, 60, (at) =>
      anIngress(numbered('wide', at), { rules: [rule(`${numbered('wide', at)}.test`, ...paths)] }, GREEDY),
    );
    const { conditions } = await cluster.verdict('large-099', 'TooManyRoutes', GREEDY);
    expect(conditions[0].message).toMatch(/share of the router's memory.*--object-memory/);
    // The Event shows that the router has taken the last Ingress's claim, which it must still know after the restart.
    await eventually(async () =>
      expect((await cluster.client.list(EVENTS)).map((event) => event.involvedObject.name)).toContain(
        'wide-059',
      ),
    );
    await cluster.admit(aRoute('modest'));
    await outlive(await cluster.get('modest'));
    await cluster.apply([
      aRoute('first', { host: 'large-099.test' }),
      aRoute('second', { host: 'wide-059.test' }),
    ]);
    await router.stop();

    const again = await startRouter(cluster, args, CAPPED);
    const podAt = async (host) => (await again.request(`http://${host}.test`)).pod;
    await cluster.admit(aRoute('late'));
    expect([await podAt('modest'), await podAt('late'), await podAt('large-000')]).toEqual([
      'modest',
      'modest',
      'greedy',
    ]);
    for (const name of ['first', 'second']) await cluster.verdict(name, 'HostAlreadyClaimed');
    expect(await podAt('large-008')).toBeUndefined();
    for (const at of range(6)) await cluster.remove(numbered('large', at), 'greedy');
    await cluster.verdict('large-008', undefined, GREEDY);
    expect(await podAt('large-008')).toBe('greedy');
  }, 300_000);

  test("one namespace's endpoints and Secrets cannot crowd out another's, and come back when there is room", async () => {
    const cluster = await startSharedCluster();
    const router = await startRouter(cluster, ['--object-memory=1MiB'], CAPPED);
    const pem = pemOf(createAuthority().issue('/CN=own'));
    const withSecret = (name) => ({ tls: { termination: 'edge', externalCertificate: { name } } });
    const aSecret = (name, metadata = {}) => ({
      ...aTlsSecret(name, pem),
      metadata: { name, ...GREEDY, ...metadata },
    });
    await cluster.create(SECRETS, 30, (at) => aSecret(numbered('tls', at)));
    await cluster.create(ROUTES, 30, (at) =>
      aRoute(numbered('tls', at), withSecret(numbered('tls', at)), GREEDY),
    );
    const { conditions } = await cluster.verdict('tls-029', 'ExternalCertificateValidationFailed', GREEDY);
    expect(conditions[0].message).toMatch(/tls-029 is not read.*--object-memory/);
    await cluster.admit(aSecret('modest', { namespace: 'default' }), aRoute('modest', withSecret('modest')));
    expect(await router.request('https://modest.test')).toMatchObject({ pod: 'modest', subject: 'own' });
    for (const at of range(25)) await cluster.remove(numbered('tls', at), 'greedy');
    await cluster.verdict('tls-029', undefined, GREEDY);
    expect(await router.request('https://tls-029.test')).toMatchObject({ pod: 'greedy', subject: 'own' });

    // Pods that are terminating cost memory, but become no servers while one pod is ready.
    const leaving = range(900).map((at) => ({
      ip: `10.244.${100 + (at >> 7)}.${1 + (at & 127)}`,
      name: 'p'.repeat(200),
      terminating: true,
    }));
    await cluster.create(ENDPOINT_SLICES, 8, (at) =>
      aSlice(`wide-${at}`, [cluster.greedyPod, ...leaving], GREEDY),
    );
    const wide = (at) => aRoute(`wide-${at}`, { to: { name: `wide-${at}` } }, GREEDY);
    await cluster.admit(wide(0));
    expect((await router.request('http://wide-0.test')).pod).toBe('greedy');
    await cluster.apply([wide(1), wide(7)]);
    const rejected = await cluster.verdict('wide-7', 'TooManyEndpoints', GREEDY);
    expect(rejected.conditions[0].message).toMatch(/--object-memory/);
    expect((await router.request('https://modest.test')).pod).toBe('modest');
    for (const at of [0, 1]) await cluster.remove(`wide-${at}`, 'greedy');
    await cluster.verdict('wide-7', undefined, GREEDY);
    await eventually(async () => expect((await router.request('http://wide-7.test')).pod).toBe('greedy'));
  });

  test('a Route that had no room is served once its annotations are shorter', async () => {
    const cluster = await startSharedCluster();
    const router = await startRouter(cluster, ['--object-memory=256KiB']);
    await cluster.apply(aRoute('long', {}, { annotations: { note: 'x'.repeat(200_000) } }));
    await cluster.verdict('long', 'TooManyRoutes');
    await cluster.apply(aRoute('long', {}, { annotations: { note: 'x' } }));
    await cluster.verdict('long');
    expect((await router.request('http://long.test')).pod).toBe('modest');
  });

  test('a Route that had too many endpoints is served once another Service has fewer', async () => {
    const cluster = await startSharedCluster();
    const router = await startRouter(cluster, ['--max-servers=10']);
    const pods = range(10).map((at) => ({ ip: `10.244.100.${at + 1}` }));
    await cluster.admit(aSlice('many', pods), aRoute('first', { to: { name: 'many' } }));
    await outlive(await cluster.get('first'));
    await cluster.apply(aRoute('second'));
    await cluster.verdict('second', 'TooManyEndpoints');
    await cluster.apply(aSlice('many', pods.slice(0, 5)));
    await cluster.verdict('second');
    expect((await router.request('http://second.test')).pod).toBe('modest');
  });

  test('the oldest of the replaced processes end once they are over their limit', async () => {
    const cluster = await startSharedCluster();
    await cluster.apply(aRoute('chat'));
    const router = await startRouter(cluster, ['--old-worker-memory=1KiB']);
    const sockets = [];
    for (const at of range(4)) {
      sockets.push(await router.webSocket('http://chat.test'));
      await cluster.admit(aRoute(`new-${at}`));
    }
    await Promise.all(sockets.slice(0, 2).map(({ closed }) => closed));
    expect([await sockets[2].echo('third'), await sockets[3].echo('fourth')]).toEqual(['third', 'fourth']);
    await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(2));
  });
});
