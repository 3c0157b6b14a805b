import { expect, test } from '@jest/globals';
import { ALLOWED_NAMESPACES } from '#libs/manifests/pool-annotations';
import { stateOf } from '../../bindings/status.js';
import { wantedOn } from '../../drivers/wanted.js';
import { recordDescriptions } from '../../pools/balancer.js';
import { POOLS } from '../../pools/pool.js';
import { ClusterWorld } from '../../testing/fake-cluster.js';
import { aPod, aPortPool, BCS_FINALIZER, ENABLED, ENTRIES, KEEP, STATUS } from '../../testing/pods.js';
import { anItem, aPool, aRequest, reasonOf, someFacts } from '../../testing/state.js';
import { portBindingOf } from './port-binding.js';

const ITEM = { itemName: 'a', loadBalancerIDs: ['lb-1'], startPort: 1000, endPort: 1010 };
const OTHER = { ...ITEM, itemName: 'b', startPort: 2000, endPort: 2010 };

const entryAt = (startPort: number, entry = {}) => ({
  poolName: 'p',
  poolNamespace: 'default',
  poolItemName: startPort < 2000 ? 'a' : 'b',
  protocol: 'TCP',
  startPort,
  endPort: 0,
  rsStartPort: 8000,
  ...entry,
});

function addPool(
  world: ClusterWorld,
  items: object[],
  { name = 'p', inStatus = items, spec = {}, ...metadata } = {},
) {
  const pool = aPortPool({ namespace: 'default', name, ...metadata }, ...items);
  const poolItems = inStatus.map((item) => ({ segmentLength: 0, protocol: ['TCP', 'UDP'], ...item }));
  world.cluster.pools.set(`${pool.metadata.namespace}/${name}`, {
    ...pool,
    spec: { ...pool.spec, ...spec },
    status: { poolItems },
  });
}

function addPod(world: ClusterWorld, name: string, entries: object[], annotations = {}) {
  const all = { [ENTRIES]: JSON.stringify(entries), [STATUS]: 'Ready', ...annotations };
  world.store(aPod({ name }, 'p TCP 8000', { annotations: all }), { podIP: '10.0.0.1' });
}

function addPortBinding(world: ClusterWorld, name: string, port: number, metadata = {}, status = {}) {
  const object = {
    metadata: { namespace: 'default', name, ...metadata },
    spec: { portBindingList: [entryAt(port)] },
    status,
  };
  world.cluster.portBindings.set(`default/${name}`, object);
}

/** A pod that was given its ports, as its PortBinding shows. */
function addRecordedPod(world: ClusterWorld, name: string, entries: object[]) {
  addPod(world, name, entries);
  addPortBinding(world, name, 0, {}, { status: 'Ready', updateTime: new Date(world.nowMs).toISOString() });
  world.cluster.portBindings.get(`default/${name}`).spec.portBindingList = entries;
}

function worldWithPool() {
  const world = new ClusterWorld();
  addPool(world, [ITEM]);
  world.adopt();
  recordDescriptions(world.state, new Map([['lb-1', { facts: someFacts('lb-1') }]]));
  return world;
}

test('an empty database takes over pools, pods and kept ports, and a second start changes nothing', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], { finalizers: [BCS_FINALIZER] });
  addPod(world, 'live', [entryAt(1003)]);
  const cleaned = (agoMs: number) => ({
    status: 'Cleaned',
    updateTime: new Date(world.nowMs - agoMs).toISOString(),
  });
  addPortBinding(world, 'kept', 1004, { annotations: { [KEEP]: '1m' } }, cleaned(59_000));
  addPortBinding(world, 'over', 1005, { annotations: { [KEEP]: '1m' } }, cleaned(60_000));

  expect(world.adopt()).toEqual(['PortBinding kept kept', 'Pod live adopted', 'PortPool p adopted']);
  expect(world.holdings()).toEqual(['kept 1004 kept', 'live 1003']);
  expect(world.binding('kept').phase.expiresAtMs).toBe(world.nowMs + 1000);
  expect(stateOf(world.state, world.binding('live'))).toBe('ready');
  expect(wantedOn(world.state, 'lb-1')).toMatchObject({
    ranges: [{ adopt: true }],
    listeners: [{ port: 1003, targetAddress: '10.0.0.1' }],
  });

  world.state.settle();
  expect(world.adopt()).toEqual([]);
  expect(world.state.settle()).toEqual([]);
});

