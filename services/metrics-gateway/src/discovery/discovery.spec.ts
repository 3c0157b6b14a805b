import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { startPrometheus } from '#test/prometheus';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';
import { fileWith, startGateway } from '../testing/gateway.js';
import { samplesOf } from '../testing/pages.js';
import { JobTargets } from './job-targets.js';
import { JOB_DEFAULTS, type TargetGroup } from './job.js';

type Gateway = Awaited<ReturnType<typeof startGateway>>;

const namesAt = async ({ client }: Gateway) =>
  (await client.listTargets({ pageSize: 1000 })).targets.map(({ name }) => name);
const shardRules = (shard: number) => [
  { action: 'hashmod', source_labels: ['__address__', 'store'], modulus: 3, target_label: '__tmp_shard' },
  { action: 'keep', source_labels: ['__tmp_shard'], regex: shard },
];

describe('file_sd_configs', () => {
  test('follows files that come, change, break and go', async () => {
    const [folder, clock, { address }] = [scratchFolder(), new ManualClock(), await startExporter('x 1\n')];
    const save = (name: string, text: string) => fs.writeFileSync(path.join(folder, name), text);
    const groupOf = (store: string) => JSON.stringify([{ targets: [address], labels: { instance: store } }]);
    save('east.json', groupOf('one'));
    save('notes.txt', 'not a list');
    const files = ['*.json', 'west.yml'].map((name) => path.join(folder, name));
    const gateway = await startGateway({
      jobs: [{ job_name: 'stores', file_sd_configs: [{ files }] }],
      clock,
    });
    const expectState = (names: string[], failing: number) =>
      eventually(async () => {
        await clock.advance(2000);
        expect([
          await namesAt(gateway),
          sampleValue(await gateway.page(), 'fleetport_gateway_discovery_failing'),
        ]).toEqual([names, failing]);
      });

    expect(await gateway.page()).toContain('x{job="stores",instance="one"} 1\n');
    save('west.yml', `\ufeff- targets: [" ${address} "]\r\n  labels: { instance: two, number: 42 }\r\n`);
    await expectState(['stores/one', 'stores/two'], 0);
    expect((await gateway.page('/metrics/stores')).match(/^x.*/gm)).toHaveLength(2);
    expect((await gateway.page('/metrics/stores/two')).match(/^x.*/gm)).toEqual([
      'x{job="stores",instance="two",number="42"} 1',
    ]);
    expect(await gateway.client.getTarget({ name: 'stores/one' })).toMatchObject({
      origin: 'TARGET_ORIGIN_FILE_SD',
      health: 'TARGET_HEALTH_UP',
    });
    await expect(gateway.client.deleteTarget({ name: 'stores/one' })).rejects.toThrow('comes from a job');

    save('east.json', '[{ "target": [] }]');
    await expectState(['stores/one', 'stores/two'], 1);
    expect(
      gateway.logs.filter(({ problem }) => String(problem).includes('east.json:1: [0].target')),
    ).toHaveLength(1);
    save('east.json', groupOf('three'));
    fs.rmSync(path.join(folder, 'west.yml'));
    await expectState(['stores/three'], 0);
  });

  test('leaves out a bad target without showing its password, and serves the others', async () => {
    const { address } = await startExporter('x 1\n');
    const groups = [
      { targets: [address, address, `me:hunter2@${address}`] },
      { targets: [address], labels: { __metrics_path__: '/other' } },
      { targets: [address], labels: { __scheme__: 'haproxy+unix' } },
    ];
    const files = [fileWith(JSON.stringify(groups), 'groups.json')];
    const gateway = await startGateway({ jobs: [{ job_name: 'a', file_sd_configs: [{ files }] }] });
    expect(await namesAt(gateway)).toEqual([`a/${address}`, `a/${address}~2`]);
    expect(
      sampleValue(await gateway.page(), 'fleetport_gateway_discovered_targets', { state: 'invalid' }),
    ).toBe(2);
    expect(JSON.stringify(gateway.logs)).toMatch(/^(?!.*hunter2).*HOST:PORT/);
  });
});

