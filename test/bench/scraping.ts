import { once } from 'node:events';
import http from 'node:http';
import { gunzipSync } from 'node:zlib';
import { run } from '#test/processes';
import { healthResult, type Measurement, median, type Result, usageOf, watchHealth } from './benchmark.js';

export interface Contender {
  name: string;
  pid: number;
  url: string;
  /** How many lines of the page must start with the prefix. */
  expected: number;
}

async function download(url: string, headers: http.OutgoingHttpHeaders) {
  const startedMs = performance.now();
  const [response] = await once(http.get(url, { headers }), 'response');
  const chunks: Buffer[] = await response.toArray();
  const ms = performance.now() - startedMs;
  const body = Buffer.concat(chunks);
  return { ms, page: response.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body };
}

export function countLines(page: Buffer, prefix: string) {
  const mark = Buffer.from(`\n${prefix}`);
  let count = Number(page.subarray(0, prefix.length).toString() === prefix);
  for (let at = page.indexOf(mark); at >= 0; at = page.indexOf(mark, at + 1)) count++;
  return count;
}

/** Scrapes the contenders alternately, after a round to warm up. Returns the median time and the CPU time of one scrape. */
export async function scrapeAlternately(
  contenders: Contender[],
  prefix: string,
  rounds: number,
  headers: http.OutgoingHttpHeaders = {},
): Promise<Measurement[]> {
  const costs = contenders.map(() => ({ times: [] as number[], cpuSeconds: 0 }));
  for (let round = 0; round <= rounds; round++) {
    for (const [position, { name, pid, url, expected }] of contenders.entries()) {
      const before = usageOf(pid).cpuSeconds;
      const { ms, page } = await download(url, headers);
      const lines = countLines(page, prefix);
      if (lines !== expected) throw new Error(`${name} gave ${lines} of ${expected} series.`);
      if (round === 0) continue;
      costs[position].times.push(ms);
      costs[position].cpuSeconds += (usageOf(pid).cpuSeconds - before) / rounds;
    }
  }
  return contenders.map(({ name, pid }, position) => ({
    name,
    value: median(costs[position].times),
    cpuSeconds: costs[position].cpuSeconds,
    peakMiB: usageOf(pid).peakMiB,
  }));
}

/** Scrapes from another process, so that only the server can delay the health checks that run meanwhile. */
export async function healthDuringScrapes(httpAddress: string): Promise<Result> {
  const stop = watchHealth(httpAddress);
  const url = `http://${httpAddress}/metrics`;
  const { code, stderr } = await run('curl', ['-fsS', '-o', '/dev/null', url, '-o', '/dev/null', url]);
  const slowestMs = await stop();
  if (code !== 0) throw new Error(`curl failed: ${stderr}`);
  return healthResult('the slowest health check meanwhile', { name: 'metrics-gateway', value: slowestMs });
}
