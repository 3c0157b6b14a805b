// The allocator's side of the driver interface, with a driver that does as each test says.
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { Registry } from 'prom-client';
import { openStoreAt } from '#libs/store/testing/open-store';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { eventually, waitFor } from '#test/wait';
import { BINDINGS } from '../bindings/binding.js';
import { allocate } from '../bindings/allocate.js';
import { release, setTarget } from '../bindings/change.js';
import { explanationOf, stateOf } from '../bindings/status.js';
import { applyPools, deletePool } from '../pools/apply-pools.js';
import { BALANCERS } from '../pools/balancer.js';
import { SCHEMA } from '../testing/schema.js';
import { anItem, aPool, aRequest, someFacts } from '../testing/state.js';
import { DriverLoop } from './driver-loop.js';
import { DriverMetrics } from './driver-metrics.js';
import { DriverSet } from './driver-set.js';
import { SyncRequests } from './sync-requests.js';

const RESYNC_MS = 300_000;

async function startLoop() {
  const [clock, { logger }, ending] = [new ManualClock(), capturedLogger(), new AbortController()];
  const store = await openStoreAt({ file: path.join(scratchFolder(), 'ports.sqlite') }, SCHEMA, { logger });
  const calls = [];
  const driver = {
    name: 'scripted',
    owns: () => true,
    describe: async (balancers) => new Map(balancers.map(({ id }) => [id, { facts: someFacts(id) }])),
    sync: (id, wanted, signal) =>
      new Promise((answer, fail) => {
        calls.push({ id, ...wanted, answer, fail });
        signal.addEventListener('abort', fail);
      }),
  };
  const drivers = new DriverSet([driver]);
  let predecessorStops;
  const term = {
    signal: ending.signal,
    write: (decide) => store.write(decide),
    onPredecessorStopped: (listener) => (predecessorStops = listener),
  };
  const metrics = new DriverMetrics(new Registry());
  const settings = { resyncInterval: RESYNC_MS };
  const running = new DriverLoop(
    drivers,
    store,
    clock,
    logger,
    metrics,
    new SyncRequests(),
    undefined,
    settings,
  ).run(term);
  onCleanUp(() => (ending.abort(), running.then(() => store.close())));

  const nextCall = () => waitFor(() => calls.shift(), 'a call of the driver');
  const pool = aPool({ items: [anItem({ endPort: 1200 })] });
  await store.write((tx) => applyPools(tx, [pool], { origin: 'api', nowMs: 0, allowProtocolOverlap: false }));
  const firstCall = await nextCall();
  const ref = (name: string) => ({ id: `default/${name}`, uid: '' });
  const binding = {
    owner: '',
    labels: null,
    requests: [aRequest()],
    targetAddress: '192.0.2.5',
    keepMs: 0,
    ttlMs: 0,
  };
  return {
    calls,
    store,
    clock,
    firstCall,
    nextCall,
    predecessorStops,
    /** The call that follows a backoff. */
    retriedCall: () => waitFor(() => clock.advance(200).then(() => calls.shift())),
    allocate: (name: string) => store.write((tx) => allocate(tx, { ...binding, ...ref(name), uid: name }, 0)),
    setTarget: (name: string, address: string) => store.write((tx) => setTarget(tx, ref(name), address, 0)),
    release: (name: string) => store.write((tx) => release(tx, ref(name), false, 0)),
    expectState: (name: string, expected: string) =>
      eventually(() =>
        store.read((view) => {
          const stored = view.get(BINDINGS, ref(name).id);
          expect(`${stateOf(view, stored)} ${explanationOf(view, stored)}`.trim()).toBe(expected);
        }),
      ),
  };
}

test('changes made during a call form one batch, and only the first and the periodic pass are full', async () => {
  const loop = await startLoop();
  expect(loop.firstCall.ports).toBe('all');
  for (let server = 0; server < 100; server++) await loop.allocate(`server-${server}`);
  loop.firstCall.answer([]);
  const batch = await loop.nextCall();
  expect(batch.ports).toHaveLength(100);
  batch.answer([]);
  await loop.expectState('server-99', 'ready');

  await loop.release('server-7');
  const removal = await loop.nextCall();
  expect(removal).toMatchObject({ ports: [1007], listeners: [] });
  removal.answer([]);
  await loop.clock.advance(RESYNC_MS);
  const pass = await loop.nextCall();
  expect([pass.ports, pass.listeners.length]).toEqual(['all', 99]);
});

