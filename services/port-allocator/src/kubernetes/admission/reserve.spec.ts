import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { dueBindings, expireIfDue } from '../../bindings/lifecycle.js';
import { BALANCERS, recordDescriptions } from '../../pools/balancer.js';
import { ClusterWorld, TTL_MS } from '../../testing/fake-cluster.js';
import { aPod, ENABLED, ENTRIES, entriesOf, GATE, KEEP, portOf, STATUS } from '../../testing/pods.js';
import { anItem, aPool, reasonOf, someFacts } from '../../testing/state.js';

function newWorld(item = {}, pool = {}, facts = {}) {
  const world = new ClusterWorld();
  world.apply([aPool({ items: [anItem(item)], ...pool })], { facts });
  return world;
}

function wait(world: ClusterWorld, ms: number) {
  world.nowMs += ms;
  for (const binding of dueBindings(world.state, 'cluster', world.nowMs, 100))
    expireIfDue(world.state, binding, world.nowMs);
}

const containerPorts = [{ containerPort: 8000 }, { containerPort: 8001 }];
const nameless = () => aPod({ generateName: 'game-' }, 'p TCP 8000');
const named = (ports = 'p TCP 8000', keep?: string) =>
  aPod({ name: 'game' }, ports, { containerPorts, annotations: keep ? { [KEEP]: keep } : {} });

describe('what is injected', () => {
  test('a single port, as the specification shows it', () => {
    const facts = { name: 'lb-name1', region: 'ap-shenzhen', type: 'INTERNAL', ips: ['192.168.0.1'] };
    const pod = newWorld({ name: 'item1', startPort: 31_000, endPort: 32_000 }, {}, facts).admit(nameless());
    expect(pod.metadata.annotations[ENTRIES]).toBe(
      '[{"poolName":"p","poolNamespace":"default","loadBalancerIDs":["lb-1"],"poolItemLoadBalancers":[{"loadbalancerName":"lb-name1",' +
        '"loadbalancerID":"lb-1","region":"ap-shenzhen","type":"INTERNAL","ips":["192.168.0.1"]}],"poolItemName":"item1",' +
        '"protocol":"TCP","startPort":31000,"endPort":0,"rsStartPort":8000}]',
    );
    expect(pod.metadata.annotations[STATUS]).toBe('NotReady');
    expect(pod.spec.containers[0].env).toEqual([
      { name: 'BCS_PORTPOOL_PORT_VIPLIST_TCP_8000', value: '192.168.0.1:31000' },
      { name: 'FLEETPORT_PUBLIC_ADDRESSES_TCP_8000', value: '192.168.0.1:31000' },
      { name: 'FLEETPORT_PUBLIC_PORT_TCP_8000', value: '31000' },
    ]);
  });

  test('a segment for both protocols on two load balancers, into init containers too', () => {
    const world = newWorld(
      { loadBalancerIds: ['lb-2', 'lb-1'], endPort: 1100, segmentLength: 10, external: 'eu' },
      {},
      { dnsName: 'lb.example' },
    );
    const pod = aPod({}, 'p TCP_UDP 8000');
    pod.spec.initContainers = [{ name: 'setup' }];
    const admitted = world.admit(pod);
    const value = '192.0.2.1,lb.example,192.0.2.1,lb.example:1000-1009';
    expect(admitted.spec.initContainers[0].env.filter(({ name }) => name.startsWith('BCS_'))).toEqual(
      ['TCP', 'UDP'].map((protocol) => ({ name: `BCS_PORTPOOL_PORT_VIPLIST_${protocol}_8000`, value })),
    );
    expect(entriesOf(admitted)[1]).toMatchObject({
      endPort: 1009,
      external: 'eu',
      poolItemLoadBalancers: [{ loadbalancerID: 'lb-1' }, { loadbalancerID: 'lb-2' }],
    });
  });

  test('run on its own output, admission changes nothing, and it never touches what is not its own', () => {
    const variable = fc.record({
      name: fc.constantFrom(
        'A',
        'B',
        'BCS_PORTPOOL_PORT_VIPLIST_TCP_8000',
        'BCS_PORTPOOL_PORT_VIPLIST_TCP_1',
      ),
      value: fc.string(),
    });
    const entries = fc.array(fc.constantFrom('p TCP 8000', 'p UDP 8000', 'p TCP_UDP 8001'), {
      minLength: 1,
      maxLength: 4,
    });
    fc.assert(
      fc.property(
        entries,
        fc.array(variable),
        fc.boolean(),
        fc.option(fc.constant('game'), { nil: undefined }),
        (ports, env, gate, name) => {
          const world = newWorld();
          const pod = aPod({ name, unknown: 1 }, ports.join(';'), {
            containerPorts,
            annotations: { [GATE]: String(gate) },
          });
          Object.assign(pod.spec.containers[0], { env, unknown: 2 });
          pod.spec.readinessGates = [{ conditionType: 'other' }];
          const once = world.admit(pod);
          const held = world.holdings();
          expect(world.admit(once, true)).toEqual(once);
          expect(world.holdings()).toEqual(held);

          const others = (list) => list.filter((each) => !/^(BCS|FLEETPORT)_/.test(each.name));
          expect(others(once.spec.containers[0].env)).toEqual(others(env));
          expect(once.spec.containers[0].env.some((each) => each.name.endsWith('TCP_1'))).toBe(false);
          expect([
            once.metadata.unknown,
            once.spec.containers[0].unknown,
            once.spec.readinessGates.length,
          ]).toEqual([1, 2, gate ? 2 : 1]);
        },
      ),
    );
  });
});

