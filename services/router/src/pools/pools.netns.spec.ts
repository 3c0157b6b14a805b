import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { connectPorts } from '#libs/contracts/ports';
import { createAuthority } from '#test/authority';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { sampleValue, scrape } from '#test/metrics';
import { addNeighbour, administer } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { eventually } from '#test/wait';
import { ask, startBackends } from '#test/traffic';

// The namespace is this file's alone, and these are below the ports that `freePorts` gives.
const FIRST = 2000;
const ROUTER = '127.0.0.3';

const UDP_POD = `const socket = require('dgram').createSocket('udp4');
socket.on('message', (_, from) => socket.send(from.address, from.port, from.address)).bind(7000, () => console.log('up'));`;
const udpClient = (address, port) => `const socket = require('dgram').createSocket('udp4');
socket.on('error', () => {}).on('message', (text) => console.log(String(text)));
socket.connect(${port}, '${address}', () => setInterval(() => socket.send('hi'), 20));`;

describeInOwnNetwork(
  ['haproxy', 'nft', 'conntrack', 'setpriv', 'openssl'],
  'port pools on the router',
  () => {
    let podPort;
    let running = [];
    const started = async (name, args, options?) => {
      const service = await serve(name, ['--shutdown-grace', '200ms', ...args], options);
      running.push(service);
      return service;
    };

    async function startRig() {
      const address = `127.0.0.1:${await freePorts()}`;
      const allocatorArgs = ['--grpc-addr', address, '--data-dir', scratchFolder()];
      const startAllocator = () => started('port-allocator', allocatorArgs);
      const allocator = await startAllocator();
      const client = connectPorts(address);
      onCleanUp(() => client.close());
      const startAgent = async (args = [], options?) => {
        const usual = [
          '--name',
          'edge',
          '--allocator',
          address,
          '--bind-address',
          ROUTER,
          '--reload-interval',
          '0s',
          '--allow-loopback',
        ];
        const agent = await started('router', [...usual, ...args], options);
        const metric = async (name, labels?) => sampleValue(await scrape(agent.httpAddress), name, labels);
        return { ...agent, metric };
      };
      const item = async () => (await client.getPool({ name: 'pool' })).items[0].status;
      const applyPool = (size = 10) =>
        client.applyPool({
          pool: {
            name: 'pool',
            items: [
              { name: 'item', loadBalancerIds: ['router:edge'], startPort: FIRST, endPort: FIRST + size },
            ],
          },
        });
      const createPool = async (size?) => {
        await applyPool(size);
        await eventually(async () => expect((await item()).usage[0].ready).toBe(true));
      };
      const allocate = (name, protocol = 'TCP', targetAddress = '127.0.0.1', targetPort = podPort) =>
        client.allocate({
          name,
          targetAddress,
          ports: [{ pool: 'pool', protocol: `PROTOCOL_${protocol}`, targetPort }],
        });
      const expectBinding = (name, state, message = /^/) =>
        eventually(async () =>
          expect(await client.getBinding({ name })).toMatchObject({
            state: `BINDING_STATE_${state}`,
            message: expect.stringMatching(message),
          }),
        );
      const bind = async (name, ...rest) => {
        const { ports } = await allocate(name, ...rest);
        await expectBinding(name, 'READY');
        return ports[0].startPort;
      };
      return {
        allocator,
        startAllocator,
        client,
        startAgent,
        item,
        applyPool,
        createPool,
        allocate,
        expectBinding,
        bind,
      };
    }

    async function openTcp(port) {
      const socket = net.connect(port, ROUTER).on('error', () => undefined);
      const closed = new Promise((resolve) => socket.on('close', resolve));
      const say = async () => String((await Promise.all([once(socket, 'data'), socket.write('who?')]))[0][0]);
      onCleanUp(() => socket.destroy());
      await say();
      return { say, closed, end: () => (socket.end(), closed) };
    }

    beforeAll(async () => {
      podPort = await startBackends(1, '127.0.0.1');
      await startBackends(1, '127.0.0.2', podPort);
    });

    afterEach(async () => {
      await Promise.all(running.map((service) => service.stop()));
      running = [];
      // A router leaves its rules for the next one.
      administer('nft', 'flush', 'ruleset');
    });

    test('5,000 bindings cause no reload, and open sessions outlive changes to the others', async () => {
      const rig = await startRig();
      const agent = await rig.startAgent();
      await rig.createPool(5000);
      const port = await rig.bind('kept', 'TCP_UDP');
      const [tcp, reloads] = [
        await openTcp(port),
        await agent.metric('template_router_reload_seconds_count'),
      ];
      const udp = dgram.createSocket('udp4');
      onCleanUp(() => udp.close());
      const askUdp = async () =>
        String((await Promise.all([once(udp, 'message'), udp.send('who?', port, ROUTER)]))[0][0]);
      const flowIds = () =>
        administer('conntrack', '-L', '-o', 'id', '-p', 'udp', '--orig-port-dst', String(port)).match(
          /id=\d+/g,
        );
      // An idle flow would end by itself after 30 s, which a busy machine can need for the bindings.
      administer('sh', '-c', 'echo 600 > /proc/sys/net/netfilter/nf_conntrack_udp_timeout');
      await askUdp();
      const flows = flowIds();
      expect(flows).toHaveLength(1);

      for (let first = 1; first < 5000; first += 100) {
        const numbers = Array.from({ length: Math.min(100, 5000 - first) }, (_, offset) => first + offset);
        await Promise.all(numbers.map((number) => rig.allocate(`game-${number}`, 'TCP_UDP', '127.0.0.2')));
      }
      await eventually(async () => {
        for (const protocol of ['TCP', 'UDP'])
          expect(await agent.metric('fleetport_router_pool_ports', { protocol, state: 'forwarding' })).toBe(
            5000,
          );
      });
      await rig.expectBinding('game-4999', 'READY');
      const { ports } = await rig.client.getBinding({ name: 'game-4999' });
      for (const protocol of ['TCP', 'UDP'])
        await eventually(async () =>
          expect(await ask(protocol, ROUTER, ports[0].startPort)).toBe(`127.0.0.2:${podPort}`),
        );

      const doomed = await openTcp(ports[0].startPort);
      await rig.client.release({ name: 'game-4999' });
      await doomed.closed;
      expect([await tcp.say(), await askUdp(), flowIds()]).toEqual([
        `127.0.0.1:${podPort}`,
        `127.0.0.1:${podPort}`,
        flows,
      ]);
      expect(await agent.metric('template_router_reload_seconds_count')).toBe(reloads);
    });

    test('a session outlives the reload for a wider pool, and still ends with its binding', async () => {
      const rig = await startRig();
      const agent = await rig.startAgent();
      await rig.createPool(1);
      const session = await openTcp(await rig.bind('a'));
      await rig.applyPool(2);
      await rig.bind('b');
      expect([await session.say(), await agent.metric('fleetport_router_old_workers')]).toEqual([
        `127.0.0.1:${podPort}`,
        1,
      ]);
      await rig.client.release({ name: 'a' });
      await session.closed;
    });

    test('it goes on serving while the allocator is away, even through a restart of its own', async () => {
      const rig = await startRig();
      // Long enough that the sockets in it have no path that fits.
      const dataDir = `${scratchFolder()}/${'deep folder,'.repeat(10)}`;
      // The pool covers the router's own port, which it binds only after HAProxy has started.
      const args = ['--data-dir', dataDir, '--grpc-addr', `${ROUTER}:${FIRST + 9}`];
      const agent = await rig.startAgent(args);
      await rig.createPool();
      const port = await rig.bind('a', 'TCP_UDP');
      await rig.allocator.stop('SIGKILL');
      const answers = () => Promise.all(['TCP', 'UDP'].map((protocol) => ask(protocol, ROUTER, port)));
      await eventually(async () => expect(await answers()).toEqual(Array(2).fill(`127.0.0.1:${podPort}`)));

      await agent.stop('SIGKILL');
      administer('nft', 'flush', 'ruleset');
      const again = await rig.startAgent(args);
      await eventually(async () => expect(await answers()).toEqual(Array(2).fill(`127.0.0.1:${podPort}`)));
      expect(await again.metric('fleetport_router_allocator_connected')).toBe(0);

      await rig.startAllocator();
      await eventually(() => rig.bind('b'));
    });

    test('it calls the allocator over mutual TLS, and uses renewed files without a restart', async () => {
      const [old, renewed] = [createAuthority(), createAuthority()];
      const own = renewed.issue('/CN=allocator', 'DNS:allocator.test');
      const tls = ['--tls-cert', own.certFile, '--tls-key', own.keyFile, '--tls-client-ca', renewed.caFile];
      const { grpcAddress } = await started('port-allocator', tls);
      const { certFile, keyFile } = old.issue('/CN=router');
      const args = [
        ...['--allocator', grpcAddress, '--allocator-server-name', 'allocator.test'],
        ...['--allocator-ca-file', old.caFile, '--allocator-cert-file', certFile],
      ];
      await expect(started('router', args)).rejects.toThrow(/certificate and its key go together/);
      const agent = await started('router', [...args, '--allocator-key-file', keyFile]);
      const says = (text) => agent.until(() => agent.output.stderr.includes(text), `it said ${text}`);
      await says('not connected to the allocator');
      expect(agent.output.stderr).toMatch(/"problem":"[^"]*certificate/);

      fs.rmSync(keyFile);
      await says('Cannot use the token or certificates');
      const next = renewed.issue('/CN=router');
      fs.copyFileSync(renewed.caFile, old.caFile);
      fs.copyFileSync(next.certFile, certFile);
      fs.copyFileSync(next.keyFile, keyFile);
      await says('"msg":"connected to the allocator"');
    });

    test('--allocator-tls alone refuses an allocator that speaks plain text', async () => {
      const agent = await (await startRig()).startAgent(['--allocator-tls']);
      await agent.until(() => /not connected/.test(agent.output.stderr), 'it tried');
      expect(agent.output.stderr).toMatch(/SSL|TLS/);
      expect(await agent.metric('fleetport_router_allocator_connected')).toBe(0);
    });

    test('a binding is ready once every live agent, and at least one, has confirmed it', async () => {
      const rig = await startRig();
      await rig.applyPool();
      await eventually(async () => expect(JSON.stringify(await rig.item())).toMatch(/No agent is connected/));
      const [first, second] = [await rig.startAgent(), await rig.startAgent(['--bind-address', '127.0.0.4'])];
      await eventually(async () =>
        expect((await rig.item()).loadBalancers[0].addresses).toEqual([ROUTER, '127.0.0.4']),
      );

      second.child.kill('SIGSTOP');
      const { ports } = await rig.allocate('a');
      await eventually(async () => expect(await ask('TCP', ROUTER, ports[0].startPort)).toBeDefined());
      await rig.expectBinding('a', 'NOT_READY');
      second.child.kill('SIGCONT');
      await rig.expectBinding('a', 'READY');
      expect(await ask('TCP', '127.0.0.4', ports[0].startPort)).toBeDefined();

      await second.stop('SIGKILL');
      await rig.bind('b');
      await first.stop();
      await rig.expectBinding('b', 'NOT_READY', /No agent is connected/);
      await expect(rig.allocate('c')).rejects.toThrow(/No agent is connected/);
    });

    test("a binding's counters have all that a replaced HAProxy carried, with no scrape in between", async () => {
      const rig = await startRig();
      const agent = await rig.startAgent(['--binding-metrics']);
      await rig.createPool(3);
      const ports = [await rig.bind('before'), await rig.bind('across'), await rig.bind('last')];
      const [before, across, last] = await Promise.all(ports.map(openTcp));
      await before.end();
      await rig.applyPool(4);
      await rig.bind('new');
      await across.say();
      await across.end();
      await last.say();
      await last.end();
      // A scrape would read the old process, so its end is seen in the agent's list of children.
      await eventually(() =>
        expect(
          fs
            .readFileSync(`/proc/${agent.child.pid}/task/${agent.child.pid}/children`, 'utf8')
            .trim()
            .split(' '),
        ).toHaveLength(1),
      );

      const totalsOf = (binding) =>
        Promise.all(
          ['sessions', 'received_bytes'].map((name) =>
            agent.metric(`fleetport_router_binding_${name}_total`, { binding }),
          ),
        );
      expect([await totalsOf('before'), await totalsOf('across'), await totalsOf('last')]).toEqual([
        [1, 4],
        [1, 8],
        [1, 8],
      ]);
    });

    test('targets that the router must not dial, and a UDP port in use, fail alone', async () => {
      const rig = await startRig();
      const taken = dgram.createSocket('udp4');
      await rig.startAgent();
      await rig.createPool();
      await rig.allocate('taken', 'UDP', '');
      await once(taken.bind(FIRST, ROUTER), 'listening');
      await rig.client.setTarget({ name: 'taken', targetAddress: '127.0.0.1' });
      await rig.allocate('loop', 'TCP', ROUTER, FIRST);
      await rig.expectBinding('taken', 'NOT_READY', /UDP 127.0.0.3:2000 is held by another program/);
      await rig.expectBinding('loop', 'NOT_READY', /the router itself/);
      await rig.bind('fine', 'TCP_UDP');
      taken.close();
      await rig.expectBinding('taken', 'READY');

      await rig.startAgent(['--bind-address', '127.0.0.4', '--allow-loopback=false']);
      await eventually(async () =>
        expect((await rig.client.listRouters({})).routers.map(({ message }) => message).join()).toMatch(
          /needs --allow-loopback/,
        ),
      );
      await eventually(async () =>
        expect((await rig.client.getBinding({ name: 'fine' })).ports[0].addresses).toEqual([ROUTER]),
      );
      await rig.expectBinding('fine', 'READY');
      expect(await ask('TCP', '127.0.0.4', FIRST + 1)).toBeUndefined();
    });

    test("another program's UDP port is withheld before any binding needs it, until that program frees it", async () => {
      const rig = await startRig();
      const [taken, elsewhere] = [dgram.createSocket('udp4'), dgram.createSocket('udp4')];
      await once(taken.bind(FIRST), 'listening');
      await once(elsewhere.bind(FIRST + 1, '127.0.0.9'), 'listening');
      await rig.startAgent();
      await rig.createPool();
      const expectWithheld = (withheld) =>
        eventually(async () =>
          expect((await rig.item()).usage).toMatchObject([{ withheld: 0 }, { withheld }]),
        );
      await expectWithheld(1);
      expect(await rig.bind('a', 'UDP')).toBe(FIRST + 1);
      for (const socket of [taken, elsewhere]) socket.close();
      await expectWithheld(0);
    });

    test('without the privilege, the item says why UDP is not ready, and serves TCP', async () => {
      const rig = await startRig();
      await rig.startAgent([], { under: ['setpriv', '--bounding-set', '-net_admin'] });
      await rig.createPool();
      expect((await rig.item()).usage).toMatchObject([
        { ready: true },
        { ready: false, message: expect.stringMatching(/NET_ADMIN/) },
      ]);
      expect(await ask('TCP', ROUTER, await rig.bind('a'))).toBe(`127.0.0.1:${podPort}`);
    });

    test('TCP and UDP work over IPv6', async () => {
      administer('ip', 'address', 'add', 'fd00::3/128', 'dev', 'lo', 'nodad');
      const server = net.createServer((socket) => socket.on('error', () => undefined).end('six'));
      const [pod, client] = [dgram.createSocket('udp6'), dgram.createSocket('udp6')];
      onCleanUp(() => [server.close(), pod.close(), client.close()]);
      pod.on('message', (_, from) => pod.send('six', from.port, from.address)).bind(podPort, '::1');
      await once(server.listen(podPort, '::1'), 'listening');
      const rig = await startRig();
      await rig.startAgent(['--bind-address', 'fd00::3']);
      await rig.createPool();
      const port = await rig.bind('a', 'TCP_UDP', '::1');
      client.send('who?', port, 'fd00::3');
      expect([String((await once(client, 'message'))[0]), await ask('TCP', 'fd00::3', port)]).toEqual([
        'six',
        'six',
      ]);
    });

    test('UDP reaches pods whose default route bypasses the router, from a client that never changes its port', async () => {
      const [outside, blue, green] = [
        await addNeighbour('10.1.0'),
        await addNeighbour('10.2.0'),
        await addNeighbour('10.3.0'),
      ];
      for (const pod of [blue, green]) {
        pod.ip('route add default dev lo');
        const server = pod.node(UDP_POD);
        await server.until(() => server.output.stdout !== '', 'the pod listened');
      }
      const forwarding = (value) => administer('sh', '-c', `echo ${value} > /proc/sys/net/ipv4/ip_forward`);
      forwarding(0);
      const rig = await startRig();
      const listen = ['--bind-address', '0.0.0.0', '--advertise-address', outside.gateway];
      const agent = await rig.startAgent(listen);
      await rig.createPool();
      await rig.allocate('tracking-on', 'UDP');
      await rig.expectBinding('tracking-on', 'READY');

      // The client begins before its binding exists.
      const client = outside.node(udpClient(outside.gateway, FIRST + 1));
      const expectSeenAs = (address) =>
        eventually(() => expect(client.output.stdout.split('\n').at(-2)).toBe(address));
      const flows = () => administer('conntrack', '-L', '-p', 'udp', '--orig-port-dst', String(FIRST + 1));
      await eventually(() => expect(flows()).toContain(outside.address));
      await rig.allocate('game', 'UDP', blue.address, 7000);
      await rig.expectBinding('game', 'NOT_READY', /ip_forward=1/);
      forwarding(1);
      await expectSeenAs(blue.gateway);
      await rig.client.setTarget({ name: 'game', targetAddress: green.address });
      await expectSeenAs(green.gateway);

      await agent.stop();
      blue.ip(`route replace default via ${blue.gateway}`);
      await rig.client.setTarget({ name: 'game', targetAddress: blue.address });
      await rig.startAgent([...listen, '--udp-mode', 'keep-client-address']);
      await expectSeenAs(outside.address);
      await rig.client.release({ name: 'game' });
      await eventually(() => expect(flows()).not.toContain(blue.address));
    });
  },
);