test('a namespace with too many targets does not crowd out another', async () => {
  const groupOf = (namespace: string, count: number): [TargetGroup, 'kubernetes'] => [
    {
      source: namespace,
      namespace,
      candidates: () => Array.from({ length: count }, (_, i) => [['__address__', `${namespace}:${i + 1}`]]),
    },
    'kubernetes',
  ];
  const finder = new JobTargets({ ...JOB_DEFAULTS, name: 'j', targetLimit: 5 }, () => undefined);
  const { targets, counts } = await finder.find([groupOf('big', 100), groupOf('small', 2)]);
  expect(targets.map(({ spec }) => spec.name).sort()).toEqual([
    'j/big:1',
    'j/big:2',
    'j/big:3',
    'j/small:1',
    'j/small:2',
  ]);
  expect(counts).toMatchObject({ active: 5, over_limit: 97 });
});

test('an entry of targets is relabeled too, and its sample_limit counts what relabeling keeps', async () => {
  const source = await startExporter('x 1\ny 2\ny{k="1"} 3\nz  4\n');
  const rules = {
    relabel_configs: [
      { action: 'drop', source_labels: ['job'], regex: 'gone' },
      { source_labels: ['__param_m'], target_label: 'instance' },
      { target_label: '__metrics_path__', replacement: '/probe' },
    ],
    metric_relabel_configs: [{ action: 'keep', source_labels: ['__name__'], regex: 'x' }],
    sample_limit: 1,
  };
  const gateway = await startGateway({
    config: ['kept', 'gone'].map((name) => ({ name, url: `${source.url}?m=tcp`, ...rules })),
  });
  const page = await gateway.page();
  expect(page.match(/^([xyz]|up|scrape_samples\w+)\{.*/gm)).toEqual([
    'up{job="kept",instance="tcp"} 1',
    'scrape_samples_scraped{job="kept",instance="tcp"} 4',
    'scrape_samples_post_metric_relabeling{job="kept",instance="tcp"} 1',
    'x{job="kept",instance="tcp"} 1',
  ]);
  expect(source.requests.map(({ url }) => url)).toEqual(['/probe?m=tcp']);
});

describeWithTools(['prometheus'], 'beside a Prometheus with the same scrape_configs', () => {
  const PAGE = `# TYPE old_seconds histogram
old_seconds_bucket{le="1",path="/a/b"} 1
old_seconds_bucket{le="5",path="/a/b"} 2
old_seconds_bucket{le="+Inf",path="/a/b"} 2
old_seconds_sum{path="/a/b"} 3
old_seconds_count{path="/a/b"} 2
# TYPE word gauge
word{text="Straße É",x_a="1",x_b="2",job="own",left="1",right="1"} 1
word{text="other",left="1",right="2",secret="s"} 2
word{text="third",left="3",right="3",empty=""} 3
go_threads 7
`;
  const METRIC_RULES = {
    names: [{ action: 'DROP', source_labels: ['__name__'], regex: 'go_.*|old' }],
    renaming: [
      { source_labels: ['__name__'], regex: 'old_(.*)', target_label: '__name__', replacement: 'new_$1' },
    ],
    buckets: [
      { action: 'drop', source_labels: ['__name__', 'le'], separator: ' ', regex: '.*_bucket (5|\\+Inf)' },
    ],
    groups: [
      {
        source_labels: ['path'],
        regex: '/(?P<first>\\w)/(\\w)(z)?',
        target_label: '${first}_$2',
        replacement: '$first ${2}x $2x $3 $9 $$1 $ ${',
      },
      { source_labels: ['text'], regex: 'third', target_label: 'left', replacement: '' },
      { target_label: 'constant', replacement: 7 },
    ],
    cases: ['lowercase', 'uppercase'].map((action) => ({
      action,
      source_labels: ['text'],
      target_label: action,
    })),
    keepequal: [{ action: 'keepequal', source_labels: ['left'], target_label: 'right' }],
    dropequal: [{ action: 'dropequal', source_labels: ['left'], target_label: 'right' }],
    maps: [
      { action: 'labelmap', regex: 'x_(.+)', replacement: 'y_$1' },
      { action: 'labelmap', regex: 'y_.', replacement: 'last' },
      { action: 'labeldrop', regex: 'secret|x_.*|instance' },
    ],
    labelkeep: [{ action: 'labelkeep', regex: '__name__|job|le|text' }],
    hashes: [{ action: 'hashmod', source_labels: ['__name__', 'text'], modulus: 1000, target_label: 'hash' }],
  };
  const keyOf = (labels: object, value: unknown) =>
    JSON.stringify([
      Object.entries(labels)
        .filter(([, text]) => text !== '')
        .sort(),
      Number(value),
    ]);

  test('metric_relabel_configs give the same series', async () => {
    const { address } = await startExporter(PAGE);
    const jobs = Object.entries(METRIC_RULES).map(([name, rules]) => ({
      job_name: name,
      scrape_interval: '1s',
      static_configs: [{ targets: [address] }],
      metric_relabel_configs: rules,
    }));
    const [prometheus, gateway] = await Promise.all([startPrometheus(jobs), startGateway({ jobs })]);
    const selector = '{job!="metrics-gateway",job!="",__name__!~"scrape_(duration|series).*|fleetport_.*"}';
    const served = samplesOf(await gateway.page(`/federate?match[]=${encodeURIComponent(selector)}`));
    expect(served.length).toBeGreaterThan(100);
    await eventually(async () =>
      expect(
        served
          .map(({ name, labels, value }) => keyOf({ __name__: name, ...Object.fromEntries(labels) }, value))
          .sort(),
      ).toEqual(
        (await prometheus.query(selector)).map(({ value, ...labels }) => keyOf(labels, value)).sort(),
      ),
    );
    expect(await gateway.page('/metrics/renaming')).toContain('# TYPE new_seconds histogram');
  });

  test('relabel_configs give the same targets, and hashmod puts each in the same one of three shards', async () => {
    const { address } = await startExporter('');
    const groups = Array.from({ length: 30 }, (_, store) => ({
      targets: [`till-${store}.test:9100`],
      labels: { store: String(store), __meta_zone: 'eu' },
    }));
    const files = [fileWith(JSON.stringify(groups), 'stores.json')];
    const jobs = [0, 1, 2].map((shard) => ({
      job_name: `shard-${shard}`,
      metrics_path: '/probe',
      params: { module: ['tcp', 'second'] },
      file_sd_configs: [{ files }],
      relabel_configs: [
        ...shardRules(shard),
        { source_labels: ['__address__'], target_label: '__param_target' },
        { source_labels: ['__param_target'], target_label: 'instance' },
        { source_labels: ['__meta_filepath'], regex: '.*/(.*)\\.json', target_label: '__param_module' },
        { action: 'labelmap', regex: '__meta_(zone)' },
        // Every target is sent to the exporter, so no made-up name is ever looked up.
        { target_label: '__address__', replacement: address },
      ],
    }));
    const [prometheus, gateway] = await Promise.all([startPrometheus(jobs), startGateway({ jobs })]);
    const { targets } = await gateway.client.listTargets({ pageSize: 1000 });
    expect(targets.map(({ labels }) => labels.store).sort()).toEqual(
      groups.map(({ labels }) => labels.store).sort(),
    );
    await eventually(async () =>
      expect(targets.map(({ url, labels }) => url + keyOf(labels, 0)).sort()).toEqual(
        (await prometheus.api('targets')).activeTargets
          .map(({ scrapeUrl, labels }) => scrapeUrl + keyOf(labels, 0))
          .sort(),
      ),
    );
  });
});
