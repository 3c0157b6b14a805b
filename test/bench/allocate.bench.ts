import path from 'node:path';
import { Client, credentials } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { inParallel } from '#libs/async';
import { connectPorts } from '#libs/contracts/ports';
import { openStoreAt } from '#libs/store/testing/open-store';
import { allocate } from '#services/port-allocator/src/bindings/allocate';
import { applyPools } from '#services/port-allocator/src/pools/apply-pools';
import { recordDescriptions } from '#services/port-allocator/src/pools/balancer';
import { SCHEMA } from '#services/port-allocator/src/testing/schema';
import { anItem, aPool, aRequest, someFacts } from '#services/port-allocator/src/testing/state';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { findTool } from '#test/find-tool';
import { capturedLogger } from '#test/in-process';
import { freePorts } from '#test/ports';
import { POSTGRES_TOOLS, startPostgres } from '#test/postgres';
import { serve } from '#test/processes';
import { waitFor } from '#test/wait';
import { type Benchmark, elapsedMs, inTurns, type Result, usageOf, watchHealth } from './benchmark.js';

const [IN_FLIGHT, ROUNDS, CALLS] = [64, 5, 4000];
const SLOTS = 50_000;

/** Calls per second. */
async function rateOf(call: (position: number) => Promise<unknown>) {
  const positions = [...Array(CALLS).keys()];
  const ms = await elapsedMs(() =>
    inParallel(positions, IN_FLIGHT, async (position) => void (await call(position))),
  );
  return CALLS / (ms / 1000);
}

async function startReplica(args: string[]) {
  const replica = await serve('port-allocator', args);
  const api = connectPorts(replica.grpcAddress);
  const channel = new Client(replica.grpcAddress, credentials.createInsecure(), {
    'grpc.enable_channelz': 0,
  });
  onCleanUp(() => [api.close(), channel.close()]);
  const { path: method, requestSerialize, responseDeserialize } = healthService.Check;
  const checkHealth = () =>
    new Promise((resolve, reject) => {
      const settle = (error, reply) => (error ? reject(error) : resolve(reply));
      channel.makeUnaryRequest(
        method,
        requestSerialize,
        responseDeserialize,
        { service: '' },
        { deadline: Date.now() + 30_000 },
        settle,
      );
    });
  return { ...replica, api, checkHealth };
}

type Replica = Awaited<ReturnType<typeof startReplica>>;

let [pools, names] = [0, 0];

/** Nothing listens on these ports, as the bindings have no targets. */
async function createPool({ api }: Replica) {
  const name = `pool-${++pools}`;
  const item = {
    name: 'item',
    loadBalancerIds: [`local:127.0.0.${pools}`],
    startPort: 1,
    endPort: 1 + SLOTS,
  };
  await api.applyPool({ pool: { name, items: [item] } });
  return name;
}

async function allocationRate(replicas: Replica[], pool: string) {
  const given = new Set<string>();
  const rate = await rateOf(async (position) => {
    const { api } = replicas[position % replicas.length];
    const { ports } = await api.allocate({ name: `server-${names++}`, ports: [{ pool, targetPort: 8000 }] });
    given.add(`${ports[0].item} ${ports[0].startPort}`);
  });
  if (given.size !== CALLS) throw new Error(`${CALLS} calls got only ${given.size} different ports.`);
  return rate;
}

async function besideHealthChecks(work: string, replicas: Replica[], target: number): Promise<Result> {
  const pool = await createPool(replicas[0]);
  const contenders = [
    () => allocationRate(replicas, pool),
    () => rateOf((position) => replicas[position % replicas.length].checkHealth()),
  ];
  await inTurns(1, ...contenders);
  const [ours, peer] = await inTurns(ROUNDS, ...contenders);
  return {
    work,
    unit: 'calls/s',
    ours: { name: 'Allocate', value: ours },
    peer: { name: 'health check', value: peer },
    target,
  };
}

/** Each round takes the pool from 90% to 98% full, or from empty to 8%, so each has pools of its own. */
async function fullBesideEmpty(replica: Replica): Promise<Result> {
  const rateFrom = async (share: number) => {
    const pool = await createPool(replica);
    const ports = Array(250).fill({ pool, targetPort: 8000 });
    for (let held = 0; held < share * SLOTS; held += ports.length)
      await replica.api.allocate({ name: `filler-${names++}`, ports });
    return allocationRate([replica], pool);
  };
  const [full, empty] = await inTurns(
    3,
    () => rateFrom(0.9),
    () => rateFrom(0),
  );
  const work = 'Allocate in a pool that is 90% full';
  return {
    work,
    unit: 'calls/s',
    ours: { name: 'full', value: full },
    peer: { name: 'empty pool', value: empty },
    target: 0.8,
  };
}

