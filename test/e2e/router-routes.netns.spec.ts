import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';
import { connect } from 'node:tls';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { createAuthority } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { addServiceNetwork } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import {
  aGrantOf,
  aNamespace,
  aRoute,
  aSlice,
  aTlsSecret,
  outlive,
  pemOf,
  startPod,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { eventually } from '#test/wait';

const annotated = (values) => ({
  annotations: Object.fromEntries(
    Object.entries(values).map(([key, value]) => [
      key.includes('/') ? key : `haproxy.router.openshift.io/${key}`,
      value,
    ]),
  ),
});
const to = (name, weight?) => ({ kind: 'Service', name, weight });

function selfSigned(keyType, subject) {
  const folder = scratchFolder();
  const [certFile, keyFile] = [path.join(folder, 'crt'), path.join(folder, 'key')];
  const request = ['req', '-x509', '-newkey', keyType, '-nodes', '-days', '90', '-subj', subject];
  execFileSync('openssl', [...request, '-out', certFile, '-keyout', keyFile], { stdio: 'pipe' });
  return { certFile, keyFile };
}

describeInOwnNetwork(['haproxy', ...CONTROL_PLANE_TOOLS], 'Routes on a real cluster', () => {
  let cluster, router, authority, web, other, secure;
  const podAt = async (url, options?) => {
    const { pod, status } = await router.request(url, options);
    return pod ?? status;
  };
  const podsAt = (...urls) => Promise.all(urls.map((url) => podAt(url)));
  const shares = async (url, count) => {
    const counts = {};
    for (let sent = 0; sent < count; sent++) {
      const pod = await podAt(url);
      counts[pod] = (counts[pod] ?? 0) + 1;
    }
    return counts;
  };

  beforeAll(async () => {
    cluster = await startRouteCluster();
    authority = createAuthority();
    [web, other] = [await startPod('web'), await startPod('other')];
    secure = await startPod('secure', {
      tls: pemOf(authority.issue('/CN=secure-pod', 'DNS:secure.default.svc')),
    });
    await cluster.apply([
      aNamespace('rival'),
      aSlice('web', [web]),
      aSlice('other', [other]),
      aSlice('secure', [secure]),
    ]);
    await cluster.apply(aSlice('web', [other], { namespace: 'rival' }));
    router = await startRouter(cluster, [], {
      env: {
        ROUTER_ALLOW_WILDCARD_ROUTES: 'true',
        ROUTER_DOMAIN: 'apps.test',
        ROUTER_DENIED_DOMAINS: 'denied.test',
        ROUTER_CANONICAL_HOSTNAME: 'router.test',
      },
    });
  });

  describe('hosts and paths', () => {
    test('a host matches in any case, with a dot or a port, and anything else gets 503', async () => {
      await cluster.admit(aRoute('plain'), aRoute('sub', { host: undefined, subdomain: 'shop' }));
      const urls = [
        'http://PLAIN.test.:80/x',
        'http://shop.apps.test',
        'http://nobody.test',
        'https://plain.test',
      ];
      expect(await podsAt(...urls)).toEqual(['web', 'web', 503, 503]);
      expect(await cluster.verdict('sub')).toMatchObject({
        host: 'shop.apps.test',
        wildcardPolicy: 'None',
        routerCanonicalHostname: 'router.test',
        conditions: [{ type: 'Admitted', status: 'True', lastTransitionTime: expect.any(String) }],
      });
    });

    test('a host with anything but a port after it is refused, and so never reaches Forwarded', async () => {
      await cluster.admit(aRoute('strict-host'));
      const answerTo = (host) => podAt('http://strict-host.test', { headers: { host } });
      const odd = [':1;for=192.0.2.1', ':@other.test', ':80:80', ', other.test', '?'];
      for (const ending of odd)
        expect([ending, await answerTo(`strict-host.test${ending}`)]).toEqual([ending, 400]);
      const others = ['.test', 'strict-host.test:8080', '[::1]:80', '127.0.0.1', 'my_app'];
      expect(await Promise.all(others.map(answerTo))).toEqual([400, 'web', 503, 503, 503]);
    });

    test('the longest path wins, on the borders of segments', async () => {
      const at = (name, routePath, service) =>
        aRoute(name, { host: 'paths.test', path: routePath, to: to(service) });
      await cluster.admit(
        at('api', '/api', 'web'),
        at('deep', '/api/v2/', 'other'),
        at('odd', `/it's"$(a)\\.*`, 'other'),
      );
      const paths = [
        '/api',
        '/api?x',
        '/api/x',
        '/apix',
        '/API',
        '/api/v2',
        '/api/v2/',
        '/api/v2/x',
        '/',
        `/it's"$(a)\\.*/x`,
      ];
      const want = ['web', 'web', 'web', 503, 503, 'web', 'other', 'other', 503, 'other'];
      expect(await podsAt(...paths.map((each) => `http://paths.test${each}`))).toEqual(want);
      expect(await podAt('http://paths.test/x', { headers: { host: 'paths.test/api' } })).toBe(400);
    });

    test('a wildcard serves one label, after exact hosts, and keeps other namespaces out', async () => {
      const tls = {
        termination: 'edge',
        insecureEdgeTerminationPolicy: 'Allow',
        ...pemOf(authority.issue('/CN=wild')),
      };
      await cluster.admit(
        aRoute('wild', { host: 'www.wild.test', wildcardPolicy: 'Subdomain', tls }),
        aRoute('exact', { host: 'a.wild.test', to: to('other') }),
      );
      expect(
        await podsAt('http://b.wild.test', 'http://a.wild.test', 'http://x.b.wild.test', 'http://wild.test'),
      ).toEqual(['web', 'other', 503, 503]);
      expect(await router.request('https://b.wild.test')).toMatchObject({ pod: 'web', subject: 'wild' });
    });

    test('a host that is not allowed, and a missing one, are told apart', async () => {
      await cluster.apply([
        aRoute('denied', { host: 'a.denied.test' }),
        aRoute('hostless', { host: undefined }),
        aRoute('bad', { host: 'a b' }),
      ]);
      await cluster.verdict('denied', 'RouteNotAdmitted');
      await cluster.verdict('hostless', 'NoHostValue');
      await cluster.verdict('bad', 'InvalidHost');
      expect(await router.metric('fleetport_router_routes', { state: 'InvalidHost' })).toBe(1);
    });

    test('the older of two namespaces owns a host, and the other gets it when that one goes', async () => {
      const [first] = await cluster.apply(aRoute('owner', { host: 'claimed.test' }));
      await outlive(first);
      await cluster.apply(aRoute('late', { host: 'claimed.test', path: '/mine' }, { namespace: 'rival' }));
      await cluster.verdict('late', 'HostAlreadyClaimed', { namespace: 'rival' });
      expect(await podAt('http://claimed.test/mine')).toBe('web');
      await cluster.remove('owner');
      await cluster.verdict('late', undefined, { namespace: 'rival' });
      await eventually(async () => expect(await podAt('http://claimed.test/mine')).toBe('other'));
    });
  });

  describe('TLS', () => {
    test("edge uses the Route's certificate or the default, and HTTP is refused, allowed or redirected", async () => {
      const edge = (name, tls, spec = {}) => aRoute(name, { tls: { termination: 'edge', ...tls }, ...spec });
      await cluster.admit(
        edge('own', pemOf(authority.issue('/CN=own'))),
        edge('allow', { insecureEdgeTerminationPolicy: 'Allow' }),
        edge('redirect', { insecureEdgeTerminationPolicy: 'Redirect' }),
        aRoute('challenge', { host: 'redirect.test', path: '/.well-known' }),
      );
      expect(await router.request('https://own.test')).toMatchObject({
        pod: 'web',
        subject: 'own',
        received: { 'x-forwarded-proto': 'https' },
      });
      expect(await router.request('https://allow.test')).toMatchObject({
        pod: 'web',
        subject: 'Fleetport router',
      });
      expect(await podAt('https://allow.test', { servername: '' })).toBe('web');
      expect(
        await podsAt('http://own.test', 'http://allow.test', 'http://redirect.test/.well-known/a'),
      ).toEqual([503, 'web', 'web']);
      expect(await router.request('http://redirect.test:8080/a?b=c')).toMatchObject({
        status: 302,
        headers: { location: 'https://redirect.test/a?b=c' },
      });

      const client = http2.connect(`https://127.0.0.1:${router.httpsPort}`, {
        servername: 'own.test',
        rejectUnauthorized: false,
      });
      const [headers] = await once(client.request({ ':authority': 'own.test' }), 'response');
      client.destroy();
      expect(headers['x-pod']).toBe('web');
      const socket = await router.webSocket('https://own.test');
      expect(await socket.echo('over TLS')).toBe('over TLS');
      socket.close();
    });

    test('HTTP/2 is offered only with a certificate of its own, and a misdirected request gets 421', async () => {
      const tls = { termination: 'edge', ...pemOf(authority.issue('/CN=shared', 'DNS:*.test')) };
      await cluster.admit(
        aRoute('shared-a', { tls }),
        aRoute('shared-b', { tls, to: to('other') }),
        aRoute('shared-c', { tls: { termination: 'passthrough' }, to: to('secure') }),
        aRoute('unshared', { tls: { termination: 'edge' } }),
      );
      const protocolOf = async ({ httpsPort }, servername) => {
        const socket = connect({
          host: '127.0.0.1',
          port: httpsPort,
          servername,
          rejectUnauthorized: false,
          ALPNProtocols: ['h2', 'http/1.1'],
        });
        await once(socket, 'secureConnect');
        return socket.end().alpnProtocol;
      };
      const without = await startRouter(cluster, ['--update-status=false', '--disable-http2']);
      const offers = [
        [router, 'shared-a.test'],
        [router, 'unshared.test'],
        [router, ''],
        [without, 'shared-a.test'],
      ];
      expect(await Promise.all(offers.map(([each, name]) => protocolOf(each, name)))).toEqual([
        'h2',
        'http/1.1',
        'http/1.1',
        'http/1.1',
      ]);
      await without.stop();

      const client = http2.connect(`https://127.0.0.1:${router.httpsPort}`, {
        servername: 'shared-a.test',
        rejectUnauthorized: false,
      });
      const answers = [];
      for (const name of ['shared-a', 'shared-b', 'shared-c', 'shared-nobody']) {
        const [headers] = await once(client.request({ ':authority': `${name}.test` }).resume(), 'response');
        answers.push(headers['x-pod'] ?? headers[':status']);
      }
      client.destroy();
      expect(answers).toEqual(['web', 'other', 421, 421]);
    });

    test('a renewal goes live with no reload, and a bad one leaves the last good certificate', async () => {
      const renewed = (pair) =>
        aRoute('renewed', { tls: { termination: 'edge', insecureEdgeTerminationPolicy: 'Allow', ...pair } });
      const [first, second] = [
        pemOf(authority.issue('/CN=first')),
        pemOf(selfSigned('rsa:2048', '/CN=second')),
      ];
      await cluster.admit(renewed(first));
      const reloads = await router.reloads();
      await cluster.apply(renewed(second));
      await eventually(async () =>
        expect((await router.request('https://renewed.test')).subject).toBe('second'),
      );
      await cluster.apply(renewed({ ...first, key: second.key }));
      await eventually(async () =>
        expect((await cluster.verdict('renewed')).conditions[0].message).toBe(
          'spec.tls.key does not match the certificate. The last good certificate is still served.',
        ),
      );
      expect([
        (await router.request('https://renewed.test')).subject,
        await podAt('http://renewed.test'),
        await router.reloads(),
      ]).toEqual(['second', 'web', reloads]);
      const expiry = (namespace, route) =>
        router.metric('fleetport_router_certificate_expiry_timestamp_seconds', { namespace, route });
      expect(await expiry('default', 'renewed')).toBe(
        Date.parse(new X509Certificate(second.certificate).validTo) / 1000,
      );
      expect(await expiry('', '')).toBe(Date.parse('9999-12-31T23:59:59Z') / 1000);
      await cluster.admit(aRoute('after-renewal'));
      expect((await router.request('https://renewed.test')).subject).toBe('second');
    });

    test('passthrough reaches the pod undecrypted', async () => {
      const tls = { termination: 'passthrough', insecureEdgeTerminationPolicy: 'Redirect' };
      await cluster.admit(
        aRoute('through', { to: to('secure'), tls }),
        aRoute('all-through', {
          host: 'x.tunnel.test',
          wildcardPolicy: 'Subdomain',
          to: to('secure'),
          tls,
        }),
      );
      for (const url of ['https://through.test', 'https://y.tunnel.test']) {
        expect(await router.request(url)).toMatchObject({ pod: 'secure', subject: 'secure-pod' });
      }
      expect(await podAt('http://through.test')).toBe(302);
    });

    test('reencrypt checks the pod against the destination CA, also a pod that comes later', async () => {
      const reencrypt = (name, caFile, service = 'secure') =>
        aRoute(name, {
          to: to(service),
          tls: {
            termination: 'reencrypt',
            destinationCACertificate: caFile && fs.readFileSync(caFile, 'utf8'),
          },
        });
      await cluster.apply(reencrypt('no-authority', undefined));
      expect(
        (await cluster.verdict('no-authority', 'ExtendedValidationFailed')).conditions[0].message,
      ).toMatch(/no CA with which to verify/);
      const unchecked = reencrypt('unchecked', undefined);
      Object.assign(unchecked.metadata, annotated({ 'fleetport.io/unverified-reencrypt': 'true' }));
      await cluster.admit(
        reencrypt('distrusted', createAuthority().caFile),
        unchecked,
        reencrypt('trusted', authority.caFile),
      );
      expect(
        await podsAt('https://trusted.test', 'https://unchecked.test', 'https://distrusted.test'),
      ).toEqual(['secure', 'secure', 503]);

      const later = createAuthority();
      await cluster.admit(reencrypt('later', later.caFile, 'later'));
      const reloads = await router.reloads();
      await cluster.apply(
        aSlice('later', [await startPod('later', { tls: pemOf(later.issue('/CN=later')) })]),
      );
      await eventually(async () => expect(await podAt('https://later.test')).toBe('later'));
      expect(await router.reloads()).toBe(reloads);
    });

    test('a certificate in a Secret is used once the router may read it, and follows its changes', async () => {
      const secret = (subject) => aTlsSecret('site', pemOf(authority.issue(subject)));
      await cluster.apply([
        secret('/CN=first'),
        aRoute('external', { tls: { termination: 'edge', externalCertificate: { name: 'site' } } }),
      ]);
      expect(
        (await cluster.verdict('external', 'ExternalCertificateValidationFailed')).conditions[0].message,
      ).toMatch(/may not be read/);
      await cluster.apply(aGrantOf('site'));
      await cluster.verdict('external');
      await eventually(async () =>
        expect((await router.request('https://external.test')).subject).toBe('first'),
      );
      await cluster.apply(secret('/CN=second'));
      await eventually(async () =>
        expect((await router.request('https://external.test')).subject).toBe('second'),
      );
      await cluster.client.delete(await cluster.resourceOf('v1', 'Secret'), {
        namespace: 'default',
        name: 'site',
      });
      await cluster.verdict('external', 'ExternalCertificateValidationFailed');
      await cluster.apply(secret('/CN=third'));
      await cluster.verdict('external');
    });

    test('a bad certificate is rejected alone, also at a cold start', async () => {
      const weak = selfSigned('rsa:512', '/CN=weak');
      const mismatched = { ...pemOf(authority.issue('/CN=a')), key: pemOf(authority.issue('/CN=b')).key };
      await cluster.admit(aRoute('mismatched', { tls: { termination: 'edge' } }));
      await cluster.apply([
        aRoute('mismatched', { tls: { termination: 'edge', ...mismatched } }),
        aRoute('weak', { tls: { termination: 'edge', ...pemOf(weak) } }),
      ]);
      await cluster.admit(aRoute('bystander'));

      const cold = await startRouter(cluster, ['--name', 'cold']);
      for (const [name, each] of [
        ['public', router],
        ['cold', cold],
      ]) {
        const messageOf = async (route) =>
          (await cluster.verdict(route, 'ExtendedValidationFailed', { router: name })).conditions[0].message;
        expect(await messageOf('mismatched')).toMatch(/key does not match/);
        expect(await messageOf('weak')).toMatch(/key of 512 bits, which is too small/);
        await eventually(async () =>
          expect((await each.request('https://mismatched.test')).status).toBe(503),
        );
        expect((await each.request('http://bystander.test')).pod).toBe('web');
        expect(await each.metric('template_router_reload_failure')).toBe(0);
        expect(each.output.stderr).not.toContain(mismatched.key.split('\n')[1]);
      }
      await cold.stop();
    });
  });

  describe('endpoints', () => {
    test('pods come and go, and weights change, with no reload', async () => {
      const canary = (weight) =>
        aRoute('canary', { to: to('blue', 30), alternateBackends: [to('green', weight)] });
      await cluster.admit(canary(10));
      const reloads = await router.reloads();
      const [blue, green] = [await startPod('blue'), await startPod('green')];
      await cluster.apply([aSlice('blue', [blue]), aSlice('green', [green])]);
      await eventually(async () =>
        expect((await shares('http://canary.test', 40)).green).toBeCloseTo(10, -0.5),
      );
      await cluster.apply(canary(90));
      await eventually(async () =>
        expect((await shares('http://canary.test', 40)).green).toBeCloseTo(30, -0.5),
      );
      await cluster.apply(aSlice('green', []));
      await cluster.apply(aSlice('blue', [{ ...blue, ready: false }, other]));
      await eventually(async () => expect(await shares('http://canary.test', 10)).toEqual({ other: 10 }));
      await cluster.apply(aSlice('blue', []));
      await eventually(async () => expect(await podAt('http://canary.test')).toBe(503));
      await cluster.apply(aSlice('blue', [blue]));
      await eventually(async () => expect(await podAt('http://canary.test')).toBe('blue'));
      await cluster.apply({ ...canary(90), metadata: { name: 'canary', labels: { unused: 'yes' } } });
      await cluster.admit(aRoute('after-canary'));
      expect(await router.reloads()).toBe(reloads + 1);
    });

    test('a cookie keeps a client on a pod that was added at run time, and a WebSocket outlives its endpoint', async () => {
      const options = annotated({ balance: 'roundrobin', 'router.openshift.io/cookie_name': 'seat' });
      await cluster.admit(aRoute('sticky', { to: to('sticky') }, options), aSlice('sticky', [web]));
      await eventually(async () => expect(await podAt('http://sticky.test')).toBe('web'));
      const socket = await router.webSocket('http://sticky.test');
      await cluster.apply(aSlice('sticky', [web, other]));
      let cookie;
      await eventually(async () => {
        const { pod, headers } = await router.request('http://sticky.test');
        expect(pod).toBe('other');
        [cookie] = headers['set-cookie'][0].split(';');
      });
      expect(cookie).toMatch(/^seat=\w+$/);
      for (let sent = 0; sent < 4; sent++)
        expect(await podAt('http://sticky.test', { headers: { cookie } })).toBe('other');

      await cluster.apply(aSlice('sticky', [other]));
      await eventually(async () => expect(await shares('http://sticky.test', 4)).toEqual({ other: 4 }));
      expect(await socket.echo('still here')).toBe('still here');
      socket.close();
      await eventually(async () =>
        expect(await router.metric('haproxy_server_up', { route: 'sticky', pod: 'web' })).toBeUndefined(),
      );
    });

    test("sticky cookies have the OpenShift router's name and values, before and after a reload", async () => {
      const name = hash('md5', ' default:moved');
      const cookieOf = (pod) => `${name}=${hash('md5', `pod:${pod.name}:moved:http:${pod.ip}:8080`)}`;
      const answersTo = async (cookie, from = router) => {
        const answers = [];
        for (let sent = 0; sent < 4; sent++) {
          const { pod, headers, received } = await from.request('http://moved.test', { headers: { cookie } });
          answers.push([pod, headers['set-cookie'], received.cookie].join('|'));
        }
        return [...new Set(answers)].sort();
      };
      const fresh = (pod) => `${pod.name}|${cookieOf(pod)}; path=/; HttpOnly|cart=1`;
      const keepsEachPod = async (from = router) => {
        for (const pod of [web, other])
          expect(await answersTo(`cart=1; ${cookieOf(pod)}`, from)).toEqual([`${pod.name}||cart=1`]);
      };
      await cluster.admit(
        aSlice('moved', [web]),
        aRoute('moved', { to: to('moved') }, annotated({ balance: 'roundrobin' })),
      );
      const reloads = await router.reloads();
      await cluster.apply(aSlice('moved', [web, other]));
      await eventually(async () => expect(await answersTo('cart=1')).toEqual([fresh(other), fresh(web)]));
      await keepsEachPod();
      expect(await router.reloads()).toBe(reloads);
      // One request's cookie must not choose the pod of the next request on the same connection.
      const again = await router.keepConnection('http://moved.test');
      for (const pod of [web, other])
        expect((await again({ headers: { cookie: cookieOf(pod) } })).pod).toBe(pod.name);
      expect([(await again()).pod, (await again()).pod].sort()).toEqual([other.name, web.name]);
      await again({ headers: { connection: 'close' } });
      await cluster.admit(aRoute('after-moved'));
      await keepsEachPod();

      const dynamic = await startRouter(cluster, ['--name=dynamic'], {
        env: { ROUTER_HAPROXY_CONFIG_MANAGER: 'true' },
      });
      await keepsEachPod(dynamic);
      const { pod, headers } = await dynamic.request('http://moved.test');
      const [cookie] = headers['set-cookie'][0].split(';');
      expect(cookie).toMatch(new RegExp(`^${name}=[0-9a-f]{16}$`));
      expect(await answersTo(cookie, dynamic)).toEqual([`${pod}||`]);
      await dynamic.stop();

      await cluster.apply(aSlice('moved', [other]));
      await eventually(async () =>
        expect(await answersTo(`cart=1; ${cookieOf(web)}`)).toEqual([fresh(other)]),
      );
    });

    test("an idled Service's traffic goes to its cluster IP, which no health check wakes", async () => {
      addServiceNetwork();
      const clusterIP = '10.96.7.7';
      const aService = (annotations) => ({
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'sleepy', annotations },
        spec: { clusterIP, ports: [{ name: 'http', port: 80, targetPort: 8080 }] },
      });
      const idled = aService({ 'idling.alpha.openshift.io/idled-at': '2026-01-01T00:00:00Z' });
      const witness = await startPod('witness');
      witness.stop();
      const often = annotated({ 'router.openshift.io/haproxy.health.check.interval': '20ms' });
      await cluster.admit(
        aService({}),
        aSlice('sleepy', []),
        aSlice('awake', [witness]),
        aRoute('by-name', { to: to('sleepy'), port: { targetPort: 'http' } }),
        aRoute('by-number', { to: to('sleepy'), port: { targetPort: 8080 } }),
        aRoute('half-awake', { to: to('sleepy'), alternateBackends: [to('awake')] }, often),
      );
      const podsAre = (pod) =>
        eventually(async () =>
          expect(await podsAt('http://by-name.test', 'http://by-number.test')).toEqual([pod, pod]),
        );
      // Nothing listens at either address yet, so a server goes down if it is checked.
      const onlyWitnessGoesDown = () =>
        eventually(async () => {
          const isUp = (service) => router.metric('haproxy_server_up', { route: 'half-awake', service });
          expect([await isUp('awake'), await isUp('sleepy')]).toEqual([0, 1]);
        });
      await podsAre(503);
      await cluster.apply(idled);
      await onlyWitnessGoesDown();
      await cluster.admit(aRoute('after-idling'));
      await onlyWitnessGoesDown();

      await startPod('proxy', { ip: clusterIP, port: 80 });
      const reloads = await router.reloads();
      await podsAre('proxy');
      await cluster.apply(aSlice('sleepy', [web]));
      await podsAre('web');
      await cluster.apply(aSlice('sleepy', []));
      await podsAre('proxy');
      await cluster.apply(aService({}));
      await podsAre(503);
      expect(await router.reloads()).toBe(reloads);
      await cluster.remove('half-awake');
    });

    test('health is checked only while there is another pod to turn to', async () => {
      const dying = await startPod('dying');
      const isUp = () => router.metric('haproxy_server_up', { route: 'checked', pod: 'dying' });
      const options = annotated({ 'router.openshift.io/haproxy.health.check.interval': '50ms' });
      await cluster.admit(aSlice('checked', [dying]), aRoute('checked', { to: to('checked') }, options));
      await cluster.apply(aSlice('checked', [dying, web]));
      dying.stop();
      await eventually(async () => expect(await isUp()).toBe(0));
      await cluster.apply(aSlice('checked', [dying]));
      await eventually(async () => expect(await isUp()).toBe(1));
    });

    test("one namespace's millions of endpoints cost it its own Routes, and the router no memory", async () => {
      const range = (length) => [...Array(length).keys()];
      const capped = await startRouter(cluster, ['--name', 'capped', '--route-labels', 'crowd'], {
        env: { NODE_OPTIONS: '--max-old-space-size=300' },
      });
      const crowd = (name, service, where = 'crowd') =>
        aRoute(name, { to: to(service) }, { namespace: where, labels: { crowd: 'yes' } });
      const sliceOf = (service, addresses, ports) => ({
        ...aSlice(service, [], { namespace: 'crowd' }),
        ports: range(ports).map((at) => ({ name: `p${at}`, port: 1000 + at })),
        endpoints: range(1000).map((pod) => ({
          addresses: range(addresses).map((at) => `10.${at}.${pod >> 8}.${pod % 256}`),
          conditions: { ready: true },
        })),
      });
      const verdict = (name, reason?) =>
        cluster.verdict(name, reason, { namespace: 'crowd', router: 'capped' });
      await cluster.apply([aNamespace('crowd'), crowd('huge', 'huge'), crowd('modest', 'web', 'default')]);
      await verdict('huge');
      await cluster.apply(sliceOf('huge', 50, 100));
      await verdict('huge', 'TooManyEndpoints');
      expect((await capped.request('http://modest.test')).pod).toBe('web');
      await cluster.apply(aSlice('huge', [other], { namespace: 'crowd' }));
      await verdict('huge');
      expect((await capped.request('http://huge.test')).pod).toBe('other');
      await capped.stop();
    });

    test('a pod that is terminating but serving is used only while no pod is ready', async () => {
      await cluster.admit(
        aSlice('ending', [{ ...web, terminating: true }, other]),
        aRoute('ending', { to: to('ending') }),
      );
      await eventually(async () => expect(await shares('http://ending.test', 10)).toEqual({ other: 10 }));
      await cluster.apply(
        aSlice('ending', [
          { ...web, terminating: true },
          { ...other, ready: false },
        ]),
      );
      await eventually(async () => expect(await shares('http://ending.test', 10)).toEqual({ web: 10 }));
    });

    test('the status explains a missing Service and a wrong port, for as long as they last', async () => {
      const says = (message) =>
        eventually(async () => expect((await cluster.verdict('lost')).conditions[0].message).toBe(message));
      await cluster.apply(aRoute('lost', { to: to('lost'), port: { targetPort: 80 } }));
      await says('The Service lost does not exist.');
      await cluster.apply({
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'lost' },
        spec: { ports: [{ port: 80 }] },
      });
      await says(undefined);
      await cluster.apply(aSlice('lost', [web]));
      await says('The pods of the Service lost have no port 80. They have 8080 (http).');
      await cluster.apply(aSlice('lost', [web], { port: 80 }));
      await says(undefined);
    });

    test('h2c is spoken to a port that asks for it', async () => {
      const pod = await startPod('grpc', { createServer: http2.createServer });
      await cluster.admit(aRoute('grpc', { to: to('grpc'), port: { targetPort: 'http' } }));
      await cluster.apply(aSlice('grpc', [pod], { appProtocol: 'kubernetes.io/h2c' }));
      await eventually(async () =>
        expect((await router.request('http://grpc.test')).httpVersion).toBe('2.0'),
      );
    });
  });

  describe('annotations and header actions', () => {
    test.each([
      ['/foo', '/', '/foo', '/'],
      ['/foo', '/', '/foo/bar?q=1', '/bar?q=1'],
      ['/foo', '/baz', '/foo/', '/baz/'],
      ['/foo/', '/', '/foo/bar', '/bar'],
      ['/foo', '/x%%20y%20', '/foo/z', '/x%20y%20/z'],
      ['/a.b', `/x y'"\\1%[env(HOME)]`, '/a.b/c', `/x%20y'"\\1%[env(HOME)]/c`],
    ])('path %s with rewrite-target %s turns %s into %s', async (routePath, target, asked, want) => {
      await cluster.apply(aRoute('rewrite', { path: routePath }, annotated({ 'rewrite-target': target })));
      await eventually(async () =>
        expect((await router.request(`http://rewrite.test${asked}`)).url).toBe(want),
      );
    });

    test('headers are set and deleted, and their values stay text', async () => {
      const set = (name, value) => ({ name, action: { type: 'Set', set: { value } } });
      const text = `it's "100%%" # \${HOME} \\ if TRUE`;
      const actions = {
        request: [
          set('X-Text', text),
          set('X-Copy', '%[req.hdr(x-in),lower]'),
          { name: 'X-Drop', action: { type: 'Delete' } },
        ],
        response: [set('X-Frame-Options', 'DENY'), { name: 'X-Pod', action: { type: 'Delete' } }],
      };
      const options = annotated({
        hsts_header: 'max-age=60; preload',
        'router.openshift.io/cookie-same-site': 'Strict',
      });
      await cluster.admit(
        aRoute('headers', { tls: { termination: 'edge' }, httpHeaders: { actions } }, options),
      );
      const { received, headers } = await router.request('https://headers.test', {
        headers: { 'x-in': 'ABC', 'x-drop': '1', proxy: 'a' },
      });
      expect(received).toMatchObject({ 'x-text': text.replace('%%', '%'), 'x-copy': 'abc' });
      expect([received['x-drop'], received.proxy, headers['x-pod']]).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
      expect(headers).toMatchObject({
        'x-frame-options': 'DENY',
        'strict-transport-security': 'max-age=60; preload',
      });
      expect(headers['set-cookie'][0]).toMatch(/HttpOnly; Secure; SameSite=Strict$/);
    });

    test.each([
      ['append', '192.0.2.1, 127.0.0.1', true],
      ['replace', '127.0.0.1', true],
      ['if-none', '192.0.2.1', true],
      ['never', '192.0.2.1', false],
    ])('set-forwarded-headers %s', async (mode, forwardedFor, adds) => {
      await cluster.admit(
        aRoute(mode, {}, annotated({ 'set-forwarded-headers': mode, disable_cookies: 'true' })),
      );
      const { received, headers } = await router.request(`http://${mode}.test`, {
        headers: { 'x-forwarded-for': '192.0.2.1' },
      });
      expect([
        received['x-forwarded-for'],
        received.forwarded,
        received['x-forwarded-port'],
        headers['set-cookie'],
      ]).toEqual([
        forwardedFor,
        adds ? `for=127.0.0.1;host=${mode}.test;proto=http` : undefined,
        adds ? String(router.httpPort) : undefined,
        undefined,
      ]);
    });

    test("pods learn the client's address after a Delete, and the protocol that a proxy reports under if-none", async () => {
      const actions = { request: [{ name: 'X-Forwarded-For', action: { type: 'Delete' } }] };
      await cluster.admit(
        aRoute('unspoofed', { httpHeaders: { actions } }),
        aRoute('proxied', {}, annotated({ 'set-forwarded-headers': 'if-none' })),
      );
      const headers = { 'x-forwarded-for': '192.0.2.1', 'x-forwarded-proto': 'https' };
      expect((await router.request('http://unspoofed.test', { headers })).received['x-forwarded-for']).toBe(
        '127.0.0.1',
      );
      expect((await router.request('http://proxied.test', { headers })).received.forwarded).toBe(
        'for=127.0.0.1;host=proxied.test;proto=https',
      );
    });

    test('no client can send the headers that name a client certificate', async () => {
      await cluster.admit(
        aRoute('trusting', { tls: { termination: 'edge', insecureEdgeTerminationPolicy: 'Allow' } }),
      );
      const headers = {
        'X-SSL': '1',
        'X-SSL-Client-DN': '/CN=admin',
        'x-ssl-client-verify': '0',
        'X-SSL-Issuer': 'me',
        'X-SSL-Own': 'kept',
      };
      for (const [scheme, options] of [['http'], ['https'], ['https', { servername: '' }]]) {
        const { received } = await router.request(`${scheme}://trusting.test`, { headers, ...options });
        expect(Object.keys(received).filter((name) => name.startsWith('x-ssl'))).toEqual(['x-ssl-own']);
      }
    });

    test('an allowlist admits only what it names, even if it names nothing valid', async () => {
      await cluster.admit(
        aRoute(
          'listed',
          { tls: { termination: 'edge' } },
          annotated({ ip_allowlist: ' 192.0.2.0/24  127.0.0.2' }),
        ),
        aRoute('garbled', {}, annotated({ ip_whitelist: 'everyone' })),
      );
      expect(await podAt('https://listed.test', { localAddress: '127.0.0.2' })).toBe('web');
      for (const url of ['https://listed.test', 'http://garbled.test'])
        await expect(podAt(url)).rejects.toThrow(/hang up|RESET/);
      expect((await cluster.verdict('garbled')).conditions[0].message).toMatch(/"everyone" in the allowlist/);
    });

    test('limits hold for each client', async () => {
      const limited = (name, kind) =>
        aRoute(
          name,
          {},
          annotated({ 'rate-limit-connections': 'true', [`rate-limit-connections.${kind}`]: '2' }),
        );
      await cluster.admit(limited('by-rate', 'rate-http'), limited('by-count', 'concurrent-tcp'));
      await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(0));
      expect(await shares('http://by-rate.test', 2)).toEqual({ web: 2 });
      await expect(podAt('http://by-rate.test')).rejects.toThrow(/hang up|RESET/);
      expect(await podAt('http://by-rate.test', { localAddress: '127.0.0.2' })).toBe('web');
      const sockets = [
        await router.webSocket('http://by-count.test'),
        await router.webSocket('http://by-count.test'),
      ];
      await expect(podAt('http://by-count.test')).rejects.toThrow(/hang up|RESET/);
      for (const socket of sockets) socket.close();
    });

    test('timeouts apply, and one beyond what HAProxy takes is cut', async () => {
      await cluster.admit(
        aRoute('hasty', {}, annotated({ timeout: '300', 'timeout-tunnel': '300ms' })),
        aRoute('patient', {}, annotated({ timeout: '99999999999d' })),
      );
      expect(await podsAt('http://hasty.test/hang', 'http://patient.test')).toEqual([504, 'web']);
      await (
        await router.webSocket('http://hasty.test')
      ).closed;
    });
  });

  test("over TLS, a Route's timeout may be longer than the router's for tunnels", async () => {
    const edge = { tls: { termination: 'edge' } };
    await cluster.admit(
      aRoute('long-idle', edge, annotated({ 'timeout-tunnel': '1h' })),
      aRoute('brief-idle', edge, annotated({ 'timeout-tunnel': '2s' })),
    );
    const hasty = await startRouter(cluster, ['--update-status=false', '--tunnel-timeout', '1s']);
    const long = await hasty.webSocket('https://long-idle.test');
    await (
      await hasty.webSocket('https://brief-idle.test')
    ).closed;
    const ended = long.closed.then(() => 'closed');
    expect(await Promise.race([ended, long.echo('awake')])).toBe('awake');
    long.close();
    await hasty.stop();
  });

  test('a shard serves only its Routes, with its default certificate and CA, and shares the status', async () => {
    const { certFile } = authority.issue('/CN=shard');
    const labelled = (name, spec, where = 'default') =>
      aRoute(name, spec, { namespace: where, labels: { shard: 'a' } });
    await cluster.apply(aSlice('impostor', [secure]));
    const reencrypt = (service) => ({ to: to(service), tls: { termination: 'reencrypt' } });
    await cluster.apply([
      labelled('in-shard', reencrypt('secure')),
      labelled('wrong-name', reencrypt('impostor')),
    ]);
    await cluster.admit(labelled('elsewhere', {}, 'rival'));
    await cluster.apply(aNamespace('default', { zone: 'a' }));
    const notFound = path.join(scratchFolder(), '404.http');
    fs.writeFileSync(notFound, 'HTTP/1.1 404 Not Found\r\nContent-Length: 4\r\n\r\ngone');
    const shard = await startRouter(cluster, [], {
      env: {
        ROUTER_SERVICE_NAME: 'shard',
        ROUTE_LABELS: 'shard=a',
        NAMESPACE_LABELS: 'zone in (a)',
        DEFAULT_CERTIFICATE_DIR: path.dirname(certFile),
        DEFAULT_DESTINATION_CA_PATH: authority.caFile,
        ROUTER_STRICT_SNI: 'true',
        ROUTER_ERRORFILE_404: notFound,
        RELOAD_SCRIPT: '/bin/reload',
      },
    });
    expect(await shard.request('https://in-shard.test')).toMatchObject({ pod: 'secure', subject: 'shard' });
    expect((await shard.request('https://wrong-name.test')).status).toBe(503);
    expect(await shard.request('http://elsewhere.test')).toMatchObject({ status: 404, body: 'gone' });
    await expect(shard.request('https://unknown.test')).rejects.toThrow(/unrecognized name/);
    expect(shard.output.stderr).toContain('"variable":"RELOAD_SCRIPT"');

    await cluster.apply(aNamespace('rival', { zone: 'a' }));
    await cluster.verdict('elsewhere', undefined, { namespace: 'rival', router: 'shard' });
    expect(
      (await cluster.get('elsewhere', 'rival')).status.ingress.map(({ routerName }) => routerName),
    ).toEqual(['public', 'shard']);

    const reloads = await shard.reloads();
    fs.cpSync(path.dirname(authority.issue('/CN=renewed').certFile), path.dirname(certFile), {
      recursive: true,
    });
    await eventually(async () =>
      expect((await shard.request('https://in-shard.test')).subject).toBe('renewed'),
    );
    expect(await shard.reloads()).toBe(reloads);
  });
});
