import { describe, expect, it } from '@jest/globals';
import { stubOfIngress } from '../cluster/memory/costs.js';
import { secretsOf } from '../cluster/objects.js';
import { anInput, settingsWith } from '../testing/samples.js';
import { checkRoute } from './check-route.js';
import { EndpointIndex } from './endpoints.js';
import { ANY_HOST } from './hosts.js';
import { outcomeOf, routesOfIngress } from './ingress.js';
import { RouteTable } from './route-table.js';

const settings = settingsWith();
const to = (name) => ({ service: { name, port: { number: 80 } } });
const aRule = (host, paths = ['/']) => ({
  host,
  http: { paths: paths.map((path) => ({ path, backend: to('web') })) },
});

function serve(spec, { secret, ...metadata } = {}) {
  const routes = routesOfIngress({ ...anInput({}, metadata), spec }, () => undefined, settings);
  const table = new RouteTable(settings, new EndpointIndex());
  for (const input of routes.inputs)
    table.set(
      `shop/${input.name}`,
      input,
      secretsOf(input, () => secret),
    );
  const { admitted, verdicts } = table.decide();
  const { problems } = outcomeOf(routes, ({ name }) => verdicts.get(`shop/${name}`).verdict);
  return {
    served: admitted.map(({ host, services }) => `${host} ${services[0].name}`).sort(),
    problems: problems.map(({ message }) => message),
  };
}

