import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import tls from 'node:tls';
import { beforeAll, expect, test } from '@jest/globals';
import { alone, COMPONENTS, releaseOn, SERVICES } from '#test/chart/helm';
import { NODE_TOOLS, startCluster } from '#test/chart/node';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { sampleValue, scrape } from '#test/metrics';
import { administer } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { fleetport } from '#test/processes';
import { aRoute, aSlice, POD_PORT } from '#test/routes';
import { eventually } from '#test/wait';

const TOOLS = [...CONTROL_PLANE_TOOLS, ...NODE_TOOLS, 'helm', 'kubectl', 'haproxy', 'nft', 'conntrack'];
const BACKEND_IP = '10.245.0.1';
const FIRST_PORT = 2100;

const aGamePod = (name: string, entry: string, port: object = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {
    namespace: 'games',
    name,
    annotations: {
      'portpools.networkextension.bkbcs.tencent.com': 'true',
      'ports.portpools.networkextension.bkbcs.tencent.com': entry,
    },
  },
  spec: { containers: [{ name: 'game', image: 'game', ports: [{ containerPort: POD_PORT, ...port }] }] },
});

describeInOwnNetwork(TOOLS, "the chart's workloads", () => {
  const values = {
    portAllocator: { args: ['--reservation-ttl=3s'] },
    router: {
      enabled: true,
      replicas: 2,
      settings: { ROUTER_GRACEFUL_SHUTDOWN_DELAY: '0s', FLEETPORT_SHUTDOWN_GRACE: '1s' },
      routes: { httpPort: 80 },
      pools: { udpMode: 'masquerade' },
    },
  };
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  let release: Awaited<ReturnType<typeof releaseOn>>;
  let tokens: Record<string, string>;

  const gatewayPage = async () =>
    (
      await release.page(
        'metrics-gateway',
        `https://${await cluster.addressOf('fleetport-metrics-gateway')}:7414/metrics`,
      )
    ).text;
  const expectEveryReplicaUp = (components: string[]) =>
    eventually(async () => {
      const page = await gatewayPage();
      for (const job of components) {
        const ups = cluster
          .podsOf(job)
          .map((pod) => sampleValue(page, 'up', { job, instance: `${pod.ip}:${pod.portOf('grpc')}` }));
        expect({ job, ups }).toEqual({ job, ups: job === 'router' ? [1, 1] : [1] });
      }
    });
  const create = (object: object, ...flags: string[]) =>
    cluster.plane.kubectl(['create', '-f', '-', '-o', 'json', ...flags], JSON.stringify(object));

  /** Resolves once the webhook gives out the pool's ports. */
  async function createPool(name: string, startPort: number, size: number) {
    const item = {
      itemName: 'item',
      loadBalancerIDs: ['router:public'],
      startPort,
      endPort: startPort + size,
    };
    await cluster.plane.apply({
      apiVersion: 'networkextension.bkbcs.tencent.com/v1',
      kind: 'PortPool',
      metadata: { namespace: 'games', name },
      spec: { poolItems: [item] },
    });
    const probe = aGamePod('probe', `${name} TCP_UDP ${POD_PORT}`);
    await eventually(async () => expect(await create(probe, '--dry-run=server')).toMatchObject({ code: 0 }));
  }

  /** Creates the pod, reports it as running on the backend's address, and gives its container as admitted. */
  async function runPod(pod: ReturnType<typeof aGamePod>) {
    const { spec } = JSON.parse((await create(pod)).stdout);
    const status = JSON.stringify({ status: { phase: 'Running', podIP: BACKEND_IP } });
    const target = `pod/${pod.metadata.name}`;
    await cluster.plane.kubectl(['-n', 'games', 'patch', target, '--subresource=status', '-p', status]);
    return spec.containers[0];
  }

  /** The flags of the manual, for a call through `kubectl port-forward`. */
  async function tlsFlags() {
    const caFile = path.join(scratchFolder(), 'ca.crt');
    fs.writeFileSync(caFile, (await release.secret('fleetport-port-allocator-tls'))['ca.crt']);
    return ['--ca-file', caFile, '--server-name', 'localhost'];
  }

  beforeAll(async () => {
    cluster = await startCluster('fleetport');
    release = await releaseOn(cluster.plane, 'fleetport', { level: 'privileged' });
    await release.install(values);
    tokens = await release.secret('fleetport-tokens');
    await cluster.sync();

    administer('ip', 'address', 'add', `${BACKEND_IP}/32`, 'dev', 'lo');
    const backend = http
      .createServer((_request, response) => response.end('hello'))
      .listen(POD_PORT, BACKEND_IP);
    onCleanUp(() => void backend.close());
    const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
    await cluster.plane.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'games', labels } });
  }, 360_000);

  test('the gateway finds every replica of every service and router up', async () => {
    await expectEveryReplicaUp(Object.values(COMPONENTS).filter((name) => name !== SERVICES.metricsGateway));
    expect(await gatewayPage()).toMatch(/^fleetport_gateway_reads_total\{.*job="metrics-gateway"/m);
  });

  test("the gateway's token only reads, and an administrator's fits one service", async () => {
    const address = `${await cluster.addressOf('fleetport-metrics-gateway')}:7404`;
    const secured = await tlsFlags();
    const callAs = (caller: string, ...args: string[]) =>
      fleetport([...args, '--gateway', address, ...secured], {
        env: { FLEETPORT_TOKEN: tokens[`${caller}.token`] },
      });
    const add = ['add', 'target', 'self', 'http://127.0.0.1:7414/healthz'];
    expect((await callAs('reader', 'get', 'targets')).stdout).toContain('port-allocator');
    expect((await callAs('reader', ...add)).stderr).toContain('read-only');
    expect((await callAs('port-allocator-admin', 'get', 'targets')).stderr).toMatch(/token/);
    expect(await callAs('metrics-gateway-admin', ...add)).toMatchObject({ code: 0 });
    expect(await callAs('metrics-gateway-admin', 'delete', 'target', 'self')).toMatchObject({ code: 0 });
  });

  test("a router's token releases nothing, and nothing answers in clear or without a secret", async () => {
    const host = await cluster.addressOf('fleetport-port-allocator');
    const release42 = (token: string, ...flags: string[]) =>
      fleetport(['release', 'match-42', '--allocator', `${host}:7402`, ...flags], {
        env: { FLEETPORT_TOKEN: tokens[token] },
      });
    expect((await release42('router.token', ...(await tlsFlags()))).stderr).toContain("not a router's job");
    expect((await release42('port-allocator-admin.token')).stderr).toContain('if the service uses TLS');
    await expect(scrape(`${host}:7412`)).rejects.toThrow();
    const statusAt = async (url: string) =>
      (await release.page('port-allocator', url, { token: false })).status;
    expect([
      await statusAt(`https://${host}:7412/metrics`),
      await statusAt(`https://${host}/mutate-pods`),
    ]).toEqual([401, 403]);
  });

  test('the router serves a Route through its Service', async () => {
    await cluster.plane.apply([aSlice('web', [{ ip: BACKEND_IP }]), aRoute('shop')]);
    const host = await cluster.addressOf('fleetport-router-routes');
    await eventually(async () => {
      const [reply] = await once(
        http.get({ host, headers: { host: 'shop.test' }, agent: false }),
        'response',
      );
      expect(reply.resume().statusCode).toBe(200);
    });
  });

  test('an annotated pod gets a port from the webhook, and every router forwards it', async () => {
    await createPool('pool', FIRST_PORT, 2);
    const { env } = await runPod(aGamePod('game', `pool TCP_UDP ${POD_PORT}`));
    const ips = cluster.podsOf('router').map(({ ip }) => ip);
    expect(env[0].value.split(/[,:]/).sort()).toEqual([...ips, String(FIRST_PORT)].sort());
    for (const ip of ips) {
      await eventually(async () =>
        expect(await (await fetch(`http://${ip}:${FIRST_PORT}`)).text()).toBe('hello'),
      );
    }
    const forwardsUdp = /^fleetport_router_pool_ports.*"UDP",state="forwarding"\} 1$/gm;
    await eventually(async () => expect((await gatewayPage()).match(forwardsUdp)).toHaveLength(2));
  });

  test('a pod that Pod Security refuses for its hostPort gives its port back', async () => {
    await createPool('single', FIRST_PORT + 10, 1);
    const slots = async (state: string) =>
      sampleValue(await gatewayPage(), 'fleetport_pool_slots', { pool: 'single', protocol: 'TCP', state });
    const refused = await create(aGamePod('host', `single TCP ${POD_PORT}/hostport`, { hostPort: 9000 }));
    expect(refused.stderr).toContain('violates PodSecurity');
    await eventually(async () => expect(await slots('free')).toBe(1));
    expect(await create(aGamePod('next', `single TCP ${POD_PORT}`))).toMatchObject({ code: 0 });
    expect(await slots('free')).toBe(0);
  });

  test('an upgrade replaces a deleted certificate, and the webhook takes it without a restart', async () => {
    const [allocator] = cluster.podsOf('port-allocator');
    const secret = 'fleetport-port-allocator-tls';
    const old = await release.secret(secret);
    await cluster.plane.kubectl(['-n', 'fleetport', 'delete', 'secret', secret]);
    await release.upgrade(values);
    await cluster.sync();
    const { fingerprint256 } = new X509Certificate((await release.secret(secret))['tls.crt']);
    expect(fingerprint256).not.toBe(new X509Certificate(old['tls.crt']).fingerprint256);
    await eventually(async () => {
      const servername = 'fleetport-port-allocator.fleetport.svc';
      const socket = tls.connect({ host: allocator.ip, port: 9443, servername, ca: old['ca.crt'] });
      await once(socket, 'secureConnect');
      const served = socket.getPeerCertificate().fingerprint256;
      socket.destroy();
      expect(served).toBe(fingerprint256);
    });
    expect(cluster.podsOf('port-allocator')).toEqual([allocator]);
  });

  test('after an upgrade that restarts every pod, everything is up again, with the same tokens and data', async () => {
    const port = FIRST_PORT + 20;
    await createPool('lasting', port, 1);
    await runPod(aGamePod('survivor', `lasting TCP ${POD_PORT}`));
    await release.upgrade({ ...values, image: { tag: 'next' } });
    await cluster.sync();
    await expectEveryReplicaUp(Object.values(COMPONENTS).filter((name) => name !== SERVICES.metricsGateway));
    await eventually(async () =>
      expect((await gatewayPage()).match(/^fleetport_router_allocator_connected.* 1$/gm)).toHaveLength(2),
    );

    const address = `${await cluster.addressOf('fleetport-port-allocator')}:7402`;
    const secured = await tlsFlags();
    const { stdout } = await fleetport(
      ['get', 'bindings', '-n', 'games', '--allocator', address, ...secured],
      {
        env: { FLEETPORT_TOKEN: tokens['reader.token'] },
      },
    );
    expect(stdout).toMatch(new RegExp(`survivor .*${port}`));
  }, 360_000);

  test("a router of another release follows this one's allocator", async () => {
    await cluster.plane.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { namespace: 'fleetport', name: 'allocator-token' },
      stringData: { token: tokens['router.token'] },
    });
    const allocator = {
      address: 'fleetport-port-allocator.fleetport.svc:7402',
      tokenSecret: 'allocator-token',
      caSecret: 'fleetport-port-allocator-tls',
    };
    const shard = await releaseOn(cluster.plane, 'shard', { namespace: 'fleetport', level: 'privileged' });
    await shard.install(
      alone('router', {
        name: 'shard',
        hostNetwork: false,
        routes: { enabled: false },
        pools: { allocator },
      }),
    );
    await cluster.sync();
    const { ip } = cluster.podsOf('router').find(({ metadata }) => metadata.name.startsWith('shard-'));
    await eventually(async () =>
      expect(
        sampleValue(
          (await shard.page('router', `https://${ip}:7415/metrics`)).text,
          'fleetport_router_allocator_connected',
        ),
      ).toBe(1),
    );
  }, 360_000);
});
