import { inParallel } from '#libs/async';
import { POLICY_ROLLOUTS } from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { deployment, policy, rolloutPlan } from '#services/policy-detector/src/testing/objects';
import { DEPLOYMENTS, namespaceOf, type PolicyPlane, startPolicyPlane } from '#test/karmada';
import { waitFor } from '#test/wait';
import { type Benchmark, elapsedMs, healthResult, usageOf, watchHealth } from './benchmark.js';

const PATIENCE_MS = 1_800_000;
const NAME = { namespace: 'karmada-system', name: 'global' };

/** The API server's own count of the writes that it has been asked for, on the kinds that match. */
async function writesOn(plane: PolicyPlane, resources: RegExp) {
  const { stdout } = await plane.kubectl(['get', '--raw', '/metrics']);
  const lines = stdout
    .split('\n')
    .filter((line) => /^apiserver_request_total.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line));
  return lines.reduce((sum, line) => sum + (resources.test(line) ? Number(line.split(' ').at(-1)) : 0), 0);
}

export default {
  summary:
    'One staged rollout of 2,000 Deployments times --scale, on an API server. Each step is reported healthy, which makes its record as large as it gets.',
  async run({ scale }) {
    const count = Math.ceil(2000 * scale);
    const plane = await startPolicyPlane('standalone');
    const apps = Array.from({ length: count }, (_, i) =>
      deployment(`app-${crypto.randomUUID()}`, { namespace: `team-${i % 20}` }),
    );
    await plane.apply(Array.from({ length: 20 }, (_, i) => namespaceOf(`team-${i}`)));
    await inParallel(apps, 16, async (app) => void (await plane.client.create(DEPLOYMENTS, app)));
    const detector = await plane.launchDetector();
    const { api } = detector;
    /** Asks once a second, as each answer costs the detector a look at every resource. */
    const until = (check: () => Promise<boolean>) =>
      waitFor(
        () => new Promise((resolve) => setTimeout(resolve, 1000)).then(check),
        'the detector',
        PATIENCE_MS,
      );
    const commit = (cluster: string) => policy(NAME.name, [cluster], { strategy: 'staged', plan: 'steps' });
    await plane.apply([
      rolloutPlan('steps', [{ count: 1 }, { percent: 10 }, { percent: 50 }]),
      commit('member1'),
    ]);
    await until(async () => (await api.getPolicy({ name: NAME.name })).resources.current === count);

    const kinds = [
      /resource="(resourcebindings|deployments)"/,
      /resource="(policyrollouts|rolloutbackups|events)"/,
    ];
    const before = await Promise.all(kinds.map((kind) => writesOn(plane, kind)));
    const stopWatchingHealth = watchHealth(detector.httpAddress);
    let largestBytes = 0;
    const ms = await elapsedMs(async () => {
      await plane.apply(commit('member2'));
      await until(async () => {
        const object = await plane.client.get(POLICY_ROLLOUTS, NAME);
        largestBytes = Math.max(largestBytes, JSON.stringify(object).length);
        const { phase, awaiting, step, progress } = object.status as Record<string, string>;
        const goal = [1, count / 10, count / 2, count][parseInt(step) - 1];
        if (awaiting === 'Health' && parseInt(progress) >= goal)
          await api.reportHealth({ name: NAME.name, batch: parseInt(step), healthy: true });
        return phase === 'Succeeded';
      });
      await until(
        async () => (await detector.metric('fleetport_reconcile_queue_keys', { loop: 'templates' })) === 0,
      );
    });
    const slowestMs = await stopWatchingHealth();
    const bindings = await plane.bindings(undefined);
    const isDone = ({ metadata, spec }) =>
      !metadata.annotations['fleetport.io/move'] &&
      spec.placement.clusterAffinity.clusterNames[0] === 'member2';
    if (bindings.filter(isDone).length !== count) throw new Error('The rollout has left bindings behind.');
    const [onWorkloads, onRecords] = await Promise.all(
      kinds.map(async (kind, i) => (await writesOn(plane, kind)) - before[i]),
    );
    const size = `${count.toLocaleString('en')} Deployments`;
    const ours = (value: number, more = {}) => ({ name: 'policy-detector', value, ...more });
    return [
      {
        work: `Roll out ${size}`,
        unit: 's',
        ours: ours(ms / 1000, { peakMiB: usageOf(detector.child.pid).peakMiB }),
      },
      { work: 'Writes for each workload', unit: 'writes', ours: ours(onWorkloads / count), target: 4 },
      {
        work: 'Writes of the PolicyRollout, its backup and its events',
        unit: 'writes',
        ours: ours(onRecords),
      },
      { work: 'Largest PolicyRollout', unit: 'KiB', ours: ours(largestBytes / 1024), target: 1536 },
      healthResult('Slowest health check', ours(slowestMs)),
    ];
  },
} satisfies Benchmark;
