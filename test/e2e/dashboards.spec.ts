import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { run } from '#test/processes';
import { metricsIn, PANEL_QUERIES } from '#test/queries';
import { describeWithTools } from '#test/tools';

const POOL = 'namespace="games",pool="p",item="i",protocol="TCP"';
const ROUTE = 'namespace="shop",route="web"';

/** Each metric's own labels and values, by the first pattern that matches its name. The default is a rising series. */
const SHAPES: [RegExp, labels: string[], values?: string][] = [
  [/_bucket$/, ['le="1"', 'le="+Inf"']],
  [/pool_slots/, [`${POOL},state="free"`, `${POOL},state="bound"`], '10+0x10'],
  [/pool_capacity/, [POOL], '40+0x10'],
  [/item_ready/, [POOL], '0+0x10'],
  [/grpc_requests/, ['grpc_method="Allocate",grpc_code="OK"']],
  [/policy_(resources|rollout_state)/, ['policy="web",state="held"']],
  [/join_state/, ['state="joined"'], '1+0x10'],
  [/login_state/, ['credentials="exporter",state="accepted"'], '1+0x10'],
  [/target_info/, ['protocol="http"'], '1+0x10'],
  [/target_error/, ['reason="TIMEOUT"'], '1+0x10'],
  [/server_threshold/, ['type="current"']],
  [/haproxy_backend_up/, [ROUTE], '0+0x10'],
  [/_up$|_verified$|_connected$|_successful$/, [''], '0+0x10'],
  [/haproxy_frontend/, ['frontend="public"']],
  [/haproxy_(backend|server)/, [`${ROUTE},code="5xx"`]],
  [/router_routes/, ['state="Admitted"', 'state="Rejected"']],
  [/router_pool_ports/, ['state="failing"']],
  [/^nv_/, ['target="controller"']],
];

function seriesOf(metric: string, target: string) {
  const [, labels, values = '1+1x10'] = SHAPES.find(([pattern]) => pattern.test(metric)) ?? [undefined, ['']];
  return labels.map((own) => ({ series: `${metric}{${[target, own].filter(Boolean)}}`, values }));
}

/** These show the worst value, a quantile or a mean, which a second cluster like the first does not change. */
const IS_NOT_A_TOTAL =
  /^(1 - )?(min|max)\(|^histogram_quantile\(0.99, sum by|^max by \(source\)|_seconds_sum/;

const queriesOf = (panel: string) =>
  PANEL_QUERIES.filter((each) => each.panel === panel).map(({ query }) => query);
const isValue = (expr: string, value: number) => ({
  expr,
  eval_time: '10m',
  exp_samples: [{ labels: '{}', value }],
});

async function expectPromtoolToPass(input_series: object[], promql_expr_test: object[]) {
  const file = path.join(scratchFolder(), 'panels.yaml');
  fs.writeFileSync(file, JSON.stringify({ tests: [{ interval: '1m', input_series, promql_expr_test }] }));
  const { code, stdout, stderr } = await run('promtool', ['test', 'rules', file]);
  expect(code === 0 ? '' : stdout + stderr).toBe('');
}

describeWithTools(['promtool'], "the dashboards' queries, for many clusters in one job", () => {
  test('count two clusters with the same names twice, and keep the cluster of whatever they name', async () => {
    const metrics = [...new Set(PANEL_QUERIES.flatMap(({ query }) => metricsIn(query)))];
    const input = ['a', 'b'].flatMap((cluster) => {
      const target = `job="j",instance="i",cluster="${cluster}"`;
      return metrics.flatMap((metric) =>
        metric === 'fleetport_federation_join_info'
          ? { series: `${metric}{${target},store_id="s",cluster_name="n"}`, values: '1+0x10' }
          : seriesOf(metric, target),
      );
    });
    const checks = PANEL_QUERIES.flatMap(({ query, legend, isTable }) => {
      const names = new RegExp(`\\b(${metricsIn(query).join('|')})\\b(\\{)?`, 'g');
      const inOneCluster = query.replace(
        names,
        (_all, name, brace) => `${name}{cluster="a"${brace ? ',' : '}'}`,
      );
      const times = IS_NOT_A_TOTAL.test(query) ? 1 : 2;
      const total = isValue(`abs(sum(${query}) - ${times} * sum(${inOneCluster})) < bool 1e-9`, 1);
      const namesObjects = isTable || /\{\{(namespace|policy|instance|display)\}\}/.test(legend);
      return namesObjects ? [total, isValue(`count(count by (cluster) (${query}))`, 2)] : total;
    });
    expect(checks.length).toBeGreaterThan(100);
    await expectPromtoolToPass(input, checks);
  });

  test("add up stores with 3, 3 and 4 hosts to 10, and count a store's replicas once", async () => {
    const hosts = { a: 3, b: 3, c1: 4, c2: 4 };
    const input = Object.entries(hosts).flatMap(([instance, count]) => [
      {
        series: `nv_summary_hosts{job="j",instance="${instance}",target="controller"}`,
        values: `${count}+0x10`,
      },
      {
        series: `fleetport_federation_join_info{job="j",instance="${instance}",cluster_name="${count === 4 ? 'c' : ''}"}`,
        values: '1+0x10',
      },
    ]);
    await expectPromtoolToPass(input, [isValue(queriesOf('federation-join: Size')[0], 10)]);
  });

  test.each(['store_id', 'cluster_name'])(
    'count stores that differ only in a %s label from outside',
    async (label) => {
      const hosts = [
        ['a', 1, 3],
        ['b', 1, 3],
        ['c', 1, 4],
        ['c', 2, 4],
      ];
      const input = hosts.flatMap(([store, instance, count]) => {
        const target = `job="j",instance="${instance}",${label}="${store}"`;
        const identity = `job="j",instance="${instance}",store_id="${store}",cluster_name="${store}x"`;
        return [
          { series: `nv_summary_hosts{${target},target="controller"}`, values: `${count}+0x10` },
          { series: `fleetport_federation_join_info{${identity}}`, values: '1+0x10' },
          ...seriesOf('fleetport_federation_join_state', target),
        ];
      });
      const [states] = PANEL_QUERIES.filter(({ query }) => /^count by \(state\).*join_state/.test(query));
      await expectPromtoolToPass(input, [
        isValue(queriesOf('federation-join: Size')[0], 10),
        isValue(`sum(${states.query})`, 3),
        isValue(`count(${queriesOf('federation-join: Stores')[0]})`, 4),
      ]);
    },
  );

  test("count the allocator's replicas once, and let no healthy cluster hide another", async () => {
    const targets = ['cluster="a",instance="1"', 'cluster="b",instance="1"', 'cluster="b",instance="2"'];
    const input = targets.flatMap((target, position) => [
      ...seriesOf('fleetport_pool_slots', `job="j",${target}`),
      ...[
        `fleetport_pool_item_ready{job="j",${target},${POOL}}`,
        `haproxy_backend_up{job="j",${target},${ROUTE}}`,
      ].map((series) => ({ series, values: `${Number(position === 0)}+0x10` })),
    ]);
    await expectPromtoolToPass(input, [
      isValue(queriesOf('port-allocator: Free slots')[0], 20),
      isValue(queriesOf('port-allocator: Items not ready')[0], 1),
      isValue(`count(${queriesOf('router: All pods down')[0]})`, 1),
    ]);
  });
});
