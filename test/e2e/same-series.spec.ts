// One real Prometheus scrapes each source directly and through the gateway, and must store the same either way.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { Agent, fetch } from 'undici';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS, startControlPlane } from '#test/control-plane';
import { startExporter } from '#test/exporter';
import { encodeFamilies, labelPairs, NATIVE_HISTOGRAM, PROTOBUF_TYPE } from '#test/metric-family';
import { ODD_PAGES, startOddPages } from '#test/odd-pages';
import { freePorts } from '#test/ports';
import { serve, start } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

const TEXT = 'text/plain;version=0.0.4;q=0.5,*/*;q=0.1';
const OPENMETRICS = `application/openmetrics-text;version=1.0.0;q=0.8,application/openmetrics-text;version=0.0.1;q=0.75,${TEXT}`;
/** Prometheus 2 cannot be told which format to ask for, so a proxy replaces its Accept header. */
const ACCEPTS = { text: TEXT, openmetrics: OPENMETRICS, protobuf: `${PROTOBUF_TYPE},${OPENMETRICS}` };
const FORMATS = Object.keys(ACCEPTS);
const PROGRAMS = ['node_exporter', 'etcd', 'kube-apiserver', 'python'];

/** The library is no program, so it is asked for by its package's name only if it is missing. */
const PYTHON_CLIENT = fs.existsSync('/usr/lib/python3/dist-packages/prometheus_client')
  ? []
  : ['python3-prometheus-client'];
const PYTHON_EXPORTER = `
import sys, time, prometheus_client as p
p.Counter('py_orders', 'Orders.', ['shop']).labels('a').inc(2, {'trace': 'counter'})
p.Histogram('py_wait_seconds', 'Wait.', buckets=[1, 1e6]).observe(0.5, {'trace': 'bucket'})
p.Histogram('py_drift', 'Drift.', buckets=[-1, 1]).observe(-3)
p.Summary('py_balance', 'Balance.').observe(-5)
p.Gauge('py_size', 'Size.', unit='bytes').set(float('nan'))
p.Info('py_build', 'Build.').info({'version': '1'})
p.Enum('py_door', 'Door.', states=['open', 'shut'])
p.start_http_server(int(sys.argv[1]), '127.0.0.1')
time.sleep(3600)
`;

const NATIVE_FAMILIES = [
  {
    name: 'native_seconds',
    type: 'HISTOGRAM',
    metric: ['a', 'b'].map((shop) => ({ label: labelPairs({ shop }), histogram: NATIVE_HISTOGRAM })),
  },
  {
    name: 'native_level',
    type: 'GAUGE_HISTOGRAM',
    metric: [
      {
        histogram: {
          floatCount: 2.5,
          sum: 3,
          zeroThreshold: 0.1,
          positiveSpan: [{ length: 2 }],
          positiveCount: [1, 1.5],
        },
      },
    ],
  },
  { name: 'native_total', type: 'COUNTER', metric: [{ counter: { value: 4 } }] },
];
const NATIVE_AS_TEXT = `# TYPE native_seconds histogram
native_seconds_bucket{shop="a",le="1"} 6
native_seconds_bucket{shop="a",le="+Inf"} 12
native_seconds_sum{shop="a"} 18.4
native_seconds_count{shop="a"} 12
`;

/** Passes on each Accept header, and repeats the program's first page of each content type, so that values hold still. */
async function startFrozen(url: string, { headers = {}, dispatcher = undefined } = {}) {
  const byAccept = new Map<string, Promise<[string, Buffer]>>();
  const byType = new Map<string, Buffer>();
  const ask = async (accept: string): Promise<[string, Buffer]> => {
    const answer = await fetch(url, { headers: { ...headers, accept }, dispatcher });
    const [type, body] = [answer.headers.get('content-type'), Buffer.from(await answer.arrayBuffer())];
    if (!byType.has(type)) byType.set(type, body);
    return [type, byType.get(type)];
  };
  const { address } = await startExporter(async ({ headers: { accept } }, response) => {
    if (!byAccept.has(accept)) byAccept.set(accept, ask(accept));
    const [type, body] = await byAccept.get(accept);
    response.setHeader('content-type', type).end(body);
  });
  return { address, byType };
}

