import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { aCheckedRoute, anInput, settingsWith } from '../testing/samples.js';
import { settleClaims } from './claims.js';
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
    const admitted = [false, true].map((shareHosts) => settleClaims(routes, { shareHosts }).admitted);
    expect(admitted).toEqual(want.map((both) => (both ? routes : routes.slice(0, 1))));
  });

  it('go to the lower UID among Routes of one age', () => {
    const routes = ['b', 'a'].map((uid) => aCheckedRoute({}, { uid, name: uid === 'a' ? 'z' : 'y' }));
    expect(settleClaims(routes, { shareHosts: false }).admitted).toEqual([routes[1]]);
  });

  it('depend on the set of Routes, never on the order of events', async () => {
    const settings = settingsWith({ ROUTER_ALLOW_WILDCARD_ROUTES: 'true' });
    const spec = fc.record({
      host: fc.constantFrom('x.h.test', 'y.h.test', 'h.test'),
      path: fc.constantFrom('', '/a'),
      wildcardPolicy: fc.constantFrom('None', 'Subdomain'),
      tls: fc.constantFrom(null, { termination: 'edge' }, { termination: 'passthrough' }),
    });
    const event = fc.record({
      namespace: fc.constantFrom('a', 'b'),
      name: fc.constantFrom('p', 'q', 'r'),
      createdMs: fc.nat(2),
      spec: fc.option(spec),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(event, { maxLength: 20 }), async (events) => {
        const [living, restarted, last] = [new RouteTable(settings), new RouteTable(settings), new Map()];
        for (const { spec: given, ...metadata } of events) {
          const key = `${metadata.namespace}/${metadata.name}`;
          last.set(key, given ? anInput(given, metadata) : undefined);
          living.set(key, last.get(key));
          await living.decide();
        }
        for (const [key, input] of [...last].reverse()) restarted.set(key, input);
        expect(await living.decide()).toEqual(await restarted.decide());
      }),
    );
  });
});
