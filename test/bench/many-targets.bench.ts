import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { decodeFamilies, PROTOBUF_TYPE } from '#test/metric-family';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { type Benchmark, healthResult, type Result, usageOf, watchHealth } from './benchmark.js';
import { countLines } from './scraping.js';

const SCRAPES = 3;
const FAMILIES = 20;
const SERIES_PER_FAMILY = 5;
const ACCEPTS = { OpenMetrics: 'application/openmetrics-text;version=1.0.0', protobuf: PROTOBUF_TYPE };

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
const hostOf = (store: number) => `127.1.${Math.floor(store / 250)}.${(store % 250) + 1}`;
const hangs = (store: number) => store % 10 === 0;

const PAGE = gzipSync(
  times(FAMILIES, (family) => {
    const name = `bench_work_${family}_total`;
    const samples = times(
      SERIES_PER_FAMILY,
      (i) => `${name}{namespace="shop",pod="till-${i}"} ${7919 * i + family}\n`,
    );
    return `# HELP ${name} A counter for the benchmark.\n# TYPE ${name} counter\n${samples.join('')}`;
  }).join(''),
);

/** Each store has a loopback address of its own. Half of those that hang do so before the headers, and half in the body. */
async function startStores(count: number, port: number) {
  for (let store = 0; store < count; store++) {
    const server = http.createServer((_, response) => {
      response.setHeader('content-encoding', 'gzip');
      if (!hangs(store)) response.end(PAGE);
      else if (store % 20 === 0) response.write(PAGE.subarray(0, 100));
    });
    await once(server.listen(port, hostOf(store)), 'listening');
    onCleanUp(() => server.close().closeAllConnections());
  }
}

/** Scrapes as Prometheus does with its default timeout. */
async function timeScrape(address: string, accept: string) {
  const headers = { accept, 'accept-encoding': 'gzip', 'x-prometheus-scrape-timeout-seconds': '10' };
  const startedMs = performance.now();
  const [response] = await once(http.get(`http://${address}/metrics`, { headers, agent: false }), 'response');
  const body = Buffer.concat(await response.toArray());
  const seconds = (performance.now() - startedMs) / 1000;
  if (response.statusCode !== 200) throw new Error(`The gateway answered ${response.statusCode}: ${body}`);
  return { seconds, page: gunzipSync(body) };
}

function countSeries(page: Buffer, accept: string, prefixes: string[]) {
  if (accept !== PROTOBUF_TYPE) return prefixes.map((prefix) => countLines(page, prefix));
  const families = decodeFamilies(page);
  return prefixes.map((prefix) =>
    families.reduce((sum, { name, metric }) => sum + (name.startsWith(prefix) ? metric.length : 0), 0),
  );
}

export default {
  summary:
    'One gateway reads 3,000 loopback targets of 100 series each from a file, while a tenth of them hang.',
  async run({ scale }) {
    const [count, port, folder] = [Math.round(3000 * scale), await freePorts(), scratchFolder()];
    await startStores(count, port);
    const groups = times(count, (store) => ({
      targets: [`${hostOf(store)}:${port}`],
      labels: { store: `store-${store}` },
    }));
    const job = { job_name: 'stores', file_sd_configs: [{ files: ['stores.json'] }] };
    fs.writeFileSync(path.join(folder, 'stores.json'), JSON.stringify(groups));
    fs.writeFileSync(path.join(folder, 'config.yaml'), JSON.stringify({ scrape_configs: [job] }));
    const hanging = times(count, hangs).filter(Boolean).length;

    const results: Result[] = [];
    for (const [format, accept] of Object.entries(ACCEPTS)) {
      const gateway = await serve('metrics-gateway', ['--config', path.join(folder, 'config.yaml')]);
      const { pid } = gateway.child;
      const [cpuBefore, stopWatching] = [usageOf(pid).cpuSeconds, watchHealth(gateway.httpAddress)];
      let [slowest, mostMissed] = [0, 0];
      for (let round = 0; round < SCRAPES; round++) {
        const { seconds, page } = await timeScrape(gateway.httpAddress, accept);
        slowest = Math.max(slowest, seconds);
        const [series, down] = countSeries(page, accept, ['bench_', 'fleetport_gateway_target_error']);
        if (down < hanging || series !== (count - down) * FAMILIES * SERIES_PER_FAMILY)
          throw new Error(`In ${format}, ${down} targets are down and the others gave ${series} series.`);
        mostMissed = Math.max(mostMissed, down - hanging);
      }
      const { cpuSeconds, peakMiB } = usageOf(pid);
      const [work, name] = [`read ${count.toLocaleString('en')} targets as ${format}`, 'metrics-gateway'];
      results.push(
        {
          work: `${work}: the slowest of ${SCRAPES} scrapes`,
          unit: 's',
          ours: { name, value: slowest, cpuSeconds: (cpuSeconds - cpuBefore) / SCRAPES },
          target: 10,
        },
        {
          work: `${work}: not read in time, though they answer`,
          unit: 'targets',
          ours: { name, value: mostMissed },
          target: 0,
        },
        { work: `${work}: peak memory`, unit: 'MiB', ours: { name, value: peakMiB }, target: 512 },
        healthResult(`${work}: the slowest health check`, { name, value: await stopWatching() }),
      );
      await gateway.stop();
    }
    return results;
  },
} satisfies Benchmark;
