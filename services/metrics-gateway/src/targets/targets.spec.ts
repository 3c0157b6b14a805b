import fs from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { Target } from '#libs/contracts/metrics';
import { readSettings } from '#libs/service';
import { scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { POSTGRES_TOOLS, startPostgres } from '#test/postgres';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';
import { settings } from '../settings.js';
import { startGateway } from '../testing/gateway.js';
import { parseConfig } from './config-file.js';
import { specOf } from './messages.js';
import { displayUrl } from './target-url.js';

const CONTEXT = { flagNames: ['flagged'], hasCluster: false };

const reasonOf = (call: Promise<unknown>) =>
  call.then(
    () => 'none',
    (error) => errorDetailsOf(error)?.reason,
  );

describe('flags', () => {
  test('the variable holds several targets, whose URLs may hold commas', () => {
    const { target } = readSettings(settings, [], {
      FLEETPORT_TARGET: 'a=http://a.test/?m=x,y=z, b=grpc://b.test:1\n',
    });
    expect(target).toEqual([
      { name: 'a', url: 'http://a.test/?m=x,y=z' },
      { name: 'b', url: 'grpc://b.test:1' },
    ]);
  });

  test.each([
    ['http://a.test/?b=c', 'expected NAME=URL'],
    ['a b=http://a.test', 'expected a name'],
    ['a=a.test:9100', 'expected http(s)://'],
    ['a=grpc://a.test', 'expected grpc://HOST:PORT'],
    ['a=http://me:hunter2@a.test:99999', '--target is not valid: expected a URL with a valid host and port'],
  ])('%s is refused', (text, message) =>
    expect(() => readSettings(settings, ['--target', text], {})).toThrow(message),
  );

  test('one name twice stops start-up', async () => {
    const { url } = await startExporter('');
    await expect(startGateway({ targets: { a: url }, args: ['--target', `a=${url}`] })).rejects.toThrow(
      'names "a" twice',
    );
  });
});

describe('a URL as it is shown', () => {
  test.each([
    ['?module=a&api_key=b;c=d', '?module=a&api_key=hidden;c=d'],
    ['?target=http://b.test/?token=c', '?target=http://b.test/?token=hidden'],
    ['?target=redis://:hunter2@b.test&a=b', '?target=hidden&a=b'],
    ['?target=postgres%3A%2F%2Fme%3Ahunter2%40b.test', '?target=hidden'],
  ])('has %s as %s', (query, shown) => {
    expect(displayUrl(`http://a.test/${query}`)).toBe(`http://a.test/${shown}`);
  });

  test('takes no backtracking, which would hang on this name', () => {
    expect(() => specOf(Target.create({ name: '?key'.repeat(100_000) }))).toThrow('has a bad name');
  });
});

describe('the config file', () => {
  const entry = (rest: string) => `targets:\n  - name: a\n    url: https://a.test\n${rest}`;

  test('is read as people save it, and names files beside itself', () => {
    const text = entry(
      '    honor_labels: "Yes"\n    sample_limit: "10"\n    body_size_limit: 1 MB\n    bearer_token_file: token\n---\n',
    );
    expect(
      parseConfig(Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`), '/etc/gateway/targets.yaml', CONTEXT)
        .targets,
    ).toEqual([
      {
        name: 'a',
        url: 'https://a.test',
        honorLabels: true,
        limits: { sampleLimit: 10, bodySizeLimit: 2 ** 20 },
        bearerToken: { file: '/etc/gateway/token' },
      },
    ]);
  });

  test.each([
    ['', 'f.yaml: is empty'],
    [entry('    honour_labels: true\n'), 'f.yaml:4: targets[0].honour_labels: is not a known field'],
    [entry('    labels: { le: "1" }\n'), 'f.yaml:4: targets[0].labels: expected a name'],
    [entry('    scrape_timeout: 0s\n'), 'f.yaml:4: targets[0].scrape_timeout: expected a duration above 0'],
    [entry('    bearer_token: a\n    bearer_token_file: b\n'), 'in one place only'],
    [entry('    tls_config: { cert_file: a }\n'), 'both a client certificate and its key'],
    [
      entry('  - { name: a, url: "http://b.test" }\n'),
      'f.yaml:4: targets[1].name: another target is named "a"',
    ],
    ['{}', 'targets: is required, unless there is scrape_configs'],
    [
      'scrape_configs: [{ job_name: a }, { job_name: a }]',
      'scrape_configs[1].job_name: another job is named "a"',
    ],
    [
      'scrape_configs: [{ job_name: a, scrape_timeout: 0s }]',
      'scrape_configs[0].scrape_timeout: expected a duration',
    ],
    [
      'scrape_configs: [{ job_name: a, file_sd_configs: [{ files: ["*/a.json"] }] }]',
      'one * in its last part',
    ],
    [
      'scrape_configs: [{ job_name: a, kubernetes_sd_configs: [{ role: pod }] }]',
      '--kubeconfig or --in-cluster',
    ],
    [
      entry('    relabel_configs: [{ action: hashmod, target_label: a }]\n'),
      'modulus: is required for the action hashmod',
    ],
    [
      entry('    relabel_configs: [{ action: labeldrop, source_labels: [a] }]\n'),
      'source_labels: has no meaning',
    ],
    [
      entry('    metric_relabel_configs: [{ action: drop, regex: "(?=a)" }]\n'),
      'f.yaml:4: targets[0].metric_relabel_configs[0].regex: must be an RE2',
    ],
    [entry('  - { name: flagged, url: "http://b.test" }\n'), 'another target is named "flagged"'],
  ])('%j is refused', (text, message) => expect(() => parseConfig(text, 'f.yaml', CONTEXT)).toThrow(message));

  test.each(['targets:\n  - http://me:hunter2@a.test', 'targets: a=http://me:hunter2@a.test', 'hunter2'])(
    '%j is refused without repeating the secret',
    (text) => {
      const parse = () => parseConfig(text, 'f.yaml', CONTEXT);
      expect(parse).toThrow('must be a');
      expect(parse).not.toThrow('hunter2');
    },
  );

  test('is followed, and a bad edit keeps the old one', async () => {
    const clock = new ManualClock();
    const { url } = await startExporter('x{zone="own"} 1\n');
    const gateway = await startGateway({ config: [{ name: 'old', url }], clock });
    const save = async (text: string, isGood: number) => {
      fs.writeFileSync(gateway.configFile, text);
      return waitFor(async () => {
        await clock.advance(2000);
        const page = await gateway.page();
        return sampleValue(page, 'fleetport_gateway_config_last_reload_successful') === isGood && page;
      });
    };

    expect(sampleValue(await save('targets: [', 0), 'x', { job: 'old' })).toBe(1);
    expect(gateway.logs).toContainEqual(
      expect.objectContaining({ problem: expect.stringContaining('targets.yaml:') }),
    );
    const edited = JSON.stringify({
      targets: [{ name: 'new', url, labels: { zone: 'a"b', instance: 'one' } }],
    });
    await save(edited, 1);
    expect((await gateway.page()).match(/^x.*/gm)).toEqual([
      'x{job="new",instance="one",zone="a\\"b",exported_zone="own"} 1',
    ]);
  });
});

describe('stored targets', () => {
  test('are scraped, replaced, kept over a restart and deleted', async () => {
    const { url } = await startExporter('x 1\ny 2\n');
    const args = ['--data-dir', scratchFolder()];
    const first = await startGateway({ args });
    await first.client.applyTarget({ target: { name: 'a', url, limits: { sampleLimit: 1 } } });
    expect(await first.stateOf('a')).toBe('SAMPLE_LIMIT');
    const target = { name: 'a', url, labels: { zone: 'eu' }, scrapeTimeout: { seconds: 30, nanos: 5e8 } };
    await first.client.applyTarget({ target });
    await first.client.applyTarget({ target: { name: 'dry', url }, dryRun: true });
    await first.stop();

    const { client, page } = await startGateway({ args });
    expect((await client.listTargets({})).targets).toMatchObject([
      { ...target, origin: 'TARGET_ORIGIN_API', health: 'TARGET_HEALTH_UNKNOWN' },
    ]);
    expect(await client.deleteTarget({ name: 'a', dryRun: true })).toEqual({ deleted: true });
    expect(sampleValue(await page(), 'y', { job: 'a', zone: 'eu' })).toBe(2);
    expect([await client.deleteTarget({ name: 'a' }), await client.deleteTarget({ name: 'a' })]).toEqual([
      { deleted: true },
      { deleted: false },
    ]);
    expect(await page()).not.toContain('job="a"');
    expect(await reasonOf(client.getTarget({ name: 'a' }))).toBe('TARGET_NOT_FOUND');
  });

  test('are listed in pages with the others, which the API cannot change', async () => {
    const { url } = await startExporter('');
    const { client } = await startGateway({ targets: { c: url }, config: [{ name: 'a', url }] });
    await client.applyTarget({ target: { name: 'b', url } });
    const first = await client.listTargets({ pageSize: 2 });
    const second = await client.listTargets({ pageSize: 2, pageToken: first.nextPageToken });
    expect([...first.targets, ...second.targets].map(({ name, origin }) => `${name} ${origin}`)).toEqual([
      'a TARGET_ORIGIN_FILE',
      'b TARGET_ORIGIN_API',
      'c TARGET_ORIGIN_FLAG',
    ]);
    expect(await reasonOf(client.applyTarget({ target: { name: 'a', url } }))).toBe('TARGET_IS_CONFIGURED');
    expect(await reasonOf(client.deleteTarget({ name: 'c' }))).toBe('TARGET_IS_CONFIGURED');
    expect(await reasonOf(client.applyTarget({}))).toBe('INVALID_TARGET');
  });

  test.each([
    [{ bearerToken: 'a\r\nx-other: b' }, 'bearerToken'],
    [{ bearerToken: 'a', basicAuth: { username: 'b' } }, 'basicAuth'],
    [{ tls: { ca: 'ca.crt' } }, 'tls'],
    [{ url: 'http://a.test', tls: { serverName: 'b' } }, 'tls'],
    [{ labels: { 'a-b': 'c' } }, 'labels'],
    [{ limits: { sampleLimit: -1 } }, 'limits'],
    [{ scrapeTimeout: { seconds: -1 } }, 'scrapeTimeout'],
  ])('%j is refused', (change, field) => {
    expect(() => specOf(Target.create({ name: 'a', url: 'https://a.test', ...change }))).toThrow(
      `has a bad ${field}: expected`,
    );
  });
});

describeWithTools(POSTGRES_TOOLS, 'replicas on PostgreSQL', () => {
  test('share stored targets, and go on scraping them while the database is down', async () => {
    const [postgres, { url }] = [await startPostgres(), await startExporter('x 1\n')];
    const args = ['--database-url', await postgres.createDatabase()];
    const [one, two] = await Promise.all([startGateway({ args }), startGateway({ args })]);
    await one.client.applyTarget({ target: { name: 'a', url } });
    await eventually(async () => expect(await two.stateOf('a')).toBe('up'));
    await postgres.stop();
    expect(await two.stateOf('a')).toBe('up');
  });
});