test('a listener that fails holds back only its own binding, and is tried again alone', async () => {
  const loop = await startLoop();
  for (const name of ['a', 'b']) await loop.allocate(name);
  loop.firstCall.answer([]);
  (await loop.nextCall()).answer([{ protocol: 'TCP', port: 1000, message: 'Not bound.' }]);
  await loop.expectState('b', 'ready');
  await loop.expectState('a', 'not-ready Load balancer "lb-1": Not bound.');
  const retry = await loop.retriedCall();
  expect(retry.ports).toEqual([1000]);
  retry.answer([]);
  await loop.expectState('a', 'ready');
});

test('a call that throws leaves ready what was ready, and is made again', async () => {
  const loop = await startLoop();
  await loop.allocate('old');
  loop.firstCall.answer([]);
  (await loop.nextCall()).answer([]);
  await loop.expectState('old', 'ready');
  await loop.clock.advance(RESYNC_MS);
  const pass = await loop.nextCall();
  await loop.allocate('new');
  pass.fail(new Error('Throttled.'));
  const retry = await loop.retriedCall();
  expect(retry.ports).toBe('all');
  retry.fail(new Error('Throttled.'));
  await loop.expectState('new', 'not-ready Load balancer "lb-1": Throttled.');
  await loop.expectState('old', 'ready');
});

test('a full pass marks as urgent only the slots that changed or are not confirmed', async () => {
  const loop = await startLoop();
  await loop.allocate('old');
  loop.firstCall.answer([]);
  (await loop.nextCall()).answer([]);
  await loop.expectState('old', 'ready');
  await loop.allocate('new');
  const running = await loop.nextCall();
  await loop.clock.advance(RESYNC_MS);
  running.answer([{ protocol: 'TCP', port: 1001, message: 'Registering.', isPending: true }]);
  expect(await loop.nextCall()).toMatchObject({ ports: 'all', urgent: new Set([1001]) });
});

test('the full passes of many load balancers are spread over the interval', async () => {
  const loop = await startLoop();
  const loadBalancerIds = Array.from({ length: 20 }, (_, i) => `lb-many-${i}`);
  const pool = aPool({ name: 'many', items: [anItem({ loadBalancerIds })] });
  await loop.store.write((tx) =>
    applyPools(tx, [pool], { origin: 'api', nowMs: 0, allowProtocolOverlap: false }),
  );
  for (let i = 0; i < loadBalancerIds.length; i++) (await loop.nextCall()).answer([]);

  // Each load balancer's next pass is left unanswered, so it has one entry.
  const startedAtMs = new Map();
  for (let elapsedMs = 0; elapsedMs < RESYNC_MS; elapsedMs += RESYNC_MS / 30) {
    await loop.clock.advance(RESYNC_MS / 30);
    await loop.store.write(() => undefined);
    for (const { id } of loop.calls.splice(0)) startedAtMs.set(id, elapsedMs);
  }
  await eventually(() =>
    expect([...startedAtMs.keys(), ...loop.calls.map(({ id }) => id)].sort()).toEqual(
      loadBalancerIds.toSorted(),
    ),
  );
  expect(new Set(startedAtMs.values()).size).toBeGreaterThan(10);
});

test('success with an old target does not make a binding ready', async () => {
  const loop = await startLoop();
  await loop.allocate('a');
  loop.firstCall.answer([]);
  const stale = await loop.nextCall();
  await loop.setTarget('a', '192.0.2.6');
  stale.answer([]);
  expect((await loop.nextCall()).listeners).toMatchObject([{ targetAddress: '192.0.2.6' }]);
  await loop.expectState('a', 'not-ready Waiting for load balancer "lb-1".');
});

test("a deleted pool's range is passed as retired until its listeners are gone", async () => {
  const loop = await startLoop();
  await loop.store.write((tx) => deletePool(tx, 'default/p', 'api'));
  loop.firstCall.answer([]);
  const first = await loop.nextCall();
  expect(first).toMatchObject({ ports: 'all', ranges: [{ startPort: 1000, retired: true }] });
  first.answer([{ protocol: 'TCP', port: 1003, message: 'Busy.' }]);
  (await loop.retriedCall()).answer([]);
  expect(await loop.store.read((view) => view.count(BALANCERS))).toBe(1);
  (await loop.nextCall()).answer([]);
  await eventually(() => loop.store.read((view) => expect(view.count(BALANCERS)).toBe(0)));
});

test('makes a full pass as soon as a replaced leader has stopped', async () => {
  const { firstCall, nextCall, predecessorStops } = await startLoop();
  firstCall.answer([]);
  predecessorStops();
  expect((await nextCall()).ports).toBe('all');
});
