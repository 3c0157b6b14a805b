// The states of a Service that are hard to hold a real API server in.
import { expect, test } from '@jest/globals';
import { SERVICES } from '#libs/kube';
import { KubeError } from '#libs/kube/client/errors';
import { itemsOn } from '../../pools/pool.js';
import { anItem, aPool, World } from '../../testing/state.js';
import { wantedOn } from '../wanted.js';
import { ManagedService } from './managed-service.js';
import { templateFor } from './template.js';

function setUp(pool = {}) {
  const world = new World();
  world.apply([aPool(pool)]);
  world.allocate('game', undefined, { targetAddress: '10.0.0.1' });
  const status = { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } };
  const cluster = { service: undefined, slices: new Map(), refusal: undefined };
  const put = async (kind, object) => {
    if (kind !== SERVICES) return (cluster.slices.set(object.metadata.name, object), object);
    if (cluster.refusal) throw new KubeError(403, 'POST /services', { message: cluster.refusal });
    return (cluster.service = { ...object, status });
  };
  const client = {
    get: async (kind) => (kind === SERVICES ? cluster.service : undefined),
    list: async () => [...cluster.slices.values()],
    create: put,
    update: (kind, _before, object) => put(kind, object),
    delete: async (_kind, { name }) => cluster.slices.delete(name),
  };
  const kube = { client, clock: { sleep: async () => {} } };
  const service = new ManagedService(kube, { namespace: 'default', name: 'edge' }, () => {});
  const sync = () =>
    service.sync(wantedOn(world.state, 'lb-1'), templateFor(itemsOn(world.state, 'lb-1')), undefined);
  return { world, cluster, sync };
}

test('a Service that is being deleted fails its bindings, and still closes a freed port', async () => {
  const { world, cluster, sync } = setUp();
  expect(await sync()).toEqual([]);
  cluster.service.metadata.deletionTimestamp = '2027-01-01T00:00:00Z';
  expect(await sync()).toMatchObject([{ port: 1000, message: expect.stringContaining('being deleted') }]);
  world.release('game');
  await sync();
  expect(cluster.slices.size).toBe(0);
});

test('a Service that cannot be made again fails its bindings, and is tried again even with none', async () => {
  const { world, cluster, sync } = setUp();
  await sync();
  Object.assign(cluster, { service: undefined, refusal: 'exceeded quota' });
  expect(await sync()).toEqual([
    { protocol: 'TCP', port: 1000, message: expect.stringContaining('exceeded quota') },
  ]);
  world.release('game');
  await expect(sync()).rejects.toThrow('exceeded quota');
});

test('two items cannot mix TCP and UDP on a Service whose template forbids it', async () => {
  const udp = anItem({ name: 'b', protocols: ['UDP'], startPort: 2000, endPort: 2004 });
  const items = [anItem({ protocols: ['TCP'] }), udp];
  const { cluster, sync } = setUp({ items, serviceTemplate: { mixedProtocols: false } });
  expect(await sync()).toMatchObject([{ message: expect.stringContaining('TCP and UDP') }]);
  expect(cluster.service).toBeUndefined();
});

test('a draining Service whose template is lost stays closed to other clients', async () => {
  const { world, cluster, sync } = setUp({ serviceTemplate: { sourceRanges: ['198.51.100.0/24'] } });
  await sync();
  world.apply([aPool({ items: [] })]);
  expect(await sync()).toEqual([]);
  expect(cluster.service.spec.loadBalancerSourceRanges).toEqual(['198.51.100.0/24']);
});