test('on an old database live pods win, over pods that have gone, reservations and API bindings alike', () => {
  const world = worldWithPool();
  world.create(aPod({ name: 'gone' }, 'p TCP 8000', { annotations: { [KEEP]: '1h' } }));
  world.admit(aPod({ name: 'never' }, 'p TCP 8000'));
  world.allocate('api');
  world.allocate('unharmed');
  world.cluster.pods.clear();
  addRecordedPod(
    world,
    'live',
    [1000, 1001, 1002].map((port) => entryAt(port)),
  );

  expect(world.adopt()).toEqual([
    'Binding gone released',
    'Pod live adopted',
    'Binding reservation~never evicted',
    'Binding api evicted',
  ]);
  expect(world.holdings()).toEqual(['live 1000 1001 1002', 'unharmed 1003']);
});

test.each([
  ['an API binding', (world) => world.allocate('holder'), 'holder 1000'],
  ['a reservation', (world) => world.admit(aPod({ name: 'holder' }, 'p TCP 8000')), 'reservation 1000'],
  [
    'a keep window',
    (world) => [world.allocate('holder', undefined, { keepMs: 9000 }), world.release('holder')],
    'holder 1000 kept',
  ],
])('an annotation alone takes a free port, and never one that %s holds', (_, hold, holding) => {
  const world = worldWithPool();
  hold(world);
  addPod(world, 'greedy', [entryAt(1000)]);
  addPod(world, 'modest', [entryAt(1005)]);
  expect(world.adopt()).toEqual(['Pod greedy refused', 'Pod modest adopted']);
  expect(world.holdings()).toEqual([holding, 'modest 1005'].sort());
});

test('a PortBinding that is older than the holder proves nothing', () => {
  const world = worldWithPool();
  addRecordedPod(world, 'late', [entryAt(1000)]);
  world.nowMs += 2000;
  world.allocate('holder');
  expect(world.adopt()).toEqual(['Pod late refused']);
});

test('on an empty database, an annotation alone loses to a younger pod and a keep window that PortBindings prove', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM]);
  addPod(world, 'greedy-1', [entryAt(1000)]);
  addPod(world, 'greedy-2', [entryAt(1001)]);
  addRecordedPod(world, 'honest', [entryAt(1000)]);
  addPortBinding(world, 'away', 1001, { annotations: { [KEEP]: '1m' } });
  world.adopt();
  expect(world.holdings()).toEqual(['away 1001 kept', 'honest 1000']);
});

test("on an empty database, a pod keeps its PortPool's port, and gets its other port back with that pool", () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM]);
  addRecordedPod(world, 'both', [entryAt(1000), entryAt(2003, { poolName: 'lost' })]);
  world.adopt();
  recordDescriptions(world.state, new Map([['lb-1', { facts: someFacts('lb-1') }]]));
  expect(world.ports('next')).toEqual([1001]);
  expect(stateOf(world.state, world.binding('both'))).toBe('partial-ready');
  expect(world.follow('both').refusal.message).toMatch(
    /port 2003 of pool "default\/lost" is lost.*Apply the pool again/,
  );

  world.apply([aPool({ name: 'lost', items: [anItem({ name: 'b', startPort: 2003, endPort: 2005 })] })]);
  expect(world.follow('both').refusal).toBeUndefined();
  expect(world.ports('other', [aRequest({ pool: 'default/lost' })])).toEqual([2004]);
});

test('of two live pods that were told the same port, the older keeps it', () => {
  const world = worldWithPool();
  addPod(world, 'older', [entryAt(1000)]);
  addPod(world, 'newer', [entryAt(1001), entryAt(1000)]);
  expect(world.adopt()).toEqual(['Pod older adopted', 'Pod newer refused']);
  expect(world.holdings()).toEqual(['older 1000']);
});

test('an item that was draining is known from the status, and goes on draining', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], { inStatus: [OTHER] });
  addPod(world, 'live', [entryAt(1000), entryAt(2000)]);
  world.adopt();
  expect(world.status().items.map(({ item }) => [item.name, item.draining])).toEqual([
    ['a', false],
    ['b', true],
  ]);
  expect(world.holdings()).toEqual(['live 1000 2000']);
});

test('a pool with a bad spec stalls alone, and still serves the pods that it has', () => {
  const world = new ClusterWorld();
  addPool(world, [{ ...ITEM, endPort: 999 }], { inStatus: [ITEM] });
  addPool(world, [OTHER], { name: 'q' });
  addPod(world, 'live', [entryAt(1000)]);
  expect(world.adopt()).toEqual(['Pod live adopted', 'PortPool p refused', 'PortPool q adopted']);
});

