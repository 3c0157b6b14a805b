import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { POSTGRES_TOOLS, query, startPostgres } from '#test/postgres';
import { run } from '#test/processes';
import { type Replica, startReplica } from '../replica.js';
import { violationsIn } from './checkers.js';
import { policyWorkload } from './policy-workload.js';
import { portsWorkload } from './ports-workload.js';
import { randomOf } from './random.js';
import { ROUTER_LEASE_MS, startRouting } from './routing.js';
import { startTraffic } from './traffic.js';

export const FAULT_TOOLS = [...POSTGRES_TOOLS, 'pg_dump', 'haproxy'];

export interface Plan {
  /** Fixes the faults, their order and what each client tries. The timing is the machine's. */
  seed: number;
  /** Each round has every fault once. */
  faults: Record<string, (victims) => Promise<unknown>>;
  /** Another round begins while less time than this has passed. */
  forMs?: number;
  /** How many calls each replica must answer before the first fault, and after each. */
  callsBetween?: number;
  /** The policies' effect-strategy, and SQL to run on the new tables: the ways to take a safeguard away. */
  strategy?: string;
  tamper?: string;
  /** Whether two routers carry players' traffic, and whether policy-detector runs. */
  withRouters?: boolean;
  withPolicies?: boolean;
  onFault?: (name: string, replica: number) => void;
}

async function saveEvidence(record, url: string, replicas: Record<string, { log(): string }[]>) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), `fleetport-faults-${record.seed}-`));
  fs.writeFileSync(path.join(folder, 'history.json'), JSON.stringify(record));
  for (const [service, pair] of Object.entries(replicas))
    pair.forEach((replica, number) =>
      fs.writeFileSync(path.join(folder, `${service}-${number}.log`), replica.log()),
    );
  await run('pg_dump', ['--file', path.join(folder, 'database.sql'), url]);
  return folder;
}

/** Runs 8 clients on 2 replicas of each service under faults, and checks what they saw. */
export async function runFaults({
  seed,
  faults,
  forMs = 0,
  callsBetween = 40,
  strategy,
  tamper,
  withRouters = false,
  withPolicies = true,
  onFault,
}: Plan) {
  const postgres = await startPostgres();
  const url = await postgres.createDatabase();
  const workloads = [portsWorkload, ...(withPolicies ? [policyWorkload(strategy)] : [])];
  const options = { env: { FLEETPORT_ROUTER_LEASE: `${ROUTER_LEASE_MS}ms` } };
  const replicas: Record<string, Replica[]> = {};
  for (const { service, connect, prepare } of workloads) {
    replicas[service] = await Promise.all(
      [0, 1].map(() =>
        startReplica(service, url, connect, service === 'port-allocator' ? options : undefined),
      ),
    );
    await prepare?.(replicas[service][0].api);
    await Promise.all(replicas[service].map(({ api }) => api.listBindings({})));
  }
  if (tamper) await query(url, tamper);

  const startMs = performance.now();
  const nowMs = () => Math.round((performance.now() - startMs) * 1000) / 1000;
  const traffic = workloads.map((workload) =>
    startTraffic(workload, replicas[workload.service], seed, nowMs),
  );
  const histories = Object.fromEntries(workloads.map(({ service }, i) => [service, traffic[i].history]));
  const routing = withRouters ? await startRouting(replicas['port-allocator'], seed, nowMs) : undefined;
  if (routing) histories.router = routing.history;
  const loads = routing ? [...traffic, routing] : traffic;
  const progress = () => Promise.all(loads.map((one) => one.progress(callsBetween)));
  const random = randomOf(seed, 'faults');
  const injected = [];
  let violations: Record<string, string>;
  try {
    await progress();
    do {
      for (const name of random.shuffled(Object.keys(faults))) {
        const replica = random.between(0, 1);
        onFault?.(name, replica);
        const fromMs = nowMs();
        await faults[name]({
          replicas: Object.values(replicas).map((pair) => pair[replica]),
          router: routing?.routers[replica],
          postgres,
          random,
        });
        injected.push({ name, replica, fromMs, toMs: nowMs() });
        await progress();
      }
    } while (nowMs() < forMs);
    await routing?.finish();
    await Promise.all(traffic.map((one) => one.finish()));
    violations = violationsIn(histories);
  } catch (error) {
    violations = { 'the services recover': String(error) };
  } finally {
    loads.forEach((one) => one.abort());
  }
  const record = { seed, violations, faults: injected, histories };
  const failed = Object.keys(violations).length > 0;
  return {
    ...record,
    evidence: failed
      ? await saveEvidence(record, url, { ...replicas, router: routing?.routers ?? [] })
      : undefined,
  };
}
