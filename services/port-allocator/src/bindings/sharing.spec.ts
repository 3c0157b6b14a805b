import { describe, expect, test } from '@jest/globals';
import { clearRetired, recordDescriptions } from '../pools/balancer.js';
import { confirmRemoval, slotsAwaiting } from '../pools/vacancy.js';
import { anItem, aPool, aRequest, COOL_DOWN_MS, reasonOf, someFacts, World } from '../testing/state.js';
import { unappliedFields } from './allocate.js';
import { renew, setTarget, update } from './change.js';
import { dueBindings } from './lifecycle.js';
import { HEARTBEAT_MS, noteAlive } from './uptime.js';

function worldWith(pool = {}, facts = {}) {
  const world = new World();
  world.apply([aPool(pool)], { facts });
  return world;
}

const ONE_PORT = { items: [anItem({ endPort: 1001 })] };
const SERVING = { targetAddress: '192.0.2.5' };
const take = (world: World, id: string) => reasonOf(() => world.allocate('', [aRequest()], { id }));
const refOf = ({ id, uid }) => ({ id, uid });

describe('a freed port', () => {
  test('goes to another namespace only after it has cooled down', () => {
    const world = worldWith(ONE_PORT);
    world.allocate('a', [aRequest()], SERVING);
    world.release('a');
    world.nowMs += COOL_DOWN_MS - 1;
    expect(() => world.allocate('', [aRequest()], { id: 'other/b' })).toThrow('cools down for 1 s more');
    world.nowMs += 1;
    expect(take(world, 'other/b')).toBeUndefined();
  });

  test('goes to its own namespace at once, and a reservation in between does not end its cooling', () => {
    const world = worldWith(ONE_PORT);
    world.allocate('a', [aRequest()], SERVING);
    world.release('a');
    expect(take(world, 'default/b')).toBeUndefined();
    world.release('b');
    expect(take(world, 'other/c')).toBe('POOL_EXHAUSTED');
  });

  test('cools down although its item is renamed, or its name comes back without a target', () => {
    const [renamed, reclaimed] = [worldWith(ONE_PORT), worldWith(ONE_PORT)];
    renamed.allocate('a', [aRequest()], SERVING);
    renamed.release('a');
    renamed.apply([aPool({ items: [anItem({ name: 'new', endPort: 1001 })] })]);
    reclaimed.allocate('a', [aRequest()], { ...SERVING, keepMs: 1000 });
    reclaimed.release('a');
    reclaimed.allocate('a');
    reclaimed.release('a');
    for (const world of [renamed, reclaimed]) {
      expect(take(world, 'other/b')).toBe('POOL_EXHAUSTED');
      world.nowMs += COOL_DOWN_MS;
      expect(take(world, 'other/b')).toBeUndefined();
    }
  });

  test("of a renamed item waits until a load balancer that can miss a change has closed the old item's", () => {
    const world = worldWith(ONE_PORT, { confirmsRemoval: true });
    world.apply([aPool({ items: [anItem({ name: 'new', endPort: 1001 })] })], {
      facts: { confirmsRemoval: true },
    });
    expect(take(world, 'default/b')).toBe('POOL_EXHAUSTED');
    clearRetired(world.state, 'lb-1', 1);
    expect(take(world, 'default/b')).toBeUndefined();
  });

  test('does not cool down if it never had traffic', () => {
    const world = worldWith(ONE_PORT);
    world.allocate('a');
    world.release('a');
    expect(take(world, 'other/b')).toBeUndefined();
  });

  test('goes to nobody until a load balancer that can miss a change has confirmed its closing', () => {
    const world = worldWith(ONE_PORT, { confirmsRemoval: true });
    world.allocate('a', [aRequest()], SERVING);
    world.release('a');
    expect([take(world, 'default/b'), world.status().items[0].usage[0].withheld]).toEqual([
      'POOL_EXHAUSTED',
      1,
    ]);
    confirmRemoval(world.state, 'lb-1', slotsAwaiting(world.state, 'lb-1'));
    expect(take(world, 'default/b')).toBeUndefined();
  });
});

test('the slots that await a load balancer are found by their first ports, in both protocols', () => {
  const items = [
    anItem({ endPort: 1006, segmentLength: 2 }),
    anItem({ name: 'b', loadBalancerIds: ['lb-10'], endPort: 1006 }),
  ];
  const world = worldWith({ items }, { confirmsRemoval: true });
  const requests = { x: { protocol: 'TCP_UDP' }, y: {}, held: {}, other: { item: 'b' } };
  for (const [name, request] of Object.entries(requests)) world.allocate(name, [aRequest(request)], SERVING);
  for (const name of ['x', 'y', 'other']) world.release(name);
  const found = (ports) =>
    slotsAwaiting(world.state, 'lb-1', ports).map(({ row, port }) => `${row.id} ${port}`);
  const [tcp, udp, next] = ['default/p/a/TCP/0 1000', 'default/p/a/UDP/0 1000', 'default/p/a/TCP/1 1002'];
  expect(found('all').sort()).toEqual([tcp, next, udp]);
  expect(found([1000, 1003, 1004, 2000])).toEqual([tcp, udp]);
  expect(found([1002])).toEqual([next]);
});

