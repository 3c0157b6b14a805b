// The way over from BCS on a real control plane, with the listeners that BCS made in advance on each cloud's double.
import { beforeAll, expect, test } from '@jest/globals';
import { PODS } from '#libs/kube';
import { PORT_POOLS } from '#services/port-allocator/src/cluster/bcs';
import { ClbDouble } from '#services/port-allocator/src/drivers/clb/testing/clb-double';
import { NlbDouble } from '#services/port-allocator/src/drivers/nlb/testing/nlb-double';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import {
  aPod,
  aPortPool,
  BCS_FINALIZER,
  ENTRIES,
  portOf,
  STATUS,
} from '#services/port-allocator/src/testing/pods';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

const [START_PORT, END_PORT, LIVE_PORT] = [30_000, 30_005, 30_002];

describeWithTools(CONTROL_PLANE_TOOLS, "adopting BCS's listeners", () => {
  const sites = {};
  let cluster: Cluster;

  /** A pool with a listener for each slot, and one pod that is being served. */
  async function leftByBcs(namespace: string, cloud) {
    const id = cloud.addBalancer();
    const space = await cluster.namespaceNamed(namespace);
    for (let port = START_PORT; port < END_PORT; port++)
      cloud.addBcsListener(id, 'TCP', port, port === LIVE_PORT ? '10.0.0.1:8000' : undefined);
    cloud.addListener(id, 'TCP', 443);
    const item = { loadBalancerIDs: [id], protocol: 'TCP', startPort: START_PORT, endPort: END_PORT };
    await cluster.apply(aPortPool({ namespace, name: 'pool', finalizers: [BCS_FINALIZER] }, item));
    const entry = {
      poolName: 'pool',
      poolNamespace: namespace,
      poolItemName: 'item1',
      loadBalancerIDs: [id],
      protocol: 'TCP',
      startPort: LIVE_PORT,
      endPort: 0,
      rsStartPort: 8000,
    };
    await space.createPod(
      aPod({ name: 'live' }, 'pool TCP 8000', {
        annotations: { [ENTRIES]: JSON.stringify([entry]), [STATUS]: 'Ready' },
      }),
    );
    await space.run('live', '10.0.0.1');
    return { cloud, id, space };
  }

  beforeAll(async () => {
    cluster = await startCluster();
    const [clb, nlb] = [await new ClbDouble().start(), await new NlbDouble().start()];
    Object.assign(sites, { CLB: await leftByBcs('tencent', clb), NLB: await leftByBcs('aws', nlb) });
    await cluster.registerShippedWebhooks();
    await cluster.start([...clb.args, ...nlb.args]);
    await cluster.webhooksAnswer();
  });

  test.each([
    ['CLB', 'BatchRegisterTargets'],
    ['NLB', 'RegisterTargets'],
  ])(
    'on a %s no live port moves, a new pod costs one write, and the listeners go with the pool',
    async (name, register) => {
      const { cloud, id, space } = sites[name];
      await eventually(async () => expect((await space.get(PORT_POOLS, 'pool')).status.status).toBe('Ready'));

      const port = portOf(await space.createPod(aPod({ name: 'new' }, 'pool TCP 8000')));
      await space.run('new', '10.0.0.2');
      expect([cloud.route(id, 'TCP', LIVE_PORT), cloud.route(id, 'TCP', port)]).toEqual([
        '10.0.0.1:8000',
        '10.0.0.2:8000',
      ]);
      expect(cloud.writes.map(({ action }) => action)).toEqual([register]);

      for (const pod of ['live', 'new']) await space.remove(PODS, pod);
      await eventually(() =>
        expect([LIVE_PORT, port].map((each) => cloud.route(id, 'TCP', each))).toEqual([undefined, undefined]),
      );
      expect(cloud.listenersOn(id)).toHaveLength(END_PORT - START_PORT + 1);

      await eventually(() => space.remove(PORT_POOLS, 'pool'));
      await eventually(() => expect(cloud.listenersOn(id).map(({ Port }) => Port)).toEqual([443]));
      expect(cloud.violations).toEqual([]);
    },
  );
});
