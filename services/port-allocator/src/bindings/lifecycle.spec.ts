import { describe, expect, test } from '@jest/globals';
import { recordDescriptions } from '../pools/balancer.js';
import { anItem, aPool, aRequest, reasonOf, World } from '../testing/state.js';
import { BINDINGS } from './binding.js';
import { setTarget } from './change.js';
import { withPortResults } from './forwarding.js';
import { expireIfDue } from './lifecycle.js';
import { explanationOf, stateOf } from './status.js';

function worldWith(items = [anItem()], options = {}, pool = {}) {
  const world = new World();
  world.apply([aPool({ items, ...pool })], options);
  return world;
}

const UDP = aRequest({ protocol: 'UDP' });
const BOTH = aRequest({ protocol: 'TCP_UDP' });

describe('choosing ports', () => {
  test('a range is cut into whole slots, and its end is exclusive', () => {
    const world = worldWith([anItem({ startPort: 30_000, endPort: 30_025, segmentLength: 10 })]);
    expect([world.ports('a'), world.ports('b')]).toEqual([[30_000], [30_010]]);
    expect(() => world.allocate('c')).toThrow('Pool "default/p" has no free TCP port.');
  });

  test('TCP and UDP have their own free lists, and both together take a number that is free in each', () => {
    const world = worldWith();
    expect([world.ports('a'), world.ports('b'), world.ports('c', [UDP])]).toEqual([[1000], [1001], [1000]]);
    expect(world.ports('d', [BOTH])).toEqual([1002, 1002]);
  });

  test('a port just freed is given out last, but is not withheld', () => {
    const world = worldWith();
    for (const name of ['a', 'b']) world.allocate(name);
    for (const name of ['b', 'a']) world.release(name);
    expect(['c', 'd', 'e', 'f'].flatMap((name) => world.ports(name))).toEqual([1002, 1003, 1001, 1000]);
  });

  test('a request that cannot be met in full holds nothing', () => {
    const world = worldWith();
    expect(reasonOf(() => world.allocate('a', [aRequest(), aRequest({ pool: 'default/none' })]))).toBe(
      'POOL_NOT_FOUND',
    );
    expect(reasonOf(() => world.allocate('a', Array(5).fill(aRequest())))).toBe('POOL_EXHAUSTED');
    expect(world.ports('a', Array(4).fill(aRequest()))).toEqual([1000, 1001, 1002, 1003]);
  });

  test('a request for one item is served before one that any item would suit', () => {
    const world = worldWith([
      anItem({ endPort: 1001 }),
      anItem({ name: 'b', startPort: 2000, endPort: 2001 }),
    ]);
    expect(world.ports('a', [aRequest(), aRequest({ item: 'a', targetPort: 81 })])).toEqual([2000, 1000]);
    expect(reasonOf(() => world.allocate('b', [aRequest({ item: 'c' })]))).toBe('ITEM_NOT_FOUND');
  });

  test('an edit of the policy applies at once', () => {
    const items = [anItem(), anItem({ name: 'b', startPort: 2000, endPort: 2004 })];
    const world = worldWith(items);
    expect(['a', 'b'].flatMap((name) => world.ports(name))).toEqual([1000, 1001]);
    world.apply([aPool({ items, policy: 'average' })]);
    expect(['c', 'd', 'e'].flatMap((name) => world.ports(name))).toEqual([2000, 2001, 1002]);
  });

  test('a segment may not run past the last port of its target', () => {
    const world = worldWith([anItem({ segmentLength: 2 })]);
    expect(() => world.allocate('a', [aRequest({ targetPort: 65_535 })])).toThrow('would pass 65535');
    expect(world.ports('a', [aRequest({ targetPort: 65_534 })])).toEqual([1000]);
  });

  test('a pool can limit the namespaces that use it', () => {
    const world = worldWith([anItem()], {}, { allowedNamespaces: ['games'] });
    const from = (namespace: string) =>
      reasonOf(() => world.allocate('a', [aRequest()], { id: `${namespace}/a` }));
    expect(['default', 'games', 'other'].map(from)).toEqual([undefined, undefined, 'NAMESPACE_NOT_ALLOWED']);
  });

  test('the widest range can be filled to its last port', () => {
    const world = worldWith([anItem({ startPort: 1, endPort: 65_535 })]);
    for (let i = 0; i < 255; i++) world.allocate(`n${i}`, Array(256).fill(aRequest()));
    expect(world.ports('last', Array(254).fill(aRequest())).at(-1)).toBe(65_534);
    expect(reasonOf(() => world.allocate('more'))).toBe('POOL_EXHAUSTED');
  });
});

