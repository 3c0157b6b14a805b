// The allocator's side alone: the test speaks for the agents, over real gRPC.
import { describe, expect, test } from '@jest/globals';
import { connectRouter } from '#libs/contracts/router';
import { onCleanUp } from '#test/cleanup';
import { ManualClock } from '#test/manual-clock';
import { POSTGRES_TOOLS, startPostgres } from '#test/postgres';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';
import { refusalOf, startAllocator } from '../../testing/allocator.js';

function clientOf({ grpcAddress }) {
  const client = connectRouter(grpcAddress);
  onCleanUp(() => client.close());
  return client;
}

/** Confirms every round for as long as `obliging` is true. */
async function anAgent(allocator, instanceId, address, more = {}) {
  const client = clientOf(allocator);
  const identity = { name: 'Edge', instanceId };
  const confirm = () =>
    client.confirmListeners({ ...identity, round: agent.round, failures: agent.failures });
  const agent = { obliging: true, round: '', failures: [], listeners: [], confirm };
  const updates = client.watchListeners({ ...identity, address, ...more });
  const take = async ({ round, listeners }) => {
    agent.listeners.push(...listeners);
    agent.round = round || agent.round;
    if (agent.obliging) await confirm();
  };
  await take((await updates.next()).value);
  void (async () => {
    for await (const update of updates) await take(update);
  })().catch(() => undefined);
  return agent;
}

async function createPool({ client }) {
  const item = { name: 'item', loadBalancerIds: ['ROUTER: edge'], startPort: 30_000, endPort: 30_010 };
  await client.applyPool({ pool: { name: 'pool', items: [item] } });
  await eventually(async () =>
    expect((await client.getPool({ name: 'pool' })).items[0].status.usage[0].ready).toBe(true),
  );
}

const allocate = ({ client }, name) =>
  client.allocate({
    name,
    targetAddress: '10.0.0.1',
    ports: [{ pool: 'pool', protocol: 'PROTOCOL_TCP', targetPort: 80 }],
  });
const stateOf = async ({ client }, name) =>
  (await client.getBinding({ name })).state.replace('BINDING_STATE_', '');

