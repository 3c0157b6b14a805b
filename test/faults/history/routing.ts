// Matchmakers that lease ports on two real routers, and players who check whose server answers.
import { setTimeout as delay } from 'node:timers/promises';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { isInOwnNetwork } from '#test/network';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { startLink } from '#test/tcp-link';
import { ask, startBackends } from '#test/traffic';
import { waitFor } from '#test/wait';
import type { Replica } from '../replica.js';
import { randomOf } from './random.js';
import { Recorder } from './recorder.js';

export const ROUTER_LEASE_MS = 10_000;
const ADDRESSES = ['127.0.0.3', '127.0.0.4'];
/** UDP needs nftables, which a test may change only in a network namespace of its own. */
const PROTOCOLS = isInOwnNetwork ? ['TCP', 'UDP'] : ['TCP'];
const [CLIENTS, SLOTS] = [3, 6];
/** A server goes on answering after its match, as another pod with its address would. They are used in turn. */
const SERVERS = 61;
const namespace = 'games';

async function startRouter(address: string, allocator: Replica) {
  const link = await startLink(Number(allocator.address.split(':')[1]));
  const args = [
    ...[
      '--name',
      'edge',
      '--allocator',
      `127.0.0.1:${link.port}`,
      '--bind-address',
      address,
      '--allow-loopback',
    ],
    ...[
      '--data-dir',
      scratchFolder(),
      '--shutdown-grace',
      '200ms',
      '--udp-mode',
      isInOwnNetwork ? 'masquerade' : 'off',
    ],
  ];
  const logs = [];
  const router = {
    address,
    link,
    process: undefined as Awaited<ReturnType<typeof serve>>,
    async start() {
      router.process = await serve('router', args);
      logs.push(router.process.output);
    },
    log: () => logs.map(({ stderr }) => stderr).join(''),
  };
  await router.start();
  return router;
}

export type Router = Awaited<ReturnType<typeof startRouter>>;

export async function startRouting(replicas: Replica[], seed: number, nowMs: () => number) {
  const routers = await Promise.all(ADDRESSES.map((address, at) => startRouter(address, replicas[at])));
  const [startPort, firstServer] = [await freePorts(SLOTS), await startBackends(SERVERS)];
  const item = { name: 'a', loadBalancerIds: ['router:edge'], startPort, endPort: startPort + SLOTS };
  await replicas[0].api.applyPool({ pool: { namespace, name: 'lobby', items: [item] } });
  const recorder = new Recorder(
    replicas.map(({ api }) => api),
    nowMs,
  );
  const { history } = recorder;
  const stop = new AbortController();
  onCleanUp(() => stop.abort());
  let [matches, failure] = [0, undefined];

  /** Players try every router, as they may know an address that is no longer advertised. */
  const probe = async (port: number) =>
    (
      await Promise.all(
        ADDRESSES.flatMap((address) => PROTOCOLS.map((protocol) => ask(protocol, address, port))),
      )
    ).filter(Boolean);

  async function playMatch(random, call) {
    const [name, targetPort] = [`match-${++matches}`, firstServer + (matches % SERVERS)];
    const isAbandoned = random.between(1, 4) === 1;
    const ttlMs = isAbandoned ? 1000 : 20_000;
    const ports = [{ pool: 'lobby', protocol: `PROTOCOL_${PROTOCOLS.join('_')}`, targetPort }];
    const recordOf = (binding) => ({
      ttlMs,
      items: [{ name, id: binding.uid, port: binding.ports[0].startPort, server: `127.0.0.1:${targetPort}` }],
    });
    const request = { namespace, name, ports, targetAddress: '127.0.0.1', ttl: { seconds: ttlMs / 1000 } };
    const { items } = await call('create', name, (api, options) =>
      api.allocate(request, options).then(recordOf),
    );
    if (!items) return delay(100);
    const [{ id: uid, port }] = items;
    for (let beats = random.between(1, 4); beats > 0; beats--) {
      const answers = await probe(port);
      const renew = async (api, options) => ({
        ...recordOf(await api.renewBinding({ namespace, name, uid }, options)),
        answers,
      });
      if ((await call('renew', uid, renew)).refusal) return;
      await delay(random.between(0, 100));
    }
    if (!isAbandoned)
      await call(
        'remove',
        uid,
        async (api, options) => void (await api.release({ namespace, name, uid }, options)),
      );
  }

  const clients = Array.from({ length: CLIENTS }, async (_, client) => {
    const [random, routes] = ['choices', 'routes'].map((use) =>
      randomOf(seed, `matchmaker ${client} ${use}`),
    );
    const call = (op, subject, send) => recorder.call(client, routes, op, subject, send);
    while (!stop.signal.aborted)
      await playMatch(random, call).catch((error) => stop.abort((failure ??= error)));
  });

  return {
    history,
    routers,
    /** Waits until players have reached their servers through every router again. */
    async progress() {
      const from = history.calls.length;
      const isWhole = ({ answers = [], items }) =>
        answers.filter((answer) => answer === items[0].server).length === ADDRESSES.length * PROTOCOLS.length;
      await waitFor(
        () => !!failure || history.calls.slice(from).some(isWhole),
        'traffic through both routers',
      );
      if (failure) throw failure;
    },
    /** Every lease that was left must end by itself, and every port come free. */
    async finish() {
      stop.abort();
      await Promise.all(clients);
      if (failure) throw failure;
      const usage = async () =>
        (await replicas[1].api.getPool({ namespace, name: 'lobby' })).items[0].status.usage[0];
      await waitFor(async () => (await usage()).free === SLOTS, 'every leased port to come free');
    },
    abort: () => stop.abort(),
  };
}
