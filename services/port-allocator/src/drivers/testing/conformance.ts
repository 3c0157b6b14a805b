// What every driver must do. It runs through the real service, so it holds whichever way a driver learns of changes.
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { freePorts } from '#test/ports';
import { eventually } from '#test/wait';
import { type Allocator, startAllocator } from '../../testing/allocator.js';
import type { Protocol } from '../driver.js';

export interface Rig {
  /** Flags and variables for the allocator. */
  args?: string[];
  env?: Record<string, string>;
  /** Two load balancers, each with room for 40 listeners. */
  loadBalancers: [string, string];
  /** Two addresses to forward to, and the first of 4 adjacent ports on which both answer. */
  targets: { addresses: [string, string]; port: number };
  /** Where a port really leads, as `address:port`; undefined if nowhere. */
  probe(loadBalancer: string, protocol: Protocol, port: number): Promise<string | undefined>;
  /** Puts somebody else's TCP listener on a port. */
  occupy(
    loadBalancer: string,
    port: number,
  ): Promise<{ isIntact(): boolean | Promise<boolean>; remove(): unknown }>;
  /** Breaks one of our TCP listeners behind the driver's back. Leave it out if nothing can. */
  disturb?(loadBalancer: string, port: number): unknown;
  /** Called after each start of the allocator, whose gRPC address stays the same: the time to start agents. */
  onStarted?(grpcAddress: string): unknown;
}

export interface Abilities {
  /** TCP and UDP if left out. */
  protocols?: Protocol[];
  /** Whether the rig has `disturb`. */
  drift?: boolean;
  /** Whether it finds somebody else's listener in advance, and withholds that port. */
  withholds?: boolean;
}

const PORTS_PER_TEST = 24;

