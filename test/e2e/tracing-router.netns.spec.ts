import { expect, test } from '@jest/globals';
import { connectPorts } from '#libs/contracts/ports';
import { onCleanUp } from '#test/cleanup';
import { describeInOwnNetwork } from '#test/network-suite';
import { aCaller, startOtlpReceiver } from '#test/otlp-receiver';
import { serve } from '#test/processes';
import { waitFor } from '#test/wait';

const CONFIRM = 'fleetport.router.v1.RouterAgentService/ConfirmListeners';

describeInOwnNetwork(['haproxy', 'nft', 'conntrack', 'openssl'], 'tracing with a router', () => {
  test("one trace follows Allocate through the commit, the driver and the router's confirmation", async () => {
    const { env, spans, childOf } = await startOtlpReceiver();
    const { grpcAddress } = await serve('port-allocator', [], { env });
    const args = [
      '--name',
      'edge',
      '--allocator',
      grpcAddress,
      '--bind-address',
      '127.0.0.3',
      '--allow-loopback',
    ];
    await serve('router', [...args, '--shutdown-grace', '200ms', '--reload-interval', '0s'], { env });
    const client = connectPorts(grpcAddress);
    onCleanUp(() => client.close());
    const items = [{ name: 'item', loadBalancerIds: ['router:edge'], startPort: 2000, endPort: 2010 }];
    await client.applyPool({ pool: { name: 'pool', items } });
    await waitFor(async () => (await client.getPool({ name: 'pool' })).items[0].status.usage[0].ready);
    const allocate = (name: string, options = {}) =>
      client.allocate(
        {
          name,
          targetAddress: '127.0.0.1',
          ports: [{ pool: 'pool', protocol: 'PROTOCOL_TCP', targetPort: 7000 }],
        },
        options,
      );
    // Once a binding is ready, the pool's own syncs are over, and none of them shares the next call's.
    await allocate('first');
    await waitFor(async () => (await client.getBinding({ name: 'first' })).state === 'BINDING_STATE_READY');

    const caller = aCaller();
    await allocate('second', { traceparent: caller.traceparent });
    const call = await childOf(caller, 'fleetport.ports.v1.PortAllocatorService/Allocate');
    const write = await childOf(call, 'store write');
    // Shared work lies under one of its causes, and links to the others.
    const causedBy = ({ id }, name: string) =>
      waitFor(
        () => spans().find((span) => span.name === name && [span.parentId, ...span.links].includes(id)),
        name,
      );
    const sync = await causedBy(await causedBy(write, 'store commit'), 'driver sync');
    expect(sync.attributes).toEqual({
      'fleetport.driver': 'router',
      'fleetport.load_balancer': 'router:edge',
      'fleetport.failed_listeners': 0,
    });
    const round = await childOf(sync, 'router confirm');
    expect(round).toMatchObject({ service: 'router', traceId: sync.traceId, failed: false });
    const confirmation = await childOf(round, CONFIRM);
    expect(confirmation.service).toBe('port-allocator');
    await childOf(confirmation, 'store write');
    expect(spans().filter(({ name, parentId }) => name === CONFIRM && !parentId)).toEqual([]);
  });
});
