import { gzipSync } from 'node:zlib';
import { startExporter } from '#test/exporter';
import { findTool } from '#test/find-tool';
import { serve } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { waitFor } from '#test/wait';
import type { Benchmark } from './benchmark.js';
import { type Contender, healthDuringScrapes, scrapeAlternately } from './scraping.js';

const TARGETS = 20;
const BOUNDS = ['0.005', '0.025', '0.1', '0.5', '1', '2.5', '10', '+Inf'];
const PATIENT = { 'x-prometheus-scrape-timeout-seconds': '120' };

/** 5,000 series at scale 1: two fifths counters, two fifths gauges and one fifth histograms. */
function pageOf(target: number, scale: number) {
  const labels = (i: number) =>
    `namespace="team-${i % 7}",pod="web-${target}-${i}",method="GET",code="${200 + (i % 5)}"`;
  const family = (name: string, type: string, count: number, lines: (name: string, i: number) => string) =>
    `# HELP ${name} A ${type} for the benchmark.\n# TYPE ${name} ${type}\n` +
    Array.from({ length: Math.round(count * scale) }, (_, i) => lines(name, i)).join('');
  const histogram = (name: string, i: number) =>
    BOUNDS.map((le, rank) => `${name}_bucket{${labels(i)},le="${le}"} ${i * rank}\n`).join('') +
    `${name}_sum{${labels(i)}} ${i / 7}\n${name}_count{${labels(i)}} ${i * (BOUNDS.length - 1)}\n`;
  const times = (count: number, make: (n: number) => string) =>
    Array.from({ length: count }, (_, n) => make(n)).join('');
  return Buffer.from(
    times(20, (n) =>
      family(
        `bench_requests_${n}_total`,
        'counter',
        100,
        (name, i) => `${name}{${labels(i)}} ${i * 7919 + n}\n`,
      ),
    ) +
      times(20, (n) =>
        family(
          `bench_queue_${n}_ratio`,
          'gauge',
          100,
          (name, i) => `${name}{${labels(i)}} ${(i + n) / 97}\n`,
        ),
      ) +
      times(10, (n) => family(`bench_latency_${n}_seconds`, 'histogram', 10, histogram)),
  );
}

async function startSource(target: number, scale: number) {
  const page = pageOf(target, scale);
  const compressed = gzipSync(page);
  return startExporter((request, response) => {
    if (!request.headers['accept-encoding']?.includes('gzip')) response.end(page);
    else response.setHeader('content-encoding', 'gzip').end(compressed);
  });
}

async function startPeer(addresses: string[], series: number, interval: string): Promise<Contender> {
  const job = {
    job_name: 'bench',
    scrape_interval: interval,
    scrape_timeout: interval,
    static_configs: [{ targets: addresses }],
  };
  const prometheus = await startPrometheus([job]);
  await waitFor(
    async () => (await prometheus.values('sum(scrape_samples_scraped)'))[0] === series,
    'Prometheus to hold every series',
    180_000,
  );
  const url = `http://${prometheus.address}/federate?match[]={job=~".%2B"}`;
  return { name: 'Prometheus /federate', pid: prometheus.child.pid, url, expected: series };
}

export default {
  summary:
    "100,000 series from 20 targets, read live by the gateway, beside Prometheus' /federate of the same.",
  async run({ scale }) {
    const series = Math.round(100_000 * scale);
    const sources = await Promise.all(
      Array.from({ length: TARGETS }, (_, target) => startSource(target, scale)),
    );
    const addresses = sources.map(({ address }) => address);
    const peers = findTool('prometheus')
      ? [await startPeer(addresses, series, scale > 1 ? '60s' : '15s')]
      : [];
    const targets = sources.flatMap(({ url }, index) => ['--target', `source-${index}=${url}`]);
    const gateway = await serve('metrics-gateway', [...targets, '--scrape-timeout', '2m']);
    const url = `http://${gateway.httpAddress}/federate?match[]={job=~".%2B"}`;
    const contenders = [{ name: 'metrics-gateway', pid: gateway.child.pid, url, expected: series }, ...peers];

    const rounds = scale > 1 ? 2 : 9;
    const [ours, peer] = await scrapeAlternately(contenders, 'bench_', rounds, PATIENT);
    const [oursGzipped, peerGzipped] = await scrapeAlternately(contenders, 'bench_', rounds, {
      ...PATIENT,
      'accept-encoding': 'gzip',
    });
    const work = `serve ${series.toLocaleString('en')} series`;
    const against = (target: number) =>
      peer ? { target } : { note: 'Prometheus is not installed, so it was skipped.' };
    const memoryOf = (side) => side && { name: side.name, value: side.peakMiB };
    return [
      { work, unit: 'ms', ours, peer, ...against(4.5) },
      { work: `${work} with gzip`, unit: 'ms', ours: oursGzipped, peer: peerGzipped, ...against(2) },
      {
        work: `${work}: peak memory`,
        unit: 'MiB',
        ours: memoryOf(oursGzipped),
        peer: memoryOf(peerGzipped),
        ...against(1.67),
      },
      await healthDuringScrapes(gateway.httpAddress),
    ];
  },
} satisfies Benchmark;