async function startPrograms() {
  const port = await freePorts(2);
  const [nodeUrl, pythonUrl] = [port, port + 1].map((each) => `http://127.0.0.1:${each}/metrics`);
  const collectors = ['cpu', 'meminfo', 'loadavg', 'stat', 'uname', 'filefd', 'time'].map(
    (name) => `--collector.${name}`,
  );
  const node = start('prometheus-node-exporter', [
    `--web.listen-address=127.0.0.1:${port}`,
    '--collector.disable-defaults',
    ...collectors,
  ]);
  const python = start('/usr/bin/python3', ['-c', PYTHON_EXPORTER, String(port + 1)]);
  await node.until(async () => (await fetch(nodeUrl)).ok, 'node_exporter answered');
  await python.until(async () => (await fetch(pythonUrl)).ok, 'the Python exporter answered');
  const plane = await startControlPlane();
  const dispatcher = new Agent({ connect: { ca: fs.readFileSync(plane.authority.caFile) } });
  onCleanUp(() => dispatcher.destroy());
  return {
    node_exporter: await startFrozen(nodeUrl),
    python: await startFrozen(pythonUrl),
    etcd: await startFrozen(`${plane.etcdUrl}/metrics`),
    'kube-apiserver': await startFrozen(`${plane.url}/metrics`, {
      headers: { authorization: `Bearer ${plane.token}` },
      dispatcher,
    }),
  };
}

/** Asks the address in the query with the Accept header of the format in the query. */
async function startFormatProxy() {
  const answered: Record<string, string> = {};
  const { address } = await startExporter(async ({ url, headers }, response) => {
    const { format, from } = Object.fromEntries(new URL(url, 'http://proxy').searchParams);
    try {
      const answer = await fetch(`http://${from}/metrics`, {
        headers: { accept: ACCEPTS[format], 'user-agent': headers['user-agent'] },
      });
      const type = (answered[`${from} ${format}`] = answer.headers.get('content-type'));
      response
        .writeHead(answer.status, { 'content-type': type })
        .end(Buffer.from(await answer.arrayBuffer()));
    } catch {
      response.destroy();
    }
  });
  return { address, answered };
}