test('excluded ports, and those that a load balancer withholds, are passed over with their whole segment', () => {
  const withheld = [{ protocol: 'TCP', ports: [[1006, 1006]], reason: 'another program has them.' }];
  const world = worldWith(
    { items: [anItem({ endPort: 1010, segmentLength: 2 })], excludedPorts: ['1001-1002'] },
    { withheld },
  );
  expect(world.status().items[0].usage).toMatchObject([
    { free: 2, withheld: 3 },
    { free: 3, withheld: 2 },
  ]);
  expect([world.ports('a'), world.ports('b')]).toEqual([[1004], [1008]]);
  expect(() => world.allocate('c')).toThrow('withheld, because another program has them');
});

test('a quota counts kept slots, and never takes from a name what it already has', () => {
  const world = worldWith({ quotas: { default: 2, '*': 1 } });
  world.allocate('a', [aRequest()], { keepMs: 1000 });
  world.allocate('b');
  world.release('a');
  expect(['default/c', 'other/a', 'other/b'].map((id) => take(world, id))).toEqual([
    'QUOTA_EXCEEDED',
    undefined,
    'QUOTA_EXCEEDED',
  ]);
  world.apply([aPool({ quotas: { '*': 0 } })]);
  expect(world.ports('a')).toEqual([1000]);
});

test("an item's last working load balancer goes only by force, or once the item is unused", () => {
  const world = worldWith();
  const on = (...loadBalancerIds: string[]) => [aPool({ items: [anItem({ loadBalancerIds })] })];
  world.allocate('a');
  expect(() => world.apply(on('lb-typo'), { facts: null })).toThrow(
    'Removing "lb-1" would end every session',
  );
  world.apply(on('lb-1', 'lb-2'), { facts: null });
  expect(reasonOf(() => world.apply(on('lb-2'), { facts: null }))).toBe('ITEM_CHANGE_REFUSED');
  const describe = (facts: object) =>
    recordDescriptions(world.state, new Map([['lb-2', { facts: someFacts('lb-2', facts) }]]));
  describe({ unavailable: { TCP: 'No agent is connected.' } });
  expect(reasonOf(() => world.apply(on('lb-2'), { facts: null }))).toBe('ITEM_CHANGE_REFUSED');
  describe({});
  world.apply(on('lb-2'));
  world.apply(on('lb-3'), { isForced: () => true });
  world.release('a');
  expect(world.apply(on('lb-4'))[0].action).toBe('updated');
});

describe('a time to live', () => {
  const isDue = (world: World) =>
    dueBindings(world.state, 'api', noteAlive(world.state, world.nowMs), 1).length > 0;
  const serveFor = (world: World, ms: number) => {
    for (const endMs = world.nowMs + ms; world.nowMs < endMs;)
      noteAlive(world.state, (world.nowMs += HEARTBEAT_MS));
  };

  test('stands still while the service is down, and while clients reconnect', () => {
    const world = worldWith();
    world.allocate('a', [aRequest()], { ttlMs: 10_000 });
    serveFor(world, 4000);
    world.nowMs += 3_600_000;
    expect(isDue(world)).toBe(false);
    serveFor(world, 150_000 + 4500);
    expect(isDue(world)).toBe(false);
    serveFor(world, 500);
    expect(isDue(world)).toBe(true);
  });

  test('still ends when every commit is slow', () => {
    const world = worldWith();
    world.allocate('a', [aRequest()], { ttlMs: 10_000 });
    for (let beat = 0; beat < 11; beat++) noteAlive(world.state, (world.nowMs += 1500));
    expect(isDue(world)).toBe(true);
  });

  test('is renewed only for the very binding, which a late heartbeat does not make again', () => {
    const world = worldWith();
    const ref = refOf(world.allocate('a', [aRequest()], { ttlMs: 100 }));
    world.nowMs += 99;
    expect(renew(world.state, ref, 0, world.nowMs).phase.expiresAtMs).toBe(world.nowMs + 100);
    world.release('a');
    expect(reasonOf(() => renew(world.state, ref, 0, world.nowMs))).toBe('BINDING_NOT_FOUND');
    world.allocate('a');
    expect(reasonOf(() => renew(world.state, ref, 100, world.nowMs))).toBe('UID_MISMATCH');
  });

  test('that is sent after SetTarget is applied', () => {
    const world = worldWith();
    setTarget(world.state, refOf(world.allocate('a')), '192.0.2.5', world.nowMs);
    expect(world.allocate('a', [aRequest()], { ttlMs: 100 }).phase.expiresAtMs).toBe(world.nowMs + 100);
  });
});

test('a repeated Allocate names each field that it did not apply', () => {
  const world = worldWith();
  const binding = world.allocate('a', [aRequest()], SERVING);
  const asked = { uid: 'new', targetAddress: '192.0.2.6', keepMs: 5, ttlMs: 0, labels: { a: 'b' } };
  expect(unappliedFields(binding, asked).map((text) => /so (\w+) was not/.exec(text)[1])).toEqual([
    'target_address',
    'keep',
    'labels',
  ]);
});

test('closing is refused, with the reason, on a load balancer that cannot do it, and nothing else of the call is applied', () => {
  const world = worldWith();
  const ref = refOf(world.allocate('a'));
  const change = { labels: { a: 'b' }, removeLabels: [], keepMs: undefined, isClosed: true };
  expect(() => world.state.transact((tx) => update(tx, ref, change, world.nowMs))).toThrow(
    '"lb-1" cannot refuse new sessions',
  );
  expect(world.binding('a').labels).toBeNull();
});
