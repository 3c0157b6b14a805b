import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { expect, it } from '@jest/globals';
import { MUTATING_WEBHOOKS } from '#libs/kube/resources';
import {
  POLICY_ROLLOUTS,
  ROLLOUT_BACKUPS,
} from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { rolloutPlan } from '#services/policy-detector/src/testing/objects';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { SHIPPED } from '#test/karmada';
import { serve } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { eventually, waitFor } from '#test/wait';
import { on, type World } from './scene.js';

const NAMES = ['a', 'b', 'c', 'd'];
const OWN = ['-n', 'karmada-system'];
/** Long enough for a pod to start on a slow machine, and short enough to wait for. */
const BRIEF = { health: { unhealthyGrace: '8s' } };

const allOn = (place: string, names = NAMES) => Object.fromEntries(names.map((name) => [name, place]));
const conditionsIn = (status) =>
  status.conditions.flatMap(({ type, status }) => (status === 'True' ? type : []));

/** In these cases policies, plans and workloads are written only by `kubectl apply --server-side`. */
export function stagedCases(world: World) {
  /** Four workloads on member1, under a staged policy that names a plan if there are steps. */
  async function staged(steps?: object[], spec = {}) {
    const scene = await world.scene({ strategy: 'staged' });
    const { namespace } = scene;
    const commit = (placement, more = {}) => [
      ...(steps ? [rolloutPlan(namespace, steps, spec)] : []),
      scene.policy(placement, { plan: steps && namespace, propagateDeps: true, ...more }),
      ...NAMES.map((name) => scene.app(name)),
    ];
    await scene.sync(commit(on(1)));
    await scene.settles(allOn('member1=2'));
    const says = async (wanted: object) => {
      await eventually(async () => expect(await scene.status()).toMatchObject(wanted));
      return scene.status();
    };
    const annotate = (value: string, ...flags: string[]) =>
      world.fleet.plane.kubectl([
        ...OWN,
        ...flags,
        'annotate',
        '--overwrite',
        'policyrollout',
        namespace,
        `fleetport.io/approve=${value}`,
      ]);
    const kubectl = async (words: string, input?: string) =>
      expect(await world.fleet.plane.kubectl([...OWN, ...words.split(' ')], input)).toMatchObject({
        code: 0,
      });
    /** The PolicyRollout as Git declares it. */
    const declared = {
      apiVersion: POLICY_ROLLOUTS.apiVersion,
      kind: POLICY_ROLLOUTS.kind,
      metadata: { namespace: 'karmada-system', name: namespace },
    };
    const backup = () => world.fleet.plane.client.get(ROLLOUT_BACKUPS, declared.metadata);
    return { ...scene, commit, says, edit: scene.annotate, annotate, kubectl, declared, backup };
  }

  it('gives a broken new cluster the one canary and nothing more, and takes the fix to every workload', async () => {
    const { plane, members } = world.fleet;
    const scene = await staged(
      [
        { count: 1, wait: '1s' },
        { percent: 50, wait: '1s' },
      ],
      BRIEF,
    );
    members.broken.add(`member3/${scene.namespace}`);
    const events = scene.follow();
    await scene.sync(scene.commit(on(3)), scene.app('new'));
    const halted = await scene.says({ phase: 'Halted', step: '1/3', progress: '1/5', startedBy: 'admin' });
    expect(conditionsIn(halted)).toEqual(['Stalled']);
    expect(halted.clusters).toContainEqual({
      name: 'member3',
      updated: 1,
      healthy: 0,
      earlier: 0,
      leaving: 0,
    });
    const { metadata } = await plane.clusterPolicy(scene.namespace);
    await scene.sync(scene.commit(on(3)));
    await scene.edit('b');
    await world.restartKarmada();
    expect(events().sort()).toEqual(['member1 created new', 'member3 created a']);
    expect(await scene.status()).toMatchObject({ number: 1, timeline: halted.timeline });
    expect((await plane.clusterPolicy(scene.namespace)).metadata).toEqual(metadata);

    await scene.sync(scene.commit(on(2)));
    await scene.says({ number: 2 });
    const wait = ['wait', `policyrollout/${scene.namespace}`, '--for=condition=Ready', '--timeout=90s'];
    expect(await plane.kubectl([...OWN, ...wait])).toMatchObject({ code: 0 });
    expect(members.where(scene.namespace)).toEqual(allOn('member2=2', [...NAMES, 'new']));
    expect(events().indexOf('member2 created a')).toBeLessThan(events().indexOf('member1 deleted a'));
    const { stdout } = await plane.kubectl([...OWN, 'get', 'policyrollouts']);
    expect(stdout).toMatch(
      new RegExp(`^${scene.namespace} +${scene.namespace} +2 +Succeeded +3/3 +5/5 +True`, 'm'),
    );
    expect(stdout).toMatch(
      new RegExp(`^${scene.namespace}-1-\\w+ +${scene.namespace} +1 +Superseded +1/3 +1/5 +False`, 'm'),
    );
    await eventually(async () =>
      expect((await plane.kubectl([...OWN, 'describe', 'policyrollout', scene.namespace])).stdout).toMatch(
        /Warning +Halted .*member3 has 0 of 2[^]*Normal +Succeeded/,
      ),
    );
    const { managedFields } = (await plane.clusterPolicy(scene.namespace)).metadata;
    expect(managedFields.map(({ manager }) => manager)).toEqual(['kubectl']);
  });

  it('soaks the canary of the default plan, and rolls back when Git is reverted', async () => {
    const scene = await staged();
    await scene.sync(scene.commit(on(2)));
    const { nextStepTime, timeline } = await scene.says({ step: '1/4', progress: '1/4', awaiting: 'Wait' });
    expect(Date.parse(nextStepTime) - Date.parse(timeline.at(-1).time)).toBeCloseTo(30_000, -3.5);
    const events = scene.follow();
    await scene.sync(scene.commit(on(1)));
    await scene.says({ number: 2, awaiting: 'Wait' });
    await waitFor(async () => (await scene.steer('resume')).state === 'ROLLOUT_STATE_SUCCEEDED');
    await scene.shows(allOn('member1=2'));
    expect(events()).toEqual(['member2 deleted a']);
  });

  it('waits for an approval, which kubectl gives only under its own permission', async () => {
    const { plane } = world.fleet;
    const scene = await staged([
      { count: 1, approval: true },
      { count: 2, approval: true },
    ]);
    await plane.applyFiles(`${SHIPPED}/approver.yaml`);
    for (const words of [
      'role editor --verb=get,patch --resource=policyrollouts',
      'rolebinding editor --role=editor --user=editor',
      'rolebinding approver --clusterrole=fleetport-rollout-approver --user=approver',
    ])
      await plane.kubectl([...OWN, 'create', ...words.split(' ')]);
    await scene.sync(scene.commit(on(2)));
    expect(conditionsIn(await scene.says({ awaiting: 'Approval' }))).toEqual([
      'Reconciling',
      'AwaitingApproval',
    ]);
    for (const [value, user, refusal] of [
      ['1/1', 'editor', 'editor may not approve'],
      ['1/2', 'approver', 'not step 2'],
      ['yes', 'approver', 'such as 3/1'],
    ])
      expect(await scene.annotate(value, `--as=${user}`)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(refusal),
      });

    await world.detector.stop('SIGKILL');
    expect((await scene.annotate('1/1', '--as=editor')).stderr).toMatch(/Post "https:\/\/[^/]+\/unreviewed/);

    // With no webhook the annotation gets in, but nobody has signed it.
    await plane.client.delete(MUTATING_WEBHOOKS, { name: 'fleetport-policy-detector' });
    await waitFor(async () => (await scene.annotate('1/1', '--as=editor')).code === 0);
    await world.startDetector();
    await eventually(async () =>
      expect((await plane.kubectl([...OWN, 'get', 'events'])).stdout).toContain('ApprovalIgnored'),
    );
    await scene.shows({ ...allOn('member1=2'), a: 'member2=2' });

    await plane.kubectl([...OWN, 'annotate', 'policyrollout', scene.namespace, 'fleetport.io/approve-']);
    expect(await scene.annotate('1/1', '--as=approver')).toMatchObject({ code: 0 });
    await scene.says({ step: '2/3', awaiting: 'Approval', approvals: [{ step: 1, by: 'approver' }] });
    await scene.shows({ ...allOn('member1=2'), a: 'member2=2', b: 'member2=2' });
    expect(await world.detector.cli(['rollout', 'approve', scene.namespace, '--watch'])).toMatchObject({
      code: 0,
    });
    await scene.shows(allOn('member2=2'));
    expect((await world.detector.cli(['rollout', 'history', scene.namespace])).stdout).toMatch(
      /Succeeded .* admin +approver, anonymous +placement/,
    );
  });

  it('is undone by an error rate that rises in Prometheus, scraped through the gateway', async () => {
    const { members, plane } = world.fleet;
    const query =
      'sum by (cluster) (rate(errors_total{namespace=~$namespaces, app=~$workloads, cluster=~$clusters}[5s]))';
    const checks = [{ name: 'errors', server: 'main', query, max: 1, interval: '1s' }];
    const scene = await staged(
      [
        { count: 1, wait: '3s', checks },
        { count: 2, wait: '1h', checks },
      ],
      { onFailure: 'Undo' },
    );
    // Each copy that a member really has counts its errors. Those on member1 fail all along, and are not the step's.
    const [failing, errors] = [new Set(['a member1', 'c member1']), new Map()];
    const apps = http.createServer((_request, reply) => {
      const copies = Object.entries(members.where(scene.namespace)).flatMap(([app, places]) =>
        places.match(/member\d/g).map((cluster) => [app, cluster]),
      );
      for (const key of copies.map((copy) => copy.join(' ')))
        errors.set(key, (errors.get(key) ?? 0) + (failing.has(key) ? 50 : 0));
      const lines = copies.map(
        ([app, cluster]) =>
          `errors_total{namespace="${scene.namespace}",app="${app}",cluster="${cluster}"} ${errors.get(`${app} ${cluster}`)}\n`,
      );
      reply
        .setHeader('content-type', 'text/plain; version=0.0.4')
        .end(`# TYPE errors_total counter\n${lines.join('')}`);
    });
    await once(apps.listen(0, '127.0.0.1'), 'listening');
    onCleanUp(() => void apps.close().closeAllConnections());
    const gateway = await serve('metrics-gateway', [
      '--target',
      `apps=http://127.0.0.1:${apps.address()['port']}/metrics`,
    ]);
    const prometheus = await startPrometheus([
      {
        job_name: 'gateway',
        scrape_interval: '1s',
        honor_labels: true,
        static_configs: [{ targets: [gateway.httpAddress] }],
      },
    ]);
    const servers = path.join(scratchFolder(), 'servers.yaml');
    fs.writeFileSync(servers, `servers: [{ name: main, url: "http://${prometheus.address}" }]`);
    await world.startDetector(['--webhook-url', world.webhookUrl, '--metric-servers', servers]);

    await scene.sync(scene.commit(on(2)));
    await scene.says({ step: '2/3', awaiting: 'Wait', checks: [{ verdict: 'Passed' }] });
    failing.add('b member2');
    const undone = await scene.says({
      phase: 'Undone',
      message: expect.stringMatching(/Step 2 failed its check errors: it is [^]*still has/),
    });
    expect(conditionsIn(undone)).toEqual(['Stalled']);
    expect(members.where(scene.namespace)).toEqual(allOn('member1=2'));
    const events = scene.follow();
    await scene.sync(scene.commit(on(2)), scene.app('new'));
    await scene.edit('a');
    await world.restartKarmada();
    expect(events()).toEqual(['member1 created new']);
    expect((await plane.clusterPolicy(scene.namespace)).spec).toMatchObject({ placement: on(2) });
    expect(await world.detector.metric('fleetport_policy_rollout_drift', { policy: scene.namespace })).toBe(
      1,
    );
    await scene.sync(scene.commit(on(1)));
    expect(conditionsIn(await scene.says({ number: 2, phase: 'Succeeded' }))).toEqual(['Ready']);
    await Promise.all([gateway.stop(), prometheus.stop()]);
  }, 240_000);

  it('repeats no step and skips no approval, though the detector is killed after every entry of the timeline', async () => {
    const scene = await staged([
      { count: 1, wait: '2s' },
      { count: 2, approval: true },
    ]);
    const events = scene.follow();
    await world.detector.stop('SIGKILL');
    await scene.sync(scene.commit(on(2)));
    const killUntil = async (reason: string) => {
      for (let timeline = []; !timeline.some((entry) => entry.reason === reason);) {
        await world.startDetector();
        const { length } = timeline;
        await waitFor(async () => (timeline = (await scene.status())?.timeline ?? []).length > length);
        await world.detector.stop('SIGKILL');
      }
    };
    await killUntil('AwaitingApproval');
    await world.startDetector();
    await world.restartKarmada();
    await scene.shows({ ...allOn('member1=2'), a: 'member2=2', b: 'member2=2' });
    await world.detector.api.approveRollout({ name: scene.namespace });
    await killUntil('Succeeded');
    expect((await scene.status()).timeline.map(({ reason }) => reason).join(' ')).toBe(
      'Started StepStarted StepHealthy StepPassed StepStarted StepHealthy StepPassed AwaitingApproval Approved StepStarted StepHealthy StepPassed Succeeded',
    );
    expect(events().sort()).toEqual(
      ['member1 deleted', 'member2 created'].flatMap((what) => NAMES.map((name) => `${what} ${name}`)),
    );
  }, 300_000);

  it('refuses a bad plan with its field, and holds an edit until its plan exists', async () => {
    const scene = await staged();
    const check = { name: 'errors', server: 'main', query: 'errors', max: 1 };
    for (const [step, refusal] of [
      [{ count: 1, aproval: true }, 'aproval'],
      [{ count: 1, percent: 5 }, 'spec.steps[0]'],
      [{ count: 1, wait: 'soon' }, 'spec.steps[0].wait'],
      [
        { count: 1, checks: [{ ...check, query: 'errors{namespace=~"$ns"}' }] },
        'spec.steps[0].checks[0].query',
      ],
    ] as const)
      await expect(scene.sync(rolloutPlan(scene.namespace, [step]))).rejects.toThrow(refusal);
    const events = scene.follow();
    await scene.sync(scene.commit(on(2), { plan: scene.namespace }));
    await scene.says({ phase: 'Halted', message: expect.stringContaining('does not exist') });
    await world.restartKarmada();
    expect(events()).toEqual([]);
    await scene.sync(rolloutPlan(scene.namespace, [{ percent: 100 }], { failureBudget: '5%' }));
    await scene.says({ number: 1, phase: 'Succeeded' });
    await scene.shows(allOn('member2=2'));
  });

  it('skips a stuck workload, and reverts to a version from its history without writing the policy', async () => {
    const { plane, members } = world.fleet;
    const scene = await staged([{ count: 1 }], BRIEF);
    const cli = async (...words: string[]) =>
      expect(await world.detector.cli(['rollout', ...words])).toMatchObject({ code: 0 });
    await scene.sync(scene.commit(on(2)));
    await scene.says({ number: 1, phase: 'Succeeded' });
    members.broken.add(`member3/${scene.namespace}/a`);
    await scene.sync(scene.commit(on(3)));
    await scene.says({ number: 2, phase: 'Halted' });
    await world.detector.cli(['rollout', 'skip', 'deployment/a', '-n', scene.namespace]);
    await cli('resume', scene.namespace, '--watch');
    await world.restartKarmada();
    await scene.shows({ ...allOn('member3=2'), a: 'member2=2' });
    await cli('revert', scene.namespace, '--to', '1', '--watch');
    await scene.shows(allOn('member2=2'));
    expect((await scene.says({ number: 3, phase: 'Succeeded' })).conditions[0]).toMatchObject({
      type: 'Ready',
      status: 'False',
      reason: 'Reverted',
    });
    expect((await plane.clusterPolicy(scene.namespace)).spec).toMatchObject({ placement: on(3) });
  }, 240_000);

  it('fills in a PolicyRollout that Git declares, and is ready only for the version that Git expects', async () => {
    const scene = await staged([{ percent: 100 }]);
    const declared = (placement) => ({
      ...scene.declared,
      spec: { policySpec: scene.commit(placement)[1].spec },
    });
    await scene.sync(declared(on(1)));
    expect(conditionsIn(await scene.says({ observedGeneration: 1 }))).toEqual(['Ready']);
    await scene.sync(declared(on(2)));
    expect(conditionsIn(await scene.says({ observedGeneration: 2 }))).toEqual(['Reconciling']);
    await scene.sync(scene.commit(on(2)));
    await waitFor(async () => conditionsIn(await scene.status()).includes('Ready'));
    expect(world.fleet.members.where(scene.namespace)).toEqual(allOn('member2=2'));
  });

  it('keeps a rollout paused, and then undone, when its PolicyRollout is deleted', async () => {
    const scene = await staged([{ count: 1, approval: true }]);
    await scene.sync(scene.commit(on(2)));
    await scene.says({ awaiting: 'Approval' });
    const { startTime } = await scene.steer('pause');
    await scene.kubectl(`delete policyrollout ${scene.namespace}`);
    await world.caughtUp();
    expect(await scene.rollout()).toMatchObject({ state: 'ROLLOUT_STATE_PAUSED', startTime });

    await scene.steer('undo');
    await scene.says({ number: 1, phase: 'Undone' });
    await scene.kubectl('replace --force -f -', JSON.stringify(scene.declared));
    expect(conditionsIn(await scene.says({ number: 1, phase: 'Undone' }))).toEqual(['Stalled']);

    await world.detector.stop('SIGKILL');
    await scene.kubectl('delete policyrollouts --all');
    await world.startDetector();
    await scene.sync(scene.app('e'));
    await scene.settles(allOn('member1=2', [...NAMES, 'e']));
    expect(await scene.rollout()).toMatchObject({ state: 'ROLLOUT_STATE_UNDONE', startTime });

    await scene.sync(scene.commit(on(3)));
    await scene.says({ number: 2, awaiting: 'Approval' });
  }, 300_000);

  it('makes a missing backup again, and leaves nothing once the policy and its PolicyRollout are deleted', async () => {
    const scene = await staged([{ count: 1, approval: true }]);
    await scene.sync(scene.commit(on(2)));
    await scene.says({ awaiting: 'Approval' });
    await scene.kubectl(`delete rolloutbackup ${scene.namespace}`);
    await eventually(async () =>
      expect((await scene.backup()).status).toMatchObject({ recordV2: (await scene.status()).recordV2 }),
    );
    await scene.kubectl(`delete policyrollout,clusterpropagationpolicy ${scene.namespace}`);
    await waitFor(async () => !(await scene.backup()), 'the backup to go');
    await expect(scene.rollout()).rejects.toThrow('has no rollout');
    expect(await scene.status()).toBeUndefined();
  }, 300_000);
}
