import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, test } from '@jest/globals';
import { listAll } from '#libs/contracts/client';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { ManualClock } from '#test/manual-clock';
import { sampleValue, scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { ask, occupyTcp, startBackends } from '#test/traffic';
import { eventually } from '#test/wait';
import { refusalOf, startAllocator } from '../testing/allocator.js';

const LOCAL = '127.0.0.1';

/** An allocator with the pool `pool`, whose item `a` has six ports and whose item `b` has two segments of two. */
async function startRig(pool = {}, args = []) {
  const [first, clock, targetPort] = [await freePorts(10), new ManualClock(), await startBackends()];
  const options = { clock, args: ['--data-dir', scratchFolder(), ...args] };
  const loadBalancerIds = [`local:${LOCAL}`];
  const items = [
    { name: 'a', loadBalancerIds, startPort: first, endPort: first + 6 },
    { name: 'b', loadBalancerIds, startPort: first + 6, endPort: first + 10, segmentLength: 2 },
  ];
  const rig = {
    ...(await startAllocator(options)),
    first,
    clock,
    allocate: (name: string, rest = {}, port = {}) =>
      rig.client.allocate({ name, ports: [{ pool: 'pool', targetPort, ...port }], ...rest }),
    async restart(downMs = 0) {
      await rig.stop();
      await clock.advance(downMs);
      Object.assign(rig, await startAllocator(options));
    },
  };
  await rig.client.applyPool({ pool: { name: 'pool', items, ...pool } });
  return rig;
}

test('a lease outlasts an outage that is longer than it, with its port and the time that it had left', async () => {
  const rig = await startRig();
  const { uid, ports } = await rig.allocate('match', { ttl: { seconds: 30 }, targetAddress: LOCAL });
  await rig.clock.advance(500);
  await rig.client.release({ name: 'none' });
  await rig.restart(3_600_000);
  await eventually(async () =>
    expect((await rig.client.getBinding({ name: 'match' })).expireTime.getTime()).toBe(
      rig.clock.nowMs() + 150_000 + 28_500,
    ),
  );
  const renewed = await rig.client.renewBinding({ name: 'match', uid });
  expect([renewed.ports[0].startPort, renewed.expireTime.getTime()]).toEqual([
    ports[0].startPort,
    rig.clock.nowMs() + 30_000,
  ]);

  await rig.client.release({ name: 'match' });
  expect(await refusalOf(rig.client.renewBinding({ name: 'match', uid }))).toMatchObject({
    reason: 'BINDING_NOT_FOUND',
  });
  expect((await refusalOf(rig.client.renewBinding({ name: 'match' }))).message).toMatch(
    /^uid: It is missing/,
  );
});

test('UpdateBinding changes labels and keep, and closes a binding while its sessions go on', async () => {
  const { client, allocate, first } = await startRig();
  await allocate(
    'match',
    { labels: { map: 'dust', phase: 'lobby' }, targetAddress: LOCAL },
    { protocol: 'PROTOCOL_TCP_UDP' },
  );
  const player = net.connect(first, LOCAL);
  onCleanUp(() => player.destroy());
  const say = async () => String((await Promise.all([once(player, 'data'), player.write('who?')]))[0][0]);
  const answer = await say();
  const change = {
    labels: { phase: 'playing' },
    removeLabels: ['map'],
    keep: { seconds: 9 },
    sessions: 'SESSIONS_CLOSED',
  };
  const updated = await client.updateBinding({ name: 'match', ...change });
  expect([updated.labels, updated.keep.seconds, updated.sessions]).toEqual([
    { phase: 'playing' },
    9,
    'SESSIONS_CLOSED',
  ]);
  expect([await ask('TCP', LOCAL, first), await ask('UDP', LOCAL, first), await say()]).toEqual([
    undefined,
    undefined,
    answer,
  ]);

  await client.updateBinding({ name: 'match', sessions: 'SESSIONS_OPEN' });
  await eventually(async () => expect(await ask('UDP', LOCAL, first)).toBe(answer));
});

test.each([
  ['V1', (from, to) => Buffer.from(`PROXY TCP4 ${LOCAL} ${LOCAL} ${from} ${to}\r\n`)],
  [
    'V2',
    (from, to) =>
      Buffer.from(
        `0d0a0d0a000d0a515549540a2111000c7f0000017f000001${[from, to].map((port) => port.toString(16).padStart(4, '0')).join('')}`,
        'hex',
      ),
  ],
])(
  "a local pool with the PROXY protocol's %s sends the client's address first",
  async (version, headerOf) => {
    const { allocate, first } = await startRig({ proxyProtocol: `PROXY_PROTOCOL_${version}` });
    const echo = net.createServer((socket) => socket.on('error', () => undefined).pipe(socket));
    await once(echo.listen(0, LOCAL), 'listening');
    await allocate('match', { targetAddress: LOCAL }, { targetPort: echo.address().port });
    const player = net.connect(first, LOCAL);
    onCleanUp(() => [player.destroy(), echo.close()]);
    const [echoed] = await once(player, 'data');
    expect(echoed).toEqual(headerOf(player.localPort, first));
  },
);

test('a port that another program has is not handed out again', async () => {
  const { client, allocate, first } = await startRig();
  onCleanUp((await occupyTcp(LOCAL, first)).remove);
  expect((await allocate('unlucky', { targetAddress: LOCAL })).message).toMatch(/another program/);
  await client.release({ name: 'unlucky' });
  await eventually(async () =>
    expect((await client.getPool({ name: 'pool' })).items[0].status.usage[0]).toMatchObject({
      free: 5,
      withheld: 1,
    }),
  );
  for (const name of 'abcde') await allocate(name, {}, { item: 'a' });
  expect((await refusalOf(allocate('f', {}, { item: 'a' }))).message).toMatch(
    /withheld, because another program/,
  );
});

test("a pool shows each namespace's usage and quota, also as metrics", async () => {
  const { client, allocate, httpAddress } = await startRig({ namespaceQuotas: { chess: 1, idle: 4 } });
  await allocate('a', { namespace: 'chess' }, { poolNamespace: 'default' });
  await allocate('b', { targetAddress: LOCAL });
  expect(await refusalOf(allocate('c', { namespace: 'chess' }, { poolNamespace: 'default' }))).toMatchObject({
    reason: 'QUOTA_EXCEEDED',
  });
  expect((await client.getPool({ name: 'pool' })).namespaceUsage).toMatchObject([
    { namespace: 'chess', reserved: 1, quota: 1 },
    { namespace: 'default', bound: 1, quota: -1 },
    { namespace: 'idle', reserved: 0, quota: 4 },
  ]);
  const page = await scrape(httpAddress);
  expect(
    ['slots', 'quota_slots'].map((name) =>
      sampleValue(page, `fleetport_pool_namespace_${name}`, { user_namespace: 'chess' }),
    ),
  ).toEqual([1, 1]);
});

test('bindings are found by pool, item and any port of a segment', async () => {
  const { client, allocate, first } = await startRig();
  await allocate('single');
  await allocate('segment', {}, { item: 'b' });
  const found = async (filter) => (await client.listBindings(filter)).bindings.map(({ name }) => name).join();
  const filters = [
    { pool: 'pool' },
    { pool: 'pool', poolNamespace: 'other' },
    { item: 'a' },
    { port: first + 7 },
    { port: first + 7, item: 'a' },
  ];
  expect(await Promise.all(filters.map(found))).toEqual(['segment,single', '', 'single', 'segment', '']);
});

describe('the history', () => {
  const holdInTurn = async (rig, names: string) => {
    for (const name of names) {
      await rig.allocate(name, { targetAddress: LOCAL }, { item: 'b' });
      await rig.clock.advance(10_000);
      await rig.client.release({ name });
      await rig.clock.advance(10_000);
    }
  };

  test('tells who held a port at a time, after a restart too', async () => {
    const rig = await startRig();
    const startMs = rig.clock.nowMs();
    await holdInTurn(rig, 'abc');
    await rig.allocate('present', {}, { item: 'b', protocol: 'PROTOCOL_TCP_UDP' });
    await rig.restart();
    const holdersAt = async (afterMs: number) =>
      (await rig.client.listHistory({ port: rig.first + 7, time: new Date(startMs + afterMs) })).entries.map(
        ({ name }) => name,
      );
    expect(await Promise.all([5000, 15_000, 25_000, 45_000].map(holdersAt))).toEqual([['a'], [], [], ['c']]);
    const oneByOne = await listAll(
      (paging) => rig.client.listHistory({ ...paging, pageSize: 1 }),
      (page) => page.entries,
    );
    expect(oneByOne.map(({ name, endTime }) => `${name} ${endTime ? 'ended' : 'held'}`)).toEqual([
      'present held',
      'present held',
      'c ended',
      'b ended',
      'a ended',
    ]);
  });

  test('forgets the oldest beyond its size, and says since when it is complete', async () => {
    const rig = await startRig({}, ['--history-size', '2']);
    const startMs = rig.clock.nowMs();
    await holdInTurn(rig, 'abc');
    const { entries, completeSince } = await rig.client.listHistory({});
    expect([entries.map(({ name }) => name), completeSince.getTime()]).toEqual([
      ['c', 'b'],
      startMs + 10_001,
    ]);
  });
});

describe('a watch that broke', () => {
  async function readUntilSynced(client, request = {}) {
    const seen = [];
    for await (const { type, binding, resumeToken } of client.watchBindings({
      sendSynced: true,
      ...request,
    })) {
      if (!binding) return { seen, resumeToken };
      seen.push(`${type.replace('EVENT_TYPE_', '')} ${binding.name}`);
    }
  }

  test('resumes after a restart with what it missed, deletions included, and nothing else', async () => {
    const rig = await startRig();
    const [labels, labelSelector] = [{ game: 'chess' }, 'game=chess'];
    for (const name of ['same', 'gone', 'reborn', 'changed', 'relabelled'])
      await rig.allocate(name, { labels });
    const { resumeToken } = await readUntilSynced(rig.client, { labelSelector });
    for (const name of ['gone', 'reborn']) await rig.client.release({ name });
    await rig.restart();
    await rig.allocate('reborn', { labels });
    await rig.client.updateBinding({ name: 'changed', keep: { seconds: 1 } });
    await rig.client.updateBinding({ name: 'relabelled', labels: { game: 'go' } });
    const resumed = await readUntilSynced(rig.client, { labelSelector, resumeToken });
    expect(resumed.seen).toEqual([
      'DELETED gone',
      'DELETED reborn',
      'DELETED relabelled',
      'ADDED changed',
      'ADDED reborn',
    ]);
    expect(
      (await readUntilSynced(rig.client, { labelSelector, resumeToken: resumed.resumeToken })).seen,
    ).toEqual([]);
  });

  test("resumes from a change's own token", async () => {
    const { client, allocate } = await startRig();
    const events = client.watchBindings({ sendSynced: true });
    await events.next();
    await allocate('seen');
    const { resumeToken } = (await events.next()).value;
    await events.return();
    await allocate('missed');
    expect((await readUntilSynced(client, { resumeToken })).seen).toEqual(['ADDED missed']);
  });

  test('is told to start again if deletions have been forgotten, or if the token is from another database', async () => {
    const [rig, other] = [await startRig({}, ['--history-size', '1']), await startRig()];
    const { resumeToken } = await readUntilSynced(rig.client);
    for (const name of 'ab') await rig.allocate(name).then(() => rig.client.release({ name }));
    for (const { client } of [rig, other])
      expect(await refusalOf(readUntilSynced(client, { resumeToken }))).toMatchObject({
        reason: 'RESUME_EXPIRED',
      });
  });
});
