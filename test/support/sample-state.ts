// For each service with a database: calls that put something in its tables, and calls that show it again.
import path from 'node:path';
import { connectFederation } from '#libs/contracts/federation';
import { connectMetrics } from '#libs/contracts/metrics';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts } from '#libs/contracts/ports';
import { connectRouter } from '#libs/contracts/router';
import { MIGRATIONS as FEDERATION_MIGRATIONS } from '#services/federation-join/src/migrations/index';
import { MIGRATIONS as GATEWAY_MIGRATIONS } from '#services/metrics-gateway/src/migrations/index';
import { MIGRATIONS as POLICY_MIGRATIONS } from '#services/policy-detector/src/migrations/index';
import {
  deployment,
  DEPLOYMENTS,
  manifestsOf,
  policy,
  secret,
} from '#services/policy-detector/src/testing/objects';
import { MIGRATIONS as PORTS_MIGRATIONS } from '#services/port-allocator/src/migrations/index';
import { onCleanUp } from './cleanup.js';
import { startInProcess } from './in-process.js';
import { freePorts } from './ports.js';
import { waitFor } from './wait.js';

const federationJoin = {
  name: 'federation-join',
  schema: { prefix: 'federation', migrations: FEDERATION_MIGRATIONS },
  connect: connectFederation,
  async fill(api) {
    await waitFor(async () => (await api.getStatus({})).state === 'JOIN_STATE_JOINED', 'the join');
    await api.leave({});
  },
  async answers(api) {
    const { state } = await api.getStatus({ refresh: true });
    return { state };
  },
  write: (api) => api.leave({}),
};

const poolOf = (name: string, loadBalancer: string, startPort: number) => ({
  name,
  labels: { game: 'chess' },
  items: [
    { name: 'a', loadBalancerIds: [loadBalancer], startPort, endPort: startPort + 20, segmentLength: 2 },
  ],
});

/** A binding with a target, on a router that is gone again, so that no port is ever opened. */
async function allocateOnRouter(api, address: string, options) {
  const agent = connectRouter(address, options);
  await api.applyPool({ pool: poolOf('routed', 'router:edge', 41_000) });
  const updates = agent.watchListeners({ name: 'edge', instanceId: 'one', address: '127.0.0.1' });
  await updates.next();
  const request = { name: 'routed', ports: [{ pool: 'routed', targetPort: 80 }], targetAddress: '127.0.0.1' };
  await waitFor(() => api.allocate(request), 'the router to be known');
  await updates.return();
  agent.close();
}

/** A deadline moves by the length of an outage, so it is compared in tens of minutes since the binding was made. */
function withRoughDeadlines({ bindings, ...page }) {
  const roughly = ({ expireTime, ...binding }) =>
    expireTime
      ? { ...binding, lasts: Math.round((+new Date(expireTime) - +new Date(binding.createTime)) / 600_000) }
      : binding;
  return { ...page, bindings: bindings.map(roughly) };
}

const portAllocator = {
  name: 'port-allocator',
  schema: { prefix: 'ports', migrations: PORTS_MIGRATIONS },
  connect: connectPorts,
  async fill(api, address: string, options?) {
    await api.applyPool({ pool: poolOf('demo', 'local:127.0.0.1', 40_000) });
    const ports = [{ pool: 'demo', protocol: 'PROTOCOL_TCP_UDP', targetPort: 7777 }];
    const keep = { seconds: 3600 };
    for (const name of ['freed', 'kept', 'demo'])
      await api.allocate({ name, ports, keep, owner: 'Zoë', labels: { game: 'chess' } });
    await api.release({ name: 'freed', skipKeep: true });
    await api.release({ name: 'kept' });
    await allocateOnRouter(api, address, options);
  },
  async answers(api) {
    const { uid, targetAddress, ports } = await api.getBinding({ name: 'routed' });
    const next = await api.allocate({
      name: 'next',
      ports: [{ pool: 'demo', targetPort: 80 }],
      dryRun: true,
    });
    return {
      pool: await api.getPool({ name: 'demo' }),
      bindings: withRoughDeadlines(await api.listBindings({ labelSelector: 'game=chess' })),
      routed: { uid, targetAddress, port: ports[0].startPort },
      nextPort: next.ports[0].startPort,
    };
  },
  upgraded: (answers) => ({ ...answers, bindings: withRoughDeadlines(answers.bindings) }),
  write: (api) => api.applyPool({ pool: poolOf('later', 'local:127.0.0.1', 42_000) }),
};

