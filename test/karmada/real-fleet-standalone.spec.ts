import { beforeAll, describe, expect, it } from '@jest/globals';
import { connectPolicy } from '#libs/contracts/policy';
import {
  definitionOf,
  deployment,
  manifestsOf,
  policy,
  secret,
} from '#services/policy-detector/src/testing/objects';
import { onCleanUp } from '#test/cleanup';
import { CLUSTERS, type Detector, namespaceOf } from '#test/karmada';
import { HAS_REAL_KARMADA, startRealFleet } from '#test/karmada/real-fleet';
import { serve } from '#test/processes';
import { eventually, waitFor } from '#test/wait';
import { on, weighted } from './scene.js';

const suite = HAS_REAL_KARMADA ? describe : describe.skip;

suite('policy-detector as the detector of the whole Karmada (give KARMADA_BIN and KARMADA_SOURCE)', () => {
  let fleet: Awaited<ReturnType<typeof startRealFleet>>;
  let detector: Detector;
  beforeAll(async () => {
    fleet = await startRealFleet('standalone');
    detector = await fleet.plane.startDetector();
  }, 300_000);

  async function scene(namespace: string) {
    // Karmada does not copy a namespace that its detector skips.
    for (const plane of [fleet.plane, ...fleet.memberPlanes]) await plane.apply(namespaceOf(namespace));
    return {
      p: (placement, more = {}) => policy('p', [], { namespace, placement, ...more }),
      shows: (wanted) => eventually(() => expect(fleet.members.where(namespace)).toEqual(wanted)),
      isBlocked: (kind: string, name: string, reason: string) =>
        eventually(async () =>
          expect(await detector.api.explain({ resource: { kind, namespace, name } })).toMatchObject({
            state: 'RESOURCE_STATE_BLOCKED',
            reason: expect.stringContaining(reason),
          }),
        ),
      /** The names of the objects of one kind that each member has. */
      copiesOf: async ({ apiVersion, kind }) => {
        const copies = [];
        for (const member of fleet.memberPlanes) {
          const objects = await member.client.list(await member.resourceOf(apiVersion, kind), { namespace });
          copies.push(objects.map(({ metadata }) => metadata.name));
        }
        return copies;
      },
    };
  }

  it("keeps the scheduler's managed fields on a binding", async () => {
    const { p, shows } = await scene('managed');
    await fleet.plane.replace(p(on(1)));
    await fleet.plane.apply(deployment('web', { namespace: 'managed', replicas: 2 }));
    await shows({ web: 'member1=2' });
    await fleet.stopKarmada();
    await fleet.plane.replace(p(on(2)));
    await waitFor(async () => (await fleet.plane.placements('managed')).web === 'p: member2');
    const { managedFields } = (await fleet.plane.bindingOf('managed', 'web-deployment')).metadata;
    await fleet.startKarmada();
    expect(managedFields.map(({ manager }) => manager)).toEqual(
      expect.arrayContaining(['fleetport-policy-detector', 'karmada-scheduler']),
    );
    await shows({ web: 'member2=2' });
  });

  it('has the scheduler divide the replicas of a custom workload, and ships its Secret with it', async () => {
    const { p, shows, isBlocked, copiesOf } = await scene('scaled');
    const type = { apiVersion: 'example.com/v1', kind: 'Game' };
    const definition = (more = {}) => definitionOf({ ...type, plural: 'games' }, more);
    for (const plane of [fleet.plane, ...fleet.memberPlanes]) await plane.apply(definition());
    await waitFor(
      async () =>
        (await fleet.plane.client.list(CLUSTERS)).every(({ status }) =>
          JSON.stringify(status.apiEnablements).includes('"Game"'),
        ),
      'Karmada to see the new kind on its members',
    );
    const { template } = deployment('any', { secret: 'key' }).spec;
    await fleet.plane.apply([
      { ...type, metadata: { namespace: 'scaled', name: 'chess' }, spec: { size: 6, template } },
      secret('key', { namespace: 'scaled' }),
      p(weighted(1, 5), { selectors: [type], propagateDeps: true }),
    ]);
    await isBlocked('game', 'chess', 'divides replicas, and those of this Game cannot be read');
    expect(await copiesOf(type)).toEqual([[], [], []]);

    const scale = { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' };
    await fleet.plane.apply(definition({ subresources: { scale } }));
    await shows({ key: 'member1 member2' });
    expect((await fleet.plane.bindingOf('scaled', 'chess-game')).spec['clusters']).toEqual(
      expect.arrayContaining([
        { name: 'member1', replicas: 1 },
        { name: 'member2', replicas: 5 },
      ]),
    );
    await eventually(async () => expect(await copiesOf(type)).toEqual([['chess'], ['chess'], []]));
  });

  it('ships a Role whose name has a colon, and blocks one whose binding can have no valid name', async () => {
    const { p, isBlocked, copiesOf } = await scene('names');
    const type = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' };
    await fleet.plane.apply([
      ...['team::reader', 'team:plain'].map((name) => ({ ...type, metadata: { namespace: 'names', name } })),
      p(on(1), { selectors: [type] }),
    ]);
    await isBlocked('role', 'team::reader', 'which Kubernetes refuses');
    await eventually(async () => expect(await copiesOf(type)).toEqual([['team:plain'], [], []]));
  });

  it('reads a placement that names no cluster as the scheduler does, also with no cluster to ask', async () => {
    const { p, shows } = await scene('every');
    const offline = connectPolicy((await serve('policy-detector', [])).grpcAddress);
    onCleanUp(() => offline.close());
    const web = deployment('web', { namespace: 'every', replicas: 2 });
    const unnamed = p({ replicaScheduling: { replicaSchedulingType: 'Duplicated' } });
    await offline.apply({ manifests: manifestsOf(p(on(1)), web) });
    await detector.apply([p(on(1)), web]);
    await shows({ web: 'member1=2' });

    expect((await offline.apply({ manifests: manifestsOf(unnamed) })).summary).toMatchObject([
      { description: '1 Deployment goes from member1 to every cluster' },
    ]);
    await fleet.plane.replace(unnamed);
    await shows({ web: 'member1=2 member2=2 member3=2' });
  });
});
