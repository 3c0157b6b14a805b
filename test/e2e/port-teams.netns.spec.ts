// Teams that share pools: a real API server, and real TCP and UDP through two routers.
import { setTimeout as delay } from 'node:timers/promises';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { EVENTS, PODS } from '#libs/kube/resources';
import { PORT_BINDINGS, PORT_POOLS } from '#services/port-allocator/src/kubernetes/bcs';
import {
  aPod,
  aPortPool,
  ENABLED,
  ENTRIES,
  entriesOf,
  GATE,
  KEEP,
  portOf,
} from '#services/port-allocator/src/testing/pods';
import { onCleanUp } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { GAME_PORT, joinAsPlayer, startEdge, startGameServer } from '#test/edge';
import { sampleValue } from '#test/metrics';
import { administer } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { freePorts } from '#test/ports';
import { fleetport } from '#test/processes';
import { ask } from '#test/traffic';
import { eventually, waitFor } from '#test/wait';

const TOOLS = [
  ...CONTROL_PLANE_TOOLS,
  'kube-controller-manager',
  'kubectl',
  'haproxy',
  'nft',
  'conntrack',
  'curl',
];
const PROTOCOLS = ['TCP', 'UDP'];
const ON_EDGE = { loadBalancerIDs: ['router:edge'] };
const containerPorts = [{ containerPort: GAME_PORT }];

