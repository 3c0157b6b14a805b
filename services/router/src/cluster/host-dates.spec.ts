import { describe, expect, it } from '@jest/globals';
import { ManualClock } from '#test/manual-clock';
import { anInput, settingsWith } from '../testing/samples.js';
import { HostDates } from './host-dates.js';

/** A replica whose loop runs only when it is told to. It reads and writes the claims in `configMap.text`. */
function aReplica(configMap) {
  let reconcile;
  const kube = {
    namespace: 'fleetport',
    clock: new ManualClock(),
    client: { apply: async (_resource, { data }) => ([configMap.text] = Object.values(data)) },
    loop(options) {
      ({ reconcile } = options);
      return { watch: () => ({ enqueue() {} }) };
    },
  };
  const caches = { claims: { get: () => configMap }, classes: { size: 1 }, ingresses: { synced: true } };
  const dates = new HostDates(settingsWith(), kube, caches, { run() {} });
  dates.onApplicationBootstrap();
  const decide = (generation, hosts) => {
    const input = anInput({}, { generation, ingress: { name: 'web' } });
    return dates.during((dateHost) => hosts.map((host) => dateHost('shop/web', input, host)));
  };
  return { dates, decide, clock: kube.clock, write: () => reconcile('fleetport/fleetport-router-claims') };
}

describe("the dates of Ingresses' claims", () => {
  it("fit the router's part of the ConfigMap, and one namespace cannot push out another's", async () => {
    const configMap = { routers: 3 };
    const { dates, write } = aReplica(configMap);
    const of = (namespace, generation) =>
      anInput({}, { namespace, uid: namespace, generation, ingress: { name: 'web' } });
    const large = of('large', 1);
    dates.during((dateHost) => {
      for (let at = 0; at < 70_000; at++) dateHost('large/web', large, `${at}.test`);
      dateHost('small/web', of('small', 1), 'small.test');
    });
    await write();
    expect(configMap.text.length).toBeLessThan(2 ** 20 / 3);
    const afterEdit = (dateHost) => dateHost('small/web', of('small', 2), 'small.test');
    expect(aReplica(configMap).dates.during(afterEdit)).toBeUndefined();
  });

  it('are not erased by a replica that has not decided since they were written', async () => {
    const configMap = {};
    const [quick, slow] = [aReplica(configMap), aReplica(configMap)];
    slow.decide(1, ['first.test']);
    quick.decide(1, ['first.test']);
    await quick.write();
    const dates = quick.decide(2, ['first.test', 'added.test']);
    expect(dates).toEqual([undefined, expect.any(Number)]);
    await quick.write();
    await slow.write();
    await slow.clock.advance(5000);
    expect(slow.decide(2, ['first.test', 'added.test'])).toEqual(dates);
  });
});
