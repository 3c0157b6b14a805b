// Pods and PortPools on a real control plane, under the CRDs, RBAC and webhooks that we ship.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { EVENTS, MUTATING_WEBHOOKS, PODS } from '#libs/kube/resources';
import { startWebhook } from '#libs/kube/testing/webhook';
import { PORT_BINDINGS, PORT_POOLS } from '#services/port-allocator/src/kubernetes/bcs';
import { refusalOf } from '#services/port-allocator/src/testing/allocator';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import {
  aPod,
  aPortPool,
  ENABLED,
  ENTRIES,
  entriesOf,
  GATE,
  KEEP,
  portOf,
  STATUS,
} from '#services/port-allocator/src/testing/pods';
import { ask, startBackends } from '#test/traffic';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { sampleValue, scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';

const TOKEN = 'ab'.repeat(24);

const bcsVariablesOf = ({ spec }) => spec.containers[0].env.filter(({ name }) => name.startsWith('BCS_'));

describeWithTools(
  [...CONTROL_PLANE_TOOLS, 'kube-controller-manager', 'kubectl'],
  'port pools on Kubernetes',
  () => {
    const tokenFile = path.join(scratchFolder(), 'token');
    const args = [
      '--data-dir',
      scratchFolder(),
      '--reservation-ttl',
      '2s',
      '--webhook-token-file',
      tokenFile,
    ];
    let cluster: Cluster;
    let allocator: Awaited<ReturnType<Cluster['start']>>;
    let backend: number;

    beforeAll(async () => {
      cluster = await startCluster({ controllers: true });
      fs.writeFileSync(tokenFile, TOKEN);
      await cluster.registerShippedWebhooks({ token: TOKEN });
      allocator = await cluster.start(args);
      await cluster.webhooksAnswer();
      backend = await startBackends();
      await startBackends(1, '127.0.0.2', backend);
    });

    const serverPod = (metadata: object, annotations = {}, entry = `pool TCP ${backend}`) =>
      aPod(metadata, entry, { annotations, containerPorts: [{ containerPort: backend }] });
    const expectUsage = (namespace: string, usage: object) =>
      eventually(async () => {
        const { items } = await allocator.api.getPool({ namespace, name: 'pool' });
        expect(items[0].status.usage[0]).toMatchObject(usage);
      });
    const expectEvent = (space, reason: string, text: string) =>
      eventually(async () =>
        expect(await space.list(EVENTS)).toContainEqual(
          expect.objectContaining({ reason, message: expect.stringContaining(text) }),
        ),
      );
    const expectGauge = (name: string, value: number) =>
      eventually(async () => expect(sampleValue(await scrape(allocator.httpAddress), name)).toBe(value));
    const expectGone = (space, resource, name: string) =>
      eventually(async () => expect(await space.get(resource, name)).toBeUndefined());

    test("the example's Deployment gets its variable, turns Ready, answers through its port, and gives it back", async () => {
      const space = await cluster.namespaceNamed('example');
      const first = await freePorts(100);
      const example = fs.readFileSync(path.join(PROJECT_ROOT, 'deploy/kubernetes/game-server.yaml'), 'utf8');
      const replacements = {
        'router:edge': 'local:127.0.0.1',
        21000: first,
        21100: first + 100,
        8000: backend,
      };
      await cluster.apply(
        example.replace(/router:edge|21000|21100|8000/g, (text) => replacements[text]),
        'example',
      );

      const pods = await waitFor(async () => (await space.list(PODS)).length === 2 && space.list(PODS));
      expect(pods.map(portOf).sort()).toEqual([first, first + 1]);
      const [pod] = pods;
      const { name } = pod.metadata;
      expect(pod.metadata.annotations[STATUS]).toBe('NotReady');
      expect(bcsVariablesOf(pod)).toEqual([
        { name: `BCS_PORTPOOL_PORT_VIPLIST_TCP_${backend}`, value: `127.0.0.1:${portOf(pod)}` },
      ]);
      await space.run(name);
      expect(await ask('TCP', '127.0.0.1', portOf(pod))).toBe(`127.0.0.1:${backend}`);

      await eventually(async () =>
        expect(await space.get(PORT_BINDINGS, name)).toMatchObject({
          spec: { portBindingList: entriesOf(pod) },
          status: {
            status: 'Ready',
            portPoolBindStatusList: [
              { portPoolName: 'portpool-sample', portPoolNamespace: 'example', status: 'Ready' },
            ],
          },
        }),
      );
      const { stdout } = await cluster.kubectl(['get', 'portpools,portbindings', '-n', 'example']);
      expect(stdout).toMatch(
        new RegExp(
          `portpool-sample +Ready[^]*${name} +Ready +portpool-sample +TCP +127.0.0.1 +${portOf(pod)}`,
        ),
      );
      expect(
        sampleValue(await scrape(allocator.httpAddress), 'bkbcs_ingressctrl_portbinding_total', {
          status: 'Ready',
        }),
      ).toBe(1);

      await cluster.kubectl(['delete', 'deployment', 'game-server', '-n', 'example']);
      await eventually(async () => expect(await space.list(PORT_BINDINGS)).toEqual([]));
      expect(await ask('TCP', '127.0.0.1', portOf(pod))).toBeUndefined();
      await space.remove(PORT_POOLS, 'portpool-sample');
      await expectGone(space, PORT_POOLS, 'portpool-sample');
    });

    test('a rescheduled StatefulSet pod gets its old address back, and kept ports return when their window ends', async () => {
      const space = await cluster.namespaceNamed('stateful');
      await space.createPool('pool', 5);
      const labels = { app: 'game' };
      const { metadata, spec } = serverPod({ labels }, { [KEEP]: '1h' });
      const statefulSet = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'game' } };
      const scale = (replicas: number) =>
        cluster.apply(
          {
            ...statefulSet,
            spec: { replicas, selector: { matchLabels: labels }, template: { metadata, spec } },
          },
          'stateful',
        );
      await scale(1);
      await waitFor(() => space.get(PODS, 'game-0'));
      const before = await space.run('game-0');

      await space.remove(PODS, 'game-0');
      await waitFor(async () => (await space.get(PODS, 'game-0')).metadata.uid !== before.metadata.uid);
      const after = await space.run('game-0', '127.0.0.2');
      expect(after.spec.containers[0].env).toEqual(before.spec.containers[0].env);
      expect(await ask('TCP', '127.0.0.1', portOf(after))).toBe(`127.0.0.2:${backend}`);

      await scale(0);
      await eventually(async () =>
        expect((await space.get(PORT_BINDINGS, 'game-0')).status.status).toBe('Cleaned'),
      );
      await expectUsage('stateful', { kept: 1 });
      await space.remove(PORT_BINDINGS, 'game-0');
      await expectUsage('stateful', { free: 5 });

      await space.createPod(serverPod({ name: 'brief' }, { [KEEP]: '300ms' }));
      await space.run('brief');
      await space.remove(PODS, 'brief');
      await expectUsage('stateful', { free: 5 });
      await expectGone(space, PORT_BINDINGS, 'brief');
    });

    test('a dry run holds nothing, a copy gets its own port, and a pod that a later step refuses gives its port back', async () => {
      const space = await cluster.namespaceNamed('copies');
      const first = await space.createPool('pool', 5);
      expect(portOf(await space.createPod(serverPod({ generateName: 'game-' }), { dryRun: true }))).toBe(
        first,
      );
      await expectUsage('copies', { free: 5 });

      const original = await space.createPod(serverPod({ generateName: 'game-' }));
      const { name, uid, resourceVersion, ...metadata } = original.metadata;
      const copy = await space.createPod({ ...original, metadata });
      expect([original, copy].map(portOf)).toEqual([first, first + 1]);
      expect(bcsVariablesOf(copy)).toEqual([expect.objectContaining({ value: `127.0.0.1:${first + 1}` })]);

      await cluster.apply({
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name: 'copies', labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
      });
      const onHost = aPod({ name: 'host' }, 'pool TCP 80/hostport', {
        containerPorts: [{ containerPort: 80, hostPort: 8080 }],
      });
      await eventually(() =>
        expect(space.createPod(onHost, { dryRun: true })).rejects.toThrow('violates PodSecurity'),
      );
      await expect(space.createPod(onHost)).rejects.toThrow('violates PodSecurity');
      await expectUsage('copies', { free: 3, reserved: 2 });
    });

    test('a second call for one pod takes no second port, and adds nothing twice', async () => {
      const space = await cluster.namespaceNamed('repeats');
      await space.createPool('pool', 2);
      const again = {
        name: 'again.ports.fleetport.io',
        clientConfig: { service: { path: '/mutate-pods' } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'repeats' } },
      };
      await cluster.registerWebhooks(
        { metadata: { name: 'again' }, webhooks: [again] },
        cluster.endpoint.address,
        TOKEN,
      );
      await eventually(() =>
        expect(space.createPod(serverPod({ name: 'probe' }, {}, '?'), { dryRun: true })).rejects.toThrow(
          again.name,
        ),
      );
      const pods = [];
      for (const metadata of [{ name: 'game' }, { generateName: 'game-' }])
        pods.push(await space.createPod(serverPod(metadata, { [GATE]: 'true' })));
      expect(portOf(pods[1])).toBe(portOf(pods[0]) + 1);
      for (const { spec } of pods)
        expect([spec.containers[0].env.length, spec.readinessGates.length]).toEqual([3, 1]);
      await cluster.client.delete(MUTATING_WEBHOOKS, { name: 'again' });
    });

    test('a port that one of two load balancers cannot open is PartialReady, and an event says why', async () => {
      const space = await cluster.namespaceNamed('partial');
      const port = await space.createPool('pool', 1, {
        loadBalancerIDs: ['local:127.0.0.1', 'local:127.0.0.2'],
      });
      await startBackends(1, '127.0.0.2', port);
      await space.createPod(serverPod({ name: 'game' }));
      await space.setStatus('game', { podIP: '127.0.0.1' });
      await expectEvent(space, 'BindPortFailed', 'local:127.0.0.2');
      await eventually(async () =>
        expect((await space.get(PORT_BINDINGS, 'game')).status).toMatchObject({
          status: 'PartialReady',
          portPoolBindStatusList: [
            { poolItemName: 'item1', startPort: port, endPort: 0, status: 'NotReady' },
          ],
        }),
      );
      expect((await space.get(PODS, 'game')).metadata.annotations[STATUS]).toBe('NotReady');
      await space.remove(PODS, 'game');
    });

    test('a refusal quotes the bad entry or names the full pool, holds nothing, and leaves an event', async () => {
      const space = await cluster.namespaceNamed('refusals');
      await space.createPool(
        'pool',
        1,
        {},
        { annotations: { 'fleetport.io/allowed-namespaces': 'friends' } },
      );
      await expect(space.createPod(serverPod({ name: 'a' }, {}, 'pool TCP'))).rejects.toThrow(
        /bad entry "pool TCP".*such as "my-pool TCP 8000"/,
      );
      const greedy = serverPod(
        { generateName: 'b-' },
        {},
        `pool TCP ${backend};pool UDP ${backend};pool UDP ${backend}`,
      );
      await expect(space.createPod(greedy)).rejects.toThrow('Pool "refusals/pool" has no free UDP port');
      await expectUsage('refusals', { free: 1 });
      await expectEvent(space, 'AllocatePortFailed', 'has no free UDP port');

      const visitor = serverPod({ name: 'visitor' }, {}, `pool.refusals ${backend}`);
      await expect((await cluster.namespaceNamed('strangers')).createPod(visitor)).rejects.toThrow(
        'may not be used from namespace "strangers"',
      );
      await (await cluster.namespaceNamed('friends')).createPod(visitor);
    });

    test('a load balancer added while a pod serves reaches its annotation, and its readiness gate opens', async () => {
      const space = await cluster.namespaceNamed('growing');
      const startPort = await space.createPool('pool', 2);
      await space.createPod(serverPod({ name: 'game' }, { [GATE]: 'true' }, `pool TCP_UDP ${backend}`));
      await space.run('game');
      const condition = {
        type: 'networkextension.bkbcs.tencent.com/portbinding-ready',
        status: 'True',
        reason: 'Ready',
      };
      await eventually(async () =>
        expect(await space.get(PODS, 'game')).toMatchObject({
          spec: { readinessGates: [{ conditionType: condition.type }] },
          status: { conditions: [condition] },
        }),
      );

      const loadBalancerIDs = ['local:127.0.0.1', 'local:127.0.0.2'];
      await cluster.apply(
        aPortPool({ name: 'pool' }, { startPort, endPort: startPort + 2, loadBalancerIDs, external: 'eu' }),
        'growing',
      );
      await eventually(async () => {
        const pod = await space.get(PODS, 'game');
        expect(entriesOf(pod)[1]).toMatchObject({
          startPort,
          external: 'eu',
          poolItemLoadBalancers: [{ ips: ['127.0.0.1'] }, { ips: ['127.0.0.2'] }],
        });
        expect(pod.metadata.annotations[STATUS]).toBe('Ready');
        expect(await ask('UDP', '127.0.0.2', startPort)).toBe(`127.0.0.1:${backend}`);
      });
    });

    test('the time to Ready is counted once for a pod, however often it turns Ready', async () => {
      const count = async () =>
        sampleValue(
          await scrape(allocator.httpAddress),
          'bkbcs_ingressctrl_portpool_bind_latency_seconds_count',
        );
      const space = await cluster.namespaceNamed('latency');
      await space.createPool('pool', 1);
      await space.createPod(serverPod({ name: 'game' }));
      const before = await count();
      await space.run('game');
      await space.setStatus('game', { podIP: null, podIPs: null });
      await space.whenPodIs('game', 'NotReady');
      await space.run('game');
      // Its passes do not overlap, so the one that wrote Ready has ended when this shows.
      await space.setStatus('game', { phase: 'Succeeded' });
      await space.whenPodIs('game', 'NotReady');
      expect(await count()).toBe(before + 1);
    });

    test("each port follows its own pod's address, or its node's, until the pod's switch is removed", async () => {
      const space = await cluster.namespaceNamed('moving');
      const first = await space.createPool('pool', 3);
      for (const name of ['a', 'b']) await space.createPod(serverPod({ name }));
      await space.createPod(
        aPod({ name: 'host' }, 'pool TCP 80/hostport', {
          containerPorts: [{ containerPort: 80, hostPort: backend }],
        }),
      );
      await space.run('a', '127.0.0.1');
      await space.run('a', '127.0.0.2');
      await space.run('b', '127.0.0.1');
      expect(entriesOf(await space.run('host', '127.0.0.3', '127.0.0.2'))).toMatchObject([
        { hostPort: true, rsStartPort: 80 },
      ]);
      const hosts = () =>
        Promise.all([0, 1, 2].map(async (i) => (await ask('TCP', '127.0.0.1', first + i))?.split(':')[0]));
      await eventually(async () => expect(await hosts()).toEqual(['127.0.0.2', '127.0.0.1', '127.0.0.2']));

      const annotate = (name: string, annotations: object) =>
        cluster.client.mergePatch(PODS, { namespace: 'moving', name }, { metadata: { annotations } });
      await annotate('a', { [ENABLED]: null });
      await annotate('b', { [ENTRIES]: 'edited' });
      await space.whenPodIs('a', 'NotReady');
      await eventually(async () => expect(await hosts()).toEqual([undefined, '127.0.0.1', '127.0.0.2']));
      await eventually(async () => expect(portOf(await space.get(PODS, 'b'))).toBe(first + 1));
    });

    test('a pool is checked at admission, drains a removed item, and is changed only through Kubernetes', async () => {
      const space = await cluster.namespaceNamed('edits');
      const startPort = await space.createPool('pool', 4);
      const edit = (name: string, ...items: object[]) =>
        cluster.apply(aPortPool({ name }, ...items), 'edits');
      await space.createPod(serverPod({ name: 'game' }));
      await space.run('game');
      await expect(edit('pool', { startPort, endPort: startPort + 3 })).rejects.toThrow(
        'spec.poolItems[0].endPort: It cannot shrink',
      );
      await expect(edit('other', { startPort, endPort: startPort + 1 })).rejects.toThrow(
        'belong to item "item1" of pool "edits/pool"',
      );
      await expect(edit('other', { startPort: 1, endPort: 2, protocol: 'TCP_SSL' })).rejects.toThrow(
        'TCP_SSL is not supported',
      );
      await expect(space.remove(PORT_POOLS, 'pool')).rejects.toThrow(
        'still has bindings, such as "edits/game"',
      );
      expect((await refusalOf(allocator.api.deletePool({ namespace: 'edits', name: 'pool' }))).reason).toBe(
        'WRONG_ORIGIN',
      );
      expect((await refusalOf(allocator.api.release({ namespace: 'edits', name: 'game' }))).reason).toBe(
        'WRONG_ORIGIN',
      );

      const expectItems = (...items: string[]) =>
        eventually(async () =>
          expect(
            (await space.get(PORT_POOLS, 'pool')).status.poolItems.map(
              (item) => `${item.itemName} ${item.status}`,
            ),
          ).toEqual(items),
        );
      await edit('pool', { itemName: 'item2', startPort: startPort + 4, endPort: startPort + 5 });
      await expectItems('item2 Ready', 'item1 Deleting');
      expect(await ask('TCP', '127.0.0.1', startPort)).toBe(`127.0.0.1:${backend}`);
      await space.remove(PODS, 'game');
      await expectItems('item2 Ready');
    });

    test('an item whose driver is not configured leaves an event that says so', async () => {
      const space = await cluster.namespaceNamed('no-driver');
      await space.createPool('pool', 1, { loadBalancerIDs: ['ap-shanghai:lb-a1b2c3d4'] });
      await expectEvent(space, 'ItemNotReady', 'Item item1: Load balancer "ap-shanghai:lb-a1b2c3d4"');
    });

    test('a pod that got past the webhook is counted as without ports until it goes', async () => {
      const space = await cluster.namespaceNamed('late-wish');
      await space.createPool('pool', 1);
      await space.createPod(serverPod({ name: 'game' }, { [ENABLED]: 'false' }));
      await expectGauge('fleetport_pods_without_ports', 0);
      const metadata = { annotations: { [ENABLED]: 'true' } };
      await cluster.client.mergePatch(PODS, { namespace: 'late-wish', name: 'game' }, { metadata });
      await expectGauge('fleetport_pods_without_ports', 1);
      await space.remove(PODS, 'game');
      await expectGauge('fleetport_pods_without_ports', 0);
    });

    test('an annotated node is admitted, with a warning', async () => {
      const node = {
        apiVersion: 'v1',
        kind: 'Node',
        metadata: { name: 'node-1', annotations: { [ENABLED]: 'true' } },
      };
      expect(await cluster.kubectl(['create', '-f', '-'], JSON.stringify(node))).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('Nodes get no ports'),
      });
    });

    test('a container that a later webhook adds gets the variables, or the pod is refused', async () => {
      const space = await cluster.namespaceNamed('sidecars');
      await space.createPool('pool', 2);
      const {
        address,
        args: [, , , cert, , key],
      } = await cluster.webhookEndpoint();
      const addSidecar = async ({ object, name }) => {
        if (name === 'unlucky') await allocator.stop('SIGKILL');
        const containers = [...object.spec.containers, { name: 'sidecar', image: 'sidecar' }];
        return { object: { ...object, spec: { ...object.spec, containers } } };
      };
      await startWebhook(addSidecar, { 'webhook-addr': address, 'webhook-cert': cert, 'webhook-key': key });
      const injector = {
        name: 'sidecars.example.com',
        clientConfig: { service: { path: '/mutate' } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'sidecars' } },
      };
      await cluster.registerWebhooks({ metadata: { name: 'sidecars' }, webhooks: [injector] }, address);
      await eventually(async () => {
        const { containers } = (await space.createPod(serverPod({ name: 'lucky' }), { dryRun: true })).spec;
        expect(containers[1].env).toEqual(containers[0].env);
      });

      const outcome = await space.createPod(serverPod({ name: 'unlucky' })).catch(({ message }) => message);
      allocator = await cluster.start(args);
      expect(outcome).toContain('failed calling webhook "unreviewed-containers');
    });

    test('with a wrong token in the configuration, a pod is refused and does not start without ports', async () => {
      const space = await cluster.namespaceNamed('wrong-token');
      await space.createPool('pool', 1);
      const create = () => space.createPod(serverPod({ name: 'wants' }), { dryRun: true });
      await cluster.registerShippedWebhooks({ token: 'cd'.repeat(24) });
      await eventually(() => expect(create()).rejects.toThrow('begins with the right token'));
      await cluster.registerShippedWebhooks({ token: TOKEN });
      await cluster.webhooksAnswer();
      expect((await create()).status.reason).toBeUndefined();
    });

    test('while it is down only pods that want ports are refused, and it then catches up with what got in', async () => {
      const space = await cluster.namespaceNamed('outage');
      const first = await space.createPool('pool', 3);
      for (const name of ['stays', 'goes']) await space.createPod(serverPod({ name }));
      const { metadata, spec, status } = await space.run('stays');
      await allocator.stop('SIGKILL');

      await space.createPod(serverPod({ name: 'plain', annotations: undefined }));
      await space.createPod(serverPod({ name: 'off' }, { [ENABLED]: 'false' }));
      const { labels, annotations } = metadata;
      const copy = { metadata: { name: 'copy', labels, annotations }, spec, status };
      for (const pod of [serverPod({ name: 'wants' }), copy]) {
        // kubectl, because our own client takes a token out of the message.
        const manifest = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', ...pod });
        const { stderr } = await cluster.kubectl(['-n', 'outage', 'create', '-f', '-'], manifest);
        expect(stderr).toMatch(/failed calling webhook.*Post "https:/);
        expect(stderr).not.toContain(TOKEN);
      }
      await expect(
        cluster.apply(aPortPool({ name: 'upside-down' }, { startPort: 2, endPort: 1 }), 'outage'),
      ).rejects.toThrow('endPort must be above startPort');
      await cluster.apply(
        aPortPool({ name: 'overlapping' }, { startPort: first, endPort: first + 1 }),
        'outage',
      );
      await space.remove(PODS, 'goes');

      allocator = await cluster.start(args);
      expect(portOf(await space.createPod(serverPod({ name: 'wants' })))).toBe(first + 2);
      await expectUsage('outage', { bound: 1, reserved: 1, free: 1 });
      await eventually(async () =>
        expect((await space.get(PORT_POOLS, 'overlapping')).status).toMatchObject({
          status: 'NotReady',
          poolItems: [{ message: expect.stringContaining('belong to item "item1" of pool "outage/pool"') }],
        }),
      );
      await expectEvent(space, 'PoolRefused', 'spec.poolItems[0].startPort');
      await expectGauge('fleetport_port_pools_stalled', 1);
      await space.remove(PORT_POOLS, 'overlapping');
      await expectGauge('fleetport_port_pools_stalled', 0);
      expect(allocator.output.stderr).not.toMatch(/forbidden/);
    });
  },
);