const HELD = { strategy: 'incremental', propagateDeps: true };
const APPS = [deployment('demo', { secret: 'demo', replicas: 2 }), secret('demo'), deployment('released')];
const rolled = (clusters: string[]) => policy('demo', clusters, { namespace: 'games' });

const policyDetector = {
  name: 'policy-detector',
  schema: { prefix: 'policy', migrations: POLICY_MIGRATIONS },
  connect: connectPolicy,
  async fill(api) {
    const games = ['chess', 'go'].map((name) => deployment(name, { namespace: 'games' }));
    await api.apply({
      manifests: manifestsOf(policy('demo', ['member1'], HELD), rolled(['member1']), APPS, games),
    });
    await api.apply({ manifests: manifestsOf(policy('demo', ['member1', 'member2'], HELD)) });
    await api.reconcile({ names: ['released'] });
    await api.startRollout({ manifests: manifestsOf(rolled(['member3'])), options: { batchSize: 1 } });
    const rollout = { namespace: 'games', name: 'demo' };
    await waitFor(async () => (await api.getRollout(rollout)).moved === 1, 'the first batch');
    await api.pauseRollout(rollout);
  },
  async answers(api) {
    const explained = await api.explain({ resource: { ...DEPLOYMENTS, namespace: 'shop', name: 'demo' } });
    return {
      policies: await api.listPolicies({}),
      resources: await api.listResources({}),
      bindings: await api.listBindings({}),
      rollouts: await api.listRollouts({}),
      held: explained.held,
      // Nothing changes only if the key of the hashes is still the same.
      changesOnApplyingAgain: (await api.apply({ manifests: manifestsOf(APPS), dryRun: true })).changes,
    };
  },
  /** In format 1 a rollout had a twin policy. The policy itself takes over its resources, and none moves. */
  upgraded(answers) {
    const twin = answers.policies.policies.find(({ name }) => name === 'demo-rollout');
    if (!twin) return answers;
    const renamed = JSON.stringify(answers, (key, value) => {
      if (key === 'stagedPolicy') return undefined;
      return Array.isArray(value)
        ? value.filter((item) => item !== twin)
        : value === twin.name
          ? 'demo'
          : value;
    });
    const upgraded = JSON.parse(renamed);
    const { resources } = upgraded.policies.policies.find(({ namespace }) => namespace === twin.namespace);
    for (const count of ['claimed', 'current']) resources[count] += twin.resources[count];
    return upgraded;
  },
  write: (api) => api.apply({ manifests: manifestsOf(deployment('later')) }),
};

const unusedUrl = async () => `http://127.0.0.1:${await freePorts()}/metrics`;

const metricsGateway = {
  name: 'metrics-gateway',
  schema: { prefix: 'gateway', migrations: GATEWAY_MIGRATIONS },
  connect: connectMetrics,
  async fill(api) {
    const settings = { labels: { zone: 'eu-1' }, honorLabels: true, limits: { sampleLimit: 500 } };
    await api.applyTarget({
      target: { name: 'demo', url: await unusedUrl(), bearerToken: 'example-only', ...settings },
    });
  },
  // Health is each replica's own, and is not stored.
  answers: async (api) => ({
    targets: (await api.listTargets({})).targets.map(({ health, lastError, instances, ...stored }) => stored),
  }),
  write: async (api) => api.applyTarget({ target: { name: 'later', url: await unusedUrl() } }),
};

/** On PostgreSQL the gateway needs a key for its sample's token. The stored databases were made with this one. */
export const EXAMPLE_KEY = { FLEETPORT_CREDENTIALS_KEY: path.join(import.meta.dirname, 'example.key') };

/** federation-join needs the `joinEnv()` of a NeuVector double. */
export const SAMPLES = [federationJoin, portAllocator, policyDetector, metricsGateway];

/** As JSON, and without the sentences for people, whose wording may change. */
export async function answersOf(sample, api) {
  const answers = await sample.answers(api);
  return JSON.parse(JSON.stringify(answers, (key, value) => (key === 'message' ? undefined : value)));
}

export async function startSampleInProcess(sample, options: Parameters<typeof startInProcess>[1]) {
  const { service: definition } = await import(`#services/${sample.name}/src/definition`);
  const service = await startInProcess(definition, { ...options, env: { ...EXAMPLE_KEY, ...options.env } });
  const api = sample.connect(service.grpcAddress);
  onCleanUp(api.close);
  return { ...service, api };
}
