import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { inParallel } from '#libs/async';
import { LEASES, SECRETS } from '#libs/kube/resources';
import { BINDINGS, POLICIES } from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { claimIn, claimMetadataOf } from '#services/policy-detector/src/core/model/claim';
import {
  definitionOf,
  deployment,
  manifestsOf,
  policy,
  secret,
} from '#services/policy-detector/src/testing/objects';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { DEPLOYMENTS, type Detector, namespaceOf, type PolicyPlane, startPolicyPlane } from '#test/karmada';
import { scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';
import { startWriteGate } from '#test/write-gate';

describeWithTools(CONTROL_PLANE_TOOLS, 'policy-detector as the only detector of an API server', () => {
  let plane: PolicyPlane;
  let detector: Detector;
  beforeAll(async () => {
    plane = await startPolicyPlane('standalone');
    detector = await plane.startDetector();
  });
  afterAll(() => detector?.stop());

  /** Each test has a namespace, with the policy `p`. */
  async function scene(namespace: string, more = {}) {
    await plane.apply(namespaceOf(namespace));
    return {
      p: (clusters, other = {}) => policy('p', clusters, { namespace, ...more, ...other }),
      app: (name, options = {}) => deployment(name, { namespace, ...options }),
      shows: (wanted) => eventually(async () => expect(await plane.placements(namespace)).toEqual(wanted)),
      held: (count) =>
        waitFor(
          async () => (await detector.api.getPolicy({ namespace, name: 'p' })).resources.held === count,
        ),
      ref: { namespace, name: 'p' },
      web: { namespace, name: 'web-deployment' },
    };
  }

  const startAgain = async () => void (detector = await plane.startDetector());

  async function restart(meanwhile = async () => {}) {
    await detector.stop('SIGKILL');
    await meanwhile();
    await startAgain();
    const resources = (await detector.api.listResources({ pageSize: 1000 })).resources.length;
    await waitFor(
      async () =>
        (await detector.metric('fleetport_reconciles_total', { loop: 'templates', result: 'ok' })) >=
        resources,
    );
  }

  const writesSoFar = async () =>
    (await scrape(detector.httpAddress)).match(
      /^fleetport_kube_requests_total\{.*(POST|PUT|PATCH|DELETE).*/gm,
    ) ?? [];

  it('holds across SIGKILL and an empty database with no write, across a lost key, and releases without touching templates', async () => {
    const { p, app, shows, held, web } = await scene('hold', {
      strategy: 'incremental',
      propagateDeps: true,
    });
    await plane.apply([
      p(['m1']),
      app('web', { secret: 'key' }),
      app('api'),
      secret('key', { namespace: 'hold' }),
    ]);
    await shows({ web: 'p: m1', api: 'p: m1' });
    await plane.reportStatus('hold', web.name, 'Healthy');
    await shows({ web: 'p: m1', api: 'p: m1', key: '-: ' });
    await plane.apply([
      p(['m2']),
      policy('lazy', ['m1'], {
        namespace: 'hold',
        activationPreference: 'Lazy',
        selectors: [{ apiVersion: 'v1', kind: 'Secret' }],
      }),
    ]);
    await held(2);
    await waitFor(
      async () => (await detector.api.getPolicy({ namespace: 'hold', name: 'lazy' })).resources.waiting === 1,
    );

    await restart();
    expect(await scrape(detector.httpAddress)).toMatch(/^fleetport_kube_requests_total\{.*GET/m);
    expect(await writesSoFar()).toEqual([]);
    const stamp = async () =>
      (await plane.client.get(BINDINGS, web)).metadata.annotations['fleetport.io/template-hash'];
    const before = await stamp();
    await restart(
      async () =>
        void (await plane.client.delete(SECRETS, {
          namespace: 'karmada-system',
          name: 'fleetport-template-hash-key',
        })),
    );
    await waitFor(async () => (await stamp()) !== before);
    await shows({ web: 'p: m1', api: 'p: m1', key: '-: ' });

    const template = await plane.client.get(DEPLOYMENTS, { namespace: 'hold', name: 'web' });
    await detector.api.reconcile({ namespace: 'hold', names: ['web'] });
    expect((await plane.placements('hold')).web).toBe('p: m2');
    expect(await plane.client.get(DEPLOYMENTS, template.metadata)).toEqual(template);
    await plane.scale('hold', 'api', 3);
    await shows({ web: 'p: m2', api: 'p: m2', key: '-: ' });
  });

  it("keeps others' labels and fields, and ignores a status", async () => {
    const { p, app, shows, web } = await scene('foreign');
    await plane.apply([p(['m1']), app('web'), app('marker')]);
    await shows({ web: 'p: m1', marker: 'p: m1' });
    const foreign = {
      metadata: { labels: { team: 'a' } },
      spec: { clusters: [{ name: 'm1' }], rescheduleTriggeredAt: 'then' },
    };
    const { metadata } = await plane.client.mergePatch(BINDINGS, web, foreign);
    await plane.client.mergePatch(
      DEPLOYMENTS,
      { namespace: 'foreign', name: 'web' },
      { status: { replicas: 1 } },
      { subresource: 'status' },
    );
    await plane.scale('foreign', 'marker', 2);
    await waitFor(async () => (await plane.bindingOf('foreign', 'marker-deployment')).spec['replicas'] === 2);
    expect((await plane.client.get(BINDINGS, web)).metadata.resourceVersion).toBe(metadata.resourceVersion);
    await plane.scale('foreign', 'web', 2);
    await eventually(async () =>
      expect(await plane.client.get(BINDINGS, web)).toMatchObject({
        ...foreign,
        spec: { ...foreign.spec, replicas: 2 },
      }),
    );
  });

  it("keeps a binding's managed fields", async () => {
    const { p, app, shows, web } = await scene('managed');
    await plane.apply([p(['m1']), app('web')]);
    await shows({ web: 'p: m1' });
    await plane.client.mergePatch(
      BINDINGS,
      web,
      { spec: { clusters: [{ name: 'm1' }] } },
      { fieldManager: 'karmada-scheduler' },
    );
    await plane.apply(p(['m2']));
    await shows({ web: 'p: m2' });
    const { managedFields } = (await plane.client.get(BINDINGS, web)).metadata;
    expect(managedFields.map(({ manager }) => manager).sort()).toEqual([
      'fleetport-policy-detector',
      'karmada-scheduler',
    ]);
  });

  it("reads a custom workload's replicas from its scale subresource, and blocks it while that is missing", async () => {
    const { p } = await scene('scaled');
    const type = { apiVersion: 'example.com/v1', kind: 'Game' };
    const definition = (more = {}) => definitionOf({ ...type, plural: 'games' }, more);
    const { template } = deployment('any', { secret: 'key' }).spec;
    const placement = {
      clusterAffinity: { clusterNames: ['m1'] },
      replicaScheduling: { replicaSchedulingType: 'Divided' },
    };
    await plane.apply([
      definition(),
      { ...type, metadata: { namespace: 'scaled', name: 'chess' }, spec: { size: 6, template } },
      secret('key', { namespace: 'scaled' }),
      p([], { selectors: [type], placement, propagateDeps: true }),
    ]);
    await eventually(async () =>
      expect(
        await detector.api.explain({ resource: { kind: 'game', namespace: 'scaled', name: 'chess' } }),
      ).toMatchObject({
        state: 'RESOURCE_STATE_BLOCKED',
        reason: expect.stringContaining('divides replicas, and those of this Game cannot be read'),
      }),
    );
    expect(await plane.placements('scaled')).toEqual({});

    await plane.apply(
      definition({
        subresources: { scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } },
      }),
    );
    await waitFor(async () => (await plane.bindingOf('scaled', 'chess-game')).spec['replicas'] === 6);
    await plane.reportStatus('scaled', 'chess-game', 'Healthy');
    await eventually(async () =>
      expect(await plane.placements('scaled')).toEqual({ chess: 'p: m1', key: '-: ' }),
    );
  });

  it('blocks a resource whose binding can have no valid name, and binds the others', async () => {
    const { p, shows } = await scene('names');
    const type = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' };
    const roles = ['team::reader', 'team_Writer', 'team:plain'].map((name) => ({
      ...type,
      metadata: { namespace: 'names', name },
    }));
    await plane.apply([...roles, p(['m1'], { selectors: [type] })]);
    await shows({ 'team:plain': 'p: m1' });
    for (const name of ['team::reader', 'team_Writer']) {
      await eventually(async () =>
        expect(
          await detector.api.explain({ resource: { kind: 'role', namespace: 'names', name } }),
        ).toMatchObject({
          state: 'RESOURCE_STATE_BLOCKED',
          reason: expect.stringContaining('which Kubernetes refuses'),
        }),
      );
    }
  });

  it('ends on the latest of a policy and a template that are edited close together', async () => {
    const { p, app, web } = await scene('race');
    await plane.apply([p(['m0']), app('web')]);
    for (let n = 1; n <= 10; n++)
      await Promise.all([plane.apply(p([`m${n}`])), plane.scale('race', 'web', n)]);
    const latest = { replicas: 10, placement: { clusterAffinity: { clusterNames: ['m10'] } } };
    await eventually(async () => expect((await plane.client.get(BINDINGS, web)).spec).toMatchObject(latest));
  });

  it('clears up after a policy that was deleted while it was down', async () => {
    const { p, app, shows, ref } = await scene('gone');
    await plane.apply([p(['m1']), app('web')]);
    await shows({ web: 'p: m1' });
    await restart(async () => void (await plane.client.delete(POLICIES, ref)));
    await waitFor(async () => !(await plane.client.get(POLICIES, ref)));
    expect(await plane.placements('gone')).toEqual({ web: '-: m1' });
  });

  describe.each([
    ['template', DEPLOYMENTS, 'web'],
    ['binding', BINDINGS, 'web-deployment'],
  ])("a deleted policy's clean-up of a %s", (what, resource, name) => {
    async function bound(namespace: string) {
      const stage = await scene(namespace);
      await plane.apply([stage.p(['m1']), stage.app('web')]);
      await stage.shows({ web: 'p: m1' });
      const gate = await startWriteGate(plane, namespace);
      const tries = () => gate.seen.filter((write) => write.resource.resource === resource.plural).length;
      const isGone = async () => !(await plane.client.get(POLICIES, stage.ref));
      return { ...stage, gate, tries, isGone };
    }

    it('does not erase a claim that was written meanwhile', async () => {
      const namespace = `late-${what}`;
      const { gate, tries, isGone, shows, ref, web } = await bound(namespace);
      const open = gate.hold(resource.plural);
      await plane.client.delete(POLICIES, ref);
      await waitFor(() => tries() > 0);

      // As a rollout on another replica would, while the clean-up's write is under way.
      await plane.apply(policy('next', ['m2'], { namespace }));
      const { permanentId } = await waitFor(() => detector.api.getPolicy({ namespace, name: 'next' }));
      const patch = { metadata: claimMetadataOf({ namespace, name: 'next', permanentId }) };
      await plane.client.mergePatch(DEPLOYMENTS, { namespace, name: 'web' }, patch);
      await plane.client.mergePatch(BINDINGS, web, patch);
      open();
      await waitFor(isGone);
      await shows({ web: 'next: m2' });
      // A later pass would put the claim back, so the end state alone does not tell.
      const holderOf = (object) => claimIn(object.metadata)?.name;
      const erasures = gate.seen.filter(
        ({ oldObject, object }) => holderOf(oldObject) === 'next' && holderOf(object) !== 'next',
      );
      expect(erasures).toEqual([]);
    });

    it('outlasts conflicts, and only then lets the policy go', async () => {
      const namespace = `conflict-${what}`;
      const { gate, tries, isGone, ref } = await bound(namespace);
      gate.admit = (write) => write.resource.resource !== resource.plural;
      await plane.client.delete(POLICIES, ref);
      await waitFor(() => tries() >= 4);
      expect(await isGone()).toBe(false);
      gate.admit = () => true;
      await waitFor(isGone);
      expect(claimIn((await plane.client.get(resource, { namespace, name })).metadata as never)).toBeNull();
    });
  });

  it.each([
    ['found at a start', 'backlog-start', (create) => detector.stop('SIGKILL').then(create).then(startAgain)],
    ['made by a new policy', 'backlog-policy', (create) => create()],
  ])('serves what a user deploys before a backlog %s', async (_how, namespace, makeBacklog) => {
    const { p, app } = await scene(namespace);
    const names = Array.from({ length: 200 }, (_, i) => `app-${i}`);
    const isSeen = (name) =>
      waitFor(() => detector.api.explain({ resource: { kind: 'deploy', namespace, name } }));
    await inParallel(names, 16, async (name) => void (await plane.client.create(DEPLOYMENTS, app(name))));
    await isSeen(names.at(-1));
    const gate = await startWriteGate(plane, namespace);
    const open = gate.hold(DEPLOYMENTS.plural);
    await makeBacklog(() => plane.apply(p(['m1'])));
    await waitFor(() => gate.seen.length > 0);

    await plane.apply(app('live'));
    await isSeen('live');
    open();
    await waitFor(async () => Object.keys(await plane.placements(namespace)).length > names.length);
    // Only the writes that were under way, or that start along with it, come first.
    expect(gate.seen.findIndex(({ name }) => name === 'live')).toBeLessThan(names.length * 0.75);
  });

  it('makes a new binding for a template that is recreated, once the old one is collected', async () => {
    const { p, app, shows, web } = await scene('again');
    const [, first] = await plane.apply([p(['m1']), app('web')]);
    await shows({ web: 'p: m1' });
    await plane.client.delete(DEPLOYMENTS, first.metadata);
    const [second] = await plane.apply(app('web'));
    await waitFor(
      async () =>
        (await detector.api.explain({ resource: { kind: 'deploy', namespace: 'again', name: 'web' } }))
          .state === 'RESOURCE_STATE_BLOCKED',
    );
    const ownerUid = async () => (await plane.client.get(BINDINGS, web)).metadata.ownerReferences[0].uid;
    expect(await ownerUid()).toBe(first.metadata.uid);
    await plane.client.delete(BINDINGS, web);
    await plane.client.mergePatch(BINDINGS, web, { metadata: { finalizers: null } });
    await waitFor(async () => (await ownerUid()) === second.metadata.uid);
  });

  it('discovers a new kind, and reports a second resource with the same binding name', async () => {
    const { p, app, shows } = await scene('custom');
    const type = { apiVersion: 'example.com/v1', kind: 'Deployment' };
    await plane.apply([p(['m1'], { selectors: [type, { ...type, apiVersion: 'apps/v1' }] }), app('web')]);
    await shows({ web: 'p: m1' });
    const versions = [
      { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
    ];
    await plane.apply([
      {
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: 'deployments.example.com' },
        spec: {
          group: 'example.com',
          scope: 'Namespaced',
          names: { kind: 'Deployment', plural: 'deployments' },
          versions,
        },
      },
      ...['web', 'other'].map((name) => ({ ...type, metadata: { namespace: 'custom', name } })),
    ]);
    await shows({ web: 'p: m1', other: 'p: m1' });
    expect((await plane.bindingOf('custom', 'web-deployment')).spec['resource'].apiVersion).toBe('apps/v1');
    const events = await plane.resourceOf('v1', 'Event');
    await eventually(async () =>
      expect(await plane.client.list(events, { namespace: 'custom' })).toMatchObject([
        { reason: 'BindingNameTaken' },
      ]),
    );
  });

  it('reports a malformed policy, which keeps what it has and disturbs no other', async () => {
    const { p, app, shows, web } = await scene('broken');
    await plane.apply([p(['m1']), app('web')]);
    await shows({ web: 'p: m1' });
    const labelSelector = { matchExpressions: [{ key: 'a', operator: 'Near' }] };
    await plane.apply([
      p(['m2'], { selectors: [{ apiVersion: 'apps/v1', kind: 'Deployment', labelSelector }] }),
      policy('q', ['m3'], { namespace: 'broken' }),
    ]);
    await waitFor(
      async () =>
        (await detector.metric('fleetport_policy_malformed', { policy_namespace: 'broken', policy: 'p' })) ===
        1,
    );
    expect((await detector.api.getPolicy({ namespace: 'broken', name: 'p' })).problem).toContain(
      'spec.resourceSelectors[0].labelSelector.matchExpressions[0].operator',
    );
    await plane.apply(app('api'));
    await plane.scale('broken', 'web', 2);
    await waitFor(async () => (await plane.client.get(BINDINGS, web)).spec['replicas'] === 2);
    await shows({ web: 'p: m1', api: 'q: m3' });
  });

  it('previews and writes through, and writes nothing if the API server refuses one object', async () => {
    const p = (clusters) => policy('p', clusters, { namespace: 'through' });
    const objects = [deployment('web', { namespace: 'through' }), p(['m1']), namespaceOf('through')];
    const wrong = deployment('bad', { namespace: 'default', pod: { restartPolicy: 'Never' } });
    await expect(detector.apply([...objects, wrong])).rejects.toThrow(/manifests:1: .*restartPolicy/);
    expect(
      await plane.client.get(await plane.resourceOf('v1', 'Namespace'), { name: 'through' }),
    ).toBeUndefined();
    expect((await detector.apply(objects)).summary).toMatchObject([
      { description: '1 Deployment lands on m1' },
    ]);
    await eventually(async () => expect(await plane.placements('through')).toEqual({ web: 'p: m1' }));
    expect((await detector.apply(objects)).objects.map(({ action }) => action)).toEqual(
      objects.map(() => 'ACTION_UNCHANGED'),
    );
    expect((await detector.apply([p(['m2'])], true)).summary).toMatchObject([
      { description: '1 Deployment gains m2 and loses m1' },
    ]);
    expect((await detector.api.getPolicy({ namespace: 'through', name: 'p' })).clusterNames).toEqual(['m1']);
    await detector.api.delete({ manifests: manifestsOf(p([])) });
    await eventually(async () => expect(await plane.placements('through')).toEqual({ web: '-: m1' }));
  });

  it("goes on while bindings' status is healthy, halts at an unhealthy batch, and undoes", async () => {
    const { p, app, shows, held } = await scene('halt', { strategy: 'incremental' });
    await plane.apply([p(['m0']), app('a')]);
    await shows({ a: 'p: m0' });
    await plane.apply([p(['m1']), app('b'), app('c')]);
    await shows({ a: 'p: m0', b: 'p: m1', c: 'p: m1' });
    await held(1);
    await plane.reportStatus('halt', 'a-deployment', 'Healthy');
    await detector.api.startRollout({
      manifests: manifestsOf(p(['m2'])),
      options: { batchSize: 1, unhealthyGrace: {} },
    });
    await shows({ a: 'p: m2', b: 'p: m1', c: 'p: m1' });
    await eventually(async () =>
      expect((await detector.api.getRollout({ namespace: 'halt', name: 'p' })).message).toContain(
        'scheduler has not placed it',
      ),
    );
    // The scheduler answers every write of a binding, also the one that lets its old copy go.
    await eventually(async () => {
      await plane.reportStatus('halt', 'a-deployment', 'Healthy');
      expect(await plane.placements('halt')).toEqual({ a: 'p: m2', b: 'p: m2', c: 'p: m1' });
    });
    await plane.reportStatus('halt', 'b-deployment', 'Unhealthy');
    await detector.untilRollout('p', 'HALTED', 'halt');
    expect(await detector.cli(['rollout', 'status', 'p', '-n', 'halt'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('halt/b: it is Unhealthy on m2'),
    });
    const undoing = detector.cli(['rollout', 'undo', '--watch']);
    await shows({ a: 'p: m0', b: 'p: m1', c: 'p: m1' });
    for (const name of ['a', 'b']) await plane.reportStatus('halt', `${name}-deployment`, 'Healthy');
    expect((await undoing).code).toBe(0);
    expect(await plane.placements('halt')).toEqual({ a: 'p: m0', b: 'p: m1', c: 'p: m1' });
  });

  it('moves each of 2,000 Deployments once though killed midway', async () => {
    const { p, app } = await scene('fleet');
    const names = Array.from({ length: 2000 }, (_, i) => `app-${i}`);
    await inParallel(names, 16, async (name) => void (await plane.client.create(DEPLOYMENTS, app(name))));
    const current = async () =>
      (await detector.api.getPolicy({ namespace: 'fleet', name: 'p' })).resources.current;
    await plane.apply(p(['m1']));
    await waitFor(async () => (await current()) === 2000, 'all to be bound', 600_000);

    await detector.api.startRollout({
      manifests: manifestsOf(p(['m2'])),
      options: { skipHealthCheck: true },
    });
    await waitFor(async () => (await detector.api.getRollout({ namespace: 'fleet', name: 'p' })).moved > 500);
    await detector.stop('SIGKILL');
    expect(new Set(Object.values(await plane.placements('fleet')))).toEqual(new Set(['p: m1', 'p: m2']));
    detector = await plane.startDetector();
    await detector.untilRollout('p', 'SUCCEEDED', 'fleet');
    expect(Object.values(await plane.placements('fleet'))).toEqual(Array(2000).fill('p: m2'));
    // A binding's generation counts the changes of its spec.
    expect(
      new Set(
        (await plane.client.list(BINDINGS, { namespace: 'fleet' })).map(
          ({ metadata }) => metadata.generation,
        ),
      ),
    ).toEqual(new Set([2]));
  }, 1_200_000);

  it('refuses a malformed policy in its webhook, and gives a sound one its ID and finalizer', async () => {
    await detector.stop();
    detector = await plane.startDetector('--webhook-url', `https://localhost:${await freePorts()}`);
    const create = (more = {}) =>
      plane.client.create(POLICIES, policy('p', ['m1'], { namespace: 'default', ...more }), { dryRun: true });
    await eventually(async () =>
      expect((await create()).metadata).toMatchObject({
        labels: { 'propagationpolicy.karmada.io/permanent-id': expect.any(String) },
        finalizers: ['karmada.io/propagation-policy-controller'],
      }),
    );
    await expect(create({ preemption: 'Always' })).rejects.toThrow('is required when preemption is Always');
  });

  it("refuses to start beside Karmada's detector, and stops being ready when one appears", async () => {
    const spec = {
      holderIdentity: 'karmada',
      leaseDurationSeconds: 600,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    await plane.client.create(LEASES, {
      metadata: { namespace: 'karmada-system', name: 'karmada-controller-manager' },
      spec,
    } as never);
    await expect(
      serve('policy-detector', ['--kubeconfig', plane.detectorKubeconfig, '--mode', 'standalone']),
    ).rejects.toThrow('Use --mode companion');
    await eventually(async () =>
      expect(await scrape(detector.httpAddress, '/readyz')).toContain("Karmada's own detector is running"),
    );
  });
});