describe('a reservation', () => {
  test("becomes its pod's binding, and expires if no pod appears", () => {
    const world = newWorld();
    const [first] = [world.admit(nameless()), world.admit(nameless())];
    const { metadata } = world.store(first);
    world.follow(metadata.name);
    wait(world, TTL_MS - 1);
    expect(world.holdings()).toEqual([`${metadata.name} 1000`, 'reservation 1001']);
    wait(world, 1);
    expect(world.holdings()).toEqual([`${metadata.name} 1000`]);
  });

  test('is not shared with a copy of its pod', () => {
    const world = newWorld();
    const original = world.admit(nameless());
    expect([portOf(original), portOf(world.admit(original))]).toEqual([1000, 1001]);
  });

  test('is shared by every try to create one name, so a controller that retries cannot drain the pool', () => {
    const world = newWorld();
    expect(Array.from({ length: 10 }, () => portOf(world.admit(named())))).toEqual(Array(10).fill(1000));
  });

  test('outlasts a pod of the same name that came and went before the leader heard of either', () => {
    const world = newWorld({ endPort: 1001 });
    const [first, second] = [world.admit(named()), world.admit(named())];
    world.store(first);
    world.follow('game');
    world.remove('game');
    expect(() => world.admit(nameless())).toThrow('has no free TCP port');
    world.store(second);
    expect(world.follow('game').refusal).toBeUndefined();
  });
});

