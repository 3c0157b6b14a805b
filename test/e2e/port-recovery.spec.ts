// Starts on empty, old and shared databases, the way over from BCS, and crashes under load.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { pagesOf } from '#libs/contracts/client';
import { isKubeStatus } from '#libs/kube/client/errors';
import { MUTATING_WEBHOOKS, PODS } from '#libs/kube/resources';
import { PORT_BINDINGS, PORT_POOLS } from '#services/port-allocator/src/kubernetes/bcs';
import { refusalOf } from '#services/port-allocator/src/testing/allocator';
import { type Cluster, startCluster } from '#services/port-allocator/src/testing/cluster';
import {
  API_VERSION,
  aPod,
  BCS_FINALIZER,
  ENTRIES,
  KEEP,
  portOf,
  STATUS,
} from '#services/port-allocator/src/testing/pods';
import { ask, startBackends } from '#test/traffic';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { freePorts } from '#test/ports';
import { POSTGRES_TOOLS, query, startPostgres } from '#test/postgres';
import { fleetport } from '#test/processes';
import { startLink } from '#test/tcp-link';
import { describeWithConformanceData, describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';

const namedPod = (name: string, annotations = {}) => aPod({ name }, 'pool TCP 8000', { annotations });

/** By name, the first port of each binding. */
async function bindingsIn(api, namespace: string) {
  const ports: Record<string, number> = {};
  for await (const { bindings } of pagesOf((paging) => api.listBindings({ namespace, ...paging }))) {
    for (const binding of bindings) ports[binding.name] = binding.ports[0].startPort;
  }
  return ports;
}

/** In a cluster of its own, as our webhooks must not be registered yet. */
async function moveOverFromBcs(crds?: string[]) {
  const cluster = await startCluster({ crds });
  const space = await cluster.namespaceNamed('bcs');
  const backend = await startBackends();
  const first = await space.createPool('pool', 3, {}, { finalizers: [BCS_FINALIZER] });
  const entriesAt = (startPort: number) => [
    {
      poolName: 'pool',
      poolNamespace: 'bcs',
      poolItemName: 'item1',
      protocol: 'TCP',
      startPort,
      endPort: 0,
      rsStartPort: backend,
    },
  ];
  const serverPod = (name: string, annotations = {}) =>
    aPod({ name }, `pool ${backend}`, { annotations, containerPorts: [{ containerPort: backend }] });
  const addPortBinding = async (name: string, port: number, status: string, annotations = {}) => {
    const metadata = { namespace: 'bcs', name, annotations, finalizers: [BCS_FINALIZER] };
    await cluster.apply({
      apiVersion: API_VERSION,
      kind: 'PortBinding',
      metadata,
      spec: { portBindingList: entriesAt(port) },
    });
    await cluster.client.mergePatch(
      PORT_BINDINGS,
      metadata,
      { status: { status, updateTime: new Date().toISOString() } },
      { subresource: 'status' },
    );
  };
  await space.createPod(
    serverPod('live', { [ENTRIES]: JSON.stringify(entriesAt(first)), [STATUS]: 'Ready' }),
  );
  await space.run('live');
  await addPortBinding('live', first, 'Ready');
  await addPortBinding('away', first + 1, 'Cleaned', { [KEEP]: '1h' });
  const hook = {
    name: 'portpool.bcs.example',
    clientConfig: { service: { path: '/portpool/v1/mutate' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
  };
  await cluster.registerWebhooks(
    { metadata: { name: 'bcs-ingress-controller' }, webhooks: [hook] },
    `127.0.0.1:${await freePorts()}`,
  );
  const everything = () =>
    Promise.all([PODS, PORT_POOLS, PORT_BINDINGS].map((resource) => space.list(resource)));
  const untouched = await everything();

  const rehearsal = await cluster.launch(['--adopt-dry-run']);
  const plan = await fleetport(['get', 'adoption', '--allocator', rehearsal.grpcAddress]);
  expect(plan.stdout).toMatch(
    new RegExp(
      `Pod +bcs +live +Adopted +TCP ${first} of bcs/pool\nPortBinding +bcs +away +Kept .*\nPortPool +bcs +pool +Adopted`,
    ),
  );
  expect(plan.stderr).toContain("BCS's pod webhook is still active");
  expect((await rehearsal.api.listPools({})).pools).toEqual([]);
  await rehearsal.stop();

  const allocator = await cluster.launch(['--reservation-ttl', '2s']);
  await eventually(async () => expect(await allocator.readiness()).toContain('"bcs-ingress-controller"'));
  const refusal = await refusalOf(
    allocator.api.allocate({ namespace: 'bcs', name: 'early', ports: [{ pool: 'pool', targetPort: 1 }] }),
  );
  expect(refusal.reason).toBe('CLUSTER_NOT_COMPARED');
  expect(await everything()).toEqual(untouched);

  await cluster.client.delete(MUTATING_WEBHOOKS, { name: 'bcs-ingress-controller' });
  await cluster.registerShippedWebhooks();
  await allocator.whenReady();
  await cluster.webhooksAnswer();
  await eventually(async () => expect(await ask('TCP', '127.0.0.1', first)).toBe(`127.0.0.1:${backend}`));
  expect(portOf(await space.createPod(serverPod('new')))).toBe(first + 2);
  expect(portOf(await space.createPod(serverPod('away')))).toBe(first + 1);
  await space.run('away');
  await eventually(async () =>
    expect((await space.list(PORT_BINDINGS)).map(({ status }) => status?.status)).toEqual([
      'Ready',
      'Ready',
      'NotReady',
    ]),
  );
  await eventually(async () => expect((await space.get(PORT_POOLS, 'pool')).status.status).toBe('Ready'));

  for (const name of ['live', 'new', 'away']) await space.remove(PODS, name);
  await eventually(async () => expect(await space.list(PORT_BINDINGS)).toEqual([]));
  await space.remove(PORT_POOLS, 'pool');
  await eventually(async () => expect(await space.list(PORT_POOLS)).toEqual([]));
  await allocator.stop();
  await cluster.stop();
}

describeWithConformanceData("BCS's own CRDs", (folder) => {
  describeWithTools(CONTROL_PLANE_TOOLS, 'on a real API server', () => {
    test('serve for the way over, and for all that follows', async () => {
      const crds = ['portpools', 'portbindings'].map((name) =>
        path.join(folder, `data/bcs/${name}.crd.yaml`),
      );
      await moveOverFromBcs(crds);
    });
  });
});

describeWithTools(CONTROL_PLANE_TOOLS, 'the way over from BCS', () => {
  test('has a dry run, waits for its webhook to go, and moves no port', () => moveOverFromBcs());
});

describeWithTools([...CONTROL_PLANE_TOOLS, ...POSTGRES_TOOLS], 'recovery', () => {
  let cluster: Cluster;
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    [cluster, postgres] = await Promise.all([startCluster(), startPostgres()]);
    await cluster.registerShippedWebhooks();
    // The API server takes a moment to use new webhooks, and only an answer shows that it does.
    const allocator = await cluster.start();
    await cluster.webhooksAnswer();
    await allocator.stop();
  });

  test('an old database and an empty one give out no port that a live pod has, and leave the pods as they are', async () => {
    const [current, backup] = [scratchFolder(), scratchFolder()];
    let allocator = await cluster.start(['--data-dir', current]);
    const space = await cluster.namespaceNamed('restored');
    const first = await space.createPool('pool', 2);
    await space.createPod(namedPod('early'));
    await space.run('early');
    await allocator.stop();
    fs.cpSync(current, backup, { recursive: true });

    allocator = await cluster.start(['--data-dir', current]);
    await space.remove(PODS, 'early');
    for (const name of ['a', 'b']) await eventually(() => space.createPod(namedPod(name)));
    for (const name of ['a', 'b']) await space.run(name);
    await eventually(async () =>
      expect((await space.list(PORT_BINDINGS)).map(({ status }) => status?.status)).toEqual([
        'Ready',
        'Ready',
      ]),
    );
    const pods = await space.list(PODS);

    for (const folder of [backup, scratchFolder()]) {
      await allocator.stop('SIGKILL');
      allocator = await cluster.launch(['--data-dir', folder]);
      // At once, without waiting for it to be ready.
      await expect(space.createPod(namedPod('late'))).rejects.toThrow(
        /has no free TCP port|No ports are given out yet/,
      );
      await allocator.whenReady();
      expect(await bindingsIn(allocator.api, 'restored')).toEqual({ a: first + 1, b: first });
      await expect(space.createPod(namedPod('late'))).rejects.toThrow('has no free TCP port');
      expect(await space.list(PODS)).toEqual(pods);
    }
    for (const name of ['a', 'b']) await space.remove(PODS, name);
    await allocator.stop();
  });

  test('while the API server is out of reach it admits pods and frees no reservation, as the pod may exist', async () => {
    const { link, kubeconfig } = await cluster.linkedKubeconfig();
    const allocator = await cluster.start(['--kubeconfig', kubeconfig, '--reservation-ttl', '100ms']);
    const space = await cluster.namespaceNamed('cut-off');
    const first = await space.createPool('pool', 1);
    await eventually(() => space.createPod(namedPod('probe'), { dryRun: true }));
    link.cut();
    const game = await space.createPod(namedPod('game'));
    await allocator.until(
      () => allocator.output.stderr.includes('cannot end reservations yet'),
      'the reservation fell due',
    );
    await expect(space.createPod(namedPod('rival'))).rejects.toThrow('has no free TCP port');
    // Its reservation is still open, and a copy carries its label.
    const { labels, annotations } = game.metadata;
    await expect(
      space.createPod({ ...game, metadata: { generateName: 'copy-', labels, annotations } }),
    ).rejects.toThrow('has no free TCP port');
    link.restore();
    await eventually(async () => expect(await bindingsIn(allocator.api, 'cut-off')).toEqual({ game: first }));
    await space.remove(PODS, 'game');
    await allocator.stop();
  });

  test('on PostgreSQL a replica that does not lead admits pods, and a database of another cluster is refused', async () => {
    const url = await postgres.createDatabase();
    const leader = await cluster.start(['--database-url', url, ...(await cluster.webhookEndpoint()).args]);
    const follower = await cluster.start(['--database-url', url]);
    const space = await cluster.namespaceNamed('replicas');
    const first = await space.createPool('pool', 2);
    await eventually(() => space.createPod(namedPod('a')));
    await space.run('a');
    await leader.stop();
    await space.createPod(namedPod('b'));
    await space.run('b');
    expect(await bindingsIn(follower.api, 'replicas')).toEqual({ a: first, b: first + 1 });
    for (const name of ['a', 'b']) await space.remove(PODS, name);
    await follower.stop();

    await query(url, "UPDATE ports_cluster SET cluster_id = 'another'");
    const outcome = await cluster.launch(['--database-url', url]).then(
      // A busy API server answers too late to stop the start, which then never becomes ready.
      (late) =>
        waitFor(async () => (await late.readiness()).match(/.*another cluster/)?.[0]).finally(() =>
          late.stop(),
        ),
      (error) => error.message,
    );
    expect(outcome).toContain('The database belongs to another cluster');
  });

  test('with the database hung it answers before the API server gives up, and loses no port', async () => {
    const setTimeoutSeconds = (timeoutSeconds: number) =>
      cluster.client.strategicMergePatch(
        MUTATING_WEBHOOKS,
        { name: 'fleetport-port-allocator' },
        { webhooks: [{ name: 'pods.ports.fleetport.io', timeoutSeconds }] },
      );
    await setTimeoutSeconds(3);
    const link = await startLink(postgres.port);
    const url = Object.assign(new URL(await postgres.createDatabase()), { port: link.port });
    const allocator = await cluster.start(['--database-url', url.href]);
    const space = await cluster.namespaceNamed('hung');
    const first = await space.createPool('pool', 1);
    await eventually(() => space.createPod(namedPod('game'), { dryRun: true }));

    link.silence();
    await expect(space.createPod(namedPod('game'))).rejects.toThrow('No decision was reached in 2.4 s');
    link.restore();
    await setTimeoutSeconds(10);
    expect(portOf(await waitFor(() => space.createPod(namedPod('game'))))).toBe(first);
    await space.remove(PODS, 'game');
    await allocator.stop();
  });

  test('500 pods come and go while it is killed and the API server restarts, with no port shared or leaked', async () => {
    const [total, workers, livePerWorker, slots] = [500, 10, 5, 80];
    const args = ['--data-dir', scratchFolder(), '--reservation-ttl', '3s'];
    let allocator = await cluster.start(args);
    const space = await cluster.namespaceNamed('churn');
    await space.createPool('pool', slots);
    /** Pods that exist for certain: their creation was answered, and their deletion has not begun. */
    const nameByPort = new Map<number, string>();
    const shared: string[] = [];
    let begun = 0;

    const create = (name: string) =>
      waitFor(
        () =>
          space
            .createPod(namedPod(name))
            .catch((error) => (isKubeStatus(error, 409) ? space.get(PODS, name) : undefined)),
        `${name} to be made`,
      );
    const work = async () => {
      const mine: { name: string; port: number }[] = [];
      while (begun < total) {
        const name = `pod-${begun++}`;
        const port = portOf(await create(name));
        if (nameByPort.has(port)) shared.push(`${port}: ${nameByPort.get(port)} and ${name}`);
        nameByPort.set(port, name);
        if (mine.push({ name, port }) <= livePerWorker) continue;
        const oldest = mine.shift();
        nameByPort.delete(oldest.port);
        await eventually(() => space.remove(PODS, oldest.name));
      }
    };
    const killAllocator = async () => {
      await allocator.stop('SIGKILL');
      allocator = await cluster.launch(args);
    };
    const disturb = async () => {
      for (const [after, fault] of [
        [100, killAllocator],
        [220, () => cluster.restart()],
        [380, killAllocator],
      ] as const) {
        await waitFor(() => begun >= after, `${after} pods`);
        await fault();
      }
    };
    await Promise.all([disturb(), ...Array.from({ length: workers }, work)]);

    expect(shared).toEqual([]);
    const expected = Object.fromEntries(
      (await space.list(PODS)).map((pod) => [pod.metadata.name, portOf(pod)]),
    );
    expect(new Set(Object.values(expected)).size).toBe(nameByPort.size);
    await eventually(async () => expect(await bindingsIn(allocator.api, 'churn')).toEqual(expected));
    await Promise.all(Object.keys(expected).map((name) => space.remove(PODS, name)));
    await eventually(async () => {
      const { items } = await allocator.api.getPool({ namespace: 'churn', name: 'pool' });
      expect([items[0].status.usage[0].free, await space.list(PORT_BINDINGS)]).toEqual([slots, []]);
    });
    await allocator.stop();
  }, 300_000);
});
