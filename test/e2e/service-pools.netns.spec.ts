// The service: driver in the real process, with the RBAC that we ship, a real API server and the real kube-proxy.
import dgram from 'node:dgram';
import { beforeAll, expect, test } from '@jest/globals';
import { inParallel } from '#libs/async';
import { ENDPOINT_SLICES, EVENTS, PODS, SERVICES } from '#libs/kube/resources';
import { readManifests } from '#libs/manifests';
import { startProvider } from '#services/port-allocator/src/drivers/service/testing/provider';
import { PORT_POOLS } from '#services/port-allocator/src/kubernetes/bcs';
import { startCluster } from '#services/port-allocator/src/testing/cluster';
import { aPod, aPortPool, entriesOf, KEEP } from '#services/port-allocator/src/testing/pods';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { KUBE_PROXY_TOOLS, NODE, startKubeProxy } from '#test/kube-proxy';
import { describeInOwnNetwork } from '#test/network-suite';
import { ask, startBackends } from '#test/traffic';
import { eventually, waitFor } from '#test/wait';

describeInOwnNetwork([...CONTROL_PLANE_TOOLS, ...KUBE_PROXY_TOOLS], 'pools of Services', () => {
  let cluster, allocator, provider, dataDir;
  let pods = 0;

  beforeAll(async () => {
    cluster = await startCluster();
    await startKubeProxy(cluster);
    provider = startProvider(cluster.client);
    dataDir = scratchFolder();
    allocator = await cluster.start(['--data-dir', dataDir, '--cool-down', '2s']);
    await cluster.registerShippedWebhooks();
    await cluster.webhooksAnswer();
  });

  async function killAndRestart({ loseDatabase = false } = {}) {
    await allocator.stop('SIGKILL');
    if (loseDatabase) dataDir = scratchFolder();
    allocator = await cluster.start(['--data-dir', dataDir, '--cool-down', '2s']);
  }

  /** A namespace with the pool `edge`, on `service:edge`. */
  async function siteNamed(namespace, { slots = 2, template = {}, growth = undefined, item = {} } = {}) {
    const site = await namespaceNamed(namespace);
    const applyPool = (changed = template, range = {}) => {
      const annotations = {
        'fleetport.io/service-template': JSON.stringify({ allocateNodePorts: false, ...changed }),
        ...(growth && { 'fleetport.io/growth': JSON.stringify({ item1: growth }) }),
      };
      const spec = {
        loadBalancerIDs: ['service:edge'],
        startPort: 7000,
        endPort: 7000 + slots,
        ...item,
        ...range,
      };
      return cluster.apply(aPortPool({ namespace, name: 'edge', annotations }, spec));
    };
    await applyPool();
    const items = async () => (await site.get(PORT_POOLS, 'edge')).status.poolItems;
    return { ...site, applyPool, items };
  }

  async function namespaceNamed(namespace) {
    const space = await cluster.namespaceNamed(namespace);
    /** Tries again while the pool grows, as a pod's controller would. */
    const admit = (pod) =>
      waitFor(
        async () =>
          (await space.get(PODS, pod.metadata.name)) ??
          space.createPod({ ...pod, spec: { ...pod.spec, nodeName: NODE } }),
      );
    /** Gives the pod an address and a server, and does not wait for its binding. */
    const boot = async (pod, port = 8000) => {
      const ip = `10.244.${Math.floor(++pods / 200)}.${(pods % 200) + 1}`;
      await startBackends(1, ip, port);
      await space.setStatus(pod.metadata.name, { phase: 'Running', podIP: ip, podIPs: [{ ip }] });
      const [{ poolItemLoadBalancers, startPort }] = entriesOf(pod);
      return {
        name: pod.metadata.name,
        address: poolItemLoadBalancers[0].ips[0],
        port: startPort,
        answer: `${ip}:${port}`,
      };
    };
    const serviceNames = async () => (await space.list(SERVICES)).map(({ metadata }) => metadata.name);
    const startServer = async (name, ports = 'edge TCP_UDP 8000', options = {}) =>
      boot(await admit(aPod({ name }, ports, options)));
    return { ...space, admit, boot, startServer, serviceNames };
  }

  const expectReached = ({ address, port, answer }, protocol) =>
    eventually(async () => expect(await ask(protocol, address, port)).toBe(answer));

  test('300 pods grow a pool from one Service to six, through a kill, and it shrinks again', async () => {
    const growth = { maxLoadBalancers: 6, retireAfter: '1s' };
    const site = await siteNamed('fleet', { slots: 50, template: { maxPorts: 100 }, growth });
    await eventually(async () => expect(await site.items()).toMatchObject([{ status: 'Ready' }]));
    expect(await site.serviceNames()).toEqual(['edge']);
    const { resourceVersion } = (await site.get(SERVICES, 'edge')).metadata;

    const servers = [];
    const names = Array.from({ length: 300 }, (_, i) => `server-${i}`);
    // The kill comes as the third Service appears, while pods are being admitted and bound.
    const killed = waitFor(() => site.get(SERVICES, 'edge-3')).then(() => killAndRestart());
    await inParallel(names, 8, async (name) => void servers.push(await site.startServer(name)));
    await killed;
    const six = ['edge', 'edge-2', 'edge-3', 'edge-4', 'edge-5', 'edge-6'];
    expect(await site.serviceNames()).toEqual(six);
    await expect(site.createPod(aPod({ name: 'extra' }, 'edge TCP 8000'))).rejects.toThrow(
      'no free TCP port',
    );
    for (const server of servers) {
      await site.whenPodIs(server.name, 'Ready');
      for (const protocol of ['TCP', 'UDP']) await expectReached(server, protocol);
    }

    await inParallel(names, 8, (name) => site.remove(PODS, name));
    await waitFor(async () => (await site.serviceNames()).length < 6);
    await killAndRestart();
    await eventually(async () => expect(await site.serviceNames()).toEqual(['edge']));
    expect((await site.get(SERVICES, 'edge')).metadata.resourceVersion).toBe(resourceVersion);

    await site.remove(PORT_POOLS, 'edge');
    await eventually(async () =>
      expect([await site.list(SERVICES), await site.list(ENDPOINT_SLICES)]).toEqual([[], []]),
    );
  }, 240_000);

  test('a UDP flow reaches only the present holder of its port, and nobody once the port has left the Service', async () => {
    const site = await siteNamed('flows', { slots: 1 });
    const first = await site.startServer('first');
    const socket = dgram.createSocket('udp4').on('error', () => undefined);
    onCleanUp(() => socket.close());
    const askOnFlow = () =>
      new Promise((resolve) => {
        const timer = setTimeout(resolve, 500);
        socket
          .removeAllListeners('message')
          .once('message', (answer) => (clearTimeout(timer), resolve(String(answer))));
        socket.send('who?', first.port, first.address);
      });
    await eventually(async () => expect(await askOnFlow()).toBe(first.answer));

    // The first pod's server goes on answering, as another pod with its address would.
    await site.remove(PODS, 'first');
    await eventually(async () =>
      expect([await askOnFlow(), await askOnFlow()]).toEqual([undefined, undefined]),
    );
    const second = await site.startServer('second');
    await eventually(async () => expect(await askOnFlow()).toBe(second.answer));

    await site.applyPool(undefined, { itemName: 'moved', startPort: 7100, endPort: 7101 });
    await eventually(async () => expect(await site.items()).toHaveLength(2));
    await site.remove(PODS, 'second');
    await eventually(async () => expect(await site.items()).toHaveLength(1));
    await eventually(
      async () => expect([await askOnFlow(), await askOnFlow()]).toEqual([undefined, undefined]),
      20_000,
    );
  });

  test('a Service that left its pool while the database was lost is deleted, unless the edit is refused', async () => {
    const sites = await Promise.all(['edited', 'deleted', 'refused'].map((name) => siteNamed(name)));
    const [edited, deleted, refused] = sites;
    for (const site of sites)
      await eventually(async () => expect(await site.items()).toMatchObject([{ status: 'Ready' }]));
    const { uid } = (await refused.get(SERVICES, 'edge')).metadata;

    await allocator.stop('SIGKILL');
    await edited.applyPool({}, { itemName: 'next', loadBalancerIDs: ['service:next'] });
    await deleted.remove(PORT_POOLS, 'edge');
    await refused.applyPool({ preset: 'mistyped' });
    await killAndRestart({ loseDatabase: true });
    await eventually(async () =>
      expect([await edited.serviceNames(), await deleted.serviceNames()]).toEqual([['next'], []]),
    );
    expect((await refused.get(SERVICES, 'edge')).metadata.uid).toBe(uid);
    await cluster.webhooksAnswer();
  });

  test('a lost database neither moves a pod nor leaks a spare Service, and a kept port holds its Service', async () => {
    const site = await siteNamed('loss', { slots: 1, growth: { maxLoadBalancers: 4, retireAfter: '1s' } });
    await site.startServer('a');
    await site.startServer('b');
    const keep = { annotations: { [KEEP]: '1h' } };
    const kept = await site.startServer('kept', 'edge/item1 TCP_UDP 8000', keep);
    await expectReached(kept, 'TCP');
    await eventually(async () => expect(await site.serviceNames()).toHaveLength(4));

    await allocator.stop('SIGKILL');
    for (const name of ['a', 'b']) await site.remove(PODS, name);
    await killAndRestart({ loseDatabase: true });
    await eventually(async () => expect(await site.serviceNames()).toEqual(['edge', 'edge-3']));
    expect(await ask('TCP', kept.address, kept.port)).toBe(kept.answer);

    await site.remove(PODS, 'kept');
    await eventually(async () => expect(await ask('TCP', kept.address, kept.port)).toBeUndefined());
    await site.startServer('c');
    await eventually(async () => expect(await site.serviceNames()).toContain('edge-2'));
    await site.remove(PODS, 'c');
    await eventually(async () => expect(await site.serviceNames()).toEqual(['edge', 'edge-3']));
    const again = await site.startServer('kept', 'edge/item1 TCP_UDP 8000', keep);
    expect(again).toMatchObject({ address: kept.address, port: kept.port });
    await expectReached(again, 'UDP');
  });

  test("a provider that gives no address leaves the item not ready, with the Service's event as the reason", async () => {
    const template = { loadBalancerClass: 'example.com/broken' };
    const site = await siteNamed('broken', { template, growth: { maxLoadBalancers: 3 } });
    const { metadata } = await waitFor(() => site.get(SERVICES, 'edge'));
    await cluster.client.create(EVENTS, {
      metadata: { namespace: 'broken', name: 'edge.1' },
      involvedObject: { kind: 'Service', namespace: 'broken', name: 'edge', uid: metadata.uid },
      type: 'Warning',
      reason: 'SyncLoadBalancerFailed',
      message: 'The quota of addresses is used up.',
    });
    const reason = 'SyncLoadBalancerFailed: The quota of addresses is used up.';
    await eventually(async () =>
      expect(await site.items()).toMatchObject([
        { status: 'NotReady', message: expect.stringContaining(reason) },
      ]),
    );
    await expect(site.createPod(aPod({ name: 'a' }, 'edge TCP 8000'))).rejects.toThrow(reason);
    expect(await site.serviceNames()).toEqual(['edge']);

    await site.remove(PORT_POOLS, 'edge');
    await eventually(async () => expect(await site.serviceNames()).toEqual([]));
  });

  test('a Service that someone deletes is made again, and its pod is not Ready until it has an address', async () => {
    const site = await siteNamed('deleted', { template: { loadBalancerClass: 'example.com/by-hand' } });
    const giveAddress = (ip) => {
      const status = { loadBalancer: { ingress: [{ ip }] } };
      const name = { namespace: 'deleted', name: 'edge' };
      return waitFor(() => cluster.client.mergePatch(SERVICES, name, { status }, { subresource: 'status' }));
    };
    await giveAddress('192.0.2.201');
    const server = await site.startServer('a');
    await site.whenPodIs('a', 'Ready');
    await site.remove(SERVICES, 'edge');
    await site.whenPodIs('a', 'NotReady');
    await giveAddress('192.0.2.202');
    await site.whenPodIs('a', 'Ready');
    await expectReached({ ...server, address: '192.0.2.202' }, 'TCP');
  });

  test("somebody else's Service is never changed or deleted", async () => {
    const space = await cluster.namespaceNamed('taken');
    const [theirs] = await cluster.apply(
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'edge' }, spec: { ports: [{ port: 80 }] } },
      'taken',
    );
    const site = await siteNamed('taken');
    await eventually(async () =>
      expect((await site.items())[0].message).toContain('Fleetport did not make it'),
    );
    await site.remove(PORT_POOLS, 'edge');
    await eventually(async () => expect(await site.list(PORT_POOLS)).toEqual([]));
    expect((await space.get(SERVICES, 'edge')).metadata.resourceVersion).toBe(
      theirs.metadata.resourceVersion,
    );
  });

  test("a Service follows its template and range, keeps others' additions, and says what it cannot follow", async () => {
    const site = await siteNamed('edits', {
      template: { annotations: { old: '1' }, allocateNodePorts: true },
    });
    const server = await site.startServer('a');
    const before = await cluster.client.mergePatch(
      SERVICES,
      { namespace: 'edits', name: 'edge' },
      { metadata: { annotations: { theirs: '1' } } },
    );
    await site.applyPool({ annotations: { new: '1' }, allocateNodePorts: true }, { endPort: 7003 });
    await eventually(async () => {
      const { metadata, spec } = await site.get(SERVICES, 'edge');
      expect(Object.keys(metadata.annotations).filter((key) => !key.includes('/'))).toEqual([
        'new',
        'theirs',
      ]);
      expect([spec.ports.length, spec.ports[0]]).toEqual([6, before.spec.ports[0]]);
    });

    await site.applyPool({ loadBalancerClass: 'example.com/other' }, { endPort: 7004 });
    await eventually(async () =>
      expect((await site.items())[0].message).toMatch(/withheld.*could not be updated.*loadBalancerClass/),
    );
    await expectReached(await site.startServer('b'), 'TCP');
    await expectReached(server, 'TCP');
  });

  test.each(['gke', 'aks', 'eks', 'ack', 'metallb'])(
    "the API server accepts the %s preset's Service, and its endpoints name their pods",
    async (preset) => {
      const annotations = {
        'service.beta.kubernetes.io/alibaba-cloud-loadbalancer-zone-maps': 'a:vsw-1,b:vsw-2',
      };
      const template = { preset, allocateNodePorts: undefined, ...(preset === 'ack' && { annotations }) };
      const site = await siteNamed(preset, { template, item: { protocol: 'UDP' } });
      const { metadata, spec } = await waitFor(() => site.get(SERVICES, 'edge'));
      expect(spec.ports[0].targetPort).toBe(preset === 'eks' ? 7000 : 'udp-7000');
      const status = { loadBalancer: { ingress: [{ hostname: 'edge.example.com' }] } };
      await cluster.client.mergePatch(SERVICES, metadata, { status }, { subresource: 'status' });
      const pod = await site.admit(aPod({ name: 'a' }, 'edge UDP 8000'));
      await site.run('a', '10.244.9.9');
      expect(await site.list(ENDPOINT_SLICES)).toMatchObject([
        { endpoints: [{ nodeName: NODE, targetRef: { kind: 'Pod', name: 'a', uid: pod.metadata.uid } }] },
      ]);
    },
  );

  /** Applies the example's pool, and gives its workload. */
  async function applyExample(name) {
    const site = await namespaceNamed(name);
    const [pool, workload] = await readManifests([`${PROJECT_ROOT}/deploy/game-servers/${name}.yaml`]);
    await cluster.apply(pool.value, name);
    return { site, workload: workload.value };
  }

  /** A container's variables, with references to earlier variables filled in as the kubelet does. */
  function environmentOf({ env }) {
    const values = {};
    for (const { name, value = '' } of env)
      values[name] = value.replace(/\$\((\w+)\)/g, (text, other) => values[other] ?? text);
    return values;
  }

  const ownedBy = (apiVersion, kind, name) => [
    { apiVersion, kind, name, uid: '00000000-0000-4000-8000-000000000001', controller: true },
  ];

  test("the Agones example's server listens on its public port, and is reached there", async () => {
    const { site, workload } = await applyExample('agones');
    const { ports, template } = workload.spec.template.spec;
    const name = `${workload.metadata.name}-x7k2p-9qwfz`;
    // Agones names the pod after its GameServer, adds the ports without their names, and puts its sidecar first.
    const [game] = template.spec.containers;
    const pod = await site.admit({
      metadata: {
        name,
        labels: { 'agones.dev/role': 'gameserver', 'agones.dev/gameserver': name },
        annotations: { ...template.metadata.annotations, 'agones.dev/container': game.name },
        ownerReferences: ownedBy('agones.dev/v1', 'GameServer', name),
      },
      spec: {
        containers: [
          {
            name: 'agones-gameserver-sidecar',
            image: 'agones-sdk',
            env: [{ name: 'GAMESERVER_NAME', value: name }],
          },
          { ...game, ports: ports.map(({ containerPort, protocol }) => ({ containerPort, protocol })) },
        ],
      },
    });
    const { PORT, FLEETPORT_PUBLIC_ADDRESSES_UDP_7654: addresses } = environmentOf(pod.spec.containers[1]);
    expect([PORT, addresses]).toEqual(['20000', `${provider.addresses.get('agones/arena')}:20000`]);
    await expectReached(await site.boot(pod, Number(PORT)), 'UDP');
    await site.whenPodIs(name, 'Ready');
    const { ports: bound } = await allocator.api.getBinding({ namespace: 'agones', name });
    expect(bound).toMatchObject([{ startPort: 20_000, targetPort: 20_000 }]);
  });

  test("the OpenKruiseGame example's server keeps its address through an update in place and a new pod", async () => {
    const { site, workload } = await applyExample('openkruisegame');
    const { metadata, spec } = workload.spec.gameServerTemplate;
    const set = workload.metadata.name;
    const podNumber = (ordinal) => ({
      metadata: {
        name: `${set}-${ordinal}`,
        generateName: `${set}-`,
        labels: {
          'game.kruise.io/owner-gss': set,
          'statefulset.kubernetes.io/pod-name': `${set}-${ordinal}`,
        },
        annotations: metadata.annotations,
        ownerReferences: ownedBy('apps.kruise.io/v1beta1', 'StatefulSet', set),
      },
      spec: { ...spec, readinessGates: [{ conditionType: 'InPlaceUpdateReady' }] },
    });
    const pod = await site.admit(podNumber(0));
    expect(pod.spec.readinessGates).toHaveLength(2);
    const first = await site.boot(pod, 25_565);
    const containers = [{ name: spec.containers[0].name, image: 'world:2' }];
    await cluster.client.strategicMergePatch(PODS, pod.metadata, { spec: { containers } });
    await expectReached(first, 'TCP');

    await site.remove(PODS, first.name);
    await site.admit(podNumber(1));
    const second = await site.boot(await site.admit(podNumber(0)), 25_565);
    expect(second).toMatchObject({ address: first.address, port: first.port });
    await expectReached(second, 'TCP');
  });
});
