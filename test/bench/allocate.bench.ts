import { findTool } from '#test/find-tool';
import { POSTGRES_TOOLS, startPostgres } from '#test/postgres';
import { allocationRate, CALLS, newName, rateOf, type Replica, SLOTS, startReplica } from './allocating.js';
import { type Benchmark, healthResult, inTurns, type Result, usageOf, watchHealth } from './benchmark.js';

const ROUNDS = 5;

let pools = 0;

/** Nothing listens on these ports, as the bindings have no targets. */
async function createPool({ api }: Replica, length = 1) {
  const name = `pool-${++pools}`;
  const items = Array.from({ length }, (_, at) => ({
    name: `item-${at}`,
    loadBalancerIds: [`local:127.0.${at}.${pools}`],
    startPort: 1,
    endPort: 1 + SLOTS,
  }));
  await api.applyPool({ pool: { name, items } });
  return name;
}

async function besideHealthChecks(
  work: string,
  replicas: Replica[],
  target: number,
  scale = 1,
): Promise<Result> {
  const [pool, calls] = [await createPool(replicas[0], Math.ceil(scale)), Math.round(CALLS * scale)];
  const contenders = [
    () => allocationRate(replicas, pool, calls),
    () => rateOf((position) => replicas[position % replicas.length].checkHealth(), calls),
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
      await replica.api.allocate({ name: newName(), ports });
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
      const { name } = await api.allocate({ name: newName(), ports: [{ pool, targetPort: 8000 }] });
      await api.release({ name });
    });
  const works = {
    Allocate: (replica, pool) => allocationRate([replica], pool),
    'Allocate and Release': churnRate,
  };
  const results = [];
  for (const [work, measure] of Object.entries(works)) {
    const poolNames = await Promise.all(replicas.map((replica) => createPool(replica)));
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

export default {
  summary:
    "Durable Allocate with 64 calls in flight, beside the same process's gRPC health check, on SQLite and on two replicas with " +
    'PostgreSQL; a full pool beside an empty one; the history on beside off. With --scale above 1, only the first is run.',
  async run({ scale }) {
    const alone = await startReplica([]);
    const slowestHealthCheck = watchHealth(alone.httpAddress);
    const first = await besideHealthChecks('Allocate on SQLite', [alone], 0.75, scale);
    const slowest = { name: 'port-allocator', value: await slowestHealthCheck() };
    const results: Result[] = [
      { ...first, ours: { ...first.ours, peakMiB: usageOf(alone.child.pid).peakMiB } },
      healthResult('The slowest /healthz meanwhile', slowest),
    ];
    if (scale > 1) return results;
    results.push(await fullBesideEmpty(alone));
    await alone.stop();
    results.push(...(await besideNoHistory()));
    if (POSTGRES_TOOLS.every((tool) => findTool(tool))) {
      const args = ['--database-url', await (await startPostgres()).createDatabase()];
      const replicas = [await startReplica(args), await startReplica(args)];
      results.push(await besideHealthChecks('Allocate on PostgreSQL, two replicas', replicas, 0.3));
      await Promise.all(replicas.map((replica) => replica.stop()));
    } else results[0].note = 'PostgreSQL is not installed, so its run was skipped.';
    return results;
  },
} satisfies Benchmark;
