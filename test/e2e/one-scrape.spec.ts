import fs from 'node:fs';
import path from 'node:path';
import { createGzip } from 'node:zlib';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { sendForever, startExporter } from '#test/exporter';
import { PROJECT_ROOT } from '#test/find-tool';
import { startFleet } from '#test/fleet';
import { sendRequests, startHaproxy, startStatusServer } from '#test/haproxy';
import { scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { grpcurl, run } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { metricsIn } from '#test/queries';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

const deployed = (...parts: string[]) => path.join(PROJECT_ROOT, 'deploy', ...parts);
const read = (...parts: string[]) => load(fs.readFileSync(deployed(...parts), 'utf8'));
const RULES = read('alerts/fleetport.yaml').groups.flatMap(({ rules }) => rules);
// The router's needs a cluster, and is tried in router-reloads.netns.spec.ts.
const DASHBOARDS = fs
  .readdirSync(deployed('dashboards'))
  .filter((file) => file !== 'router.json')
  .map((file) => read('dashboards', file));
const QUERIES: string[] = [
  ...RULES.map(({ expr }) => expr),
  ...DASHBOARDS.flatMap(({ panels }) =>
    panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)),
  ),
  ...DASHBOARDS.flatMap(({ templating }) =>
    templating.list.flatMap(({ query }) => /^label_values\((.*), \w+\)$/.exec(query)?.[1] ?? []),
  ),
];

/** These exist only beside Karmada, a router, a quota, a growing pool, a primary or a job that discovers targets. */
const ELSEWHERE = [
  'fleetport_router_revocation_list_expiry_timestamp_seconds',
  'fleetport_policy_webhook_working',
  'fleetport_pool_routers',
  'fleetport_router_allocator_connected',
  'fleetport_router_certificate_expiry_timestamp_seconds',
  'fleetport_pool_namespace_slots',
  'fleetport_pool_namespace_quota_slots',
  'fleetport_pool_standby_slots',
  'fleetport_federation_store_connected',
  'fleetport_gateway_discovery_failing',
  'fleetport_gateway_discovered_targets',
];

const ODDITIES = `# TYPE odd_bytes gauge
odd_bytes{job="own",path="c:\\\\dir \\"é\\""} 1
# TYPE odd_bytes_total counter
odd_bytes_total 2
# TYPE odd_seconds histogram
odd_seconds_count 4
odd_seconds_bucket{le="+Inf"} 4
odd_seconds_bucket{le="1"} 3
odd_seconds_sum 2.5
{"odd.name"} +Inf
`;
const MODERN = `# TYPE modern info
modern_info{version="1"} 1
# TYPE modern_requests counter
modern_requests_total 7 # {trace="t"} 1
modern_requests_created 5
# EOF
`;

async function startSources() {
  const explode = (_, response) => {
    const gzip = createGzip();
    gzip.pipe(response.setHeader('content-encoding', 'gzip'));
    sendForever(gzip, `leaked 1\n${'#'.repeat(100_000)}\n`);
  };
  return {
    odd: [await startExporter(ODDITIES)],
    modern: [await startExporter(MODERN)],
    broken: [await startExporter('leaked 1\n<html>\n')],
    slow: [await startExporter((_, response) => response.write('leaked 1\n')), '--scrape-timeout=300ms'],
    huge: [
      await startExporter((_, response) => sendForever(response, 'leaked 1\n'.repeat(1000))),
      '--sample-limit=10000',
    ],
    explosive: [await startExporter(explode), '--body-size-limit=2MiB'],
  };
}

describeWithTools(['promtool'], 'the alerts', () => {
  test('pass their tests, and each has one that fires', async () => {
    const files = fs.readdirSync(deployed('alerts/tests')).map((file) => `alerts/tests/${file}`);
    expect(await run('promtool', ['test', 'rules', ...files.map((file) => deployed(file))])).toMatchObject({
      code: 0,
      stderr: '',
    });
    const cases = files.flatMap((file) => read(file).tests).flatMap((each) => each.alert_rule_test ?? []);
    const fired = cases.filter((each) => each.exp_alerts.length > 0).map(({ alertname }) => alertname);
    expect(new Set(fired)).toEqual(new Set(RULES.map(({ alert }) => alert)));
  });
});