describeInOwnNetwork(TOOLS, 'port pools behind two routers', () => {
  let edge: Awaited<ReturnType<typeof startEdge>>;
  let addresses: string[];

  beforeAll(async () => {
    edge = await startEdge();
    addresses = edge.machines.map(({ address }) => address);
  }, 240_000);

  // A session that is left open would keep a later test's router from draining.
  const joined = [];
  const join = (protocol: string, address: string, port: number) =>
    joined[joined.push(joinAsPlayer(protocol, address, port)) - 1];
  afterEach(() => joined.splice(0).forEach(({ leave }) => leave()));

  const api = () => edge.allocator.api;
  const cli = (...args: string[]) =>
    fleetport([...args], { env: { FLEETPORT_ALLOCATOR: edge.allocator.grpcAddress } });
  const gamePod = (metadata: object, annotations = {}, ports = `pool TCP_UDP ${GAME_PORT}`) =>
    aPod(metadata, ports, { annotations, containerPorts });
  const answersAt = (port: number, hosts = addresses) =>
    Promise.all(hosts.flatMap((host) => PROTOCOLS.map((protocol) => ask(protocol, host, port))));
  const expectAnswers = (port: number, answer: string | undefined, hosts = addresses) =>
    eventually(async () =>
      expect(await answersAt(port, hosts)).toEqual(Array(2 * hosts.length).fill(answer)),
    );
  const expectEvent = (space, reason: string, message: RegExp) =>
    eventually(async () =>
      expect(await space.list(EVENTS)).toContainEqual(
        expect.objectContaining({ reason, message: expect.stringMatching(message) }),
      ),
    );
  const expectRouters = (...states: string[]) =>
    eventually(async () => {
      const { routers } = await api().listRouters({ name: 'edge' });
      expect(addresses.map((address) => routers.find((router) => router.address === address)?.state)).toEqual(
        states.map((state) => `ROUTER_STATE_${state}`),
      );
    });

  /** A namespace with the PortPool `pool` on both routers. */
  async function teamWithPool(namespace: string, size: number, annotations = {}) {
    const space = await edge.cluster.namespaceNamed(namespace);
    const first = await space.createPool('pool', size, ON_EDGE, { annotations });
    const usage = async () => (await api().getPool({ namespace, name: 'pool' })).items[0].status.usage[0];
    await expectRouters('SERVING', 'SERVING');
    await eventually(async () => expect(await usage()).toMatchObject({ ready: true }));
    const annotate = (name: string, edit: object) =>
      edge.cluster.client.mergePatch(PODS, { namespace, name }, { metadata: { annotations: edit } });
    async function runGame(name: string, pod = gamePod({ name })) {
      const server = await startGameServer();
      await space.createPod(pod);
      return { ...server, port: portOf(await space.run(name, server.address)) };
    }
    async function allocate(name: string, rest = {}, pool = 'pool') {
      const server = await startGameServer();
      const ports = [{ pool, protocol: 'PROTOCOL_TCP_UDP', targetPort: GAME_PORT }];
      const {
        uid,
        ports: [{ startPort }],
      } = await api().allocate({ namespace, name, ports, targetAddress: server.address, ...rest });
      return { ...server, uid, port: startPort };
    }
    return { ...space, first, usage, annotate, runGame, allocate };
  }

  test("a restart gives no held port to a pod's annotation, and ends no lease that nobody could renew", async () => {
    const team = await teamWithPool('restart', 4);
    const [match, game] = [await team.allocate('match', { ttl: { seconds: 8 } }), await team.runGame('game')];
    const entries = entriesOf(await team.get(PODS, 'game')).map((entry) => ({
      ...entry,
      startPort: match.port,
    }));
    await team.createPod({ ...gamePod({}), metadata: { name: 'greedy' } });
    await team.setStatus('greedy', { phase: 'Running', podIP: game.address });
    await team.annotate('greedy', { [ENABLED]: 'true', [ENTRIES]: JSON.stringify(entries) });
    const renew = () => api().renewBinding({ namespace: 'restart', name: 'match', uid: match.uid });
    const { expireTime } = await renew();
    await edge.restartAllocator({ meanwhile: () => waitFor(() => Date.now() > expireTime.getTime() + 1000) });

    expect(
      (
        await api().renewBinding({
          namespace: 'restart',
          name: 'match',
          uid: match.uid,
          ttl: { seconds: 3600 },
        })
      ).ports[0].startPort,
    ).toBe(match.port);
    await expectEvent(team, 'AllocatePortFailed', /belongs to "restart\/match"/);
    await expectAnswers(match.port, match.address);
  });

  test("a ReplicaSet at its ResourceQuota holds a few ports, and another team's pod gets one", async () => {
    const [host, blocked] = [await teamWithPool('host', 8), await edge.cluster.namespaceNamed('blocked')];
    await edge.cluster.apply(
      { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'none' }, spec: { hard: { pods: 0 } } },
      'blocked',
    );
    await eventually(async () =>
      expect((await edge.cluster.kubectl(['get', 'resourcequota', '-n', 'blocked'])).stdout).toContain(
        'pods: 0/0',
      ),
    );
    const labels = { app: 'game' };
    const { metadata, spec } = gamePod({ labels }, {}, `pool.host TCP_UDP ${GAME_PORT}`);
    const template = { metadata, spec };
    await edge.cluster.apply(
      {
        apiVersion: 'apps/v1',
        kind: 'ReplicaSet',
        metadata: { name: 'game' },
        spec: { replicas: 20, selector: { matchLabels: labels }, template },
      },
      'blocked',
    );
    await expectEvent(blocked, 'AllocatePortFailed', /have not been created, so no more are reserved/);
    expect(await host.usage()).toMatchObject({ reserved: 2, free: 6 });
    const game = await host.runGame('game');
    await expectAnswers(game.port, game.address);
    await edge.cluster.kubectl(['delete', 'replicaset', 'game', '-n', 'blocked']);
  });

  test("after the database is lost, a pod keeps its PortPool's port, says what it lacks, and gets that back", async () => {
    const team = await teamWithPool('lost', 2);
    const startPort = await freePorts(2);
    const pool = {
      namespace: 'lost',
      name: 'extra',
      items: [{ name: 'a', loadBalancerIds: ['router:edge'], startPort, endPort: startPort + 2 }],
    };
    await api().applyPool({ pool });
    const game = await team.runGame(
      'both',
      gamePod({ name: 'both' }, {}, `pool TCP_UDP ${GAME_PORT}; extra TCP_UDP ${GAME_PORT}`),
    );
    await eventually(async () => expect((await team.get(PORT_BINDINGS, 'both')).status.status).toBe('Ready'));
    await edge.restartAllocator({ losesDatabase: true });

    await team.whenPodIs('both', 'NotReady');
    await eventually(async () =>
      expect((await team.get(PORT_BINDINGS, 'both')).status).toMatchObject({
        status: 'PartialReady',
        message: expect.stringMatching(/"lost\/extra" is lost/),
      }),
    );
    await expectRouters('SERVING', 'SERVING');
    expect((await team.runGame('next')).port).not.toBe(game.port);
    await expectAnswers(game.port, game.address);
    await api().applyPool({ pool });
    await team.whenPodIs('both', 'Ready');
    await expectAnswers(startPort, game.address);
  });

  test("a full pool's freed port reaches nobody while it cools down, and the history names its holders", async () => {
    const [team, other] = [await teamWithPool('cooling', 1), await edge.cluster.namespaceNamed('eager')];
    const game = await team.runGame('game');
    const heldAt = new Date();
    await team.remove(PODS, 'game');
    await expectAnswers(game.port, undefined);
    await expect(
      other.createPod(gamePod({ name: 'game' }, {}, `pool.cooling TCP_UDP ${GAME_PORT}`)),
    ).rejects.toThrow(/cools down/);
    expect((await team.runGame('next')).port).toBe(game.port);

    const holders = async (...flags) =>
      JSON.parse(
        (await cli('get', 'history', '--port', String(game.port), '-o', 'json', ...flags)).stdout,
      ).items.map(({ name }) => name);
    expect([await holders(), await holders('--at', heldAt.toISOString())]).toEqual([
      ['next', 'next', 'game', 'game'],
      ['game', 'game'],
    ]);
  });

  test('a mistyped load balancer is refused while sessions depend on the old one, unless forced', async () => {
    const team = await teamWithPool('typo', 2);
    const game = await team.runGame('game');
    const edit = (annotations = {}) =>
      edge.cluster.apply(
        aPortPool(
          { namespace: 'typo', name: 'pool', annotations },
          { loadBalancerIDs: ['router:egde'], startPort: team.first, endPort: team.first + 2 },
        ),
      );
    await expect(edit()).rejects.toThrow(/would end every session.*fleetport.io\/force-removal/);
    await expectAnswers(game.port, game.address);
    await edit({ 'fleetport.io/force-removal': 'router:edge' });
    await expectAnswers(game.port, undefined);
  });

  test('a pod says why it waits, and its binding has its labels, its state and its real target', async () => {
    const team = await teamWithPool('status', 2);
    const node = await startGameServer();
    const ports = [{ containerPort: 9000, hostPort: GAME_PORT }];
    await team.createPod(
      aPod(
        { name: 'game', labels: { map: 'dust' }, finalizers: ['example.com/hold'] },
        'pool TCP_UDP 9000/hostport',
        { annotations: { [GATE]: 'true' }, containerPorts: ports },
      ),
    );
    const message = 'The pod has no IP address yet.';
    await eventually(async () =>
      expect((await team.get(PORT_BINDINGS, 'game')).status.message).toBe(message),
    );
    await eventually(async () =>
      expect((await team.get(PODS, 'game')).status.conditions).toMatchObject([{ status: 'False', message }]),
    );

    await team.run('game', '10.244.9.9', node.address);
    await expectAnswers(team.first, node.address);
    await eventually(async () =>
      expect((await team.get(PODS, 'game')).status.conditions).toEqual([
        expect.not.objectContaining({ message }),
      ]),
    );
    expect((await cli('get', 'bindings', '-l', 'map=dust', '--pool', 'status/pool')).stdout).toContain(
      `${node.address}:${GAME_PORT}`,
    );

    await team.annotate('game', { 'ports.portpools.networkextension.bkbcs.tencent.com': 'pool TCP 9000' });
    await expectEvent(team, 'PortsNotChanged', /has no effect/);
    await team.setStatus('game', { conditions: [{ type: 'Ready', status: 'True' }] });
    await team.remove(PODS, 'game');
    await eventually(async () =>
      expect((await api().getBinding({ namespace: 'status', name: 'game' })).pod).toEqual({
        ready: true,
        terminating: true,
      }),
    );
  });

  test("a dual-stack pod is reached on an IPv6 router, and a node's external address is advertised", async () => {
    const [machine] = edge.machines;
    administer('ip', 'address', 'add', 'fd01::1/64', 'dev', `to${machine.within[2]}`, 'nodad');
    administer('ip', 'address', 'add', 'fd99::5/128', 'dev', 'lo', 'nodad');
    machine.ip('address add fd01::2/64 dev eth0 nodad');
    machine.ip('-6 route add default via fd01::1');
    const external = [
      { type: 'InternalIP', address: 'fd01::2' },
      { type: 'ExternalIP', address: '192.0.2.7' },
      { type: 'ExternalIP', address: '2001:db8::7' },
    ];
    await edge.cluster.client.create(
      { apiVersion: 'v1', kind: 'Node', plural: 'nodes', namespaced: false },
      { metadata: { name: 'edge-1' }, status: { addresses: external } },
    );
    const router = await machine.launch([
      '--name',
      'six',
      '--bind-address',
      'fd01::2',
      '--node',
      'edge-1',
      '--advertise-node',
    ]);
    const [space, server] = [await edge.cluster.namespaceNamed('dual'), await startGameServer('fd99::5')];
    await edge.cluster.apply(
      aPortPool(
        { namespace: 'dual', name: 'pool' },
        { loadBalancerIDs: ['router:six'], startPort: 32_000, endPort: 32_002 },
      ),
    );
    await eventually(async () =>
      expect((await space.get(PORT_POOLS, 'pool')).status.poolItems).toMatchObject([
        { status: 'Ready', message: expect.stringMatching(/are NodePorts/) },
      ]),
    );

    expect(
      entriesOf(await space.createPod(gamePod({ name: 'game' })))[0].poolItemLoadBalancers[0].ips,
    ).toEqual(['2001:db8::7']);
    await space.setStatus('game', {
      phase: 'Running',
      podIP: '10.244.9.8',
      podIPs: [{ ip: '10.244.9.8' }, { ip: server.address }],
    });
    await space.whenPodIs('game', 'Ready');
    for (const protocol of PROTOCOLS)
      expect(await join(protocol, 'fd01::2', 32_000).say()).toBe(server.address);
    await router.stop();
  });

  test("a rolled StatefulSet pod leaves a draining item, and a Deployment's keep duration holds nothing", async () => {
    const team = await teamWithPool('rolling', 4);
    const workload = (kind: string, name: string) => {
      const { metadata, spec } = gamePod({ labels: { name } }, { [KEEP]: '1h' });
      return edge.cluster.apply(
        {
          apiVersion: 'apps/v1',
          kind,
          metadata: { name },
          spec: { selector: { matchLabels: { name } }, template: { metadata, spec } },
        },
        'rolling',
      );
    };
    await Promise.all([workload('StatefulSet', 'game'), workload('Deployment', 'lobby')]);
    await eventually(async () => expect(await team.list(PORT_BINDINGS)).toHaveLength(2));
    await edge.cluster.kubectl(['delete', 'deployment', 'lobby', '-n', 'rolling']);
    await eventually(async () => expect(await team.usage()).toMatchObject({ reserved: 1, kept: 0 }));

    const moved = await team.createPool('pool', 2, { ...ON_EDGE, itemName: 'new' });
    const items = async () =>
      (await api().getPool({ namespace: 'rolling', name: 'pool' })).items.map(({ name }) => name);
    await eventually(async () => expect(await items()).toEqual(['new', 'item1']));
    await team.remove(PODS, 'game-0');
    await eventually(async () =>
      expect([portOf(await team.get(PODS, 'game-0')), await items()]).toEqual([moved, ['new']]),
    );
    const server = await startGameServer();
    await team.run('game-0', server.address);
    await expectAnswers(moved, server.address);
  });

  test("excluded ports and a port that one router's machine uses are not given out, and a quota is kept", async () => {
    const startPort = await freePorts(5);
    const squatter = edge.machines[1].node(
      `require('net').createServer().listen(${startPort + 1}, () => console.log('up'))`,
    );
    await squatter.until(() => squatter.output.stdout !== '', 'it listened');
    const space = await edge.cluster.namespaceNamed('limits');
    const annotations = {
      'fleetport.io/excluded-ports': `${startPort}`,
      'fleetport.io/namespace-quotas': 'limits=2',
    };
    await edge.cluster.apply(
      aPortPool(
        { namespace: 'limits', name: 'pool', annotations },
        { ...ON_EDGE, startPort, endPort: startPort + 5 },
      ),
    );
    const expectWithheld = (withheld: number) =>
      eventually(async () =>
        expect(
          (await api().getPool({ namespace: 'limits', name: 'pool' })).items[0].status.usage[0],
        ).toMatchObject({ ready: true, withheld }),
      );
    await expectWithheld(2);
    expect(portOf(await space.createPod(gamePod({ name: 'a' })))).toBe(startPort + 2);
    await expect(space.createPod(gamePod({ name: 'b' }))).rejects.toThrow(/may hold 2 slots/);
    await squatter.stop();
    await expectWithheld(1);
  });

  test("a closed pod keeps its sessions and takes no new ones, a server sees the player's address, and traffic is counted", async () => {
    const team = await teamWithPool('sessions', 2, { 'fleetport.io/proxy-protocol': 'v1' });
    const game = await team.runGame('game');
    const [{ address, gateway, router }] = edge.machines;
    const players = PROTOCOLS.map((protocol) => join(protocol, address, game.port));
    const expectPlaying = async () =>
      expect(await Promise.all(players.map(({ say }) => say()))).toEqual([game.address, game.address]);
    await expectPlaying();
    expect(game.heard.map(({ text }) => text).join()).toMatch(
      new RegExp(`PROXY TCP4 ${gateway} \\S+ \\d+ \\d+\r\n`),
    );
    await eventually(async () => {
      const page = await router.page('/metrics');
      const valueOf = (name, protocol) =>
        sampleValue(page, `fleetport_router_binding_${name}`, {
          namespace: 'sessions',
          binding: 'game',
          protocol,
        });
      const datagrams = game.heard.filter(({ from }) => from.includes(':')).length;
      expect([valueOf('received_bytes_total', 'TCP'), valueOf('received_bytes_total', 'UDP')]).toEqual([
        5,
        datagrams * (5 + 28),
      ]);
      expect(valueOf('sent_bytes_total', 'UDP')).toBe(datagrams * (game.address.length + 28));
      expect(
        ['sessions_total', 'open_sessions'].flatMap((name) =>
          PROTOCOLS.map((protocol) => valueOf(name, protocol)),
        ),
      ).toEqual([1, 1, 1, 1]);
    });

    await team.annotate('game', { 'fleetport.io/closed': 'true' });
    await eventually(async () =>
      expect((await api().getBinding({ namespace: 'sessions', name: 'game' })).sessions).toBe(
        'SESSIONS_CLOSED',
      ),
    );
    expect(await answersAt(game.port)).toEqual(Array(4).fill(undefined));
    await expectPlaying();
    await team.annotate('game', { 'fleetport.io/closed': null });
    await expectAnswers(game.port, game.address);
    await expectPlaying();
  });

  test("a matchmaker's watch resumes over a restart with the deletion that it missed, and its update closes a port", async () => {
    const team = await teamWithPool('matchmaker', 2);
    const namespace = 'matchmaker';
    const [match, game] = [await team.allocate('match'), await team.runGame('game')];
    await expectAnswers(match.port, match.address);
    async function readUntilSynced(resumeToken = '') {
      const deleted = [];
      for await (const event of api().watchBindings({
        namespace,
        pool: 'pool',
        sendSynced: true,
        resumeToken,
      })) {
        if (!event.binding) return { deleted, resumeToken: event.resumeToken };
        if (event.type === 'EVENT_TYPE_DELETED') deleted.push(event.binding.name);
      }
    }
    const { resumeToken } = await readUntilSynced();
    await edge.restartAllocator({ meanwhile: () => team.remove(PODS, 'game') });
    await expectAnswers(game.port, undefined);
    expect((await readUntilSynced(resumeToken)).deleted).toEqual(['game']);

    const change = { labels: { phase: 'playing' }, sessions: 'SESSIONS_CLOSED' };
    await api().updateBinding({ namespace, name: 'match', uid: match.uid, ...change });
    await eventually(async () =>
      expect(await api().getBinding({ namespace, name: 'match' })).toMatchObject(change),
    );
    expect(await answersAt(match.port)).toEqual(Array(4).fill(undefined));
  });

  test('a router that is cut off turns unready, is not advertised, and has its ports withheld until it is back', async () => {
    const team = await teamWithPool('partition', 2);
    const [old, [sound, cutOff]] = [await team.runGame('old'), edge.machines];
    cutOff.link.cut();
    await team.remove(PODS, 'old');
    await expectRouters('SERVING', 'LOST');
    await eventually(async () =>
      expect(await cutOff.router.page('/readyz')).toContain('not in touch with the allocator'),
    );
    expect(await answersAt(old.port, [cutOff.address])).toEqual([old.address, old.address]);

    const next = await team.runGame('next');
    expect(entriesOf(await team.get(PODS, 'next'))[0].poolItemLoadBalancers[0].ips).toEqual([sound.address]);
    await expectAnswers(next.port, next.address, [sound.address]);
    await expect(team.createPod(gamePod({ name: 'third' }))).rejects.toThrow(
      /may still forward them to their last holder/,
    );
    cutOff.link.restore();
    await eventually(async () => expect(await team.usage()).toMatchObject({ free: 1 }));
    const third = await team.runGame('third');
    expect([third.port, ...(await answersAt(old.port))]).toEqual([old.port, ...Array(4).fill(third.address)]);
  });

  test('a cordoned router is not advertised, a drained one ends with its last session, and with none left the pool is not ready', async () => {
    const team = await teamWithPool('draining', 2);
    const [game, [first, second]] = [await team.runGame('game'), edge.machines];
    const expectAdvertised = (ips: string[]) =>
      eventually(async () =>
        expect(entriesOf(await team.get(PODS, 'game'))[0].poolItemLoadBalancers[0].ips).toEqual(ips),
      );
    await cli('router', 'cordon', first.address);
    await expectAdvertised([second.address]);
    const player = join('TCP', first.address, game.port);
    await player.say();
    expect(await cli('router', 'drain', first.address, '--wait', '1s')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/may still be open/),
    });
    await expectAnswers(game.port, undefined, [first.address]);
    expect(await player.say()).toBe(game.address);
    player.leave();
    // The flows of earlier probes would take half a minute to end by themselves.
    administer(...first.within, 'conntrack', '-F');
    expect(await cli('router', 'drain', first.address, '--wait', '1m')).toMatchObject({ code: 0 });
    await team.whenPodIs('game', 'Ready');

    await Promise.all(edge.machines.map(({ router }) => router.stop()));
    expect(administer(...first.within, 'nft', 'list', 'tables', 'ip')).toBe('');
    expect((await cli('get', 'routers', 'edge')).stdout).toMatch(
      new RegExp(`${first.address} +Stopped,Draining`),
    );
    await eventually(async () => expect((await team.get(PORT_POOLS, 'pool')).status.status).toBe('NotReady'));
    await team.whenPodIs('game', 'NotReady');
    expect(await cli('check', 'port-allocator')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('No agent is connected'),
    });

    await cli('router', 'uncordon', first.address);
    await Promise.all(edge.machines.map((machine) => machine.start()));
    await expectAdvertised(addresses);
    await expectAnswers(game.port, game.address);
  });

  test('both routers are upgraded under 100 UDP sessions, none of which ends, and new ones begin meanwhile', async () => {
    const team = await teamWithPool('upgrade', 5);
    const games = [];
    for (const name of 'abcde') games.push(await team.runGame(name));
    const players = Array.from({ length: 100 }, (_, i) => join('UDP', addresses[i % 2], games[i % 5].port));
    const expectAllPlaying = async () =>
      expect(await Promise.all(players.map(({ say }, i) => say(`player-${i}`)))).toEqual(
        players.map((_, i) => games[i % 5].address),
      );
    const flowsOn = ({ within }) =>
      games
        .flatMap(({ port }) =>
          administer(
            ...within,
            'conntrack',
            '-L',
            '-o',
            'id',
            '-p',
            'udp',
            '--orig-port-dst',
            String(port),
          ).match(/id=\d+/g),
        )
        .sort();
    await expectAllPlaying();
    const flows = edge.machines.map(flowsOn);
    let isPlaying = true;
    const playing = (async () => {
      for (; isPlaying; await delay(100)) players.forEach(({ send }, i) => send(`player-${i}`));
    })();
    onCleanUp(() => (isPlaying = false));

    for (const machine of edge.machines) {
      await machine.router.stop();
      await expectAllPlaying();
      expect(await join('UDP', machine.address, games[0].port).say('newcomer')).toBe(games[0].address);
      await machine.start();
      await expectRouters('SERVING', 'SERVING');
      await expectAnswers(games[0].port, games[0].address);
      await expectAllPlaying();
    }
    isPlaying = false;
    await playing;
    // To its server, each player has been at one address all along, and the kernel still has the very same flows.
    const sources = new Set(
      games.flatMap(({ heard }) =>
        heard.flatMap(({ text, from }) => (text.startsWith('player') ? `${text} ${from}` : [])),
      ),
    );
    expect([sources.size, flows.flat().length]).toEqual([100, 100]);
    expect(edge.machines.flatMap(flowsOn)).toEqual(expect.arrayContaining(flows.flat()));
    expect((await api().listRouters({ name: 'edge' })).routers).toHaveLength(2);
  });
});
