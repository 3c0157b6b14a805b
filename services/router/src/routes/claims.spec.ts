import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { aCheckedRoute, anInput, settingsWith } from '../testing/samples.js';
import { resolveClaims } from './claims.js';
import { EndpointIndex } from './endpoints.js';
import { RouteTable } from './route-table.js';

/** From `NAMESPACE HOST[/PATH] [TERMINATION]`, oldest first. */
function routesOf(lines) {
  return lines.map((line, createdMs) => {
    const [, namespace, host, path, termination] = /^(\S+) ([^/ ]+)(\S*) ?(.*)$/.exec(line);
    const wildcardPolicy = host.startsWith('*') ? 'Subdomain' : 'None';
    const spec = {
      host: host.replace('*', 'www'),
      wildcardPolicy,
      path,
      ...(termination && { tls: { termination } }),
    };
    return aCheckedRoute(spec, { namespace, name: `r${createdMs}`, createdMs });
  });
}

describe('claims on hosts', () => {
  it.each([
    ['a h.test', 'a h.test/x', true, true],
    ['a h.test/x', 'a h.test/x', false, false],
    ['a h.test', 'b h.test/x', false, true],
    ['a h.test passthrough', 'a h.test/x edge', false, false],
    ['a h.test/x reencrypt', 'a h.test passthrough', false, false],
    ['a h.test passthrough', 'a h.test/x', true, true],
    ['a *.h.test', 'a x.h.test', true, true],
    ['a *.h.test', 'b x.h.test', false, true],
    ['a x.h.test', 'b *.h.test', false, true],
    ['a *.h.test', 'b *.h.test/x', false, true],
    ['a *.h.test', 'b y.x.h.test', true, true],
    ['a *.h.test', 'b h.test', true, true],
  ])('after "%s", "%s" is admitted: %s, and with shared hosts: %s', (older, newer, ...want) => {
    const routes = routesOf([older, newer]);
    const admitted = [false, true].map((shareHosts) => resolveClaims(routes, { shareHosts }).admitted);
    expect(admitted).toEqual(want.map((both) => (both ? routes : routes.slice(0, 1))));
  });

  it('go to the lower UID among Routes of one age', () => {
    const routes = ['b', 'a'].map((uid) => aCheckedRoute({}, { uid, name: uid === 'a' ? 'z' : 'y' }));
    expect(resolveClaims(routes, { shareHosts: false }).admitted).toEqual([routes[1]]);
  });

  it('go by age among thousands of Routes', () => {
    const route = aCheckedRoute();
    const aged = (createdMs) => ({ ...route, createdMs, path: `/${createdMs}` });
    const routes = Array.from({ length: 2500 }, (_, index) => aged((index * 7) % 2500));
    const { admitted } = resolveClaims(routes, { shareHosts: false });
    expect(admitted.map(({ createdMs }) => createdMs)).toEqual([...routes.keys()]);
  });

  describe('of a Route that cannot be served', () => {
    const badCertificate = { tls: { termination: 'edge', certificate: 'cut short' } };
    const wildcard = { host: 'www.h.test', wildcardPolicy: 'Subdomain' };
    const wildcards = { ROUTER_ALLOW_WILDCARD_ROUTES: 'true' };
    const tableOf = (env, ...routes) => {
      const table = new RouteTable(settingsWith(env), new EndpointIndex());
      for (const [createdMs, [namespace, spec]] of routes.entries()) {
        const name = `r${createdMs}`;
        table.set(
          `${namespace}/${name}`,
          anInput({ host: 'x.h.test', ...spec }, { namespace, name, createdMs }),
        );
      }
      return table;
    };
    const reasonsIn = (table) => [...table.decide().verdicts.values()].map(({ verdict }) => verdict.reason);

    it.each([
      ['a bad certificate', badCertificate],
      ['a missing Secret', { tls: { termination: 'edge', externalCertificate: { name: 'gone' } } }],
      ['a bad path', { path: 'no slash' }],
      ['a wildcard and a bad certificate', { ...wildcard, ...badCertificate }],
    ])('keep other namespaces out, but not its own, if it has %s', (_what, spec) => {
      expect(reasonsIn(tableOf(wildcards, ['a', spec], ['b', {}], ['a', {}]))).toEqual([
        expect.stringMatching(/^(Extended|ExternalCertificate)ValidationFailed$/),
        'HostAlreadyClaimed',
        undefined,
      ]);
    });

    it('hold if it is HAProxy that refuses it, and end with the Route', () => {
      const table = tableOf({}, ['a', {}], ['b', {}]);
      table.refuse(table.decide().admitted[0], 'The key is too small.');
      expect(reasonsIn(table)).toEqual(['ExtendedValidationFailed', 'HostAlreadyClaimed']);
      table.set('a/r0', undefined);
      expect(reasonsIn(table)).toEqual([undefined]);
    });

    it.each([
      ['the router admits no wildcards', {}, [['a', { ...wildcard, path: 'no slash' }]]],
      [
        'namespaces share hosts',
        { ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK: 'true' },
        [['a', badCertificate]],
      ],
      [
        'it is not the oldest',
        wildcards,
        [
          ['b', wildcard],
          ['a', badCertificate],
        ],
      ],
    ])('count for nothing if %s', (_when, env, older) => {
      expect(reasonsIn(tableOf(env, ...older, ['b', {}])).at(-1)).toBeUndefined();
    });
  });

  it('depend on the set of Routes, never on the order of events', () => {
    const settings = settingsWith({ ROUTER_ALLOW_WILDCARD_ROUTES: 'true' });
    const spec = fc.record({
      host: fc.constantFrom('x.h.test', 'y.h.test', 'h.test'),
      path: fc.constantFrom('', '/a', 'no slash'),
      wildcardPolicy: fc.constantFrom('None', 'Subdomain'),
      tls: fc.constantFrom(null, { termination: 'edge' }, { termination: 'passthrough' }),
    });
    const event = fc.record({
      namespace: fc.constantFrom('a', 'b'),
      name: fc.constantFrom('p', 'q', 'r'),
      createdMs: fc.nat(2),
      spec: fc.option(spec),
    });
    fc.assert(
      fc.property(fc.array(event, { maxLength: 20 }), (events) => {
        const [living, restarted, last] = [
          new RouteTable(settings, new EndpointIndex()),
          new RouteTable(settings, new EndpointIndex()),
          new Map(),
        ];
        for (const { spec: given, ...metadata } of events) {
          const key = `${metadata.namespace}/${metadata.name}`;
          last.set(key, given ? anInput(given, metadata) : undefined);
          living.set(key, last.get(key));
          living.decide();
        }
        for (const [key, input] of [...last].reverse()) restarted.set(key, input);
        expect(living.decide()).toEqual(restarted.decide());
      }),
    );
  });
});

it('a namespace with more Routes than its share loses its newest, and crowds out nobody', () => {
  const table = new RouteTable(settingsWith({}, ['--max-routes', '3']), new EndpointIndex());
  for (const [createdMs, namespace] of ['big', 'big', 'big', 'small'].entries()) {
    const name = `r${createdMs}`;
    table.set(`${namespace}/${name}`, anInput({ host: `${name}.test` }, { namespace, name, createdMs }));
  }
  const { admitted, verdicts } = table.decide();
  expect(admitted.map(({ name }) => name).sort()).toEqual(['r0', 'r1', 'r3']);
  expect(verdicts.get('big/r2').verdict.reason).toBe('TooManyRoutes');
});