describeWithTools(['prometheus', 'haproxy', 'grpcurl'], 'Prometheus in front of everything', () => {
  let fleet: Awaited<ReturnType<typeof startFleet>>;
  let prometheus: Awaited<ReturnType<typeof startPrometheus>>;
  let sources: Awaited<ReturnType<typeof startSources>>;

  beforeAll(async () => {
    const port = await freePorts();
    const haproxy = await startHaproxy(
      `frontend public\n bind 127.0.0.1:${port}\n default_backend be_http:shop:web\nbackend be_http:shop:web\n server one 127.0.0.1:${await startStatusServer()}`,
    );
    await sendRequests(`http://127.0.0.1:${port}/`, 7);
    await sendRequests(`http://127.0.0.1:${port}/503`, 2);
    [fleet, sources] = await Promise.all([
      startFleet([`--target=edge=haproxy+unix://${haproxy.socketPath}`, '--haproxy-full-backends']),
      startSources(),
    ]);
    const added = Object.entries(sources).map(([name, [{ url }, ...flags]]) =>
      fleet.cli('add', 'target', name, url, ...flags),
    );
    for (const result of await Promise.all(added)) expect(result).toMatchObject({ code: 0, stderr: '' });

    // Prometheus always prefers OpenMetrics, so text reaches it through a proxy that does not pass on its Accept.
    const asText = await startExporter(async (_, response) =>
      response.end(await scrape(fleet.gateway.httpAddress).catch(() => '')),
    );
    const job = (format: string, address: string) => ({
      job_name: format,
      honor_labels: true,
      scrape_interval: '3s',
      scrape_timeout: '3s',
      static_configs: [{ targets: [address], labels: { format } }],
    });
    prometheus = await startPrometheus([
      job('openmetrics', fleet.gateway.httpAddress),
      job('text', asText.address),
    ]);
  });

  describe.each(['openmetrics', 'text'])('in %s', (format) => {
    const inFormat = (query: string) => query.replaceAll('{', `{format="${format}",`);

    test.each([
      [`up{job="${format}"}`, 1],
      ['count(up{job=~"join|ports|policies|edge|odd|modern"} == 1)', 6],
      ['fleetport_pool_slots{job="ports",namespace="games",pool="arena",state="bound"}', 9],
      ['fleetport_pool_slots{pool="lobby",state="reserved"}', 3],
      ['fleetport_grpc_request_duration_seconds_bucket{grpc_method="Allocate",le="+Inf"}', 12],
      ['fleetport_policy_resources{job="policies",policy="global",state="held"}', 12],
      ['fleetport_policy_rollout_moved_resources{policy="storefront"}', 4],
      ['fleetport_federation_join_state{job="join",state="joined"}', 1],
      ['sum(nv_container_vulnerabilityHigh{job="join"})', 10],
      ['haproxy_server_http_responses_total{job="edge",namespace="shop",route="web",code="2xx"}', 7],
      ['haproxy_frontend_http_responses_total{frontend="public",code="5xx"}', 2],
      ['odd_bytes{job="odd",exported_job="own",path=`c:\\dir "é"`} + on (job) odd_bytes_total{}', 3],
      ['histogram_quantile(0.375, odd_seconds_bucket{})', 0.5],
      ['odd_name{} > bool 1e308', 1],
      [
        'modern_info{version="1"} + on (job) modern_requests_total{} + on (job) modern_requests_created{}',
        13,
      ],
      ['fleetport_build_info{job="metrics-gateway"}', 1],
    ])('%s is %d', (query, value) =>
      eventually(async () => expect(await prometheus.values(inFormat(query))).toEqual([value])),
    );

    test('bad sources are down with a reason, and none of their samples was ever stored', async () => {
      await eventually(async () => {
        const down = await prometheus.query(
          inFormat('fleetport_gateway_target_error{} and on (job) up{} == 0'),
        );
        expect(Object.fromEntries(down.map(({ job, reason }) => [job, reason]))).toEqual({
          broken: 'PARSE_ERROR',
          slow: 'TIMEOUT',
          huge: 'SAMPLE_LIMIT',
          explosive: 'BODY_SIZE_LIMIT',
        });
      });
      expect(await prometheus.api('label/__name__/values')).not.toContain('leaked');
    });
  });

  test('it was given OpenMetrics when it asked', async () => {
    await eventually(async () => {
      const types = await prometheus.api('targets/metadata', { metric: 'modern' });
      expect(types).toMatchObject([{ type: 'info', target: { job: 'openmetrics' } }]);
    });
  });

  test('every metric that a dashboard or an alert names exists, and every query runs', async () => {
    // Holding a pool's port makes its listener fail, which is when two of the metrics appear.
    const { port } = await startExporter('');
    const item = { name: 'a', loadBalancerIds: ['local:127.0.0.1'], startPort: port, endPort: port + 1 };
    await fleet.ports.applyPool({ pool: { name: 'blocked', items: [item] } });
    await fleet.ports.allocate({
      name: 'stuck',
      ports: [{ pool: 'blocked', protocol: 'PROTOCOL_TCP', targetPort: 7777 }],
      targetAddress: '127.0.0.1',
    });

    const named = [...new Set(QUERIES.flatMap(metricsIn))];
    expect(named).toEqual(
      expect.arrayContaining(['up', 'fleetport_pool_slots', 'nv_log_events', 'haproxy_up']),
    );
    await eventually(async () => {
      const stored = await prometheus.api('label/__name__/values');
      expect(named.filter((name) => !stored.includes(name) && !ELSEWHERE.includes(name))).toEqual([]);
    });
    const panels = QUERIES.slice(RULES.length)
      .filter((query) => !metricsIn(query).some((name) => ELSEWHERE.includes(name)))
      .map((query) => query.replaceAll('$__rate_interval', '1m').replace(/\$\w+/g, '.+'));
    for (const { expr } of RULES) await prometheus.query(expr);
    for (const query of panels)
      await eventually(async () => expect([query, await prometheus.query(query)]).not.toEqual([query, []]));
  });

  test("a failed source's series end at the next scrape", async () => {
    await eventually(async () => expect(await prometheus.values('odd_bytes')).toEqual([1, 1]));
    sources.odd[0].stop();
    await eventually(async () => expect(await prometheus.values('up{job="odd"}')).toEqual([0, 0]));
    expect(await prometheus.values('odd_bytes')).toEqual([]);
  });

  test('grpcurl lists the targets', async () => {
    await eventually(async () => expect(await prometheus.values('up{job="broken"}')).toContain(0));
    const { body } = await grpcurl(
      fleet.gateway.grpcAddress,
      'fleetport.metrics.v1.MetricsGatewayService/ListTargets',
    );
    expect(body.targets[0]).toMatchObject({
      name: 'broken',
      health: 'TARGET_HEALTH_DOWN',
      lastError: expect.stringContaining('line 2'),
    });
  });
});