test.each([
  { what: 'another range under the same name', items: [{ ...ITEM, startPort: 1005 }], pool: 'p', item: 'a' },
  { what: 'another item on the same range', items: [{ ...ITEM, itemName: 'c' }], pool: 'p', item: 'c' },
  { what: 'another pool on the same range', items: [ITEM], pool: 'q', item: 'a' },
])('an old database gives way to $what', ({ items, pool, item }) => {
  const world = worldWithPool();
  world.create(aPod({ name: 'game' }, 'p TCP 8000'));
  world.cluster.pools.clear();
  addPool(world, items, { name: pool });
  addPod(world, 'game', [entryAt(1007, { poolName: pool, poolItemName: item })]);
  expect(world.adopt().filter((step) => step.endsWith('refused'))).toEqual([]);
  expect(world.holdings()).toEqual(['game 1007']);
  expect(world.status(pool).items.map((status) => [status.item.name, status.item.draining])).toEqual([
    [item, false],
  ]);
});

test('an old database gives way to another range under the same name, though no pod uses it', () => {
  const world = worldWithPool();
  addPool(world, [{ ...ITEM, startPort: 1005 }]);
  expect(world.adopt()).toEqual([]);
  expect(world.ports('api')).toEqual([1005]);
});

test('an old database learns of a keep window that began after its backup', () => {
  const world = worldWithPool();
  const annotations = { [KEEP]: '1m' };
  world.create(aPod({ name: 'game' }, 'p TCP 8000', { annotations }));
  world.remove('game');
  world.nowMs += 3_600_000;
  const updateTime = new Date(world.nowMs - 1000).toISOString();
  addPortBinding(world, 'game', 1000, { annotations }, { status: 'Cleaned', updateTime });
  world.adopt();
  expect(world.binding('game').phase).toMatchObject({ kind: 'kept', expiresAtMs: world.nowMs + 59_000 });
});

test("on an empty database, a stalled pool does not give out the ports of another's draining item", () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], { name: 'older', inStatus: [], creationTimestamp: '1' });
  addPool(world, [OTHER], { inStatus: [OTHER, ITEM], creationTimestamp: '2' });
  addPod(world, 'live', [entryAt(1000)]);
  expect(world.adopt()).toEqual(['Pod live adopted', 'PortPool older refused', 'PortPool p adopted']);
  recordDescriptions(world.state, new Map([['lb-1', { facts: someFacts('lb-1') }]]));
  expect(reasonOf(() => world.allocate('api', [aRequest({ pool: 'default/older' })]))).toBe('POOL_NOT_READY');
});

test('on an old database, a live pod wins over a pool of the API that had its range', () => {
  const world = new ClusterWorld();
  world.apply([aPool({ name: 'old', items: [anItem()] })]);
  const allocate = (name: string, protocol = 'TCP') =>
    world.allocate(name, [aRequest({ pool: 'default/old', protocol })]);
  allocate('same');
  allocate('next');
  allocate('udp', 'UDP');
  addPool(world, [ITEM]);
  addPod(world, 'live', [entryAt(1000), entryAt(1002)]);

  expect(world.adopt()).toEqual([
    'Pod live adopted',
    'PortPool old evicted',
    'Binding same evicted',
    'PortPool p refused',
  ]);
  expect(world.holdings()).toEqual(['live 1000 1002', 'next 1001', 'udp 1000']);
  expect(reasonOf(() => allocate('new'))).toBe('POOL_NOT_READY');

  for (const name of ['next', 'udp']) world.release(name);
  expect(world.adopt()).toEqual([]);
  expect(world.status().ready).toBe(true);
});

test('a pool that serves a node is left alone', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], { finalizers: [BCS_FINALIZER] });
  addPortBinding(world, 'node-1', 1000, {}, { portBindingType: 'Node' });
  expect(world.adopt()).toEqual(['PortPool p refused']);
  expect(wantedOn(world.state, 'lb-1').ranges).toEqual([]);
});

test('a pod that BCS bound although its switch says "false" keeps its port', () => {
  const world = worldWithPool();
  addPod(world, 'bound', [entryAt(1000)], { [ENABLED]: 'false' });
  addPod(world, 'copy', [entryAt(1001)], { [ENABLED]: 'false' });
  addPortBinding(world, 'bound', 1000, { finalizers: [BCS_FINALIZER] });
  expect(world.adopt()).toEqual(['Pod bound adopted']);
});

