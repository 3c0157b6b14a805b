import path from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { openStoreAt } from '#libs/store/testing/open-store';
import { allocate } from '#services/port-allocator/src/bindings/allocate';
import { applyPools } from '#services/port-allocator/src/pools/apply-pools';
import { recordDescriptions } from '#services/port-allocator/src/pools/balancer';
import { SCHEMA } from '#services/port-allocator/src/testing/schema';
import { anItem, aPool, aRequest, someFacts } from '#services/port-allocator/src/testing/state';
import { scratchFolder } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { freePorts } from '#test/ports';
import { waitFor } from '#test/wait';
import { allocationRate, SLOTS, startReplica } from './allocating.js';
import { type Benchmark, healthResult, inTurns, type Result, usageOf, watchHealth } from './benchmark.js';

const MILLION = 1_000_000;
const START_TIMEOUT_MS = 600_000;

const databaseIn = (folder: string) => path.join(folder, 'port-allocator.sqlite');

/** Writes a database by the service's own decisions, which is far quicker than calling it. */
async function databaseWith(bindings: number) {
  const folder = scratchFolder();
  const store = await openStoreAt({ file: databaseIn(folder) }, SCHEMA, capturedLogger());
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

/** An older build refuses a newer database. So it makes its own tables, and gets the rows in the columns that it knows. */
async function copyFor(program: string, source: string) {
  const folder = scratchFolder();
  await (await startReplica(['--data-dir', folder], { program })).stop();
  const database = new DatabaseSync(databaseIn(folder));
  database.prepare('ATTACH ? AS source').run(databaseIn(source));
  for (const table of ['ports_pools', 'ports_load_balancers', 'ports_slots', 'ports_bindings']) {
    const columns = database.prepare(`SELECT * FROM main.${table}`).columns();
    const names = columns.map(({ name }) => name).join();
    database.exec(`INSERT INTO main.${table} (${names}) SELECT ${names} FROM source.${table} ORDER BY rowid`);
  }
  database.close();
  return folder;
}

async function restart(folder: string, bindings: number, program?: string) {
  const httpAddress = `127.0.0.1:${await freePorts()}`;
  const startedMs = performance.now();
  const args = ['--data-dir', folder, '--http-addr', httpAddress];
  const starting = startReplica(args, { program, timeoutMs: START_TIMEOUT_MS });
  await waitFor(() => fetch(`http://${httpAddress}/healthz`));
  const stopWatching = watchHealth(httpAddress);
  const replica = await starting;
  const measured = { value: (performance.now() - startedMs) / 1000, ...usageOf(replica.child.pid) };
  const { items } = await replica.api.getPool({ name: 'p' });
  const held = items.reduce((sum, { status }) => sum + status.usage[0].reserved, 0);
  if (held !== bindings) throw new Error(`${held} of ${bindings} bindings were loaded.`);
  return { replica, measured, stopWatching };
}

async function restartOlder(checkout: string, source: string, bindings: number) {
  const program = path.join(checkout, 'bin/fleetport.js');
  const { replica, measured, stopWatching } = await restart(
    await copyFor(program, source),
    bindings,
    program,
  );
  await stopWatching();
  await replica.stop();
  return { name: 'the older build', ...measured };
}

export default {
  summary:
    'A restart of port-allocator with 100,000 bindings times --scale, beside the older built checkout in FLEETPORT_BENCH_BASELINE.',
  async run({ scale }): Promise<Result[]> {
    const bindings = Math.ceil(1000 * scale) * 100;
    const folder = await databaseWith(bindings);
    const checkout = process.env.FLEETPORT_BENCH_BASELINE;
    const peer = checkout ? await restartOlder(checkout, folder, bindings) : undefined;
    const { replica, measured, stopWatching } = await restart(folder, bindings);
    const [rate] = await inTurns(3, () => allocationRate([replica], 'p'));
    const slowestMs = await stopWatching();
    await replica.stop();
    const size = `${bindings.toLocaleString('en')} bindings`;
    // The targets are for a million bindings. With fewer, loading the program takes much of the time and the memory.
    const hasTargets = bindings === MILLION;
    return [
      {
        work: `Restart with ${size}`,
        unit: 's',
        ours: { name: 'restart', ...measured },
        peer,
        target: peer && hasTargets ? 3 : undefined,
        note: peer ? undefined : 'FLEETPORT_BENCH_BASELINE is not set, so the older build was skipped.',
      },
      {
        work: 'Peak memory of that restart',
        unit: 'MiB',
        ours: { name: 'restart', value: measured.peakMiB },
        target: hasTargets ? 600 : undefined,
      },
      { work: `Allocate beside ${size}`, unit: 'calls/s', ours: { name: 'Allocate', value: rate } },
      healthResult('Slowest health check meanwhile', { name: 'health check', value: slowestMs }),
    ];
  },
} satisfies Benchmark;