/** A release is what writes the history, so the second result has one for each allocation. */
async function besideNoHistory(): Promise<Result[]> {
  const replicas = [await startReplica([]), await startReplica(['--history-size', '0'])];
  const churnRate = ({ api }: Replica, pool: string) =>
    rateOf(async () => {
      const { name } = await api.allocate({ name: `server-${names++}`, ports: [{ pool, targetPort: 8000 }] });
      await api.release({ name });
    });
  const works = {
    Allocate: (replica, pool) => allocationRate([replica], pool),
    'Allocate and Release': churnRate,
  };
  const results = [];
  for (const [work, measure] of Object.entries(works)) {
    const poolNames = await Promise.all(replicas.map(createPool));
    const contenders = replicas.map((replica, at) => () => measure(replica, poolNames[at]));
    await inTurns(1, ...contenders);
    const [ours, peer] = await inTurns(2 * ROUNDS, ...contenders);
    const values = { ours: { name: 'history', value: ours }, peer: { name: 'no history', value: peer } };
    results.push({
      work: `${work} with the history`,
      unit: 'calls/s',
      ...values,
      target: work === 'Allocate' ? 0.9 : undefined,
    });
  }
  await Promise.all(replicas.map((replica) => replica.stop()));
  return results;
}

/** Writes a database by the service's own decisions, which is far quicker than calling it. */
async function databaseWith(bindings: number) {
  const folder = scratchFolder();
  const store = await openStoreAt(
    { file: path.join(folder, 'port-allocator.sqlite') },
    SCHEMA,
    capturedLogger(),
  );
  const ids = Array.from({ length: Math.ceil(bindings / SLOTS) + 1 }, (_, i) => `local:127.1.0.${i + 1}`);
  const items = ids.map((id) =>
    anItem({ name: id, loadBalancerIds: [id], startPort: 1, endPort: 1 + SLOTS }),
  );
  await store.write((tx) => {
    applyPools(tx, [aPool({ items })], { origin: 'api', nowMs: 0, allowProtocolOverlap: false });
    recordDescriptions(tx, new Map(ids.map((id) => [id, { facts: someFacts(id) }])));
  });
  const common = {
    owner: '',
    labels: null,
    requests: [aRequest()],
    targetAddress: null,
    keepMs: 0,
    ttlMs: 0,
  };
  for (let at = 0; at < bindings; at += 100) {
    await store.write((tx) => {
      for (let i = at; i < at + 100; i++)
        allocate(tx, { ...common, id: `default/stored-${i}`, uid: crypto.randomUUID() }, Date.now());
    });
  }
  await store.close();
  return folder;
}

async function restartWith(bindings: number): Promise<Result[]> {
  const args = ['--data-dir', await databaseWith(bindings), '--http-addr', `127.0.0.1:${await freePorts()}`];
  const startedMs = performance.now();
  const starting = startReplica(args);
  await waitFor(() => fetch(`http://${args[3]}/healthz`));
  const stopWatching = watchHealth(args[3]);
  const replica = await starting;
  const seconds = (performance.now() - startedMs) / 1000;
  const usage = usageOf(replica.child.pid);
  const { items } = await replica.api.getPool({ name: 'p' });
  const held = items.reduce((sum, { status }) => sum + status.usage[0].reserved, 0);
  if (held !== bindings) throw new Error(`${held} of ${bindings} bindings were loaded.`);
  const [rate] = await inTurns(3, () => allocationRate([replica], 'p'));
  const slowestMs = await stopWatching();
  await replica.stop();
  const size = `${bindings.toLocaleString('en')} bindings`;
  return [
    { work: `Restart with ${size}`, unit: 's', ours: { name: 'restart', value: seconds, ...usage } },
    { work: `Allocate beside ${size}`, unit: 'calls/s', ours: { name: 'Allocate', value: rate } },
    {
      work: 'Slowest health check meanwhile',
      unit: 'ms',
      ours: { name: 'health check', value: slowestMs },
      target: 1000,
    },
  ];
}

export default {
  summary:
    "Durable Allocate with 64 calls in flight, beside the same process's gRPC health check, on SQLite and on two replicas with " +
    'PostgreSQL; a full pool beside an empty one; the history on beside off; a restart with 100,000 bindings times --scale.',
  async run({ scale }) {
    const alone = await startReplica([]);
    const results = [
      await besideHealthChecks('Allocate on SQLite', [alone], 0.5),
      await fullBesideEmpty(alone),
    ];
    await alone.stop();
    results.push(...(await besideNoHistory()));
    if (POSTGRES_TOOLS.every((tool) => findTool(tool))) {
      const args = ['--database-url', await (await startPostgres()).createDatabase()];
      const replicas = [await startReplica(args), await startReplica(args)];
      results.push(await besideHealthChecks('Allocate on PostgreSQL, two replicas', replicas, 0.3));
      await Promise.all(replicas.map((replica) => replica.stop()));
    } else results[0].note = 'PostgreSQL is not installed, so its run was skipped.';
    return [...results, ...(await restartWith(Math.ceil(1000 * scale) * 100))];
  },
} satisfies Benchmark;