describe('what load balancers allow', () => {
  test.each([
    { when: 'it has not been looked up', facts: null, cause: 'It has not been looked up yet.' },
    { when: 'it has no address', facts: { ips: [] }, cause: 'It has no address yet.' },
    { when: 'it cannot serve the protocol', facts: { unavailable: { TCP: 'No TCP.' } }, cause: 'No TCP.' },
    {
      when: 'it cannot serve segments',
      facts: { segments: 'unsupported' },
      cause: 'It cannot serve segments.',
    },
  ])('an item gives out nothing when $when', ({ facts, cause }) => {
    const world = worldWith([anItem({ segmentLength: 2 })], { facts });
    expect(() => world.allocate('a')).toThrow(`Item "a": Load balancer "lb-1": ${cause}`);
  });

  test('an item that is not ready is passed over, and readiness is per protocol', () => {
    const world = worldWith([anItem(), anItem({ name: 'b', loadBalancerIds: ['lb-2'] })], {
      facts: { unavailable: { UDP: 'No UDP.' } },
    });
    recordDescriptions(world.state, new Map([['lb-1', { problem: 'It is gone.' }]]));
    expect(world.allocate('a').ports[0].item).toBe('b');
    expect(world.status().items[1]).toMatchObject({
      state: 'ready',
      usage: [{ ready: true }, { ready: false, free: 0 }],
    });
  });

  test('a quota is shared by protocols and pools, and limits the capacity shown', () => {
    const world = new World();
    const other = aPool({ name: 'q', items: [anItem({ startPort: 2000, endPort: 2100 })] });
    world.apply([aPool(), other], { facts: { listenerQuota: 3 } });
    world.allocate('a', [BOTH]);
    expect(world.status('q').items[0].usage[0]).toMatchObject({ total: 100, capacity: 1, free: 1 });
    expect(() => world.allocate('b', [BOTH])).toThrow('load balancer "lb-1" allows 3 listeners');
    expect(world.ports('b', [aRequest({ pool: 'default/q' })])).toEqual([2000]);
  });

  test('with a load balancer for each item, choosing an item takes work in proportion to their number', () => {
    const readsFor = (count: number) => {
      let reads = 0;
      const counting = { get: (item, field) => (reads++, item[field]) };
      const items = Array.from({ length: count }, (_, i) =>
        anItem({ name: `i${i}`, loadBalancerIds: [`lb-${i}`] }),
      );
      const pool = aPool({ items, policy: 'average' });
      const world = new World();
      world.apply([{ ...pool, items: pool.items.map((item) => new Proxy(item, counting)) }], {
        facts: { listenerQuota: 50, portSpace: 'shared' },
      });
      reads = 0;
      world.allocate('a');
      world.status();
      return reads;
    };
    expect(readsFor(100) / readsFor(10)).toBeLessThan(11);
  });

  test('a segment may cost a listener per port', () => {
    const world = worldWith([anItem({ endPort: 2000, segmentLength: 20 })], {
      facts: { listenerQuota: 50, segments: 'listener-per-port' },
    });
    expect(world.status().items[0].usage[0]).toMatchObject({ total: 50, capacity: 2 });
  });

  test('where TCP and UDP share their numbers, two bindings never get the same', () => {
    const world = worldWith([anItem()], { facts: { portSpace: 'shared', listenerQuota: 3 } });
    expect([world.ports('a'), world.ports('b', [UDP]), world.ports('c', [BOTH])]).toEqual([
      [1000],
      [1001],
      [1002, 1002],
    ]);
    expect(reasonOf(() => world.allocate('d'))).toBe('POOL_EXHAUSTED');
  });
});

