// The way over from BCS and the way back on a real control plane, with the listeners that BCS made in advance on each cloud's double.
import { beforeAll, expect, test } from '@jest/globals';
import { MUTATING_WEBHOOKS, PODS } from '#libs/kube/resources';
import { PORT_BINDINGS, PORT_POOLS } from '#services/port-allocator/src/kubernetes/bcs';
import { ClbDouble } from '#services/port-allocator/src/drivers/clb/testing/clb-double';
import { NlbDouble } from '#services/port-allocator/src/drivers/nlb/testing/nlb-double';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import {
  aPod,
  aPortPool,
  BCS_FINALIZER,
  ENTRIES,
  entriesOf,
  KEEP,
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
  let allocator: Awaited<ReturnType<Cluster['start']>>;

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
    Object.assign(sites, {
      CLB: await leftByBcs('tencent', clb),
      NLB: await leftByBcs('aws', nlb),
      back: await leftByBcs('back', clb),
    });
    await cluster.registerShippedWebhooks();
    allocator = await cluster.start([...clb.args, '--clb-region', 'ap-shanghai', ...nlb.args]);
    await cluster.webhooksAnswer();
    for (const { space } of Object.values(sites))
      await eventually(async () => expect((await space.get(PORT_POOLS, 'pool')).status.status).toBe('Ready'));
  });

  test.each([
    ['CLB', ['BatchRegisterTargets', 'ModifyListener']],
    ['NLB', ['RegisterTargets']],
  ])(
    'on a %s no live port moves, a new pod reuses a listener, and the listeners go with the pool',
    async (name, writes) => {
      const { cloud, id, space } = sites[name];
      const port = portOf(await space.createPod(aPod({ name: 'new' }, 'pool TCP 8000')));
      await space.run('new', '10.0.0.2');
      expect([cloud.route(id, 'TCP', LIVE_PORT), cloud.route(id, 'TCP', port)]).toEqual([
        '10.0.0.1:8000',
        '10.0.0.2:8000',
      ]);
      expect(cloud.writes.map(({ action }) => action)).toEqual(writes);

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

  test("a pool's status lists every load balancer, and gives a bare ID the default region", async () => {
    const { cloud } = sites.CLB;
    const [first, second, far] = [
      cloud.addBalancer(),
      cloud.addBalancer(),
      cloud.addBalancer({ region: 'ap-shenzhen' }),
    ];
    const bare = (id: string) => id.split(':')[1];
    const range = { startPort: 30_000, endPort: 65_000 };
    const items = [
      { itemName: 'item1', loadBalancerIDs: [first, bare(second)], ...range },
      { itemName: 'item2', loadBalancerIDs: [far], ...range },
    ];
    const space = await cluster.namespaceNamed('example');
    await cluster.apply(aPortPool({ namespace: 'example', name: 'portpool-example1' }, ...items));
    const listed = (id: string, region: string) => ({
      loadbalancerName: expect.stringMatching(/^edge-/),
      loadbalancerID: bare(id),
      region,
      type: 'OPEN',
      ips: [expect.stringMatching(/^192\.0\.2\./)],
    });
    const ready = { status: 'Ready', message: expect.stringContaining('allows 50 listeners') };
    await eventually(async () =>
      expect((await space.get(PORT_POOLS, 'portpool-example1')).status.poolItems).toMatchObject([
        {
          ...items[0],
          ...ready,
          poolItemLoadBalancers: [listed(first, 'ap-shanghai'), listed(second, 'ap-shanghai')],
        },
        { ...items[1], ...ready, poolItemLoadBalancers: [listed(far, 'ap-shenzhen')] },
      ]),
    );
  });

  test('the way back leaves BCS its listeners, their traffic, and a record of every port that is taken', async () => {
    const { cloud, id, space } = sites.back;
    const listeners = () =>
      cloud.listenersOn(id).map(({ ListenerId, ListenerName }) => [ListenerId, ListenerName]);
    const madeByBcs = listeners();
    const ports = { live: LIVE_PORT };
    for (const [name, annotations] of Object.entries({ away: { [KEEP]: '1h' }, gone: {}, new: {} })) {
      ports[name] = portOf(await space.createPod(aPod({ name }, 'pool TCP 8000', { annotations })));
      await space.run(name, '10.0.0.2');
    }
    for (const name of ['away', 'gone']) await space.remove(PODS, name);
    const routes = () => ['live', 'new', 'away', 'gone'].map((name) => cloud.route(id, 'TCP', ports[name]));
    const serving = ['10.0.0.1:8000', '10.0.0.2:8000', undefined, undefined];
    await eventually(async () => {
      expect((await space.list(PORT_BINDINGS)).map(({ status }) => status?.status)).toEqual([
        'Cleaned',
        'Ready',
        'Ready',
      ]);
      expect(routes()).toEqual(serving);
    });

    await allocator.stop();
    await expect(space.createPod(aPod({ name: 'meanwhile' }, 'pool TCP 8000'))).rejects.toThrow(
      'failed calling webhook',
    );
    await cluster.client.delete(MUTATING_WEBHOOKS, { name: 'fleetport-port-allocator' });
    const { metadata } = await space.get(PORT_POOLS, 'pool');
    const finalizers = metadata.finalizers.filter((name) => name !== 'fleetport.io/port-pool');
    const pool = await cluster.client.mergePatch(PORT_POOLS, metadata, { metadata: { finalizers } });

    expect([listeners(), routes()]).toEqual([madeByBcs, serving]);
    expect(pool.metadata.finalizers).toEqual([BCS_FINALIZER]);
    // BCS finds a slot by its item in the status, and a Listener object by the load balancer's bare ID.
    const item = { loadBalancerIDs: [id], poolItemLoadBalancers: [{ loadbalancerID: id.split(':')[1] }] };
    expect(pool.status.poolItems).toMatchObject([
      {
        ...item,
        itemName: 'item1',
        protocol: ['TCP'],
        startPort: START_PORT,
        endPort: END_PORT,
        status: 'Ready',
      },
    ]);
    const portBindings = await space.list(PORT_BINDINGS);
    expect(portBindings).toMatchObject(
      ['away', 'live', 'new'].map((name) => ({
        metadata: {
          name,
          labels: { 'portpool.pool.back': 'item1', 'type.portbinding.bkbcs.tencent.com': 'Pod' },
        },
        spec: {
          portBindingList: [
            { ...item, poolItemName: 'item1', protocol: 'TCP', startPort: ports[name], endPort: 0 },
          ],
        },
      })),
    );
    const [away, ...bound] = portBindings;
    expect(away.metadata.annotations[KEEP]).toBe('3600s');
    expect(away.status.updateTime).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
    expect((await space.list(PODS)).map(entriesOf)).toEqual(bound.map(({ spec }) => spec.portBindingList));
  });
});
