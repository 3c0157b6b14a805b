// What an installation holds before its upgrade.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { expect } from '@jest/globals';
import { deployment, DEPLOYMENTS, policy } from '#services/policy-detector/src/testing/objects';
import { scratchFolder } from '#test/cleanup';
import type { ControlPlane } from '#test/control-plane';
import { GAME_PORT } from '#test/edge';
import { startExporter } from '#test/exporter';
import { eventually } from '#test/wait';

export const FIRST_PORT = 2100;

type CommandLine = (words: string, input?: object) => Promise<string>;

export const aPool = (name: string, loadBalancer: string, startPort = FIRST_PORT) => ({
  apiVersion: 'networkextension.bkbcs.tencent.com/v1',
  kind: 'PortPool',
  metadata: { namespace: 'default', name },
  spec: {
    poolItems: [{ itemName: 'item', loadBalancerIDs: [loadBalancer], startPort, endPort: startPort + 10 }],
  },
});

/** Creates a pod that asks the pool "games" for a port, reports it as running at an address, and gives its port. */
export async function runGamePod({ kubectl }: ControlPlane, name: string, podIP: string) {
  const annotations = {
    'portpools.networkextension.bkbcs.tencent.com': 'true',
    'ports.portpools.networkextension.bkbcs.tencent.com': `games TCP_UDP ${GAME_PORT}`,
  };
  const containers = [{ name: 'game', image: 'game', ports: [{ containerPort: GAME_PORT }] }];
  const pod = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, annotations },
    spec: { containers },
  });
  const create = (...flags: string[]) => kubectl(['create', '-f', '-', '-o', 'json', ...flags], pod);
  await eventually(async () => {
    const { stdout, stderr } = await create('--dry-run=server');
    expect(stdout + stderr).toContain('BCS_PORTPOOL_PORT');
  });
  const { spec } = JSON.parse((await create()).stdout);
  const status = JSON.stringify({ status: { phase: 'Running', podIP } });
  await kubectl(['patch', `pod/${name}`, '--subresource=status', '-p', status]);
  return Number(spec.containers[0].env[0].value.split(':').at(-1));
}

export async function statusOfRoute(host: string, port: number, name: string) {
  const [reply] = await once(
    http.get({ host, port, headers: { host: `${name}.test` }, agent: false }),
    'response',
  );
  return reply.resume().statusCode;
}

const policyFor = (team: string, cluster: string, strategy?: string) =>
  policy(team, [cluster], {
    selectors: [{ ...DEPLOYMENTS, namespace: 'default', labelSelector: { matchLabels: { team } } }],
    strategy,
  });

/** Gives each Deployment's cluster, by its name. */
type Placements = () => Record<string, string> | Promise<Record<string, string>>;

const APPS = ['held-a', 'held-b', 'rolled-a', 'rolled-b'];

const expectMoved = (placements: Placements, ...moved: string[]) =>
  eventually(async () =>
    expect(await placements()).toEqual(
      Object.fromEntries(APPS.map((name) => [name, moved.includes(name) ? 'member2' : 'member1'])),
    ),
  );

/** Two Deployments whose policy's edit is held, and two of which a rollout has moved one. */
export async function holdAndStartRollout(
  fleetport: CommandLine,
  placements: Placements,
  apply: (objects) => unknown,
) {
  await fleetport('apply -f -', [
    policyFor('held', 'member1', 'incremental'),
    policyFor('rolled', 'member1'),
  ]);
  await apply(
    APPS.map((name) => deployment(name, { namespace: 'default', labels: { team: name.split('-')[0] } })),
  );
  await expectMoved(placements);
  await fleetport('apply -f -', policyFor('held', 'member2', 'incremental'));
  await fleetport(
    'rollout start -f - --batch 1 --interval 1h --skip-health-check',
    policyFor('rolled', 'member2'),
  );
  await expectMoved(placements, 'rolled-a');
}

/** Nothing has moved, and the hold and the rollout can both be brought to their end. */
export async function finishHoldAndRollout(fleetport: CommandLine, placements: Placements) {
  await eventually(async () => expect(await fleetport('rollout status rolled')).toContain(' 1/2'));
  await expectMoved(placements, 'rolled-a');
  await fleetport('reconcile deployments held-a');
  await fleetport('rollout resume rolled');
  await expectMoved(placements, 'rolled-a', 'rolled-b', 'held-a');
  await eventually(async () => expect(await fleetport('rollout status rolled')).toMatch(/Succeeded/i));
}

/** Stores a target in the gateway that answers only to its token. */
export async function addGuardedTarget(fleetport: CommandLine, host: string) {
  const [token, file] = ['the-token-of-the-shop', path.join(scratchFolder(), 'token')];
  fs.writeFileSync(file, token);
  const { url } = await startExporter(
    ({ headers }, reply) =>
      headers.authorization === `Bearer ${token}`
        ? reply.end('orders_total 7\n')
        : reply.writeHead(401).end(),
    { host },
  );
  await fleetport(`add target shop ${url} --target-token-file ${file}`);
  return token;
}
