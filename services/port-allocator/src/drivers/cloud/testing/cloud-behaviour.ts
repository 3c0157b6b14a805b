// What both clouds' drivers must do beyond the conformance suite.
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { scratchFolder } from '#test/cleanup';
import { eventually, waitFor } from '#test/wait';
import { startAllocator } from '../../../testing/allocator.js';
import { aListener, aRange, FIRST_PORT, someListeners, startDriver } from './rig.js';

export function describeCloudBehaviour(
  definition,
  startDouble,
  { otherRegion, wrongCredentials, deniedCode, firstReleaseName },
) {
  describe(`the ${definition.name} driver`, () => {
    let cloud, id, rig;
    const routeOf = (i, protocol = 'TCP') => cloud.route(id, protocol, FIRST_PORT + i);
    const adopted = { ranges: [aRange({ adopt: true })] };

    beforeEach(async () => {
      cloud = await startDouble();
      id = cloud.addBalancer();
      rig = await startDriver(definition, cloud.args);
    });
    afterEach(() => expect(cloud.violations).toEqual([]));

    it('calls nobody without credentials, and says how to give them', async () => {
      const idle = await startDriver(definition, [`--${definition.name}-endpoint`, cloud.url], {
        env: { AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' },
      });
      expect(await idle.describe(id)).toEqual({ problem: expect.stringContaining('not configured') });
      await expect(idle.sync(id, [aListener(0)])).rejects.toThrow('not configured');
      expect(cloud.calls).toEqual([]);
    });

    it('reports wrong credentials after one call, without repeating them', async () => {
      const { problem } = await (
        await startDriver(definition, [...cloud.args, ...wrongCredentials])
      ).describe(id);
      expect(problem).toMatch(/refused .* Check/);
      expect(problem).not.toContain(wrongCredentials[1]);
      expect(cloud.calls).toHaveLength(1);
    });

    it('describes more than 20 load balancers, of which one does not exist', async () => {
      const missing = `${id}f`;
      const ids = [id, missing, ...Array.from({ length: 22 }, () => cloud.addBalancer())];
      const answers = await rig.describeAll(ids);
      expect(answers.get(missing).problem).toContain('There is no such');
      expect(ids.filter((each) => answers.get(each).facts)).toHaveLength(23);
    });

    it('describes one region while another is down', async () => {
      const far = cloud.addBalancer({ region: otherRegion });
      cloud.regionsDown.add(otherRegion);
      expect([...(await rig.describeAll([id, far])).keys()]).toEqual([id]);
    });

    it('describes the others when the listeners of one may not be read', async () => {
      const other = cloud.addBalancer();
      cloud.failNext('DescribeListeners', deniedCode);
      const answers = await rig.describeAll([id, other]);
      expect(answers.get(id).problem).toContain(deniedCode);
      expect(answers.get(other)).toHaveProperty('facts');
    });

    it("takes others' listeners off the quota, but not its own or adopted ones", async () => {
      cloud.addListener(id, 'TCP', 443);
      cloud.addListener(id, 'TCP', FIRST_PORT + 9);
      cloud.addBcsListener(id, 'TCP', FIRST_PORT + 8);
      await rig.sync(id, someListeners(3));
      expect((await rig.describe(id)).facts.listenerQuota).toBe(47);
      expect((await rig.describe(id, adopted.ranges)).facts.listenerQuota).toBe(48);
    });

    it("withholds the ports of others' listeners in its ranges, and no other ports", async () => {
      await rig.sync(id, someListeners(2));
      cloud.addListener(id, 'TCP', 443);
      expect((await rig.describe(id)).facts.withheld).toBeUndefined();
      cloud.addListener(id, 'TCP', FIRST_PORT + 9);
      cloud.addBcsListener(id, 'TCP', FIRST_PORT + 8);
      const { withheld, portSpace } = (await rig.describe(id)).facts;
      const protocols = portSpace === 'shared' ? ['TCP', 'UDP'] : ['TCP'];
      expect(withheld).toMatchObject(
        protocols.map((protocol) => ({ protocol, ports: [[FIRST_PORT + 8, FIRST_PORT + 9]] })),
      );
      expect((await rig.describe(id, adopted.ranges)).facts.withheld[0].ports).toEqual([
        [FIRST_PORT + 9, FIRST_PORT + 9],
      ]);
    });

    it("asks for a dual-stack pod's IPv4 address", async () => {
      expect((await rig.describe(id)).facts.targetFamily).toBe(4);
    });

    it('fails only the ports that are over the quota', async () => {
      for (let port = 1; port <= 47; port++) cloud.addListener(id, 'TCP', port);
      const failures = await rig.sync(id, someListeners(5));
      expect(failures.map(({ message }) => message)).toEqual(
        Array(2).fill(expect.stringMatching(/LimitExceeded|TooManyListeners/)),
      );
      const unrouted = [0, 1, 2, 3, 4].filter((i) => routeOf(i) === undefined).map((i) => FIRST_PORT + i);
      expect(failures.map(({ port }) => port).sort()).toEqual(unrouted);
    });

    it('fails only the port whose target is refused', async () => {
      cloud.refusedIps.add('10.0.0.1');
      expect(await rig.sync(id, someListeners(3))).toEqual([
        { protocol: 'TCP', port: FIRST_PORT + 1, message: expect.stringContaining('not in the VPC') },
      ]);
      expect([routeOf(0), routeOf(1), routeOf(2)]).toEqual(['10.0.0.0:8000', undefined, '10.0.0.2:8000']);
    });

    it('leaves each listener with its own address when two pods swap theirs', async () => {
      await rig.sync(id, someListeners(2));
      await rig.sync(
        id,
        [aListener(0, { targetAddress: '10.0.0.1' }), aListener(1, { targetAddress: '10.0.0.0' })],
        { ports: [FIRST_PORT, FIRST_PORT + 1] },
      );
      expect([routeOf(0), routeOf(1)]).toEqual(['10.0.0.1:8000', '10.0.0.0:8000']);
    });

    it('writes nothing when all is as wanted, even after a restart', async () => {
      const listeners = someListeners(3, {
        attribute: { sessionTime: 60, healthCheck: { enabled: true, intervalTime: 10 } },
      });
      await rig.sync(id, listeners);
      const writes = cloud.writes.length;
      expect(await (await startDriver(definition, cloud.args)).sync(id, listeners)).toEqual([]);
      expect(cloud.writes).toHaveLength(writes);
    });

    it("clears a retired range, and leaves another installation's listeners beside it", async () => {
      await rig.sync(id, [aListener(0), aListener(150)]);
      expect(
        await rig.sync(id, [], { ranges: [aRange({ endPort: FIRST_PORT + 100, retired: true })] }),
      ).toEqual([]);
      expect([cloud.listenersOn(id).length, routeOf(150)]).toEqual([1, '10.0.0.150:8000']);
    });

    it('shares a range with another installation, and knows its own listeners after a restart', async () => {
      const items = [{ name: 'a', loadBalancerIds: [id], startPort: FIRST_PORT, endPort: FIRST_PORT + 9 }];
      const ports = [{ pool: 'p', protocol: 'PROTOCOL_TCP', targetPort: 8000 }];
      const startAndBind = async (args, targetAddress) => {
        const allocator = await startAllocator({ args });
        await allocator.client.applyPool({ pool: { name: 'p', items } });
        await waitFor(() => allocator.client.allocate({ name: 'a', ports, targetAddress }));
        await waitFor(
          async () => (await allocator.client.getBinding({ name: 'a' })).state === 'BINDING_STATE_READY',
        );
        return allocator;
      };
      const args = [...cloud.args, '--data-dir', scratchFolder()];
      const first = await startAndBind(args, '10.0.0.1');
      await startAndBind(cloud.args, '10.0.0.2');
      expect([routeOf(0), routeOf(1)]).toEqual(['10.0.0.1:8000', '10.0.0.2:8000']);

      await first.stop();
      await (await startAllocator({ args })).client.release({ name: 'a' });
      await eventually(() => expect([routeOf(0), routeOf(1)]).toEqual([undefined, '10.0.0.2:8000']));
    });

    it('keeps, changes and deletes the listeners that the first release made', async () => {
      for (const i of [0, 1, 2]) {
        const name = firstReleaseName(id, FIRST_PORT + i);
        cloud.addListener(id, 'TCP', FIRST_PORT + i, { name, target: `10.0.0.${i}:8000` });
      }
      expect(await rig.sync(id, [aListener(0), aListener(1, { targetAddress: '10.0.0.7' })])).toEqual([]);
      expect([0, 1, 2].map((i) => routeOf(i))).toEqual(['10.0.0.0:8000', '10.0.0.7:8000', undefined]);
      expect(cloud.callsOf('CreateListener')).toEqual([]);
    });

    it('leaves the neighbours of a slot alone while a retired range with longer slots lies over them', async () => {
      const ranges = [aRange(), aRange({ segmentLength: 4, retired: true })];
      await rig.sync(id, someListeners(3), { ranges });
      expect(await rig.sync(id, [], { ranges, ports: [FIRST_PORT] })).toEqual([]);
      expect([routeOf(0), routeOf(1), routeOf(2)]).toEqual([undefined, '10.0.0.1:8000', '10.0.0.2:8000']);
    });

    it("reaches the wanted state from any other, and never touches others' listeners", async () => {
      const slot = fc.record({
        protocols: fc.subarray(['TCP', 'UDP']),
        host: fc.integer({ min: 1, max: 2 }),
      });
      const states = fc.array(fc.array(slot, { minLength: 3, maxLength: 3 }), { minLength: 2, maxLength: 3 });
      const property = fc.asyncProperty(states, fc.boolean(), async (steps, full) => {
        id = cloud.addBalancer();
        cloud.addBcsListener(id, 'TCP', FIRST_PORT, '10.0.0.9:8000');
        cloud.addListener(id, 'TCP', FIRST_PORT + 3, { target: '10.9.9.9:99' });
        for (const slots of steps) {
          const listeners = slots.flatMap(({ protocols, host }, i) =>
            protocols.map((protocol) => aListener(i, { protocol, targetAddress: `10.0.0.${host}` })),
          );
          const ports = full ? 'all' : [0, 1, 2, 3].map((i) => FIRST_PORT + i);
          expect(await rig.sync(id, listeners, { ...adopted, ports })).toEqual([]);
          for (const protocol of ['TCP', 'UDP']) {
            const wanted = slots.map(({ protocols, host }) =>
              protocols.includes(protocol) ? `10.0.0.${host}:8000` : undefined,
            );
            expect(slots.map((_, i) => routeOf(i, protocol))).toEqual(wanted);
          }
          expect(routeOf(3)).toBe('10.9.9.9:99');
        }
      });
      await fc.assert(property, { numRuns: 8 });
    });

    describe("with BCS's listeners", () => {
      beforeEach(() => {
        for (let i = 0; i < 4; i++)
          cloud.addBcsListener(id, 'TCP', FIRST_PORT + i, i === 0 ? '10.0.0.0:8000' : undefined);
      });

      it('adopts them without a write', async () => {
        expect(await rig.sync(id, [aListener(0)], adopted)).toEqual([]);
        expect(cloud.writes).toEqual([]);
      });

      it('binds and unbinds on them, and leaves them for the way back', async () => {
        const before = cloud.listenersOn(id).map(({ ListenerId, ListenerArn }) => ListenerId ?? ListenerArn);
        await rig.sync(id, [aListener(1)], adopted);
        expect([routeOf(0), routeOf(1)]).toEqual([undefined, '10.0.0.1:8000']);
        expect(cloud.listenersOn(id).map(({ ListenerId, ListenerArn }) => ListenerId ?? ListenerArn)).toEqual(
          before,
        );
      });

      it('leaves them alone in a pool that was not adopted', async () => {
        expect(await rig.sync(id, [aListener(1)])).toMatchObject([
          { message: expect.stringContaining('BCS made') },
        ]);
        expect(cloud.writes).toEqual([]);
      });

      it('gives up a spare one when the quota is needed for another port', async () => {
        for (let port = 1; port <= 46; port++) cloud.addListener(id, 'TCP', port);
        expect(await rig.sync(id, [aListener(9)], { ...adopted, ports: [FIRST_PORT + 9] })).toHaveLength(1);
        expect(rig.fullPassesAsked).toEqual([id]);
        expect(await rig.sync(id, [aListener(0), aListener(9)], adopted)).toEqual([]);
        expect([routeOf(0), routeOf(9), cloud.listenersOn(id).length]).toEqual([
          '10.0.0.0:8000',
          '10.0.0.9:8000',
          50,
        ]);
      });

      it('deletes them with their pool', async () => {
        cloud.addListener(id, 'TCP', FIRST_PORT + 5);
        await rig.sync(id, [], { ranges: [aRange({ adopt: true, retired: true })] });
        expect(cloud.listenersOn(id).map(({ Port }) => Port)).toEqual([FIRST_PORT + 5]);
      });
    });
  });
}