describe('an Ingress', () => {
  it.each(['a', 'b', 'c', 'd', 'e', 'f'])(
    'named %s passes a host through to its rule, not to the default backend',
    (name) => {
      const spec = { rules: [aRule('web.test'), { host: 'bare.test' }], defaultBackend: to('other') };
      expect(serve(spec, { name, annotations: { 'route.openshift.io/termination': 'passthrough' } })).toEqual(
        { served: ['bare.test other', 'web.test web'], problems: [] },
      );
    },
  );

  it('gets the hosts that nobody claims only by a rule with no host, or by a default backend with no rules', () => {
    const defaultBackend = to('other');
    const hostsOf = (spec) => new Set(serve(spec).served.map((served) => served.split(' ')[0]));
    expect(hostsOf({ defaultBackend, rules: [aRule('web.test')] })).toEqual(new Set(['web.test']));
    expect(hostsOf({ defaultBackend })).toEqual(new Set([ANY_HOST]));
    expect(hostsOf({ rules: [aRule('')] })).toEqual(new Set([ANY_HOST]));
    const annotations = { 'route.openshift.io/termination': 'passthrough' };
    expect(serve({ defaultBackend }, { annotations })).toEqual({
      served: [],
      problems: [expect.stringContaining('Passthrough needs a host')],
    });
  });

  const [NGINX, OWN_LIST] = ['nginx.ingress.kubernetes.io/', 'haproxy.router.openshift.io/ip_allowlist'];
  it.each([
    [{ [`${NGINX}auth-url`]: 'https://login.test', [OWN_LIST]: '10.0.0.0/8' }, []],
    [{ [`${NGINX}auth-type`]: 'basic' }, []],
    [{ [`${NGINX}whitelist-source-range`]: '10.0.0.0/8' }, []],
    [{ 'haproxy.org/deny-list': '10.1.0.0/16', [OWN_LIST]: '10.0.0.0/8' }, []],
    [{ [`${NGINX}denylist-source-range`]: '0.0.0.0/0' }, []],
    [{ 'haproxy-ingress.github.io/allowlist-source-range': '10.0.0.0/8' }, []],
    [{ 'nginx.org/basic-auth-secret': 'users' }, []],
    [{ 'traefik.ingress.kubernetes.io/router.middlewares': 'auth@file' }, []],
    [{ 'traefik.ingress.kubernetes.io/router.tls.options': 'apps-clients@kubernetescrd' }, []],
    [{ 'konghq.com/plugins': 'team-keys' }, []],
    [{ [`${NGINX}configuration-snippet`]: 'allow 10.0.0.0/8;\ndeny all;' }, []],
    [{ 'nginx.org/location-snippets': 'auth_request /login;' }, []],
    [{ [`${NGINX}server-snippet`]: 'location /admin { return 403; }' }, []],
    [{ 'haproxy.org/backend-config-snippet': 'http-request deny unless { src 10.0.0.0/8 }' }, []],
    [{ 'haproxy-ingress.github.io/config-backend': 'http-request auth unless { http_auth(team) }' }, []],
    [{ [`${NGINX}configuration-snippet`]: 'access_by_lua_block { require("sso").check() }' }, []],
    [{ [`${NGINX}modsecurity-snippet`]: 'SecRule REMOTE_ADDR "!@ipMatch 10.0.0.0/8" "id:1,deny"' }, []],
    [{ [`${NGINX}configuration-snippet`]: 'add_header X-Frame-Options deny;' }, undefined],
    [{ 'traefik.ingress.kubernetes.io/router.tls': 'true', 'konghq.com/strip-path': 'true' }, undefined],
    [{ [`${NGINX}whitelist-source-range`]: '10.0.0.0/8', [OWN_LIST]: '10.0.0.0/8' }, ['10.0.0.0/8']],
    [{ [`${NGINX}whitelist-source-range`]: '0.0.0.0/0', [`${NGINX}ssl-redirect`]: 'true' }, undefined],
    [{ 'alb.ingress.kubernetes.io/auth-type': 'none' }, undefined],
  ])("with another controller's annotations %j admits the addresses %j", (annotations, allowlist) => {
    const ingress = { ...anInput({}, { annotations }), spec: { rules: [aRule('web.test')] } };
    const { inputs, warnings } = routesOfIngress(ingress, () => undefined, settings);
    expect(checkRoute(inputs[0], {}, settings)['route'].options.allowlist).toEqual(allowlist);
    expect(warnings.join().includes('refuses every client')).toBe(allowlist?.length === 0);
  });

  it('is not served over plain HTTP by default while the router checks client certificates', () => {
    const ingress = { ...anInput({}), spec: { tls: [{}], rules: [aRule('web.test')] } };
    const policyWith = (mutualTls) =>
      routesOfIngress(ingress, () => undefined, { ...settings, mutualTls }).inputs[0].spec['tls']
        .insecureEdgeTerminationPolicy;
    expect(['none', 'required'].map(policyWith)).toEqual(['Allow', 'Redirect']);
  });

  it('is told of a TLS host that no rule names', () => {
    const tls = [{ hosts: ['Web.test', '*.shop.test'] }];
    expect(serve({ tls, rules: [aRule('web.test'), aRule('www.shop.test')] }).problems).toEqual([]);
    expect(serve({ tls, defaultBackend: to('web') }).problems).toEqual([
      expect.stringContaining('spec.tls does nothing for Web.test'),
    ]);
  });

  it('cannot multiply a long annotation by its paths', () => {
    const annotations = { 'haproxy.router.openshift.io/ip_allowlist': '192.0.2.1 '.repeat(1000) };
    const withPaths = (length) =>
      serve(
        {
          rules: [
            aRule(
              'web.test',
              Array.from({ length }, (_, at) => `/${at}`),
            ),
          ],
        },
        { annotations },
      );
    expect(withPaths(10).served).toHaveLength(10);
    expect(withPaths(500)).toEqual({ served: [], problems: [expect.stringContaining('are over 4 MiB')] });
  });

  it('keeps its hosts from other namespaces while it is too large to be served', () => {
    const paths = Array.from({ length: 1001 }, (_, at) => `/${at}`);
    const large = { ...anInput({}), createdMs: 1, spec: { rules: [aRule('web.test', paths)] } };
    const table = new RouteTable(settings, new EndpointIndex());
    for (const input of routesOfIngress(large, () => undefined, settings).inputs)
      table.set(input.name, input);
    table.set('other/web', { ...anInput({ host: 'web.test' }, { namespace: 'other' }), createdMs: 2 });
    expect(table.decide().verdicts.get('other/web').verdict.reason).toBe('HostAlreadyClaimed');
  });

  it.each([
    ['past its limits', (ingress) => ({ ...ingress, annotations: { long: 'x'.repeat(5 * 2 ** 20) } })],
    ['a stub', stubOfIngress],
  ])('claims the same hosts while it is %s as while it is served', (_state, change) => {
    const hostsOf = (ingress) =>
      new Set(routesOfIngress(ingress, () => undefined, settings).inputs.map(({ spec }) => spec.host));
    for (const spec of [
      { rules: [aRule('web.test'), { host: 'bare.test' }] },
      { rules: [aRule('')] },
      { rules: [{ host: 'bare.test' }], defaultBackend: to('other') },
    ]) {
      const ingress = { ...anInput({}), spec };
      expect(hostsOf(change(ingress))).toEqual(hostsOf(ingress));
    }
  });

  it('is served without a Secret that is too large to copy for each path', () => {
    const secret = { certificate: 'x'.repeat(64 * 1024), key: 'x' };
    expect(serve({ tls: [{ secretName: 'big' }], rules: [aRule('web.test')] }, { secret })).toEqual({
      served: ['web.test web'],
      problems: [expect.stringContaining('The Secret big has over 64 KiB')],
    });
  });
});
