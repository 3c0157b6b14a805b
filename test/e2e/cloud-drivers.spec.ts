// The real service and command line, with the makers' SDKs calling doubles at the clouds' usual rates and quotas.
import { expect, test } from '@jest/globals';
import { connectPorts } from '#libs/contracts/ports';
import { ClbDouble } from '#services/port-allocator/src/drivers/clb/testing/clb-double';
import { NlbDouble } from '#services/port-allocator/src/drivers/nlb/testing/nlb-double';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { fleetport, serve } from '#test/processes';
import { eventually, waitFor } from '#test/wait';

async function startAllocator(args: string[], env: Record<string, string>) {
  const service = await serve('port-allocator', args, { env });
  const client = connectPorts(service.grpcAddress);
  onCleanUp(() => client.close());
  const allocate = (i: number, protocol = 'PROTOCOL_TCP') =>
    client.allocate({
      name: `server-${i}`,
      ports: [{ pool: 'edge', protocol, targetPort: 8000 }],
      targetAddress: `10.0.0.${i}`,
    });
  const bindings = async () => (await client.listBindings({ pageSize: 1000 })).bindings;
  const allReady = (count: number) =>
    eventually(async () =>
      expect((await bindings()).filter(({ state }) => state === 'BINDING_STATE_READY')).toHaveLength(count),
    );
  const applyPool = async (loadBalancerIDs: string[]) => {
    const spec = { poolItems: [{ itemName: 'item', loadBalancerIDs, startPort: 30_000, endPort: 65_000 }] };
    const input = JSON.stringify({
      apiVersion: 'networkextension.bkbcs.tencent.com/v1',
      kind: 'PortPool',
      metadata: { name: 'edge' },
      spec,
    });
    expect(
      await fleetport(['apply', '-f', '-', '--allocator', service.grpcAddress], { input }),
    ).toMatchObject({ code: 0 });
    return waitFor(async () =>
      (await client.getPool({ name: 'edge' })).items[0].status.usage.find(({ ready }) => ready),
    );
  };
  return { ...service, client, allocate, bindings, allReady, applyPool };
}

test("100 servers start together on two CLBs, set up by BCS's variables, and the service is killed midway", async () => {
  const cloud = await Object.assign(new ClbDouble(), { regionQuota: 101, taskMs: 150 }).start();
  const ids = [cloud.addBalancer(), cloud.addBalancer({ region: 'ap-beijing' })];
  cloud.addListener(ids[0], 'HTTPS', 443);
  const args = ['--data-dir', scratchFolder()];
  const first = await startAllocator(args, cloud.env);
  expect(await first.applyPool(['lb-test1', ids[1]])).toMatchObject({ total: 35_000, capacity: 100 });

  await Promise.all(Array.from({ length: 100 }, (_, i) => first.allocate(i)));
  await expect(first.allocate(100)).rejects.toThrow('allows 100 listeners');
  await waitFor(() => cloud.writes.length > 0);
  await first.stop('SIGKILL');
  const second = await startAllocator(args, cloud.env);
  await second.allReady(100);

  const bindings = await second.bindings();
  for (const { targetAddress, ports } of bindings) {
    expect(ports[0].addresses.toSorted()).toEqual(['192.0.2.1', '192.0.2.2']);
    for (const id of ids) expect(cloud.route(id, 'TCP', ports[0].startPort)).toBe(`${targetAddress}:8000`);
  }
  expect(cloud.writes.filter(({ code }) => code === 'ok').length).toBeLessThan(30);

  await Promise.all(bindings.map(({ name }) => second.client.release({ name })));
  await second.client.deletePool({ name: 'edge' });
  await eventually(() =>
    expect(ids.map((id) => cloud.listenersOn(id).map(({ Port }) => Port))).toEqual([[443], []]),
  );
  expect(cloud.violations).toEqual([]);
  expect(second.output.stderr).not.toContain(cloud.env.TENCENTCLOUD_ACESS_KEY);
});

test('a pool of 21 CLBs gets 51 listeners on each, in calls that stay within the limits', async () => {
  const cloud = await Object.assign(new ClbDouble(), { regionQuota: 51, rate: 10_000 }).start();
  const ids = Array.from({ length: 21 }, () => cloud.addBalancer());
  const allocator = await startAllocator(['--clb-rate', '1000'], cloud.env);
  expect(await allocator.applyPool(ids)).toMatchObject({ capacity: 51 });

  // One binding, so that all its listeners are needed at once.
  const { ports } = await allocator.client.allocate({
    name: 'server',
    ports: Array.from({ length: 51 }, (_, i) => ({ pool: 'edge', targetPort: 8000 + i })),
    targetAddress: '10.0.0.1',
  });
  await allocator.allReady(1);
  const targets = Array.from({ length: 51 }, (_, i) => `10.0.0.1:${8000 + i}`);
  for (const id of ids)
    expect(ports.map(({ startPort }) => cloud.route(id, 'TCP', startPort))).toEqual(targets);
  expect(new Set(cloud.callsOf('CreateListener').map(({ input }) => input.Ports.length))).toEqual(
    new Set([49, 2]),
  );

  await allocator.client.release({ name: 'server' });
  await eventually(() => expect(ids.flatMap((id) => cloud.listenersOn(id))).toEqual([]));
  expect(cloud.violations).toEqual([]);
});

test("an NLB is served with the SDK's own credentials, through an outage of the API", async () => {
  const cloud = await new NlbDouble().start();
  const arn = cloud.addBalancer();
  const allocator = await startAllocator(['--nlb-default-credentials'], cloud.env);
  expect(await allocator.applyPool([arn])).toMatchObject({ capacity: 50 });

  cloud.regionsDown.add('eu-west-1');
  const calls = cloud.calls.length;
  const bound = [
    await allocator.allocate(1, 'PROTOCOL_TCP_UDP'),
    await allocator.allocate(2, 'PROTOCOL_UDP'),
  ];
  expect(bound.map(({ state, ports }) => [state, ports[0].addresses])).toEqual(
    Array(2).fill(['BINDING_STATE_NOT_READY', ['edge-1.elb.test']]),
  );
  await waitFor(() => cloud.calls.length > calls + 1);
  cloud.regionsDown.clear();

  await allocator.allReady(2);
  expect(
    cloud
      .listenersOn(arn)
      .map(({ Protocol }) => Protocol)
      .sort(),
  ).toEqual(['TCP_UDP', 'UDP']);
  expect(cloud.route(arn, 'UDP', bound[1].ports[0].startPort)).toBe('10.0.0.2:8000');
  expect(cloud.violations).toEqual([]);

  const { code, stderr } = await allocator.stop();
  expect([code, stderr.split('\n').filter((line) => line !== '' && !line.startsWith('{'))]).toEqual([0, []]);
});