test("a port's own listenerAttribute is adopted and overrides the pool's, which as in BCS no entry repeats", () => {
  const world = new ClusterWorld();
  const withSessionTime = (sessionTime: number) => ({ listenerAttribute: { sessionTime } });
  addPool(world, [ITEM], { spec: withSessionTime(30) });
  addPod(world, 'live', [entryAt(1000), entryAt(1001, withSessionTime(30)), entryAt(1002)]);
  addPortBinding(world, 'live', 1002);
  Object.assign(world.cluster.portBindings.get('default/live').spec.portBindingList[0], withSessionTime(99));
  world.adopt();
  addPool(world, [ITEM], { spec: withSessionTime(60) });
  world.adopt();
  expect(wantedOn(world.state, 'lb-1').listeners.map(({ attribute }) => attribute.sessionTime)).toEqual([
    60, 30, 99,
  ]);
  const { portBindingList } = portBindingOf(world.state, world.binding('live'), undefined).spec;
  expect(portBindingList.map((entry) => entry.listenerAttribute?.sessionTime)).toEqual([undefined, 30, 99]);
});

test('a pod keeps a port of a pool closed to it only if its PortBinding lists that very port', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM]);
  addPool(world, [OTHER], {
    namespace: 'closed',
    name: 'q',
    annotations: { [ALLOWED_NAMESPACES]: 'closed' },
  });
  const closedAt = (port: number) => entryAt(port, { poolNamespace: 'closed', poolName: 'q' });
  addPod(world, 'bound', [closedAt(2000)]);
  addPortBinding(world, 'bound', 2000);
  world.cluster.portBindings.get('default/bound').spec.portBindingList = [closedAt(2000)];
  addPod(world, 'edited', [closedAt(2001)]);
  addPortBinding(world, 'edited', 1000);
  world.adopt();
  expect(world.holdings()).toEqual(['bound 2000']);
  expect(world.follow('edited').refusal.reason).toBe('NAMESPACE_NOT_ALLOWED');
});

test("a PortBinding has BCS's labels, a long one ending in its hash", () => {
  const world = new ClusterWorld();
  const name = 'x'.repeat(60);
  addPool(world, [ITEM]);
  addPool(world, [OTHER], { name });
  addPod(world, 'live', [entryAt(1000), entryAt(2000, { poolName: name })]);
  world.adopt();
  expect(
    Object.entries(portBindingOf(world.state, world.binding('live'), undefined).metadata.labels),
  ).toEqual([
    ['portpool.p.default', 'a'],
    [expect.stringMatching(/^portpool\.x{41}[\da-f]{13}$/), 'b'],
    ['type.portbinding.bkbcs.tencent.com', 'Pod'],
  ]);
});

test('a pool that is deleted while in use gives out nothing, and goes after its last pod', () => {
  const world = worldWithPool();
  world.create(aPod({ name: 'game' }, 'p TCP 8000'));
  addPool(world, [ITEM], { deletionTimestamp: '2027-01-01T00:00:00Z' });
  world.adopt();
  expect(() => world.admit(aPod({}, 'p TCP 8000'))).toThrow('goes with its last binding');
  expect(world.holdings()).toEqual(['game 1000']);

  world.remove('game');
  world.adopt();
  expect(world.state.count(POOLS)).toBe(0);
});

const GROWING = { annotations: { 'fleetport.io/growth': 'a: { maxLoadBalancers: 3 }' } };
const GROWN = { ...ITEM, itemName: 'a--2', loadBalancerIDs: ['lb-1-2'] };

test('a pool in use can still grow while an edit of it is refused', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], GROWING);
  addRecordedPod(world, 'live', [entryAt(1000)]);
  world.adopt();
  addPool(world, [{ ...ITEM, endPort: 1005 }], { ...GROWING, inStatus: [ITEM] });
  expect(world.adopt()).toEqual(['PortPool p refused']);
  expect(world.state.get(POOLS, 'default/p').items.map(({ name }) => name)).toEqual(['a', 'a--2', 'a--3']);
});

test("a pod's annotation alone gets no port of an item on standby", () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], GROWING);
  world.adopt();
  addPod(world, 'copy', [entryAt(1000, { poolItemName: 'a--3' })]);
  expect(world.follow('copy').refusal?.reason).toBe('PORT_CONFLICT');
  expect(world.adopt()).toEqual(['Pod copy refused']);
});

test('on an empty database a grown item keeps its pod and its ports from a newer pool', () => {
  const world = new ClusterWorld();
  addPool(world, [ITEM], { ...GROWING, inStatus: [ITEM, GROWN], creationTimestamp: '1' });
  addPool(world, [{ ...GROWN, itemName: 'x' }], { name: 'q', inStatus: [], creationTimestamp: '2' });
  addPod(world, 'live', [entryAt(1000, { poolItemName: 'a--2' })]);
  expect(world.adopt()).toEqual(['Pod live adopted', 'PortPool p adopted', 'PortPool q refused']);
  expect(wantedOn(world.state, 'lb-1-2').listeners).toMatchObject([{ binding: 'default/live' }]);
});
