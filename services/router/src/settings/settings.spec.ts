import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { formatAddress, settingsFor } from '#libs/service';
import { PROJECT_ROOT } from '#test/find-tool';
import { startInProcess } from '#test/in-process';
import { service } from '../definition.js';
import { settingsWith } from '../testing/samples.js';
import { IGNORED_VARIABLES, ignoredVariablesIn } from './ignored-variables.js';
import { routeAddressesOf } from './route-settings.js';
import { routerSettings } from './settings.js';

describe("the router's settings", () => {
  it.each([
    [{}, [], '127.0.0.1:80 127.0.0.1:443'],
    [{ ROUTER_SERVICE_HTTP_PORT: '8080' }, [], '0.0.0.0:8080 0.0.0.0:443'],
    [{ ROUTER_SERVICE_HTTP_PORT: '8080', ROUTER_IP_V4_V6_MODE: 'v4v6' }, [], '[::]:8080 [::]:443'],
    [{}, ['--listen-http', '[::]:8080'], '[::]:8080 closed'],
    [
      { ROUTER_SERVICE_HTTP_PORT: '1', ROUTER_SERVICE_HTTPS_PORT: '2' },
      ['--listen-http', 'localhost:3'],
      '127.0.0.1:3 0.0.0.0:2',
    ],
  ])('with %j and %j serve Routes at %s', (env, args, want) => {
    const { http, https } = routeAddressesOf(settingsWith(env, args));
    expect([http, https].map((address) => (address ? formatAddress(address) : 'closed')).join(' ')).toBe(
      want,
    );
  });

  it.each([
    [{ ROUTER_METRICS_TYPE: 'haproxy', STATS_PORT: '1936' }, 1936],
    [{ ROUTER_LISTEN_ADDR: '0.0.0.0:1937', STATS_PORT: '1936' }, 1937],
    [{ ROUTER_METRICS_TYPE: 'csv', STATS_PORT: '1936' }, undefined],
    [{ STATS_PORT: '-1' }, undefined],
  ])("with %j put the agent's pages on port %s", (env, port) =>
    expect(service.httpFallback(settingsWith(env))?.port).toBe(port),
  );

  it('keep the pages in clear on loopback when the metrics have TLS, as in an image', () => {
    const env = {
      FLEETPORT_HTTP_HOST: '0.0.0.0',
      STATS_PORT: '1936',
      ROUTER_METRICS_TLS_CERT_FILE: 'tls.crt',
    };
    expect(service.httpFallback(settingsWith(env))).toEqual({ host: '127.0.0.1', port: 7415 });
  });

  it('give open connections 30 s at a shutdown', () =>
    expect(settingsFor(service, [], {}).shutdownGrace).toBe(30_000));

  it('that are ignored are each in the docs, and none of them is in use', () => {
    const page = fs.readFileSync(path.join(PROJECT_ROOT, 'docs/router-from-openshift.md'), 'utf8');
    expect(IGNORED_VARIABLES.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
    const used = Object.values(routerSettings).flatMap(({ variables = [] }) => variables);
    const env = Object.fromEntries([...used, 'RELOAD_SCRIPT'].map((name) => [name, 'x']));
    expect(ignoredVariablesIn(env)).toEqual(['RELOAD_SCRIPT']);
  });

  it.each([
    [[], /nothing to serve/],
    [['--allocator=127.0.0.1:1', '--haproxy=no-such-haproxy'], /apt-get install haproxy/],
    [['--allocator=127.0.0.1:1', '--stats-username=a'], /go together/],
    [['--mutual-tls=Required'], /Name the clients' authorities/],
    [['--mutual-tls-filter=admin'], /keep nobody out/],
    [['--override-hostname'], /need --host-template/],
    [['--buffer-size=16384', '--max-rewrite-size=9000'], /over half/],
    [['--request-headers=X-A:b%0Ac:Set'], /value of one line/],
    [['--route-fields=spec.tls=edge'], /expected FIELD=VALUE/],
    [['--allocator=127.0.0.1:1', '--metrics-tls-cert=a'], /go together/],
    [['--allocator=127.0.0.1:1', '--template=/no/such/file'], /--template \/no\/such\/file: ENOENT/],
  ])('%j stop the start with advice', (args, advice) =>
    expect(startInProcess(service, { args })).rejects.toThrow(advice),
  );

  it.each([
    [['--in-cluster', '--http-port=80'], 45_000],
    [['--in-cluster', '--http-port=80', '--shutdown-delay=1s'], 1000],
    [['--in-cluster'], 0],
    [['--allocator=127.0.0.1:1', '--bind-address=0.0.0.0', '--http-port=80'], 0],
  ])('%j serve for %d ms after SIGTERM', (args, delayMs) =>
    expect(service.shutdownDelayMs(settingsWith({}, args))).toBe(delayMs),
  );
});