describeWithTools(
  ['prometheus', 'prometheus-node-exporter', ...PYTHON_CLIENT, ...CONTROL_PLANE_TOOLS],
  'Prometheus',
  () => {
    let prometheus: Awaited<ReturnType<typeof startPrometheus>>;
    let programs: Awaited<ReturnType<typeof startPrograms>>;
    let proxy: Awaited<ReturnType<typeof startFormatProxy>>;
    let gatewayAddress: string;
    /** When every job had been scraped. Queries are about this moment, so a later scrape that is too slow does no harm. */
    let time: string;

    beforeAll(async () => {
      programs = await startPrograms();
      proxy = await startFormatProxy();
      const native = await startExporter(({ headers }, response) =>
        headers.accept.startsWith(PROTOBUF_TYPE)
          ? response.setHeader('content-type', PROTOBUF_TYPE).end(encodeFamilies(NATIVE_FAMILIES))
          : response.end(NATIVE_AS_TEXT),
      );
      const negotiating = {
        ...Object.fromEntries(PROGRAMS.map((name) => [name, programs[name].address])),
        native: native.address,
      };
      const odd = await startOddPages();
      const configFile = path.join(scratchFolder(), 'targets.yaml');
      const targets = Object.entries({ ...negotiating, ...odd }).map(([name, address]) => ({
        name,
        url: `http://${address}`,
        labels: { instance: name },
      }));
      fs.writeFileSync(configFile, JSON.stringify({ targets }));
      const gateway = await serve('metrics-gateway', ['--config', configFile]);
      gatewayAddress = gateway.httpAddress;

      const job = (name: string, groups: object[], more = {}) => ({
        job_name: name,
        scrape_interval: '15s',
        scrape_timeout: '15s',
        static_configs: groups,
        ...more,
      });
      const proxied = (format: string, from: string, labels: object) => ({
        targets: [proxy.address],
        labels: { ...labels, __param_format: format, __param_from: from },
      });
      const jobs = [
        job(
          'gateway',
          FORMATS.map((format) => proxied(format, gatewayAddress, { read_by: `gateway-${format}` })),
          { honor_labels: true },
        ),
        job(
          'direct',
          FORMATS.flatMap((format) =>
            Object.entries(negotiating).map(([name, address]) =>
              proxied(format, address, { read_by: `direct-${format}`, job: name, instance: name }),
            ),
          ),
        ),
        // These have one format, and some are not even valid HTTP, so no proxy stands before them.
        job(
          'odd',
          Object.entries(odd).map(([name, address]) => ({
            targets: [address],
            labels: { read_by: 'direct', job: name, instance: name },
          })),
        ),
      ];
      prometheus = await startPrometheus(jobs, { features: ['native-histograms', 'exemplar-storage'] });
      const expected = jobs.flatMap((each) => each.static_configs).length;
      await eventually(async () => {
        const { activeTargets } = await prometheus.api('targets');
        expect(
          activeTargets
            .filter(({ health }) => health !== 'up')
            .map(({ labels, lastError }) => [labels, lastError]),
        ).toEqual([]);
        expect(activeTargets).toHaveLength(expected);
        expect(await prometheus.values('count(scrape_series_added)')).toEqual([expected]);
        expect(await prometheus.query('fleetport_gateway_target_error')).toEqual([]);
      }, 100_000);
      time = String(Date.now() / 1000);
    }, 240_000);

    /** One line for each series, with its value or its native histogram. */
    async function stored(job: string, readBy: string) {
      const query = `{job="${job}",read_by="${readBy}",__name__!~"scrape_.*|fleetport_gateway_target_info"}`;
      const { result } = await prometheus.api('query', { query, time });
      return result
        .map(({ metric, value, histogram }) =>
          JSON.stringify([{ ...metric, read_by: undefined }, (value ?? histogram)[1]]),
        )
        .sort();
    }

    async function expectSame(job: string, direct: string, format: string) {
      const [directly, through] = [await stored(job, direct), await stored(job, `gateway-${format}`)];
      const only = (some: string[], others: Set<string>) =>
        some.filter((line) => !others.has(line)).slice(0, 10);
      expect({ missing: only(directly, new Set(through)), added: only(through, new Set(directly)) }).toEqual({
        missing: [],
        added: [],
      });
      return directly;
    }

    describe.each(FORMATS)('in %s', (format) => {
      test('was answered in that format by the gateway', () => {
        expect(proxy.answered[`${gatewayAddress} ${format}`]).toContain(format);
      });

      test.each([
        ['node_exporter', 100],
        ['etcd', 500],
        ['kube-apiserver', 5000],
        ['python', 30],
        ['native', 4],
      ])('stores the same series and values of %s directly and through the gateway', async (job, atLeast) => {
        expect((await expectSame(job, `direct-${format}`, format)).length).toBeGreaterThan(atLeast);
      });

      test.each(ODD_PAGES)('stores the same of the page %s', async (job) => {
        expect((await expectSame(job, 'direct', format)).length).toBeGreaterThan(1);
      });

      test.each(['several-times', 'fine-timestamp'])(
        'stores the same timestamps of the page %s',
        async (job) => {
          const samplesBy = async (readBy: string) =>
            (await prometheus.api('query', { query: `a{job="${job}",read_by="${readBy}",k=""}[1h]` }))
              .result[0].values;
          expect(await samplesBy(`gateway-${format}`)).toEqual(await samplesBy('direct'));
        },
      );
    });

    test('has read the programs in more than one format', () => {
      const typesOf = (name: string) =>
        [...programs[name].byType.keys()].map((type) => type.split(';')[0]).sort();
      for (const name of ['node_exporter', 'etcd', 'kube-apiserver'])
        expect(typesOf(name)).toContain('application/vnd.google.protobuf');
      expect(typesOf('python')).toEqual(['application/openmetrics-text', 'text/plain']);
    });

    test('computes with the native histograms that came through the gateway', async () => {
      expect(await prometheus.values('histogram_count(native_seconds{read_by="gateway-protobuf"})')).toEqual([
        12, 12,
      ]);
    });

    test.each(['openmetrics', 'protobuf'])('stores the same exemplars in %s', async (format) => {
      const exemplarsBy = async (readBy: string) =>
        (await prometheus.api('query_exemplars', { query: `{job="python",read_by="${readBy}"}` }))
          .map(({ seriesLabels: { __name__, le }, exemplars }) => ({ __name__, le, exemplars }))
          .sort((a, b) => a.__name__.localeCompare(b.__name__));
      const directly = await exemplarsBy(`direct-${format}`);
      expect(directly.map(({ exemplars }) => exemplars[0].labels.trace)).toEqual(['counter', 'bucket']);
      expect(await exemplarsBy(`gateway-${format}`)).toEqual(directly);
    });
  },
);
