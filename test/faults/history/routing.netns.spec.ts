import fs from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { afterEach, expect, test } from '@jest/globals';
import { cleanUp, onCleanUp } from '#test/cleanup';
import { administer } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { waitFor } from '#test/wait';
import { BRIEF_FAULTS, ROUTER_FAULTS } from './nemesis.js';
import { FAULT_TOOLS, runFaults } from './run.js';

const PLAN = { seed: 1, withRouters: true, withPolicies: false, callsBetween: 10 };

describeInOwnNetwork([...FAULT_TOOLS, 'nft', 'conntrack'], 'recorded histories with two routers', () => {
  afterEach(async () => {
    await cleanUp();
    administer('nft', 'flush', 'ruleset');
  });

  test('leases last, and no TCP or UDP reaches the wrong owner, while routers are cut off, killed and restarted', async () => {
    const { violations, evidence, histories } = await runFaults({
      ...PLAN,
      faults: { ...ROUTER_FAULTS, kill: BRIEF_FAULTS.kill },
    });
    expect({ violations, evidence }).toEqual({ violations: {}, evidence: undefined });
    expect(histories.router.calls.flatMap(({ answers = [] }) => answers).length).toBeGreaterThan(50);
  }, 400_000);

  test('traffic does reach the wrong owner if a router is deleted while it still forwards', async () => {
    async function deleteTooSoon({ router, replicas: [{ api }] }) {
      const { instance } = await waitFor(async () =>
        (await api.listRouters({})).routers.find(({ address }) => address === router.address),
      );
      router.link.cut();
      await waitFor(() => api.deleteRouter({ name: 'edge', instance }));
      await delay(3000);
      router.link.restore();
    }
    // Whether a port is handed on in time is up to the machine, so there are three tries.
    const faults = { first: deleteTooSoon, second: deleteTooSoon, third: deleteTooSoon };
    const { violations, evidence } = await runFaults({ ...PLAN, faults });
    onCleanUp(() => evidence && fs.rmSync(evidence, { recursive: true }));
    expect(violations).toEqual({ 'router: trafficReachesOnlyItsOwner': expect.any(String) });
  }, 400_000);
});
