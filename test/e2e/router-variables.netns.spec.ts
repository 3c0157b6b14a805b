import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import { createAuthority, startDistributionPoint } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { describeInOwnNetwork } from '#test/network-suite';
import { freePorts } from '#test/ports';
import {
  aRoute,
  aSlice,
  customTemplate,
  pemOf,
  startPod,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { eventually } from '#test/wait';

const showing = ({ certFile, keyFile }) => ({
  cert: fs.readFileSync(certFile),
  key: fs.readFileSync(keyFile),
});

describeInOwnNetwork(
  ['haproxy', ...CONTROL_PLANE_TOOLS],
  "the OpenShift router's variables, with traffic",
  () => {
    let cluster, authority;

    beforeAll(async () => {
      [cluster, authority] = [await startRouteCluster(), createAuthority()];
      const tls = { termination: 'edge', insecureEdgeTerminationPolicy: 'Allow' };
      await cluster.apply([
        aSlice('web', [await startPod('web')]),
        aRoute('app', { tls }),
        aRoute('own', { tls: { ...tls, ...pemOf(authority.issue('/CN=own')) } }),
        aRoute('legacy', {}, { annotations: { 'haproxy.router.openshift.io/h1-adjust-case': 'true' } }),
      ]);
    });

    test('client certificates are required, filtered, revoked and passed on, also with a template of your own', async () => {
      const [till, guest] = [authority.issue('/O=Shop Floor/CN=till'), authority.issue('/CN=guest')];
      const crlFile = path.join(scratchFolder(), 'crl.pem');
      fs.writeFileSync(crlFile, authority.revocationList([]));
      const router = await startRouter(cluster, ['--template', customTemplate((text) => `${text}\n`)], {
        env: {
          ROUTER_MUTUAL_TLS_AUTH: 'required',
          ROUTER_MUTUAL_TLS_AUTH_CA: authority.caFile,
          ROUTER_MUTUAL_TLS_AUTH_CRL: crlFile,
          ROUTER_MUTUAL_TLS_AUTH_FILTER: '^/O=Shop\\ Floor/',
        },
      });
      const stranger = createAuthority().issue('/O=Shop Floor/CN=till');
      for (const [url, options] of [
        ['https://app.test'],
        ['https://own.test'],
        ['https://app.test', { servername: '' }],
      ]) {
        await expect(router.request(url, options)).rejects.toThrow(/certificate required|RESET|hang up/);
        await expect(router.request(url, { ...options, ...showing(stranger) })).rejects.toThrow(
          /alert|RESET|hang up/,
        );
        expect((await router.request(url, { ...options, ...showing(guest) })).status).toBe(403);
        const { received } = await router.request(url, {
          ...options,
          ...showing(till),
          headers: { 'x-ssl-client-cn': 'admin' },
        });
        expect(received).toMatchObject({
          'x-ssl': '1',
          'x-ssl-client-verify': '0',
          'x-ssl-client-cn': 'till',
          'x-ssl-client-dn': '/O=Shop Floor/CN=till',
        });
      }
      fs.writeFileSync(crlFile, authority.revocationList([till]));
      await eventually(() =>
        expect(router.request('https://app.test', showing(till))).rejects.toThrow(/revoked|RESET|hang up/),
      );
      expect((await router.request('https://app.test', showing(guest))).status).toBe(403);
      await router.stop();
    });

    test('revocation lists are downloaded and renewed, and the last good one outlasts a forged one and a restart', async () => {
      const point = await startDistributionPoint();
      const clients = createAuthority({ points: ['ldap:///CN=ca', point.url] });
      const [till, stolen] = [clients.issue('/CN=till'), clients.issue('/CN=stolen')];
      const args = [
        '--mutual-tls=required',
        '--mutual-tls-ca',
        clients.caFile,
        '--data-dir',
        scratchFolder(),
      ];
      const start = () => startRouter(cluster, args, { env: { no_proxy: '*' } });
      let router = await start();
      const admitted = () =>
        Promise.all(
          [till, stolen].map((client) =>
            router.request('https://app.test', showing(client)).then(
              ({ pod }) => pod === 'web',
              () => false,
            ),
          ),
        );
      const expirySeconds = () => router.metric('fleetport_router_revocation_list_expiry_timestamp_seconds');
      expect([await admitted(), await expirySeconds()]).toEqual([[false, false], 0]);
      expect((await router.request('http://app.test')).pod).toBe('web');

      await eventually(async () => {
        point.body = clients.revocationList([], '-crlsec', '10');
        expect(await admitted()).toEqual([true, true]);
      });
      point.body = clients.revocationList([stolen]);
      await eventually(async () => expect(await admitted()).toEqual([true, false]));
      expect(await expirySeconds()).toBeGreaterThan(Date.now() / 1000 + 80_000);
      await router.stop();

      point.body = createAuthority().revocationList([]);
      router = await start();
      await eventually(() =>
        expect(router.output.stderr).toMatch(/No authority of --mutual-tls-ca signed.*last good one stays/),
      );
      expect(await admitted()).toEqual([true, false]);

      fs.writeFileSync(clients.caFile, fs.readFileSync(authority.caFile));
      const newcomer = showing(authority.issue('/CN=newcomer'));
      await eventually(async () =>
        expect((await router.request('https://app.test', newcomer)).pod).toBe('web'),
      );
      expect(await expirySeconds()).toBeUndefined();
      await router.stop();
    });

    test("/metrics takes a cluster's token that may get routers/metrics, and stays closed to the others", async () => {
      const [reader, nosy] = [
        await cluster.tokenFor('default', 'reader'),
        await cluster.tokenFor('default', 'nosy'),
      ];
      const apiGroup = 'rbac.authorization.k8s.io';
      await cluster.applyFiles(path.join(PROJECT_ROOT, 'deploy/kubernetes/router/rbac-metrics.yaml'));
      await cluster.apply({
        apiVersion: `${apiGroup}/v1`,
        kind: 'ClusterRoleBinding',
        metadata: { name: 'reader' },
        roleRef: { apiGroup, kind: 'ClusterRole', name: 'fleetport-router-metrics-reader' },
        subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'reader' }],
      });
      const logins = [
        `Bearer ${reader}`,
        `Bearer ${nosy}`,
        'Bearer made-up',
        `Basic ${btoa('admin:sesame')}`,
        `Basic ${btoa(':')}`,
        '',
        `Bearer ${'t'.repeat(32)}`,
      ];
      const login = ['--stats-username=admin', '--stats-password=sesame'];
      const tokenFile = path.join(scratchFolder(), 'tokens');
      fs.writeFileSync(tokenFile, `${'t'.repeat(32)},prometheus,read-only\n`);
      for (const [args, want] of [
        [login, [200, 403, 401, 200, 401, 401, 401]],
        [['--metrics-cluster-auth=true'], [200, 403, 401, 401, 401, 401, 401]],
        [
          [...login, '--http-auth', '--auth-tokens', tokenFile],
          [200, 403, 401, 200, 401, 401, 200],
        ],
        [
          [...login, '--metrics-cluster-auth=false'],
          [401, 401, 401, 200, 401, 401, 401],
        ],
        [
          ['--http-auth', '--auth-tokens', tokenFile],
          [401, 401, 401, 401, 401, 401, 200],
        ],
      ]) {
        const router = await startRouter(cluster, args, { waitUntilReady: false });
        const statusWith = async (authorization) =>
          (await fetch(`http://${router.httpAddress}/metrics`, { headers: { authorization } })).status;
        await eventually(async () => expect(await Promise.all(logins.map(statusWith))).toEqual(want));
        expect(router.output.stderr).not.toContain(reader);
        await router.stop();
      }
      const STATS_PORT = String(await freePorts());
      const exposed = await startRouter(cluster, [], { env: { STATS_PORT } });
      const scrapeWith = (headers) => fetch(`http://${exposed.httpAddress}/metrics`, { headers });
      expect((await scrapeWith({})).status).toBe(401);
      expect((await scrapeWith({ authorization: logins[0] })).status).toBe(200);
      await exposed.stop();
    });

    test('optional client certificates, curves and the newest TLS version', async () => {
      const router = await startRouter(cluster, [], {
        env: {
          ROUTER_MUTUAL_TLS_AUTH: 'optional',
          ROUTER_MUTUAL_TLS_AUTH_CA: authority.caFile,
          ROUTER_CURVES: 'P-256',
          SSL_MAX_VERSION: 'TLSv1.2',
        },
      });
      const { received } = await router.request('https://app.test', {
        headers: { 'x-ssl-client-cn': 'admin' },
      });
      expect(received['x-ssl-client-cn']).toBe('');
      for (const options of [{ ecdhCurve: 'X25519' }, { minVersion: 'TLSv1.3' }])
        await expect(router.request('https://app.test', options)).rejects.toThrow(/alert/);
      await router.stop();
    });

    test('headers, request IDs, letter case, compression, buffers and the log', async () => {
      const router = await startRouter(cluster, [], {
        env: {
          ROUTER_HTTP_REQUEST_HEADERS: 'X-Site:north+%25%5Breq.hdr%28x-in%29%5D:Set,X-Debug:Delete',
          ROUTER_HTTP_RESPONSE_HEADERS: 'X-Frame-Options:DENY:Set',
          ROUTER_UNIQUE_ID_HEADER_NAME: 'X-Request-Id',
          ROUTER_UNIQUE_ID_FORMAT: '"id %ci"',
          ROUTER_H1_CASE_ADJUST: 'X-POD,X-SITE',
          ROUTER_ENABLE_COMPRESSION: 'true',
          ROUTER_COMPRESSION_MIME: '"text/html; charset=utf-8" application/json',
          ROUTER_BUF_SIZE: '16384',
          ROUTER_SYSLOG_ADDRESS: 'stdout',
          ROUTER_LOG_LEVEL: 'info',
          ROUTER_SYSLOG_FORMAT: 'seen\\ %ST\\ %hr\\ %hs\\ %CC',
          ROUTER_CAPTURE_HTTP_REQUEST_HEADERS: 'X-In:3',
          ROUTER_CAPTURE_HTTP_RESPONSE_HEADERS: 'X-Pod:10',
          ROUTER_CAPTURE_HTTP_COOKIE: 'seat=:100',
        },
      });
      const headers = { 'x-in': 'gate', 'x-debug': '1', 'x-request-id': 'forged', cookie: 'seats=1; seat=2' };
      const answer = await router.request('https://app.test', { headers });
      expect(answer).toMatchObject({
        received: { 'x-site': 'north gate', 'x-request-id': 'id 127.0.0.1' },
        headers: { 'x-frame-options': 'DENY' },
      });
      expect([answer.received['x-debug'], answer.rawHeaders.includes('X-SITE')]).toEqual([undefined, false]);
      expect((await router.request('http://legacy.test')).rawHeaders).toContain('X-SITE');
      await eventually(() => expect(router.output.stdout).toContain('seen 200 {gat} {web} seat=2'));

      const [response] = await once(
        http.get({
          port: router.httpPort,
          host: '127.0.0.1',
          agent: false,
          headers: { host: 'app.test', 'accept-encoding': 'gzip' },
        }),
        'response',
      );
      expect(response.rawHeaders).toContain('X-POD');
      expect(JSON.parse(String(gunzipSync(await buffer(response)))).pod).toBe('web');
      expect((await router.request('http://app.test', { headers: { big: 'x'.repeat(12_000) } })).status).toBe(
        400,
      );
      await router.stop();
    });

    test('on [::], each client has its own kind of address, and the mode v6 leaves IPv4 out', async () => {
      const port = await freePorts();
      const clientSeenBy = async (router, host) =>
        (await router.request('http://app.test', { host, port })).received['x-forwarded-for'];
      const both = await startRouter(cluster, [`--listen-http=[::]:${port}`]);
      expect([await clientSeenBy(both, '127.0.0.1'), await clientSeenBy(both, '::1')]).toEqual([
        '127.0.0.1',
        '::1',
      ]);
      await both.stop();
      const only = await startRouter(cluster, [`--listen-http=[::]:${port}`], {
        env: { ROUTER_IP_V4_V6_MODE: 'v6' },
      });
      expect(await clientSeenBy(only, '::1')).toBe('::1');
      await expect(clientSeenBy(only, '127.0.0.1')).rejects.toThrow(/ECONNREFUSED/);
      await only.stop();
    });

    test('metrics are served over TLS, with the ciphers that are asked for', async () => {
      const [port, { certFile, keyFile }] = [await freePorts(), authority.issue('/CN=metrics')];
      const router = await startRouter(cluster, [], {
        env: {
          ROUTER_LISTEN_ADDR: `127.0.0.1:${port}`,
          ROUTER_METRICS_TLS_CERT_FILE: certFile,
          ROUTER_METRICS_TLS_KEY_FILE: keyFile,
          ROUTER_METRICS_TLS_MIN_VERSION: 'VersionTLS12',
          ROUTER_METRICS_TLS_CIPHERS: 'TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384',
          ROUTER_METRICS_TLS_CURVES: 'X25519,secp256r1',
        },
      });
      const options = { ca: fs.readFileSync(authority.caFile), agent: false, maxVersion: 'TLSv1.2' };
      const [response] = await once(https.get(`https://127.0.0.1:${port}/metrics`, options), 'response');
      expect(response.socket.getCipher().name).toBe('ECDHE-ECDSA-AES256-GCM-SHA384');
      expect(String(await buffer(response))).toContain('\nhaproxy_up 1');
      await router.stop();
    });
  },
);
