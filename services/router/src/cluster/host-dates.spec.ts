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
  const caches = { claims: { get: () => configMap.text }, classes: { size: 1 }, ingresses: { synced: true } };
  const dates = new HostDates(settingsWith(), kube, caches, { run() {} });
  dates.onApplicationBootstrap();
  const decide = (generation, hosts) => {
    const input = anInput({}, { generation, ingress: { name: 'web' } });
    return dates.during((dateHost) => hosts.map((host) => dateHost('shop/web', input, host)));
  };
  return { decide, clock: kube.clock, write: () => reconcile('fleetport/fleetport-router-claims') };
}

describe("the dates of Ingresses' claims", () => {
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
