// Two routers, each in a network namespace of its own, in front of port-allocator and a real API server.
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { startCluster } from '#services/port-allocator/src/testing/cluster';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { findTool } from './find-tool.js';
import { addNeighbour, addPodNetwork, administer } from './network.js';
import { freePorts } from './ports.js';
import { run, serve } from './processes.js';
import { startLink } from './tcp-link.js';
import { waitFor } from './wait.js';

export const GAME_PORT = 7000;

/** A machine that can run a router, and the link by which it reaches the allocator. */
async function addMachine(number: number, allocatorPort: number) {
  const machine = await addNeighbour(`10.${number}.0`);
  machine.ip(`route add default via ${machine.gateway}`);
  administer(
    ...machine.within,
    'sh',
    '-c',
    'echo 1 > /proc/sys/net/ipv4/ip_forward; echo 1 > /proc/sys/net/ipv6/conf/all/forwarding',
  );
  const link = await startLink(allocatorPort, machine.gateway);
  const usual = [
    '--name',
    'edge',
    '--allocator',
    `${machine.gateway}:${link.port}`,
    '--bind-address',
    machine.address,
    '--shutdown-grace',
    '200ms',
    '--reload-interval',
    '0s',
  ];

  /** Each start has an empty folder, as a new pod does. */
  async function launch(args: string[] = []) {
    const router = await serve('router', [...usual, ...args], { under: machine.within });
    const page = async (path: string) =>
      (
        await run(machine.within[0], [
          ...machine.within.slice(1),
          findTool('curl'),
          '-s',
          `http://${router.httpAddress}${path}`,
        ])
      ).stdout;
    await waitFor(async () => (await page('/readyz')).startsWith('ok'), 'the router to be ready');
    return { ...router, page };
  }

  const self = {
    ...machine,
    link,
    launch,
    router: undefined as Awaited<ReturnType<typeof launch>>,
    start: async () => void (self.router = await launch(['--binding-metrics'])),
  };
  return self;
}

export async function startEdge() {
  addPodNetwork();
  const cluster = await startCluster({ controllers: true });
  await cluster.registerShippedWebhooks();
  const port = await freePorts();
  let dataDir = scratchFolder();
  const startAllocator = () => cluster.start(['--grpc-addr', `127.0.0.1:${port}`, '--data-dir', dataDir]);
  const edge = {
    cluster,
    allocator: await startAllocator(),
    machines: [await addMachine(1, port), await addMachine(2, port)],
    async restartAllocator({ losesDatabase = false, meanwhile = async () => {} } = {}) {
      await edge.allocator.stop('SIGKILL');
      await meanwhile();
      if (losesDatabase) dataDir = scratchFolder();
      edge.allocator = await startAllocator();
      await cluster.webhooksAnswer();
    },
  };
  await cluster.webhooksAnswer();
  await Promise.all(edge.machines.map((machine) => machine.start()));
  return edge;
}

let servers = 0;

/** A game server at a new pod address. It answers TCP and UDP with that address, and keeps what it was sent. */
export async function startGameServer(address = `10.244.0.${++servers}`) {
  const heard: { text: string; from: string }[] = [];
  const tcp = net.createServer((socket) =>
    socket
      .on('error', () => undefined)
      .on('data', (data) => {
        heard.push({ text: String(data), from: socket.remoteAddress });
        // A PROXY header may arrive alone, and is not something that the player said.
        if (!/^PROXY .*\r\n$/.test(String(data))) socket.write(address);
      }),
  );
  const udp = dgram.createSocket(net.isIPv6(address) ? 'udp6' : 'udp4').on('message', (data, from) => {
    heard.push({ text: String(data), from: `${from.address}:${from.port}` });
    udp.send(address, from.port, from.address);
  });
  await Promise.all([
    once(tcp.listen(GAME_PORT, address), 'listening'),
    once(udp.bind(GAME_PORT, address), 'listening'),
  ]);
  onCleanUp(() => [tcp.close(), udp.close()]);
  return { address, heard };
}

/** One TCP connection or UDP flow, which stays open. `say` gives the answer, and over UDP repeats until there is one. */
export function joinAsPlayer(protocol: string, address: string, port: number) {
  const socket =
    protocol === 'TCP'
      ? net.connect(port, address)
      : dgram.createSocket(net.isIPv6(address) ? 'udp6' : 'udp4');
  const answers: string[] = [];
  socket
    .on('error', () => undefined)
    .on(protocol === 'TCP' ? 'data' : 'message', (data) => answers.push(String(data)));
  const send = (text: string) =>
    socket instanceof net.Socket ? socket.write(text) : socket.send(text, port, address);
  let isOpen = true;
  const leave = () => {
    if (isOpen) socket[protocol === 'TCP' ? 'destroy' : 'close']();
    isOpen = false;
  };
  onCleanUp(leave);
  async function say(text = 'hello') {
    const before = answers.length;
    if (protocol === 'TCP') send(text);
    await waitFor(
      () => answers.length > before || void (protocol === 'UDP' && send(text)),
      `an answer over ${protocol}`,
    );
    return answers.at(-1);
  }
  return { say, send, leave, answers };
}