describe('a pod with the name of another', () => {
  test('leaves the other serving if it is never stored', () => {
    const world = newWorld();
    world.create(named(), { podIP: '10.0.0.1' });
    world.admit(named());
    wait(world, TTL_MS);
    expect(world.binding('game')).toMatchObject({
      phase: { target: { address: '10.0.0.1' } },
      ports: [{ port: 1000 }],
    });
    expect(world.holdings()).toEqual(['game 1000']);
  });

  test.each([
    { keep: undefined, port: 1001 },
    { keep: '1s', port: 1000 },
  ])(
    'gets port $port and its own backend when keep is $keep, even if the deletion is heard of late or never',
    ({ keep, port }) => {
      for (const hearsOfDeletion of [true, false]) {
        const world = newWorld();
        world.create(named(undefined, keep), { podIP: '10.0.0.1' });
        const successor = world.admit(named(undefined, keep));
        if (hearsOfDeletion) world.remove('game');
        wait(world, TTL_MS - 1);
        const { metadata } = world.store(successor, { podIP: '10.0.0.2' });
        world.follow('game');
        expect([portOf(successor), ...world.holdings()]).toEqual([port, `game ${port}`]);
        expect(world.binding('game')).toMatchObject({
          owner: metadata.uid,
          phase: { target: { address: '10.0.0.2' } },
        });
      }
    },
  );

  test('keeps the port that it inherited when a pod of the same name with no keep duration came and went in between', () => {
    const world = newWorld({ endPort: 1001 });
    world.create(named(undefined, '1h'));
    world.remove('game');
    const [first, second] = [world.admit(named()), world.admit(named())];
    world.store(first);
    world.follow('game');
    world.remove('game');
    expect(() => world.admit(nameless())).toThrow('has no free TCP port');
    world.store(second);
    expect(world.follow('game').refusal).toBeUndefined();
    wait(world, TTL_MS);
    world.remove('game');
    expect(world.holdings()).toEqual([]);
  });

  test('keeps the old ports that it still asks for, and gets others afresh', () => {
    const world = newWorld();
    world.create(named('p TCP 8000;p UDP 8000', '1h'));
    world.remove('game');
    const pod = world.create(named('p TCP 8001;p TCP 8000', '1h'));
    expect(entriesOf(pod).map(({ startPort }) => startPort)).toEqual([1001, 1000]);
    expect(world.status().items[0].usage.map(({ free }) => free)).toEqual([2, 4]);
  });

  test.each([
    { cause: 'It has not been looked up yet.', facts: null, problem: null },
    { cause: 'It is gone.', facts: null, problem: 'It is gone.' },
    { cause: 'It has no address yet.', facts: someFacts('lb-1', { ips: [] }), problem: null },
  ])('is refused, and not told its old port without an address: $cause', ({ cause, facts, problem }) => {
    const world = newWorld();
    world.create(named(undefined, '1h'));
    world.remove('game');
    world.state.put(BALANCERS, { id: 'lb-1', facts, problem, retired: [] });
    expect(() => world.admit(named())).toThrow(`Item "a": Load balancer "lb-1": ${cause}`);
  });

  test('waits for a second load balancer to be looked up, but does without one that has a problem', () => {
    const world = newWorld();
    world.create(named(undefined, '1h'));
    world.remove('game');
    world.apply([aPool({ items: [anItem({ loadBalancerIds: ['lb-1', 'lb-2'] })] })], { facts: null });
    expect(() => world.admit(named())).toThrow('"lb-2": It has not been looked up yet.');
    recordDescriptions(world.state, new Map([['lb-2', { problem: 'It is gone.' }]]));
    expect(world.admit(named()).spec.containers[0].env[0].value).toBe('192.0.2.1:1000');
  });

  test('is refused if the name was taken through the API', () => {
    const world = newWorld();
    world.allocate('game');
    expect(() => world.admit(named())).toThrow('made through the API');
  });
});

