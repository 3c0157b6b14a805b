import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { pagesOf } from '#libs/contracts/client';
import { sampleValue, scrape } from '#test/metrics';
import { SAMPLES, startSampleInProcess } from '#test/sample-state';
import { command } from '#test/command-line';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const SLOTS = 4;

const call = fc.record({
  method: fc.constantFrom('allocate', 'release'),
  name: fc.constantFrom(...NAMES),
  keep: fc.constantFrom(undefined, { seconds: 3600 }),
  skipKeep: fc.boolean(),
});

test('after any calls, Get, a paged List, the command line, the pool and the gauges agree', async () => {
  const allocator = SAMPLES.find(({ name }) => name === 'port-allocator');
  const { api, grpcAddress, httpAddress } = await startSampleInProcess(allocator, {});
  const items = [
    { name: 'a', loadBalancerIds: ['local:127.0.0.1'], startPort: 40_000, endPort: 40_000 + SLOTS },
  ];
  await api.applyPool({ pool: { name: 'edge', items } });

  async function printed() {
    const { stdout } = await command(['get', 'bindings', '-o', 'json', '--allocator', grpcAddress]);
    return JSON.parse(stdout).items;
  }
  const briefly = (bindings) =>
    bindings.map(({ name, uid, state, ports }) => [name, uid, state, ports[0].startPort]);
  const unless = (text: string) => (error) => (expect(error.message).toContain(text), []);

  const agree = async (calls) => {
    for (const { method, name, keep, skipKeep } of calls) {
      const fields =
        method === 'allocate' ? { keep, ports: [{ pool: 'edge', targetPort: 80 }] } : { skipKeep };
      await api[method]({ name, ...fields }).catch(unless('RESOURCE_EXHAUSTED'));
    }
    const got = (
      await Promise.all(NAMES.map((name) => api.getBinding({ name }).catch(unless('NOT_FOUND'))))
    ).flat();
    const listed = [];
    for await (const page of pagesOf((paging) => api.listBindings({ ...paging, pageSize: 2 })))
      listed.push(...page.bindings);
    expect(listed).toEqual(got);
    expect(briefly(await printed())).toEqual(briefly(got));

    const kept = got.filter(({ state }) => state === 'BINDING_STATE_KEPT').length;
    const usage = { free: SLOTS - got.length, reserved: got.length - kept, kept };
    expect((await api.getPool({ name: 'edge' })).items[0].status.usage[0]).toMatchObject(usage);
    const page = await scrape(httpAddress);
    const gauges = Object.keys(usage).map((state) =>
      sampleValue(page, 'fleetport_pool_slots', { protocol: 'TCP', state }),
    );
    expect(gauges).toEqual(Object.values(usage));
  };
  await fc.assert(fc.asyncProperty(fc.array(call, { minLength: 3 }), agree), { numRuns: 15 });
});
