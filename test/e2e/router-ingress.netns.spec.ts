// These cover the scenarios of kubernetes-sigs/ingress-controller-conformance, and what a shared cluster adds to them.
import fs from 'node:fs';
import path from 'node:path';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { CONFIG_MAPS, EVENTS } from '#libs/kube/resources';
import { createAuthority } from '#test/authority';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { anIngress, backend, INGRESSES, rule } from '#test/ingresses';
import { describeInOwnNetwork } from '#test/network-suite';
import {
  aGrantOf,
  aNamespace,
  aRoute,
  aSlice,
  aTlsSecret,
  outlive,
  pemOf,
  POD_PORT,
  startPod,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { eventually } from '#test/wait';

const ARGS = ['--allow-wildcard-routes', '--publish-service=default/router'];

const aService = (name, spec = {}, namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name },
  spec: { ports: [{ name: 'http', port: 80, targetPort: POD_PORT }], ...spec },
});

describeInOwnNetwork(['haproxy', ...CONTROL_PLANE_TOOLS], 'Ingresses on a real cluster', () => {
  let cluster, router;
  const addressesOf = async (metadata) =>
    (await cluster.client.get(INGRESSES, metadata)).status.loadBalancer.ingress;
  /** Waits until each URL is answered by the pod, or with the status, that `want` gives for it. */
  const serves = (want, from = router) =>
    eventually(async () => {
      const answers = await Promise.all(Object.keys(want).map((url) => from.request(url)));
      expect(
        Object.fromEntries(Object.keys(want).map((url, at) => [url, answers[at].pod ?? answers[at].status])),
      ).toEqual(want);
    });
  const hasEvent = (name, message) =>
    eventually(async () => {
      const events = (await cluster.client.list(EVENTS)).filter(
        ({ involvedObject }) => involvedObject.name === name,
      );
      expect(events.map((event) => event.message)).toContainEqual(expect.stringMatching(message));
    });
  /** The next router has an empty folder, as a new pod does. */
  const whileStopped = async (change) => {
    await router.stop();
    await change();
    router = await startRouter(cluster, ARGS);
  };

  beforeAll(async () => {
    cluster = await startRouteCluster();
    await cluster.applyFiles(path.join(PROJECT_ROOT, 'deploy/kubernetes/router/ingress-class.yaml'));
    await cluster.apply([aNamespace('rival'), aService('router', { externalIPs: ['192.0.2.10'] })]);
    for (const name of ['a', 'b', 'c'])
      await cluster.apply([aService(name), aSlice(name, [await startPod(name)])]);
    await cluster.apply([
      aService('a', {}, 'rival'),
      aSlice('a', [await startPod('rival')], { namespace: 'rival' }),
    ]);
    router = await startRouter(cluster, ARGS);
  });

  afterEach(async () => {
    for (const { metadata } of await cluster.client.list(INGRESSES))
      await cluster.client.delete(INGRESSES, metadata);
  });

  test('paths match exactly, or by the longest prefix of whole segments', async () => {
    const rules = [
      rule('exact.test', 'Exact /cart a', 'Exact /list/ b'),
      rule('prefix.test', 'Prefix /api a', 'Prefix /api/v2 b', 'Prefix /docs/ c'),
      rule('mixed.test', 'Prefix /cart a', 'Exact /cart b', 'Exact / c', 'ImplementationSpecific /own c'),
    ];
    await cluster.apply(anIngress('paths', { rules }));
    await serves({
      'http://exact.test/cart': 'a',
      'http://exact.test/cart?x=/': 'a',
      'http://exact.test/cart/': 404,
      'http://exact.test/CART': 404,
      'http://exact.test/other': 404,
      'http://exact.test/list/': 'b',
      'http://exact.test/list': 404,
      'http://prefix.test/api': 'a',
      'http://prefix.test/api/': 'a',
      'http://prefix.test/API': 404,
      'http://prefix.test/api/v1': 'a',
      'http://prefix.test/api/v2': 'b',
      'http://prefix.test/api/v2/x': 'b',
      'http://prefix.test/apix': 404,
      'http://prefix.test/docs': 'c',
      'http://prefix.test/docs/': 'c',
      'http://mixed.test/cart': 'b',
      'http://mixed.test/cart/x': 'a',
      'http://mixed.test/': 'c',
      'http://mixed.test/x': 404,
      'http://mixed.test/own/x': 'c',
    });
  });

  test("a wildcard takes one label, and a host's Secret is served once the router may read it", async () => {
    const authority = createAuthority();
    const named = {
      host: 'shop.test',
      http: { paths: [{ path: '/', pathType: 'Prefix', backend: backend('b', { name: 'http' }) }] },
    };
    const spec = {
      tls: [{ hosts: ['shop.test'], secretName: 'shop' }],
      rules: [rule('*.wild.test', 'Prefix / a'), named],
    };
    await cluster.apply([
      aTlsSecret('shop', pemOf(authority.issue('/CN=shop', 'DNS:shop.test'))),
      anIngress('hosts', spec),
    ]);
    await serves({
      'http://shop.test': 'b',
      'https://shop.test': 'b',
      'http://x.shop.test': 404,
      'http://x.wild.test': 'a',
      'http://y.x.wild.test': 404,
      'http://wild.test': 404,
    });
    await hasEvent('hosts', /Secret shop may not be read.* The default certificate is served/);
    await cluster.apply(aGrantOf('shop'));
    const verified = { rejectUnauthorized: true, ca: fs.readFileSync(authority.caFile) };
    await eventually(async () =>
      expect((await router.request('https://shop.test', verified)).received.host).toBe('shop.test'),
    );
    await cluster.apply(
      anIngress('hosts', spec, { annotations: { 'fleetport.io/insecure-policy': 'Redirect' } }),
    );
    await serves({ 'http://shop.test': 302, 'http://x.wild.test': 'a' });
  });

  test('the default backend gets every method, and spreads requests over all its pods', async () => {
    const pods = [];
    for (let count = 0; count < 10; count++) pods.push(await startPod(`many-${count}`));
    await cluster.apply([
      aService('many'),
      aSlice('many', pods),
      anIngress('all', { defaultBackend: backend('many') }),
    ]);
    await eventually(async () => expect((await router.request('http://anything')).status).toBe(200));
    for (const [method, host, url] of [
      ['GET', 'one', '/'],
      ['POST', 'two', '/a'],
      ['PUT', '127.0.0.1', '/a/b'],
      ['DELETE', 'one', '/c'],
      ['PATCH', 'two', '/d'],
    ]) {
      const answer = await router.request(`http://${host}${url}`, {
        method,
        headers: { 'user-agent': 'tester' },
      });
      expect(answer).toMatchObject({
        status: 200,
        method,
        url,
        httpVersion: '1.1',
        received: { 'user-agent': 'tester' },
        headers: { 'content-type': 'application/json', date: expect.any(String) },
      });
    }
    await eventually(async () => {
      for (let sent = 0; sent < 100; sent++) await router.request('http://anything');
      expect(pods.filter(({ served }) => served === 0)).toEqual([]);
    });
  });

  test("a default backend takes its own hosts' other paths, and no host of another", async () => {
    await cluster.admit(aRoute('private', { to: { name: 'a' }, path: '/in', tls: { termination: 'edge' } }));
    await cluster.apply(aRoute('broken', { tls: { termination: 'edge', certificate: 'no PEM' } }));
    await cluster.verdict('broken', 'ExtendedValidationFailed');
    await cluster.apply([
      anIngress('greedy', { defaultBackend: backend('a') }, { namespace: 'rival' }),
      anIngress('modest', { rules: [rule('modest.test', 'Prefix /in a')] }),
    ]);
    await outlive(await cluster.client.get(INGRESSES, { namespace: 'rival', name: 'greedy' }));
    await cluster.apply(
      anIngress('own', { defaultBackend: backend('b'), rules: [rule('own.test', 'Prefix /in a')] }),
    );
    await serves({
      'http://nobody.test': 'rival',
      'http://private.test/in': 503,
      'http://broken.test': 503,
      'http://modest.test/out': 404,
      'http://own.test/in': 'a',
      'http://own.test/out': 'b',
    });
    await cluster.apply(anIngress('second', { defaultBackend: backend('b') }));
    await hasEvent('second', /^\*\/ is not served.*another namespace/);
  });

  test("a path that another controller would protect is closed, and not served by its host's other paths", async () => {
    const annotations = { 'nginx.ingress.kubernetes.io/auth-type': 'basic' };
    await cluster.apply([
      anIngress('admin', { rules: [rule('guarded.test', 'Prefix /admin a')] }, { annotations }),
      anIngress('public', { rules: [rule('guarded.test', 'Prefix / a')] }),
    ]);
    await hasEvent('admin', /auth-type, so it refuses every client/);
    await serves({ 'http://guarded.test/': 'a' });
    await expect(router.request('http://guarded.test/admin')).rejects.toThrow('socket hang up');
  });

  test("only an Ingress of the router's class is served, and has the address of the router's Service", async () => {
    const withClass = (name, ingressClassName) =>
      anIngress(name, { ingressClassName, rules: [rule(`${name}.test`, 'Prefix / a')] });
    const [foreign, classless, ours] = await cluster.apply([
      withClass('foreign', 'nginx'),
      withClass('classless', undefined),
      withClass('ours', 'fleetport'),
    ]);
    await eventually(async () => expect(await addressesOf(ours.metadata)).toEqual([{ ip: '192.0.2.10' }]));
    await serves({ 'http://ours.test': 'a', 'http://foreign.test': 404, 'http://classless.test': 404 });
    expect([await addressesOf(foreign.metadata), await addressesOf(classless.metadata)]).toEqual([
      undefined,
      undefined,
    ]);

    const classes = await cluster.resourceOf(INGRESSES.apiVersion, 'IngressClass');
    const setDefault = (value) =>
      cluster.client.mergePatch(
        classes,
        { name: 'fleetport' },
        { metadata: { annotations: { 'ingressclass.kubernetes.io/is-default-class': value } } },
      );
    await setDefault('true');
    await cluster.apply(withClass('ours', 'nginx'));
    await serves({ 'http://ours.test': 404, 'http://classless.test': 'a' });
    await eventually(async () => expect(await addressesOf(ours.metadata)).toBeUndefined());
    await setDefault(null);
    await serves({ 'http://classless.test': 503 });
  });

  test("an Ingress follows its Service's ports, and says what is wrong with them", async () => {
    await cluster.apply(anIngress('ports', { rules: [rule('ports.test', 'Prefix / late')] }));
    await hasEvent('ports', /The Service late does not exist/);
    await cluster.apply([
      aService('late', { ports: [{ port: 81 }] }),
      aSlice('late', [await startPod('late')], { name: '' }),
    ]);
    await hasEvent('ports', /have no port 80/);
    await cluster.apply(aService('late', { ports: [{ port: 80, targetPort: POD_PORT }] }));
    await serves({ 'http://ports.test': 'late' });
  });

  test('the pods of a reencrypt Ingress are verified against the CA in the Secret that its annotation names', async () => {
    const authority = createAuthority();
    const aCaSecret = ({ caFile }) =>
      aTlsSecret('pods-ca', { certificate: fs.readFileSync(caFile, 'utf8'), key: undefined });
    const annotations = {
      'route.openshift.io/termination': 'reencrypt',
      'route.openshift.io/destination-ca-certificate-secret': 'pods-ca',
      'fleetport.io/unverified-reencrypt': 'true',
    };
    const tls = pemOf(authority.issue('/CN=vault', 'DNS:vault.default.svc'));
    await cluster.apply([
      aService('vault'),
      aSlice('vault', [await startPod('vault', { tls })]),
      ...aGrantOf('pods-ca'),
      anIngress('vault', { rules: [rule('vault.test', 'Prefix / vault')] }, { annotations }),
    ]);
    await hasEvent('vault', /is not served. The destination CA's Secret pods-ca does not exist/);
    const withDefault = await startRouter(cluster, [
      ...ARGS,
      '--default-destination-ca-path',
      authority.caFile,
    ]);
    await serves({ 'https://vault.test': 'vault' }, withDefault);
    await withDefault.stop();

    await cluster.apply(aCaSecret(authority));
    await serves({ 'https://vault.test': 'vault' });
    await cluster.apply(aCaSecret(createAuthority()));
    await serves({ 'https://vault.test': 503 });
  });

  test('an older Ingress that adds a host does not take it from a Route, also for a router that starts later', async () => {
    const withHosts = (...hosts) =>
      anIngress('old', { rules: hosts.map((host) => rule(host, 'Prefix / a')) }, { namespace: 'rival' });
    await outlive((await cluster.apply(withHosts('blog.test')))[0]);
    await cluster.admit(aRoute('pay', { to: { name: 'b' } }));
    await cluster.apply(aRoute('squatter', { host: 'blog.test', to: { name: 'b' } }));
    await cluster.verdict('squatter', 'HostAlreadyClaimed');
    await cluster.apply(withHosts('blog.test', 'pay.test'));
    await hasEvent('old', /^pay.test\/ is not served/);
    await eventually(async () => {
      const { data } = await cluster.client.get(CONFIG_MAPS, {
        namespace: 'fleetport',
        name: 'fleetport-router-claims',
      });
      expect(data.public).toMatch(/^\S+ \d+$/m);
    });
    const later = await startRouter(cluster, ARGS);
    for (const each of [router, later])
      await serves({ 'http://pay.test': 'b', 'http://blog.test': 'rival' }, each);
    await later.stop();
  });

  test('an older Ingress that joins the class by its annotation does not take a host, whether or not a router is running', async () => {
    const inClass = (name, className) =>
      anIngress(
        name,
        { ingressClassName: undefined, rules: [rule(`${name}.test`, 'Prefix / a')] },
        { namespace: 'rival', annotations: { 'kubernetes.io/ingress.class': className } },
      );
    await outlive((await cluster.apply([inClass('watched', 'nginx'), inClass('unwatched', 'nginx')]))[1]);
    await cluster.admit(aRoute('watched', { to: { name: 'b' } }), aRoute('unwatched', { to: { name: 'b' } }));
    const [joined] = await cluster.apply(inClass('watched', 'fleetport'));
    expect(joined.metadata.generation).toBe(1);
    await hasEvent('watched', /^watched.test\/ is not served/);
    await whileStopped(() => cluster.apply(inClass('unwatched', 'fleetport')));
    await hasEvent('unwatched', /^unwatched.test\/ is not served/);
    await serves({ 'http://watched.test': 'b', 'http://unwatched.test': 'b' });
  });

  test("an Ingress that left the class while no router ran loses the address, and another controller's keeps it", async () => {
    const withClass = (name, ingressClassName) =>
      anIngress(name, { ingressClassName, rules: [rule(`${name}.test`, 'Prefix / a')] });
    const [foreign, leaver] = await cluster.apply([
      withClass('foreign', 'nginx'),
      withClass('leaver', 'fleetport'),
    ]);
    const ingress = [{ ip: '192.0.2.10' }];
    const patch = { status: { loadBalancer: { ingress } } };
    await cluster.client.mergePatch(INGRESSES, foreign.metadata, patch, { subresource: 'status' });
    await eventually(async () => expect(await addressesOf(leaver.metadata)).toEqual(ingress));
    await whileStopped(() => cluster.apply(withClass('leaver', 'nginx')));
    await eventually(async () => expect(await addressesOf(leaver.metadata)).toBeUndefined());
    expect(await addressesOf(foreign.metadata)).toEqual(ingress);
  });
});