/** `setUp` runs once. Use `onCleanUp` for what it starts. */
export function describeDriverConformance(
  name: string,
  setUp: () => Promise<Rig>,
  { protocols = ['TCP', 'UDP'], drift = false, withholds = false }: Abilities = {},
) {
  describe(`the ${name} driver conforms`, () => {
    let rig: Rig;
    let allocator: Allocator;
    let args: string[];
    let [first, second, here, there] = ['', '', '', ''];
    let targetPort: number;
    let startPort: number;

    const start = async () => {
      allocator = await startAllocator({ args, env: rig.env });
      await rig.onStarted?.(allocator.grpcAddress);
    };

    beforeAll(async () => {
      rig = await setUp();
      [first, second] = rig.loadBalancers;
      [here, there] = rig.targets.addresses;
      targetPort = rig.targets.port;
      const address = `127.0.0.1:${await freePorts()}`;
      args = [
        '--grpc-addr',
        address,
        '--data-dir',
        scratchFolder(),
        '--resync-interval',
        '1s',
        ...(rig.args ?? []),
      ];
      await start();
    });

    afterEach(async () => {
      const { bindings } = await allocator.client.listBindings({});
      await Promise.all(
        bindings.map((binding) => allocator.client.release({ name: binding.name, skipKeep: true })),
      );
      await allocator.client.deletePool({ name: 'pool' });
      for (const { ports } of bindings) {
        for (const port of ports)
          await expectRoute(first, port.protocol.slice(-3), port.startPort, undefined);
      }
    });

    afterAll(() => allocator.stop());

    const editPool = (item: object) =>
      allocator.client.applyPool({
        pool: {
          name: 'pool',
          items: [
            {
              name: 'item',
              loadBalancerIds: [first],
              startPort,
              endPort: startPort + PORTS_PER_TEST,
              protocols: protocols.map((protocol) => `PROTOCOL_${protocol}`),
              ...item,
            },
          ],
        },
      });
    const expectPoolReady = () =>
      eventually(async () => {
        const { items } = await allocator.client.getPool({ name: 'pool' });
        expect(items[0].status.usage.filter(({ ready }) => !ready)).toEqual([]);
      });
    const createPool = async (item: object = {}, firstPort?: number) => {
      startPort = firstPort ?? (await freePorts(PORTS_PER_TEST));
      await editPool(item);
      await expectPoolReady();
    };
    const allocate = (binding: string, { protocol = 'TCP', port = targetPort, ...rest } = {}) =>
      allocator.client.allocate({
        name: binding,
        ports: [{ pool: 'pool', protocol: `PROTOCOL_${protocol}`, targetPort: port }],
        targetAddress: here,
        ...rest,
      });
    const expectState = (binding: string, state: string) =>
      eventually(async () =>
        expect(await allocator.client.getBinding({ name: binding })).toMatchObject({
          state: `BINDING_STATE_${state}`,
        }),
      );
    const expectRoute = (id: string, protocol: string, port: number, target: string | undefined) =>
      eventually(async () => expect(await rig.probe(id, protocol as Protocol, port)).toBe(target));
    const usual = () => `${here}:${targetPort}`;

    test('it gives the addresses that clients connect to', async () => {
      await createPool({ loadBalancerIds: [first, second] });
      const { items } = await allocator.client.getPool({ name: 'pool' });
      const lists = items[0].status.loadBalancers.map(({ addresses }) => addresses);
      expect(lists.map((addresses) => addresses.length > 0)).toEqual([true, true]);
      expect((await allocate('a')).ports[0].addresses).toEqual(lists.flat());
    });

    test.each(protocols)(
      'a %s port forwards once it is ready, follows its target, and stops on release',
      async (protocol) => {
        await createPool();
        await allocate('a', { protocol });
        await expectState('a', 'READY');
        // Ready is a promise, so for TCP, which loses nothing, one try must do.
        if (protocol === 'TCP') expect(await rig.probe(first, protocol, startPort)).toBe(usual());
        else await expectRoute(first, protocol, startPort, usual());

        await allocator.client.setTarget({ name: 'a', targetAddress: there });
        await expectState('a', 'READY');
        await expectRoute(first, protocol, startPort, `${there}:${targetPort}`);

        await allocator.client.release({ name: 'a' });
        await expectRoute(first, protocol, startPort, undefined);
      },
    );

    test('a reserved port and a kept one forward nothing', async () => {
      await createPool();
      await allocate('reserved', { targetAddress: '' });
      await allocate('kept', { keep: { seconds: 600 } });
      await expectState('kept', 'READY');
      await allocator.client.release({ name: 'kept' });
      await expectRoute(first, 'TCP', startPort + 1, undefined);
      expect(await rig.probe(first, 'TCP', startPort)).toBeUndefined();

      await allocate('kept', { targetAddress: there });
      await expectRoute(first, 'TCP', startPort + 1, `${there}:${targetPort}`);
    });

    if (protocols.length === 2) {
      test('TCP and UDP work on one number', async () => {
        await createPool();
        await allocate('a', { protocol: 'TCP_UDP' });
        await expectState('a', 'READY');
        for (const protocol of protocols) await expectRoute(first, protocol, startPort, usual());
      });

      test('a TCP and a UDP binding do not disturb each other', async () => {
        await createPool();
        const tcp = await allocate('tcp');
        const udp = await allocate('udp', { protocol: 'UDP', targetAddress: there });
        await expectRoute(first, 'TCP', tcp.ports[0].startPort, usual());
        await allocator.client.release({ name: 'tcp' });
        await expectRoute(first, 'TCP', tcp.ports[0].startPort, undefined);
        await expectRoute(first, 'UDP', udp.ports[0].startPort, `${there}:${targetPort}`);
      });
    }

    test("each port of a segment leads to the target's port at the same offset", async () => {
      await createPool({ segmentLength: 4 });
      await allocate('a');
      await expectState('a', 'READY');
      for (let offset = 0; offset < 4; offset++) {
        await expectRoute(first, 'TCP', startPort + offset, `${here}:${targetPort + offset}`);
      }
      expect(await rig.probe(first, 'TCP', startPort + 4)).toBeUndefined();
    });

    test('a port that changes hands at once leads to its new holder', async () => {
      await createPool();
      const names = Array.from({ length: PORTS_PER_TEST }, (_, i) => `server-${i}`);
      const bindings = await Promise.all(
        names.map((each, i) => allocate(each, { port: targetPort + (i % 4) })),
      );
      for (const { name: each, ports } of bindings) {
        await expectState(each, 'READY');
        expect(await rig.probe(first, 'TCP', ports[0].startPort)).toBe(`${here}:${ports[0].targetPort}`);
      }
      await allocator.client.release({ name: names[0] });
      const { ports } = await allocate('heir', { targetAddress: there });
      expect(ports[0].startPort).toBe(bindings[0].ports[0].startPort);
      await expectState('heir', 'READY');
      expect(await rig.probe(first, 'TCP', ports[0].startPort)).toBe(`${there}:${targetPort}`);
    });

    test('load balancers are added and removed while a port is in use', async () => {
      await createPool();
      await allocate('a');
      await expectState('a', 'READY');
      await editPool({ loadBalancerIds: [first, second] });
      await expectState('a', 'READY');
      for (const id of [first, second]) expect(await rig.probe(id, 'TCP', startPort)).toBe(usual());

      await editPool({ loadBalancerIds: [second] });
      await expectRoute(first, 'TCP', startPort, undefined);
      expect(await rig.probe(second, 'TCP', startPort)).toBe(usual());
    });

    test("somebody else's listener is left alone, and fails only the binding that it is in the way of", async () => {
      // The binding gets its port first, because a driver may withhold a port once it has seen the listener.
      await createPool({ loadBalancerIds: [second] });
      await allocate('blocked', { targetAddress: '' });
      // The listener is there before the load balancer joins the pool, because a driver may take a whole range at once.
      const foreign = await rig.occupy(first, startPort);
      await editPool({ loadBalancerIds: [first, second] });
      await expectPoolReady();
      await allocator.client.setTarget({ name: 'blocked', targetAddress: here });
      await allocate('fine');
      await expectState('fine', 'READY');
      await expectState('blocked', 'PARTIAL_READY');
      await editPool({ loadBalancerIds: [first] });
      await eventually(async () => {
        const { state, message } = await allocator.client.getBinding({ name: 'blocked' });
        expect(message).toMatch(/^Load balancer /);
        expect(state).toBe('BINDING_STATE_NOT_READY');
      });
      expect(await foreign.isIntact()).toBe(true);

      await foreign.remove();
      await expectState('blocked', 'READY');
      await expectRoute(first, 'TCP', startPort, usual());
    });

    test('after a restart it serves what it served, and knows its own listeners', async () => {
      await createPool();
      await allocate('a');
      await allocate('b');
      await expectState('b', 'READY');
      await allocator.stop();
      await start();
      await expectRoute(first, 'TCP', startPort, usual());
      await allocator.client.release({ name: 'b' });
      await expectRoute(first, 'TCP', startPort + 1, undefined);
      await expectState('a', 'READY');
    });

    if (withholds) {
      test("the port of somebody else's listener is not given out", async () => {
        const port = await freePorts(PORTS_PER_TEST);
        const foreign = await rig.occupy(first, port);
        await createPool({}, port);
        await eventually(async () => {
          const { items } = await allocator.client.getPool({ name: 'pool' });
          expect(items[0].status.usage[0].withheld).toBe(1);
        });
        expect((await allocate('a')).ports[0].startPort).toBe(port + 1);
        await foreign.remove();
      });
    }

    if (drift) {
      test('a listener that was broken behind its back is repaired', async () => {
        await createPool();
        await allocate('a');
        await expectState('a', 'READY');
        await rig.disturb(first, startPort);
        await expectRoute(first, 'TCP', startPort, usual());
      });
    }
  });
}
