// Installs the previous release's chart on a real API server, and follows CHANGELOG.md's upgrade steps.
import fs from 'node:fs';
import path from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { BINDINGS } from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { writeFiles } from '#test/chart/container';
import { releaseOn } from '#test/chart/helm';
import { forward, NODE_TOOLS, startCluster } from '#test/chart/node';
import { cleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS, writeKubeconfig } from '#test/control-plane';
import { startGameServer } from '#test/edge';
import { PROJECT_ROOT } from '#test/find-tool';
import { HAS_REAL_KARMADA, startRealFleet } from '#test/karmada/real-fleet';
import { sampleValue } from '#test/metrics';
import { administer } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { POSTGRES_TOOLS, startPostgres } from '#test/postgres';
import { commandLine, describeWithPrevious, inPrevious, PREVIOUS_FLEETPORT } from '#test/previous-release';
import { FLEETPORT } from '#test/processes';
import { aRoute, aSlice, startPod } from '#test/routes';
import { ask } from '#test/traffic';
import { eventually } from '#test/wait';
import {
  addGuardedTarget,
  aPool,
  finishHoldAndRollout,
  holdAndStartRollout,
  runGamePod,
  statusOfRoute,
} from './sample.js';

const TOOLS = [
  ...CONTROL_PLANE_TOOLS,
  ...NODE_TOOLS,
  ...POSTGRES_TOOLS,
  'helm',
  'kubectl',
  'haproxy',
  'nft',
  'conntrack',
];
// Addresses that pods and the API servers reach, as load balancers would give.
const [DATABASE_IP, KARMADA_IP, WEBHOOK_IP, SHOP_IP] = ['10.96.0.2', '10.96.0.3', '10.96.0.4', '10.96.0.5'];
const FLAG_AND_PORT = {
  'policy-detector': ['--detector', 7403],
  'metrics-gateway': ['--gateway', 7404],
};
const UPGRADE_MS = 1_200_000;

const aSecret = (name: string, stringData: object) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { namespace: 'fleetport', name },
  stringData,
});

