import { once } from 'node:events';
import fs from 'node:fs';
import { Worker } from 'node:worker_threads';

/** What one side of a comparison took. */
export interface Measurement {
  name: string;
  value: number;
  cpuSeconds?: number;
  peakMiB?: number;
}

export interface Result {
  work: string;
  /** Of `value`: `ms`, `s`, `calls/s`, `MiB`. More is better if it ends in `/s`, and less otherwise. */
  unit: string;
  ours: Measurement;
  /** Measured in the same run. The ratio says how many times better ours is. */
  peer?: Measurement;
  /** The least ratio that meets the goal; without a peer, the worst value that does. */
  target?: number;
  /** Why a peer was skipped, or anything else that a reader needs. */
  note?: string;
}

/** The default export of `NAME.bench.ts`. It checks that answers are complete, and throws if not. */
export interface Benchmark {
  /** What it compares, and the variables that give the paths of peers. */
  summary: string;
  /** `scale` multiplies the size of the work; it is 1 unless `--scale` is given. */
  run(options: { scale: number }): Promise<Result[]>;
}

export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Runs the contenders in turns, so that a busy spell hits them alike, and gives each one's median. */
export async function inTurns(rounds: number, ...contenders: (() => Promise<number>)[]) {
  const values = contenders.map(() => [] as number[]);
  for (let round = 0; round < rounds; round++) {
    for (const [position, contender] of contenders.entries()) values[position].push(await contender());
  }
  return values.map(median);
}

export async function elapsedMs(work: () => Promise<unknown>) {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}

/** A process's CPU time so far, and its present and peak resident memory. Linux only. */
export function usageOf(pid: number) {
  const [user, system] = fs
    .readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(') ')
    .at(-1)
    .split(' ')
    .slice(11, 13);
  const status = fs.readFileSync(`/proc/${pid}/status`, 'utf8');
  const mebibytes = (field: string) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;
  return {
    cpuSeconds: (Number(user) + Number(system)) / 100,
    residentMiB: mebibytes('VmRSS'),
    peakMiB: mebibytes('VmHWM'),
  };
}

/** Polls /healthz until told to stop, which gives the slowest answer in milliseconds. */
export function watchHealth(httpAddress: string) {
  // In a thread of its own, so that the benchmark's work is not taken for the service's.
  const prober = new Worker(new URL('health-prober.js', import.meta.url), {
    workerData: httpAddress,
    execArgv: [],
  });
  const slowest = once(prober, 'message');
  slowest.catch(() => undefined);
  return async () => {
    prober.postMessage('stop');
    return (await slowest)[0] as number;
  };
}

/** The result for the slowest answer that `watchHealth` saw. A busy service must still answer within a second. */
export function healthResult(work: string, ours: Measurement): Result {
  return { work, unit: 'ms', ours, target: 1000 };
}
