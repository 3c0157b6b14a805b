import { expect, it } from '@jest/globals';
import { MUTATING_WEBHOOKS } from '#libs/kube/resources';
import { readManifests } from '#libs/manifests';
import {
  BINDINGS,
  CLUSTER_POLICIES,
} from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { clientFor } from '#test/control-plane';
import { DEPLOYMENTS, SHIPPED } from '#test/karmada';
import { scrape } from '#test/metrics';
import { eventually, waitFor } from '#test/wait';
import { on, type World } from './scene.js';

const INCREMENTAL = { strategy: 'incremental' };
const REGISTRATION = { name: 'fleetport-policy-detector' };
const both = (place: string) => ({ a: place, b: place });

export function holdCases(world: World) {
  /** Two Deployments on member1. */
  async function placed(defaults = {}) {
    const scene = await world.scene(defaults);
    await scene.apply(scene.policy(on(1)));
    await world.caughtUp();
    await scene.apply(scene.app('a'), scene.app('b'));
    await scene.settles(both('member1=2'));
    return scene;
  }

  const isStamped = async (namespace: string, name: string) =>
    'fleetport.io/template-hash' in
    (await world.fleet.plane.bindingOf(namespace, `${name}-deployment`)).metadata.annotations;

  it.each([
    ['incremental', INCREMENTAL],
    ['Lazy', { activationPreference: 'Lazy' }],
  ])(
    'holds an edit under %s across restarts of either program, until the owner edits or we reconcile',
    async (_name, strategy) => {
      const { plane } = world.fleet;
      const scene = await placed(strategy);
      const events = scene.follow();
      await scene.apply(scene.policy(on(2)));
      await scene.held(2);
      await world.restartKarmada();
      await world.startDetector();
      await world.restartKarmada();
      expect(events()).toEqual([]);
      expect((await plane.clusterPolicy(scene.namespace)).spec['activationPreference']).toBe(
        strategy['activationPreference'],
      );

      await scene.annotate('a');
      await scene.shows({ a: 'member2=2', b: 'member1=2' });
      const userPartOf = ({ metadata: { labels, annotations, generation }, spec }) => ({
        labels,
        annotations,
        generation,
        spec,
      });
      const template = await plane.client.get(DEPLOYMENTS, { namespace: scene.namespace, name: 'b' });
      expect(
        (await world.detector.cli(['reconcile', 'deploy', 'b', '-n', scene.namespace])).stdout,
      ).toContain('1 Deployment gains member2 and loses member1');
      await scene.shows(both('member2=2'));
      expect(userPartOf(await plane.client.get(DEPLOYMENTS, template.metadata))).toEqual(
        userPartOf(template),
      );
    },
  );

  it('holds when the label and the edit come in one write, and releases when the label alone becomes all', async () => {
    const scene = await placed();
    const events = scene.follow();
    await scene.apply(scene.policy(on(2), INCREMENTAL));
    await scene.held(2);
    await world.caughtUp();
    expect(events()).toEqual([]);
    await scene.apply(scene.policy(on(2), { strategy: 'all' }));
    await scene.shows(both('member2=2'));
  });

  it('holds when a resource passes to a successor policy, and binds a waiting or a new resource at once', async () => {
    const scene = await placed();
    const events = scene.follow();
    const name = `${scene.namespace}-next`;
    await scene.apply(scene.policy(on(2), { name, ...INCREMENTAL }));
    await world.fleet.plane.client.delete(CLUSTER_POLICIES, { name: scene.namespace });
    await waitFor(async () => (await world.detector.api.getPolicy({ name })).resources.held === 2);
    await world.restartKarmada();
    expect(events()).toEqual([]);
    await scene.apply(scene.app('new'));
    await scene.shows({ ...both('member1=2'), new: 'member2=2' });

    const other = await world.scene(INCREMENTAL);
    await other.apply(other.app('waiting'), other.policy(on(3)));
    await other.shows({ waiting: 'member3=2' });
  });

  it('holds a second edit after the first was taken back and the owner has edited meanwhile', async () => {
    const scene = await placed(INCREMENTAL);
    await scene.apply(scene.policy(on(2)));
    await waitFor(() => isStamped(scene.namespace, 'a'));
    await scene.apply(scene.policy(on(1)));
    await waitFor(async () => !(await isStamped(scene.namespace, 'a')));
    await scene.scale('a', 3);
    await scene.settles({ a: 'member1=3', b: 'member1=2' });
    await scene.apply(scene.policy(on(3)));
    await scene.held(2);
    await world.caughtUp();
    await scene.shows({ a: 'member1=3', b: 'member1=2' });
  });

  it("scales a held workload in place for Karmada's autoscalers, and moves it when its owner scales it", async () => {
    const { plane } = world.fleet;
    const scene = await placed(INCREMENTAL);
    await scene.apply(scene.policy(on(2)));
    await waitFor(() => isStamped(scene.namespace, 'a'));
    const scaleAs = (fieldManager: string, replicas: number) =>
      plane.client.mergePatch(
        DEPLOYMENTS,
        { namespace: scene.namespace, name: 'a' },
        { spec: { replicas } },
        { subresource: 'scale', fieldManager },
      );
    for (const replicas of [5, 4]) {
      await scaleAs('karmada-controller-manager', replicas);
      await scene.settles({ a: `member1=${replicas}`, b: 'member1=2' });
    }
    await scaleAs('kubectl', 3);
    await scene.shows({ a: 'member2=3', b: 'member1=2' });
  });

  it('while the detector is down, moves nothing held and stops nothing else, and then applies the edits that waited', async () => {
    const [held, late] = [await placed(INCREMENTAL), await placed(INCREMENTAL)];
    const other = await world.scene();
    await other.apply(
      other.policy({ clusterAffinity: { labelSelector: { matchLabels: { env: 'prod' } } } }),
      other.app('web'),
    );
    await other.shows({ web: 'member1=2 member2=2' });
    await held.apply(held.policy(on(2)));
    await waitFor(() => isStamped(held.namespace, 'a'));
    const events = [held, late].map((scene) => scene.follow());

    await world.detector.stop('SIGKILL');
    await late.apply(late.policy(on(2)));
    await world.restartKarmada();
    await Promise.all([
      held.scale('a', 3),
      late.scale('a', 3),
      other.scale('web', 4),
      other.apply(other.app('new')),
    ]);
    const task = { fromCluster: 'member3', reason: 'TaintUntolerated', producer: 'TaintManager' };
    await world.fleet.plane.client.mergePatch(
      BINDINGS,
      { namespace: held.namespace, name: 'b-deployment' },
      { spec: { gracefulEvictionTasks: [task] } },
    );
    await world.changeCluster('member2', { metadata: { labels: { env: 'retired' } } });
    await other.shows({ web: 'member1=4', new: 'member1=2' });
    expect(events.flatMap((list) => list())).toEqual([]);

    await world.startDetector();
    for (const scene of [held, late]) await scene.shows({ a: 'member2=3', b: 'member1=2' });
  });

  it("does not store a write that it has put back, and keeps its webhook's token from a writer while it is down", async () => {
    const { client, kubectl } = world.fleet.plane;
    const { namespace } = await placed(INCREMENTAL);
    const patch = JSON.stringify({ spec: { placement: on(3) } });
    const move = () =>
      kubectl([
        ...['-n', namespace, 'patch', 'resourcebindings.work.karmada.io', 'a-deployment'],
        ...['--type=merge', '-p', patch],
      ]);
    await eventually(async () => expect((await move()).stdout).toContain('(no change)'));

    const { url } = (await client.get(MUTATING_WEBHOOKS, REGISTRATION))['webhooks'][0].clientConfig;
    const [, token] = /\/(\w{48})\//.exec(url);
    await world.detector.stop('SIGKILL');
    const { stderr } = await move();
    await world.startDetector();
    expect(stderr).toMatch(/failed calling webhook.*Post "https:/);
    expect(stderr).not.toContain(token);
  });

  it('knows its own writes by their user, and not by a field manager that anyone can send', async () => {
    const scene = await placed(INCREMENTAL);
    const name = { namespace: scene.namespace, name: 'a-deployment' };
    const written = await world.fleet.plane.client.mergePatch(
      BINDINGS,
      name,
      { spec: { placement: on(3) } },
      { fieldManager: 'fleetport-policy-detector' },
    );
    expect(written.spec['placement']).toEqual(on(1));
  });

  it('has a role that may not change a template', async () => {
    const scene = await placed();
    const client = await clientFor(world.fleet.plane.detectorKubeconfig);
    await expect(
      client.mergePatch(
        DEPLOYMENTS,
        { namespace: scene.namespace, name: 'a' },
        { metadata: { labels: { a: 'b' } } },
      ),
    ).rejects.toMatchObject({ kubeStatus: 403 });
    expect(await client.get(DEPLOYMENTS, { namespace: scene.namespace, name: 'a' })).toBeDefined();
  });

  it('registers its webhook again when that is deleted', async () => {
    const { client } = world.fleet.plane;
    const { uid } = (await client.get(MUTATING_WEBHOOKS, REGISTRATION)).metadata;
    await client.delete(MUTATING_WEBHOOKS, REGISTRATION);
    expect((await waitFor(() => client.get(MUTATING_WEBHOOKS, REGISTRATION))).metadata.uid).not.toBe(uid);
  });

  it('is not ready and promises no hold until its webhook works, which it does once applied by hand', async () => {
    const { plane } = world.fleet;
    const scene = await placed();
    await world.detector.stop();
    await plane.client.delete(MUTATING_WEBHOOKS, REGISTRATION);
    const { address, args } = await plane.webhookEndpoint();
    const detector = (world.detector = await plane.launchDetector(...args));
    await eventually(async () =>
      expect(await scrape(detector.httpAddress, '/readyz')).toContain('The API server does not call it'),
    );
    expect(await detector.metric('fleetport_policy_webhook_working')).toBe(0);
    for (const promise of [
      () => scene.start(scene.policy(on(2))),
      () => detector.apply([scene.policy(on(2), INCREMENTAL)]),
    ])
      await expect(promise()).rejects.toThrow('Nothing can be held');
    expect((await scene.preview(scene.policy(on(2)))).stdout).toContain(
      '2 Deployments gain member2 and lose member1',
    );

    await plane.registerWebhooks(
      (await readManifests([`${SHIPPED}/webhook-companion.yaml`]))[0].value,
      address,
    );
    await waitFor(async () => (await detector.metric('fleetport_policy_webhook_working')) === 1);
    await detector.apply([scene.policy(on(2), INCREMENTAL)]);
    await world.restartKarmada();
    await scene.shows(both('member1=2'));
    await detector.stop();
  });
}