async function prepare() {
  const cluster = await startCluster('fleetport');
  const level = 'privileged';
  const previous = await releaseOn(cluster.plane, 'fleetport', {
    level,
    chart: inPrevious('deploy/helm/fleetport'),
  });
  const release = await releaseOn(cluster.plane, 'fleetport', { level });

  /** A service's command line, with its administrator's token. Only this release has TLS. */
  async function commandLineOf(program: string, service: keyof typeof FLAG_AND_PORT) {
    const [flag, port] = FLAG_AND_PORT[service];
    const flags = [`${flag}=${await cluster.addressOf(`fleetport-${service}`)}:${port}`];
    if (program === FLEETPORT) {
      const folder = scratchFolder();
      writeFiles(folder, { 'ca.crt': (await release.secret(`fleetport-${service}-tls`))['ca.crt'] });
      flags.push(`--ca-file=${folder}/ca.crt`, '--server-name=localhost');
    }
    const FLEETPORT_TOKEN = (await release.secret('fleetport-tokens'))[`${service}-admin.token`];
    return commandLine(program, flags, { FLEETPORT_TOKEN });
  }

  async function kubectl(words: string) {
    const { code, stderr } = await cluster.plane.kubectl(['-n', 'fleetport', ...words.split(' ')]);
    if (code !== 0) throw new Error(stderr);
  }

  const expectEveryTargetUp = () =>
    eventually(async () => {
      const url = `https://${await cluster.addressOf('fleetport-metrics-gateway')}:7414/metrics`;
      const { text } = await release.page('metrics-gateway', url);
      expect(text.match(/^up\{.* 0$/gm)).toBeNull();
      expect(sampleValue(text, 'up', { job: 'port-allocator' })).toBe(1);
      expect(sampleValue(text, 'orders_total')).toBe(7);
    });
  return { cluster, previous, release, commandLineOf, kubectl, expectEveryTargetUp };
}

describeWithPrevious('an upgrade from FLEETPORT_PREVIOUS_CHECKOUT', () =>
  describeInOwnNetwork(TOOLS, 'with the chart', () => {
    afterEach(cleanUp, 120_000);

    test(
      'on SQLite keeps tokens, ports, Routes, holds, rollouts and targets',
      async () => {
        const { cluster, previous, release, commandLineOf, kubectl, expectEveryTargetUp } = await prepare();
        const { plane } = cluster;
        await previous.install({
          image: { tag: 'previous' },
          policyDetector: { inCluster: true, mode: 'standalone' },
          router: { enabled: true, pools: { udpMode: 'masquerade' } },
        });
        await cluster.sync();
        const tokens = await release.secret('fleetport-tokens');
        administer('ip', 'route', 'add', 'local', '10.245.0.0/16', 'dev', 'lo');
        const [game, next] = [await startGameServer('10.245.0.1'), await startGameServer('10.245.0.2')];
        await eventually(() => plane.apply(aPool('games', 'router:public')));
        await plane.apply([aSlice('web', [await startPod('web', { ip: '10.245.0.3' })]), aRoute('shop')]);
        const port = await runGamePod(plane, 'game', game.address);
        const expectServed = (atPort: number, server: { address: string }) =>
          eventually(async () => {
            const [{ ip }] = cluster.podsOf('router');
            for (const protocol of ['TCP', 'UDP'])
              expect(await ask(protocol, ip, atPort)).toBe(server.address);
            expect(await statusOfRoute(await cluster.addressOf('fleetport-router-routes'), 80, 'shop')).toBe(
              200,
            );
          });
        await expectServed(port, game);
        const placements = async () =>
          Object.fromEntries(
            (await plane.client.list(BINDINGS, { namespace: 'default' })).map(({ spec }) => [
              spec['resource'].name,
              spec['placement'].clusterAffinity.clusterNames.join(),
            ]),
          );
        await holdAndStartRollout(
          await commandLineOf(PREVIOUS_FLEETPORT, 'policy-detector'),
          placements,
          plane.apply,
        );
        await addGuardedTarget(await commandLineOf(PREVIOUS_FLEETPORT, 'metrics-gateway'), SHOP_IP);

        const values = { image: { tag: 'next' } };
        await expect(release.upgrade(values, '--reuse-values')).rejects.toThrow('registration');
        await kubectl('rollout pause deployment/fleetport-router');
        await release.upgrade(values, '--reset-then-reuse-values');
        await cluster.sync();
        expect(cluster.podsOf('router')[0].container.image).toMatch(/:previous$/);
        await expectServed(port, game);
        await kubectl('rollout resume deployment/fleetport-router');
        await cluster.sync();

        await expectServed(port, game);
        expect(await runGamePod(plane, 'next', next.address)).toBe(port + 1);
        await expectServed(port + 1, next);
        expect(await release.secret('fleetport-tokens')).toMatchObject({
          'reader.token': tokens['reader.token'],
          'router.token': tokens['router.token'],
        });
        await expectEveryTargetUp();
        await finishHoldAndRollout(await commandLineOf(FLEETPORT, 'policy-detector'), placements);
      },
      UPGRADE_MS,
    );

    (HAS_REAL_KARMADA ? test : test.skip)(
      'on PostgreSQL beside the real Karmada moves nothing, even when Karmada then restarts',
      async () => {
        const { cluster, previous, release, commandLineOf, kubectl, expectEveryTargetUp } = await prepare();
        const [fleet, postgres] = [await startRealFleet(), await startPostgres()];
        const karmada = fleet.plane;
        forward(DATABASE_IP, 5432, () => ({ host: '127.0.0.1', port: postgres.port }));
        forward(KARMADA_IP, 443, () => ({ host: '127.0.0.1', port: karmada.port }));
        const rbac = 'deploy/kubernetes/policy-detector/rbac.yaml';
        await karmada.applyFiles(inPrevious(rbac));
        const server = {
          ...karmada.cluster,
          server: `https://${KARMADA_IP}`,
          'tls-server-name': 'localhost',
        };
        const token = await karmada.tokenFor('karmada-system', 'fleetport-policy-detector');
        const url = `postgres://fleetport@${DATABASE_IP}${new URL(await postgres.createDatabase()).pathname}`;
        await cluster.plane.apply([
          aSecret('postgres', { url }),
          aSecret('karmada', { kubeconfig: fs.readFileSync(writeKubeconfig(server, { token }), 'utf8') }),
        ]);
        const values = {
          database: { existingSecret: 'postgres' },
          federationJoin: { enabled: false },
          policyDetector: { karmada: { kubeconfigSecret: 'karmada', webhookAddress: `${WEBHOOK_IP}:8443` } },
        };
        await previous.install({ ...values, image: { tag: 'previous' } }, '--no-hooks');
        let host = await cluster.addressOf('fleetport-policy-detector');
        forward(WEBHOOK_IP, 8443, () => ({ host, port: 443 }));
        await cluster.sync();
        // No kubelet runs the Job that registers the old webhook, so this does what it would.
        const folder = scratchFolder();
        const { data } = (await previous.objects()).find(({ metadata }) =>
          metadata.name.endsWith('-karmada'),
        );
        writeFiles(folder, {
          ...data,
          'ca.crt': (await previous.secret('fleetport-policy-detector-tls'))['ca.crt'],
        });
        expect(await karmada.kubectl(['apply', '--server-side', '-k', folder])).toMatchObject({ code: 0 });
        const placements = () =>
          Object.fromEntries(
            Object.entries(fleet.members.where('default')).map(([name, place]) => [
              name,
              place.replaceAll('=1', ''),
            ]),
          );
        await holdAndStartRollout(
          await commandLineOf(PREVIOUS_FLEETPORT, 'policy-detector'),
          placements,
          karmada.apply,
        );
        await addGuardedTarget(await commandLineOf(PREVIOUS_FLEETPORT, 'metrics-gateway'), SHOP_IP);
        const events = fleet.members.follow('default');

        await cluster.plane.apply(aSecret('postgres', { url: `${url}?sslmode=disable` }));
        await kubectl(
          'delete deployment fleetport-port-allocator fleetport-policy-detector --cascade=foreground',
        );
        await cluster.sync();
        await karmada.applyFiles(path.join(PROJECT_ROOT, rbac));
        await release.upgrade({ image: { tag: 'next' } }, '--reset-then-reuse-values');
        host = await cluster.addressOf('fleetport-policy-detector-webhook');
        await cluster.sync();

        await expectEveryTargetUp();
        await eventually(async () => expect(await karmada.clusterPolicy('rolled-rollout')).toBeUndefined());
        await fleet.stopKarmada();
        await fleet.startKarmada();
        await finishHoldAndRollout(await commandLineOf(FLEETPORT, 'policy-detector'), placements);
        expect(events().sort()).toEqual([
          'member1 deleted held-a',
          'member1 deleted rolled-b',
          'member2 created held-a',
          'member2 created rolled-b',
        ]);
      },
      UPGRADE_MS,
    );
  }),
);
