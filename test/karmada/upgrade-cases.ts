import { gzipSync } from 'node:zlib';
import { expect, it } from '@jest/globals';
import { CONFIG_MAPS, MUTATING_WEBHOOKS } from '#libs/kube/resources';
import { readStoredPolicy } from '#services/policy-detector/src/backends/kubernetes/stored/policy-object';
import { CLUSTER_POLICIES } from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { claimPatch } from '#services/policy-detector/src/backends/kubernetes/stored/template-object';
import { fingerprintOf } from '#services/policy-detector/src/core/model/fields';
import { claimOf, manifestOf } from '#services/policy-detector/src/core/model/policy';
import { policyFingerprintOf } from '#services/policy-detector/src/core/rollouts/interference';
import { DEPLOYMENTS } from '#test/karmada';
import { eventually, waitFor } from '#test/wait';
import { on, type World } from './scene.js';

/** The cases write what format 1 left in a cluster. It had no webhook on bindings. */
export function upgradeCases(world: World) {
  async function stopAndUnregister() {
    await world.detector.stop();
    await world.fleet.plane.client.delete(MUTATING_WEBHOOKS, { name: 'fleetport-policy-detector' });
  }

  it('takes over a hold that rested on Lazy, and removes Lazy', async () => {
    const { plane } = world.fleet;
    const scene = await world.scene({ strategy: 'incremental' });
    await scene.apply(scene.policy(on(1)), scene.app('a'), scene.app('b'));
    await scene.settles({ a: 'member1=2', b: 'member1=2' });
    await stopAndUnregister();
    const events = scene.follow();
    const patch = { spec: { placement: on(2), activationPreference: 'Lazy' } };
    await plane.client.mergePatch(CLUSTER_POLICIES, { name: scene.namespace }, patch, {
      fieldManager: 'fleetport',
    });

    await world.startDetector();
    await waitFor(
      async () => (await plane.clusterPolicy(scene.namespace)).spec['activationPreference'] === undefined,
    );
    await world.restartKarmada();
    expect(events()).toEqual([]);
    await scene.annotate('a');
    await scene.shows({ a: 'member2=2', b: 'member1=2' });
  });

  it.each([
    ['resume', 'SUCCEEDED', 'member2=2'],
    ['undo', 'UNDONE', 'member1=2'],
  ] as const)(
    'takes over a paused rollout, removes its twin policy, and can %s it',
    async (verb, state, place) => {
      const { plane } = world.fleet;
      const scene = await world.scene();
      const { namespace } = scene;
      await scene.apply(scene.policy(on(1)), scene.app('a'), scene.app('b'));
      await scene.settles({ a: 'member1=2', b: 'member1=2' });
      await scene.apply(scene.policy(on(2), { name: `${namespace}-rollout`, priority: 1 }));
      await stopAndUnregister();
      const [original, twin] = await Promise.all(
        [namespace, `${namespace}-rollout`].map(
          async (name) => readStoredPolicy(await plane.clusterPolicy(name), undefined, 0).policy,
        ),
      );
      await plane.client.mergePatch(
        DEPLOYMENTS,
        { namespace, name: 'a' },
        { metadata: claimPatch(claimOf(twin)) },
      );
      await world.restartKarmada();
      await scene.settles({ a: 'member2=2', b: 'member1=2' });
      const record = {
        id: original.id,
        phase: 'paused',
        cause: '',
        options: {
          onEdit: false,
          batchSize: 1,
          batchPercent: 0,
          orderByLabel: '',
          batchTimeoutMs: 600_000,
          unhealthyGraceMs: 60_000,
          intervalMs: 0,
          skipHealthCheck: false,
          undoOnFailure: false,
        },
        original: manifestOf(original),
        target: { ...manifestOf(original), spec: { ...original.spec, placement: on(2) } },
        staged: twin.ref,
        fingerprints: { original: policyFingerprintOf(original), staged: policyFingerprintOf(twin) },
        batchSize: 1,
        batch: {
          number: 1,
          templateIds: [`${namespace}/Deployment.apps/a`],
          startedAtMs: 1,
          movedAtMs: 1,
          reportedHealthy: [],
        },
        earlier: { revisionByTemplate: {}, appliedByRevision: {} },
        baselines: {},
        finalTotal: null,
        startedAtMs: 1,
        endedAtMs: null,
      };
      const binaryData = { 'rollout.v1.json.gz': gzipSync(JSON.stringify(record)).toString('base64') };
      const metadata = { namespace: 'karmada-system', name: `fleetport-rollout-${fingerprintOf(record.id)}` };
      await plane.client.create(CONFIG_MAPS, { metadata, binaryData } as never);
      const events = scene.follow();

      await world.startDetector();
      await waitFor(async () => !(await plane.clusterPolicy(twin.ref.name)));
      await world.restartKarmada();
      expect(events()).toEqual([]);
      expect(await scene.rollout()).toMatchObject({ state: 'ROLLOUT_STATE_PAUSED', moved: 1, total: 2 });
      expect(await plane.client.get(CONFIG_MAPS, metadata)).toBeUndefined();
      await eventually(async () =>
        expect(await scene.status()).toMatchObject({ phase: 'Paused', progress: '1/2' }),
      );
      await scene.steer(verb);
      await scene.until(state);
      await scene.shows({ a: place, b: place });
    },
  );
}