describe('a name that comes again', () => {
  const two = [aRequest(), aRequest({ targetPort: 81 })];

  test('gets the same binding, unless its owner or ports differ', () => {
    const world = worldWith();
    const first = world.allocate('a', two, { owner: 'me' });
    expect(world.allocate('a', two.toReversed(), { owner: 'me' })).toBe(first);
    expect(() => world.allocate('a', two, { owner: 'you' })).toThrow('with another owner');
    expect(() => world.allocate('a', [aRequest()], { owner: 'me' })).toThrow('with other ports');
  });

  test('gets the same binding when a request for one item could be met with half of a TCP_UDP slot', () => {
    const world = worldWith();
    const requests = [BOTH, aRequest({ item: 'a' })];
    const first = world.allocate('a', requests);
    expect(world.allocate('a', requests)).toBe(first);
    expect(world.allocate('a', requests.toReversed())).toBe(first);
  });

  test('gets its old ports in any order within the keep window, under a new uid that a late release cannot hit', () => {
    const world = worldWith();
    const { uid } = world.allocate('a', two, { keepMs: 100 });
    expect(world.release('a')).toEqual({ released: true, keptUntilMs: world.nowMs + 100 });
    world.nowMs += 99;
    expect(world.ports('a', two.toReversed(), { owner: 'heir' })).toEqual([1001, 1000]);
    expect(reasonOf(() => world.release('a', { uid }))).toBe('UID_MISMATCH');
  });

  test('gets new ports once the window has ended, which a repeated release does not put off', () => {
    const world = worldWith();
    world.allocate('a', [aRequest()], { keepMs: 100 });
    world.release('a');
    world.nowMs += 50;
    world.release('a');
    world.nowMs += 50;
    expect(world.ports('a')).toEqual([1001]);
  });

  test.each(['192.0.2.6', null])('does not undo a SetTarget to %s', (targetAddress) => {
    const world = worldWith();
    const asked = { ttlMs: 100, targetAddress: '192.0.2.5' };
    world.allocate('a', [aRequest()], asked);
    setTarget(world.state, { id: 'default/a', uid: '' }, targetAddress, world.nowMs);
    expect(world.allocate('a', [aRequest()], asked).phase).toMatchObject({
      target: targetAddress && { address: targetAddress },
      expiresAtMs: null,
    });
  });

  test('renews its time to live, which ends in the keep window', () => {
    const world = worldWith();
    const asked = { ttlMs: 100, keepMs: 1000 };
    world.allocate('a', [aRequest()], asked);
    world.nowMs += 99;
    const renewed = world.allocate('a', [aRequest()], asked);
    expect(expireIfDue(world.state, renewed, world.nowMs + 99)).toBe(renewed);
    expect(expireIfDue(world.state, renewed, world.nowMs + 500).phase).toMatchObject({
      kind: 'kept',
      expiresAtMs: world.nowMs + 1100,
    });
  });
});

test('a binding is ready when every load balancer forwards every port, and one that returns must confirm again', () => {
  const both = [anItem({ loadBalancerIds: ['lb-1', 'lb-2'] })];
  const world = worldWith(both);
  world.allocate('a', [aRequest()], { targetAddress: '192.0.2.5' });
  const report = (balancer: string, failure?: string) =>
    world.state.put(BINDINGS, withPortResults(world.binding('a'), balancer, [{ position: 0, failure }]));
  const shown = () => [
    stateOf(world.state, world.binding('a')),
    explanationOf(world.state, world.binding('a')),
  ];

  expect(shown()).toEqual(['not-ready', 'Waiting for load balancer "lb-1".']);
  report('lb-1');
  report('lb-2', 'Busy.');
  expect(shown()).toEqual(['partial-ready', 'Load balancer "lb-2": Busy.']);
  report('lb-2');
  expect(shown()).toEqual(['ready', '']);
  world.apply([aPool()]);
  world.apply([aPool({ items: both })]);
  expect(shown()).toEqual(['partial-ready', 'Waiting for load balancer "lb-2".']);
});