describe('the router driver', () => {
  test('forgets an agent after 15 s of silence, and no sooner', async () => {
    const clock = new ManualClock();
    const allocator = await startAllocator({ clock });
    const [talker, silent] = [
      await anAgent(allocator, 'talker', 'lb.example.com'),
      await anAgent(allocator, 'silent', '192.0.2.2'),
    ];
    silent.obliging = false;
    await createPool(allocator);
    expect((await allocate(allocator, 'a')).ports[0].addresses).toEqual(
      expect.arrayContaining(['192.0.2.2']),
    );
    await clock.advance(14_999);
    await talker.confirm();
    expect(await stateOf(allocator, 'a')).toBe('NOT_READY');
    await clock.advance(1);
    await eventually(async () => expect(await stateOf(allocator, 'a')).toBe('READY'));
    expect(await refusalOf(silent.confirm())).toMatchObject({ reason: 'AGENT_NOT_REGISTERED' });
  });

  test("withholds a lost agent's ports until its lease ends, and is not ready once every agent has gone", async () => {
    const clock = new ManualClock();
    const allocator = await startAllocator({ clock, args: ['--router-lease', '1m'] });
    const { client } = allocator;
    const [lasting, lost] = [
      await anAgent(allocator, 'lasting', '192.0.2.1'),
      await anAgent(allocator, 'lost', '192.0.2.2'),
    ];
    await createPool(allocator);
    await allocate(allocator, 'a');
    lost.obliging = false;
    await client.release({ name: 'a' });
    const usage = async () => (await client.getPool({ name: 'pool' })).items[0].status.usage[0];
    const states = async () =>
      (await client.listRouters({})).routers.map(({ state }) => state.replace('ROUTER_STATE_', ''));
    const passTimeUntil = (expected, meanwhile?) =>
      eventually(async () => {
        await meanwhile?.();
        await clock.advance(5000);
        expect(await states()).toEqual(expected);
      });
    expect(await usage()).toMatchObject({ free: 9, withheld: 1 });
    await passTimeUntil(['SERVING', 'LOST'], lasting.confirm);
    expect(await usage()).toMatchObject({ free: 9, withheld: 1 });
    expect((await allocate(allocator, 'b')).ports[0].addresses).toEqual(['192.0.2.1']);
    await passTimeUntil(['SERVING'], lasting.confirm);
    await eventually(async () => expect(await usage()).toMatchObject({ free: 9, withheld: 0 }));

    lasting.obliging = false;
    await passTimeUntil(['LOST']);
    expect(await refusalOf(allocate(allocator, 'c'))).toMatchObject({ reason: 'POOL_NOT_READY' });
    expect((await client.getBinding({ name: 'b' })).ports[0].addresses).toEqual(['192.0.2.1']);
  });

  test('gives a cordon to the successor on the same network, and takes no machine for another by its address', async () => {
    const clock = new ManualClock();
    const allocator = await startAllocator({ clock });
    const startOn = (instance, network) =>
      anAgent(allocator, instance, '192.0.2.1', { bindAddress: '192.0.2.1', network });
    const [old, anycast] = [await startOn('old', 'machine-1'), await startOn('anycast', 'machine-2')];
    await allocator.client.setRouterMode({ name: 'edge', instance: 'old', mode: 'ROUTER_MODE_CORDONED' });
    old.obliging = anycast.obliging = false;
    const successor = await startOn('successor', 'machine-1');
    const states = async () =>
      (await allocator.client.listRouters({})).routers.map(
        ({ instance, state }) => `${instance} ${state.replace('ROUTER_STATE_', '')}`,
      );
    await eventually(async () => {
      await successor.confirm();
      await clock.advance(5000);
      expect(await states()).toEqual(['anycast LOST', 'successor CORDONED']);
    });
    await startOn('successor', 'machine-1');
    expect(await states()).toEqual(['anycast LOST', 'successor CORDONED']);
  });

  test('allocates nothing while no agent knows its address', async () => {
    const allocator = await startAllocator();
    await anAgent(allocator, 'lost', '');
    await allocator.client.applyPool({
      pool: {
        name: 'pool',
        items: [{ name: 'item', loadBalancerIds: ['router:edge'], startPort: 1, endPort: 9 }],
      },
    });
    await eventually(async () =>
      expect((await refusalOf(allocate(allocator, 'a'))).message).toMatch(/--advertise-address/),
    );
  });

  test.each([{ name: 'a/b' }, { instanceId: '' }, { address: '0.0.0.0' }, { address: 'a b' }])(
    'refuses an agent with %j',
    async (fault) => {
      const updates = clientOf(await startAllocator()).watchListeners({
        name: 'edge',
        instanceId: 'a',
        ...fault,
      });
      expect(await refusalOf(updates.next())).toMatchObject({ reason: 'INVALID_AGENT' });
    },
  );
});

describeWithTools(POSTGRES_TOOLS, 'the router driver on two replicas', () => {
  test('hears each agent, whichever replica it is connected to', async () => {
    const args = ['--database-url', await (await startPostgres()).createDatabase()];
    const replicas = [await startAllocator({ args }), await startAllocator({ args })];
    const agents = [
      await anAgent(replicas[0], 'a', '192.0.2.1'),
      await anAgent(replicas[1], 'b', '192.0.2.2'),
    ];
    await createPool(replicas[1]);
    for (const [index, agent] of agents.entries()) {
      const name = `game-${index}`;
      agent.obliging = false;
      const { ports } = await allocate(replicas[1 - index], name);
      await eventually(() => expect(agent.listeners.map(({ port }) => port)).toContain(ports[0].startPort));
      expect(await stateOf(replicas[0], name)).toBe('NOT_READY');
      agent.obliging = true;
      await agent.confirm();
      await eventually(async () => expect(await stateOf(replicas[0], name)).toBe('READY'));

      agent.failures = [{ protocol: 'PROTOCOL_TCP', port: ports[0].startPort, message: 'It broke.' }];
      await agent.confirm();
      await eventually(async () =>
        expect(await replicas[1].client.getBinding({ name })).toMatchObject({
          state: 'BINDING_STATE_READY',
          ports: [{ addresses: [`192.0.2.${2 - index}`] }],
        }),
      );
    }
  });
});