describe('a stored pod', () => {
  test.each(['Failed', 'Succeeded'])('gives its ports back when it has %s', (phase) => {
    const world = newWorld();
    world.store(world.create(named()), { phase });
    world.follow('game');
    expect(world.holdings()).toEqual([]);
  });

  test('gives its ports back when its switch is removed', () => {
    const world = newWorld();
    const pod = world.create(named());
    delete pod.metadata.annotations[ENABLED];
    world.store(pod);
    world.follow('game');
    expect(world.holdings()).toEqual([]);
  });

  test("cannot take another's port, or one of a pool closed to it, by editing its annotation", () => {
    const world = newWorld();
    world.apply([
      aPool({
        namespace: 'closed',
        allowedNamespaces: ['closed'],
        items: [anItem({ loadBalancerIds: ['lb-2'] })],
      }),
    ]);
    const victim = world.create(named());
    const claims = (entry: object) => {
      const annotations = {
        ...victim.metadata.annotations,
        [ENTRIES]: JSON.stringify([{ ...entriesOf(victim)[0], ...entry }]),
      };
      world.store(aPod({ name: 'edited', annotations }, ''));
      return world.follow('edited').refusal.reason;
    };
    expect([{}, { poolNamespace: 'closed' }, { startPort: 9 }, { protocol: 'SCTP' }].map(claims)).toEqual([
      'PORT_CONFLICT',
      'NAMESPACE_NOT_ALLOWED',
      'PORT_NOT_IN_POOL',
      'NOT_ADMITTED',
    ]);
    expect(world.holdings()).toEqual(['game 1000']);
  });

  test('leaves nothing behind however often its workload is rolled', () => {
    const world = newWorld();
    let pods = [world.create(nameless()), world.create(nameless())];
    for (let roll = 0; roll < 20; roll++) {
      const old = pods;
      pods = [world.create(nameless()), world.create(nameless())];
      for (const { metadata } of old) world.remove(metadata.name);
    }
    expect(world.status().items[0].usage[0]).toMatchObject({ free: 2, reserved: 2, bound: 0, kept: 0 });
  });
});

describe('pods that are admitted and never stored', () => {
  const replica = (controller: string, namespace = 'default') =>
    aPod(
      { namespace, generateName: 'game-', ownerReferences: [{ uid: controller, controller: true }] },
      'p.default TCP 8000',
    );
  const admittedOf = (world: ClusterWorld, pods: object[]) =>
    pods.filter((pod) => reasonOf(() => world.admit(pod)) === undefined).length;

  test.each([
    [1000, 8],
    [12, 3],
  ])("in a pool of %d, one controller's hold %d ports, until they expire", (size, most) => {
    const world = newWorld({ endPort: 1000 + size });
    expect(admittedOf(world, Array(100).fill(replica('a')))).toBe(most);
    expect(() => world.admit(replica('a'))).toThrow('such as a ResourceQuota');
    expect(admittedOf(world, [replica('b')])).toBe(1);
    wait(world, TTL_MS);
    expect(admittedOf(world, [replica('a')])).toBe(1);
  });

  test.each([
    [1000, 64],
    [12, 6],
  ])("in a pool of %d, one namespace's hold %d ports, however many controllers it has", (size, most) => {
    const world = newWorld({ endPort: 1000 + size });
    expect(
      admittedOf(
        world,
        Array.from({ length: 100 }, (_, i) => replica(`c${i}`)),
      ),
    ).toBe(most);
    expect(admittedOf(world, [replica('d', 'other')])).toBe(1);
  });

  test('do not keep pods that are stored from filling the pool', () => {
    const world = newWorld();
    expect([1, 2, 3, 4].map(() => portOf(world.create(replica('a'))))).toEqual([1000, 1001, 1002, 1003]);
  });
});

test("a StatefulSet's pod moves off a draining item, which then goes", () => {
  const world = newWorld();
  world.create(named('p TCP 8000', '1h'));
  world.apply([aPool({ items: [anItem({ name: 'b', startPort: 2000, endPort: 2004 })] })]);
  world.remove('game');
  expect(portOf(world.create(named('p TCP 8000', '1h')))).toBe(2000);
  expect(world.status().items.map(({ item }) => item.name)).toEqual(['b']);
});

test.each([
  ['ReplicaSet', 'game-x7k2p', []],
  ['StatefulSet', 'game-10000', ['game-10000 1000 kept']],
])('a keep duration on the pod of a %s', (kind, name, holdings) => {
  const world = newWorld();
  const metadata = { generateName: 'game-', ownerReferences: [{ kind, uid: 'c', controller: true }] };
  const admitted = world.admit(aPod(metadata, 'p TCP 8000', { annotations: { [KEEP]: '1h' } }));
  world.store({ ...admitted, metadata: { ...admitted.metadata, name } });
  world.follow(name);
  world.remove(name);
  expect(world.holdings()).toEqual(holdings);
});
