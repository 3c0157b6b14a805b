import fs from 'node:fs';
import { startNeuVectorProcess } from '#test/neuvector';
import { freePorts } from '#test/ports';
import { serve, start } from '#test/processes';
import {
  type Benchmark,
  elapsedMs,
  healthResult,
  inTurns,
  type Result,
  usageOf,
  watchHealth,
} from './benchmark.js';

const [ROUNDS, LATENCY_MS, MOST_IN_FLIGHT] = [5, 20, 16];
const SCRAPE_TIMEOUT_SECONDS = '600';

type Double = Awaited<ReturnType<typeof startNeuVectorProcess>>;

const envFor = ({ address }: Double) => ({ CTRL_API_SERVICE: address, ENFORCER_STATS: 'true' });

async function startOurs(double: Double) {
  const { child, httpAddress } = await serve('federation-join', ['--exporter-timeout', '10m'], {
    env: envFor(double),
  });
  return { name: 'federation-join', pid: child.pid, httpAddress };
}

async function startPeer(script: string, double: Double) {
  const port = await freePorts();
  const peer = start(process.env.FLEETPORT_BENCH_PYTHON ?? 'python3', ['-u', script, '-e', String(port)], {
    // Its client library would send loopback calls to a proxy, and verify with a CA bundle, if the variables named one.
    env: {
      ...envFor(double),
      NO_PROXY: '127.0.0.1',
      no_proxy: '127.0.0.1',
      REQUESTS_CA_BUNDLE: '',
      CURL_CA_BUNDLE: '',
    },
  });
  const httpAddress = `127.0.0.1:${port}`;
  // It listens at once, but serves NeuVector's metrics only after a first collection.
  await peer.until(
    async () => (await scrapeOf(httpAddress)).includes('nv_summary'),
    'nv_exporter.py served metrics',
  );
  return { name: 'nv_exporter.py', pid: peer.child.pid, httpAddress };
}

async function scrapeOf(httpAddress: string) {
  const headers = { 'x-prometheus-scrape-timeout-seconds': SCRAPE_TIMEOUT_SECONDS };
  return (await fetch(`http://${httpAddress}/metrics`, { headers })).text();
}

/** Each series with its value, in a form that both exporters' pages share. */
function seriesOf(page: string) {
  const samples = [...page.matchAll(/^(nv_\w+)\{(.*)\} (\S+)$/gm)];
  return new Map(
    samples.map(([, name, labels, value]) => [`${name}{${labels.split(/(?<="),/).sort()}}`, Number(value)]),
  );
}

function checkComplete(name: string, page: string, counts: Record<string, number>) {
  for (const [metric, wanted] of Object.entries(counts)) {
    const found = page.split(`\n${metric}{`).length - 1;
    if (found !== wanted) throw new Error(`${name} served ${found} samples of ${metric}, not ${wanted}.`);
  }
}

/**
 * We add the critical findings, and give a threat's `tons` the namespace where the peer repeats the name. For a
 * service we give its worst workload and the peer its first, which in the double differ only in the high findings.
 */
function checkSame(ourPage: string, peerPage: string) {
  const [ours, theirs] = [ourPage, peerPage].map((page) =>
    [...seriesOf(page)]
      .filter(([series]) => !/Critical\{|container_vulnerabilityHigh\{|log="threat"/.test(series))
      .map(String)
      .sort(),
  );
  const position = theirs.findIndex((sample, i) => sample !== ours[i]);
  if (position >= 0) throw new Error(`The peer has ${theirs[position]} where we have ${ours[position]}.`);
  if (ours.length !== theirs.length) throw new Error('We serve series that the peer does not.');
}

function contenderOf({ name, pid, httpAddress }, counts: Record<string, number>) {
  const cpuBefore = usageOf(pid).cpuSeconds;
  const contender = {
    page: '',
    async scrape() {
      const ms = await elapsedMs(async () => (contender.page = await scrapeOf(httpAddress)));
      checkComplete(name, contender.page, counts);
      return ms;
    },
    measurement(value: number) {
      const { cpuSeconds, peakMiB } = usageOf(pid);
      return { name, value, cpuSeconds: (cpuSeconds - cpuBefore) / ROUNDS, peakMiB };
    },
  };
  return contender;
}

export default {
  summary:
    'One scrape of 5,000 workloads and images and 200 enforcers, at 20 ms a call. FLEETPORT_BENCH_NV_EXPORTER is the ' +
    "path of NeuVector's nv_exporter.py, and FLEETPORT_BENCH_PYTHON a Python with requests and prometheus_client.",
  async run({ scale }) {
    const [workloads, enforcers] = [5000, 200].map((count) => Math.ceil(count * scale));
    const size = { workloads, images: workloads, enforcers, events: 4096, latencyMs: LATENCY_MS };
    const counts = {
      nv_container_vulnerabilityHigh: Math.ceil(workloads / 2),
      nv_image_vulnerabilityHigh: workloads,
      nv_enforcer_cpu: enforcers,
      nv_log_events: 15,
    };
    const script = process.env.FLEETPORT_BENCH_NV_EXPORTER;
    const hasPeer = script !== undefined && fs.existsSync(script);

    // Each has a controller of its own, so that the calls in flight are ours alone.
    const double = await startNeuVectorProcess(size);
    const service = await startOurs(double);
    // The peer's start includes a scrape too.
    await scrapeOf(service.httpAddress);
    const peer = hasPeer
      ? contenderOf(await startPeer(script, await startNeuVectorProcess(size)), counts)
      : undefined;
    const ours = contenderOf(service, counts);
    const [ourMs, peerMs] = await inTurns(ROUNDS, ours.scrape, ...(peer ? [peer.scrape] : []));
    const result: Result = {
      work: `NeuVector scrape, ${workloads} workloads, ${enforcers} enforcers`,
      unit: 'ms',
      ours: ours.measurement(ourMs),
      ...(peer && { peer: peer.measurement(peerMs), target: 12 }),
    };
    if (peer) checkSame(ours.page, peer.page);

    const stopWatching = watchHealth(service.httpAddress);
    await ours.scrape();
    const health = { name: service.name, value: await stopWatching() };
    const { mostInFlight } = await double.stop();
    if (mostInFlight > MOST_IN_FLIGHT) throw new Error(`We had ${mostInFlight} calls in flight.`);

    const skipped = peer
      ? ''
      : ' The peer was skipped: set FLEETPORT_BENCH_NV_EXPORTER to the path of nv_exporter.py.';
    return [
      { ...result, note: `CPU is per scrape. At most ${mostInFlight} calls were in flight.${skipped}` },
      healthResult('Slowest health check during a NeuVector scrape', health),
    ];
  },
} satisfies Benchmark;
