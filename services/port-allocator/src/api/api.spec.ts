import { once } from 'node:events';
import net from 'node:net';
import { status } from '@grpc/grpc-js';
import { beforeAll, expect, test } from '@jest/globals';
import { Store } from '#libs/store';
import { ManualClock } from '#test/manual-clock';
import { sampleValue, scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { ask, startBackends } from '#test/traffic';
import { eventually, waitFor } from '#test/wait';
import { HEARTBEAT_MS } from '../bindings/uptime.js';
import { type Allocator, refusalOf, startAllocator } from '../testing/allocator.js';

const clock = new ManualClock();
let allocator: Allocator;
let client: Allocator['client'];
let targetPort: number;

beforeAll(async () => {
  allocator = await startAllocator({ clock });
  client = allocator.client;
  targetPort = await startBackends();
});

/** Lets time pass in steps, each with its heartbeat. One long step would count as an outage. */
async function serveFor(ms: number) {
  for (let leftMs = ms; leftMs > 0; leftMs -= HEARTBEAT_MS) {
    await clock.advance(Math.min(leftMs, HEARTBEAT_MS));
    await client.release({ name: 'none' });
  }
}

/** A pool `pool` in a namespace of the test's own. */
async function poolIn(namespace: string, item: object = {}) {
  const startPort = await freePorts(10);
  const apply = (edit: object = {}) =>
    client.applyPool({
      pool: {
        namespace,
        name: 'pool',
        items: [
          {
            name: 'a',
            loadBalancerIds: ['local:127.0.0.1'],
            startPort,
            endPort: startPort + 10,
            ...item,
            ...edit,
          },
        ],
      },
    });
  const allocate = (name: string, rest: object = {}) =>
    client.allocate({ namespace, name, ports: [{ pool: 'pool', targetPort }], ...rest });
  return { startPort, apply, allocate, pool: await apply() };
}

test('a local pool is ready in the reply, and so is a binding, whose port works at once', async () => {
  const { pool, startPort, allocate } = await poolIn('ready');
  expect(pool.ready).toBe(true);
  expect(await allocate('a', { targetAddress: ' 127.0.0.1 ' })).toMatchObject({
    state: 'BINDING_STATE_READY',
    ports: [{ item: 'a', protocol: 'PROTOCOL_TCP', startPort, endPort: startPort, addresses: ['127.0.0.1'] }],
  });
  expect(await ask('TCP', '127.0.0.1', startPort)).toBe(`127.0.0.1:${targetPort}`);
});

test('a client that has finished sending still gets all of the answer', async () => {
  const { startPort, allocate } = await poolIn('half-open');
  const port = await freePorts();
  const server = net.createServer({ allowHalfOpen: true }, (socket) =>
    socket.resume().on('end', () => socket.end(Buffer.alloc(4e6))),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening');
  await allocate('a', { targetAddress: '127.0.0.1', ports: [{ pool: 'pool', targetPort: port }] });
  let received = 0;
  for await (const chunk of net.connect(startPort, '127.0.0.1').end('hello')) received += chunk.length;
  server.close();
  expect(received).toBe(4e6);
});

test('a port that would lead back to itself is not opened', async () => {
  const { startPort, allocate } = await poolIn('loop');
  const towards = (name: string, port: number) =>
    allocate(name, { targetAddress: '127.0.0.1', ports: [{ pool: 'pool', targetPort: port }] });
  expect((await towards('a', startPort + 1)).state).toBe('BINDING_STATE_READY');
  expect((await towards('b', startPort)).message).toContain('it would lead back to itself');
  await client.release({ namespace: 'loop', name: 'b' });
});

test('the gauges tell free, reserved, bound and kept apart, and kept ports come back on time', async () => {
  const { allocate } = await poolIn('gauges');
  await allocate('reserved');
  await allocate('brief', { ttl: { seconds: 30 } });
  await allocate('bound', { targetAddress: '127.0.0.1' });
  await allocate('kept', { keep: { seconds: 60 } });
  await client.release({ namespace: 'gauges', name: 'kept' });
  const counts = async () => {
    const page = await scrape(allocator.httpAddress);
    const labels = { namespace: 'gauges', pool: 'pool', item: 'a', protocol: 'TCP' };
    const bcsLabels = { poolkey: 'pool/gauges', itemname: 'a', protocol: 'TCP' };
    return [
      ...['free', 'reserved', 'bound', 'kept'].map((state) =>
        sampleValue(page, 'fleetport_pool_slots', { ...labels, state }),
      ),
      ...['used', 'total'].map((what) =>
        sampleValue(page, `bkbcs_ingressctrl_cache_poolitem_portitem_${what}`, bcsLabels),
      ),
    ];
  };
  expect(await counts()).toEqual([6, 2, 1, 1, 4, 10]);
  await serveFor(59_999);
  await eventually(async () => expect(await counts()).toEqual([7, 1, 1, 1, 3, 10]));
  await serveFor(1);
  await eventually(async () => expect(await counts()).toEqual([8, 1, 1, 0, 2, 10]));
});

test('a watch starts with the current state, and shows every step, new addresses included', async () => {
  const { allocate, apply } = await poolIn('watch');
  await allocate('a');
  const events = client.watchBindings({ namespace: 'watch', sendSynced: true });
  const next = async () => {
    const { type, binding } = (await events.next()).value;
    return [type, binding?.state, binding?.ports[0].addresses.length]
      .join(' ')
      .replace(/EVENT_TYPE_|BINDING_STATE_/g, '')
      .trim();
  };
  expect([await next(), await next()]).toEqual(['ADDED NOT_READY 1', 'SYNCED']);
  await client.setTarget({ namespace: 'watch', name: 'a', targetAddress: '127.0.0.1' });
  expect([await next(), await next()]).toEqual(['MODIFIED NOT_READY 1', 'MODIFIED READY 1']);
  await apply({ loadBalancerIds: ['local:127.0.0.1', 'local:127.0.0.2'] });
  expect([await next(), await next()]).toEqual(['MODIFIED PARTIAL_READY 2', 'MODIFIED READY 2']);
  await client.release({ namespace: 'watch', name: 'a' });
  expect(await next()).toMatch(/^DELETED/);
  await events.return();
});

test("the last event of a draining item's last binding still has its whole segment and its addresses", async () => {
  const { allocate, startPort } = await poolIn('drained', { segmentLength: 5 });
  await allocate('a', { ports: [{ pool: 'pool', targetPort: 80 }] });
  await allocate('ab', { ports: [{ pool: 'pool', targetPort: 80 }] });
  await client.applyPool({ pool: { namespace: 'drained', name: 'pool' } });
  const events = client.watchBindings({ namespace: 'drained', name: 'a' });
  await events.next();
  for (const name of ['ab', 'a']) await client.release({ namespace: 'drained', name });
  expect((await events.next()).value).toMatchObject({
    type: 'EVENT_TYPE_DELETED',
    binding: { name: 'a', ports: [{ startPort, endPort: startPort + 4, addresses: ['127.0.0.1'] }] },
  });
  await events.return();
});

test("a pool's uptimeCheck, which can hold a password, is not stored", async () => {
  const listenerAttribute = { sessionTime: 30, uptimeCheck: { password: 'secret' } };
  const pool = await client.applyPool({ pool: { namespace: 'uptime', name: 'pool', listenerAttribute } });
  expect(pool.listenerAttribute).toEqual({ sessionTime: 30 });
  expect(pool.warnings).toEqual([expect.stringMatching(/uptimeCheck/), expect.stringMatching(/no effect/)]);
});

test('a watch of pools shows how full they are', async () => {
  const { allocate } = await poolIn('filling');
  const events = client.watchPools({ namespace: 'filling' });
  const nextFree = async () => (await events.next()).value.pool.items[0].status.usage[0].free;
  expect(await nextFree()).toBe(10);
  await allocate('a');
  expect(await nextFree()).toBe(9);
  await events.return();
});

test('lists page, and select by namespace and label', async () => {
  const { allocate } = await poolIn('list');
  for (const name of ['c', 'a', 'd', 'b'])
    await allocate(name, { labels: { odd: String('ac'.includes(name)) } });
  const first = await client.listBindings({ namespace: 'list', pageSize: 3 });
  const second = await client.listBindings({
    namespace: 'list',
    pageSize: 3,
    pageToken: first.nextPageToken,
  });
  const odd = await client.listBindings({ labelSelector: 'odd=true' });
  expect([first, second, odd].map(({ bindings }) => bindings.map(({ name }) => name).join(''))).toEqual([
    'abc',
    'd',
    'ac',
  ]);
  expect(second.nextPageToken).toBe('');
});

test('a dry run answers as the real call would, and changes nothing', async () => {
  const { startPort, allocate } = await poolIn('dry');
  expect((await allocate('a', { dryRun: true, targetAddress: '127.0.0.1' })).ports[0].startPort).toBe(
    startPort,
  );
  expect(await client.deletePool({ namespace: 'dry', name: 'pool', dryRun: true })).toEqual({
    deleted: true,
  });
  expect((await allocate('b')).ports[0].startPort).toBe(startPort);
});

test.each([
  [{ name: 'Web' }, 'name: "Web" must be'],
  [{ namespace: 'a/b' }, 'namespace: "a/b" must be'],
  [{ ports: [] }, 'ports: There are 0.'],
  [{ ports: Array(257).fill({ pool: 'p', targetPort: 1 }) }, 'ports: There are 257.'],
  [{ ports: [{ targetPort: 1 }] }, 'ports[0].pool: It is missing.'],
  [{ ports: [{ pool: 'p', targetPort: 65_536 }] }, 'ports[0].targetPort: 65536 is not a port.'],
  [{ targetAddress: '127.0.0.1:80' }, 'without a port'],
  [{ targetAddress: '0.0.0.0' }, "is not a host's IP address"],
  [{ keep: { seconds: -1 } }, 'keep: It is out of range.'],
  [{ owner: 'a\0' }, 'control character'],
  [{ labels: { 'a b': 'c' } }, 'labels: "a b" must be'],
])('bad request %# is refused with its field', async (fields, message) => {
  const refusal = await refusalOf(
    client.allocate({ name: 'a', ports: [{ pool: 'p', targetPort: 1 }], ...fields }),
  );
  expect(refusal).toMatchObject({
    code: status.INVALID_ARGUMENT,
    reason: 'INVALID_REQUEST',
    message: expect.stringContaining(message),
  });
});

test.each(['elb-1', 'local:localhost', 'local:0.0.0.0'])('the load balancer %s is refused', async (id) => {
  const refusal = await refusalOf(poolIn('bad', { loadBalancerIds: [id] }));
  expect(refusal).toMatchObject({
    reason: 'INVALID_POOL',
    metadata: { field: 'items[0].loadBalancerIds[0]' },
  });
});

test('an Allocate that is cancelled while it waits for the database takes no port', async () => {
  await poolIn('cancelled');
  const [store, cancel] = [allocator.app.get(Store), new AbortController()];
  const ended = async (code: string) =>
    sampleValue(await scrape(allocator.httpAddress), 'fleetport_grpc_requests_total', {
      grpc_method: 'Allocate',
      grpc_code: code,
    });
  let finish;
  const busy = store.write(() => new Promise((resolve) => (finish = resolve)));
  await waitFor(() => finish !== undefined, 'the store to be busy');
  const request = { namespace: 'cancelled', name: 'late', ports: [{ pool: 'pool', targetPort }] };
  const allocating = client.allocate(request, { signal: cancel.signal }).catch(() => undefined);
  // A call that is refused without the store shows that the earlier one has arrived.
  await refusalOf(client.getBinding({}));
  cancel.abort();
  await waitFor(async () => (await ended('CANCELLED')) === 1, 'the cancellation to arrive');
  finish();
  await Promise.all([busy, allocating]);
  expect((await client.listBindings({ namespace: 'cancelled' })).bindings).toEqual([]);
});
