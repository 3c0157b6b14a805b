import { findTool } from '#test/find-tool';
import { manyServers, startHaproxy } from '#test/haproxy';
import { freePorts } from '#test/ports';
import { serve, start } from '#test/processes';
import type { Benchmark } from './benchmark.js';
import { type Contender, healthDuringScrapes, scrapeAlternately } from './scraping.js';

const PEER = 'prometheus-haproxy-exporter';
const SERVERS_PER_BACKEND = 10;
/** The default columns for servers. */
const COLUMNS = '2,4,5,7,8,9,13,14,17,21,24,33,35,40,43,60';
/** Servers without health checks have nothing in two of them. */
const SERIES_PER_SERVER = 14;

async function startPeer(socketPath: string, expected: number): Promise<Contender> {
  const address = `127.0.0.1:${await freePorts()}`;
  const exporter = start(PEER, [
    `--haproxy.scrape-uri=unix:${socketPath}`,
    `--haproxy.server-metric-fields=${COLUMNS}`,
    '--haproxy.timeout=2m',
    `--web.listen-address=${address}`,
  ]);
  await exporter.until(async () => (await fetch(`http://${address}/`)).ok, `${PEER} answered`);
  return { name: PEER, pid: exporter.child.pid, url: `http://${address}/metrics`, expected };
}

export default {
  summary: `An HAProxy with 5,000 servers, all reported and none cached, beside Debian's ${PEER} on the same columns.`,
  async run({ scale }) {
    const backends = Math.round(500 * scale);
    const servers = backends * SERVERS_PER_BACKEND;
    const expected = servers * SERIES_PER_SERVER;
    const { socketPath } = await startHaproxy(manyServers(backends, SERVERS_PER_BACKEND));
    const gateway = await serve('metrics-gateway', [
      ...[
        '--target',
        `edge=haproxy+unix://${socketPath}`,
        '--body-size-limit',
        '0',
        '--scrape-timeout',
        '2m',
      ],
      ...[
        '--haproxy-server-threshold',
        String(servers),
        '--haproxy-scrape-interval',
        '0s',
        '--haproxy-timeout',
        '2m',
      ],
      ...['--haproxy-exported', COLUMNS, '--haproxy-full-backends'],
    ]);
    const contenders = [
      {
        name: 'metrics-gateway',
        pid: gateway.child.pid,
        url: `http://${gateway.httpAddress}/metrics`,
        expected,
      },
      ...(findTool(PEER) ? [await startPeer(socketPath, expected)] : []),
    ];
    const [ours, peer] = await scrapeAlternately(contenders, 'haproxy_server_', scale > 1 ? 2 : 15);
    const against = peer ? { target: 3.5 } : { note: `${PEER} is not installed, so it was skipped.` };
    const work = `report ${servers.toLocaleString('en')} HAProxy servers`;
    const memory = { name: ours.name, value: ours.peakMiB };
    return [
      { work, unit: 'ms', ours, peer, ...against },
      { work: `${work}: peak memory`, unit: 'MiB', ours: memory, target: 170 * Math.max(1, scale) },
      await healthDuringScrapes(gateway.httpAddress),
    ];
  },
} satisfies Benchmark;
