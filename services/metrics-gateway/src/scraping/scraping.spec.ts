import { brotliCompressSync, createGzip, gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { sendForever, startExporter } from '#test/exporter';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { freePorts } from '#test/ports';
import { waitFor } from '#test/wait';
import { startGateway } from '../testing/gateway.js';
import { OPENMETRICS, seriesOf } from '../testing/pages.js';
import { scrapeTimeMs } from './deadline.js';

const TIMEOUT = 'x-prometheus-scrape-timeout-seconds';

describe('the merged page', () => {
  test("has HTTP and gRPC targets under their identity, a report on each, and the gateway's own metrics", async () => {
    const [node, service] = [
      await startExporter('# TYPE load gauge\nload 1.5\nup 0\n'),
      await startGateway(),
    ];
    const gateway = await startGateway({
      targets: { node: `http://${node.address}`, other: `grpc://${service.grpcAddress}` },
    });
    for (const accept of ['*/*', OPENMETRICS]) {
      const page = await gateway.page('/metrics', { accept });
      expect(page).toContain(`load{job="node",instance="${node.address}"} 1.5\n`);
      expect(page).toContain(`up{job="node",instance="${node.address}"} 1\n`);
      expect(sampleValue(page, 'scrape_samples_scraped', { job: 'node' })).toBe(2);
      expect(sampleValue(page, 'scrape_duration_seconds', { job: 'node' })).toBeGreaterThan(0);
      expect(sampleValue(page, 'fleetport_build_info', { job: 'other', instance: service.grpcAddress })).toBe(
        1,
      );
      expect(sampleValue(page, 'fleetport_build_info', { job: 'metrics-gateway' })).toBe(1);
    }
    expect(node.requests.map(({ url }) => url)).toEqual(['/metrics', '/metrics']);
    expect(
      sampleValue(await gateway.page(), 'fleetport_gateway_duplicate_samples_total', {
        job: 'metrics-gateway',
      }),
    ).toBe(2);
  });

  test('is compressed if that is allowed, and sources are asked with our own headers', async () => {
    const source = await startExporter((_, response) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync('x 1\n')),
    );
    const gateway = await startGateway({ targets: { a: source.url } });
    const compressed = await gateway.get('/metrics', {
      accept: 'application/vnd.google.protobuf',
      'accept-encoding': 'gzip',
    });
    expect(compressed.headers.get('content-encoding')).toBe('gzip');
    expect(sampleValue(await compressed.text(), 'x')).toBe(1);
    expect(
      (await gateway.get('/metrics', { 'accept-encoding': 'identity' })).headers.has('content-encoding'),
    ).toBe(false);
    expect(source.requests[0].headers).toMatchObject({
      accept: 'text/plain;version=0.0.4,*/*;q=0.1',
      'accept-encoding': 'gzip',
    });
  });

  test('is filtered at /federate and over gRPC', async () => {
    const source = await startExporter('x 1\ny 2\nz 3\n');
    const gateway = await startGateway({ targets: { a: source.url } });
    const names = (page: string) => seriesOf(page).map((series) => series.split('{')[0]);
    expect(names(await gateway.page('/federate?match[]=x&match[]={__name__=~"up|y"}'))).toEqual([
      'up',
      'x',
      'y',
    ]);
    expect(await gateway.page('/federate')).toBe('');
    expect((await gateway.get('/federate?match[]=rate(x[1m])')).status).toBe(400);

    const federate = async (request: object) => {
      const chunks = [];
      for await (const chunk of gateway.client.federate(request)) chunks.push(chunk);
      return { type: chunks[0].contentType, page: chunks.map(({ data }) => data).join('') };
    };
    expect(names((await federate({})).page)).toEqual(
      expect.arrayContaining(['up', 'z', 'fleetport_build_info']),
    );
    expect(await federate({ match: ['none'] })).toEqual({
      type: expect.stringContaining('text/plain'),
      page: '',
    });
    expect(await federate({ match: ['none'], accept: OPENMETRICS })).toMatchObject({ page: '# EOF\n' });
  });

  test('reads only the targets that a selector can match', async () => {
    const source = await startExporter('x{job="own"} 1\n');
    const target = (name: string, more = {}) => ({ name, url: `${source.url}?${name}`, ...more });
    const gateway = await startGateway({
      config: [
        target('plain'),
        target('zoned', { labels: { zone: 'eu' } }),
        target('honoured', { honor_labels: true }),
      ],
    });
    const readFor = async (query: string) => {
      await gateway.page(`/federate?${query}`);
      return source.requests
        .splice(0)
        .map(({ url }) => url.split('?')[1])
        .sort();
    };
    expect(await readFor('match[]={job="own"}')).toEqual(['honoured']);
    expect(await readFor('match[]={zone!="eu"}')).toEqual(['honoured', 'plain']);
    expect(await readFor('match[]={job="own"}&match[]={job=~"z.*"}')).toEqual(['honoured', 'zoned']);
    expect(await readFor(`match[]={instance="${source.address}"}`)).toEqual(['honoured', 'plain', 'zoned']);
    expect(await readFor('')).toEqual([]);
  });

  test('each target is served alone too, with an error status while it is down', async () => {
    const [a, b] = [await startExporter('x 1\n'), await startExporter('y 1\n')];
    const gateway = await startGateway({ targets: { a: a.url, b: b.url } });
    expect(await gateway.page('/metrics/a')).toMatch(/^x\{job="a"/m);
    expect(b.requests).toHaveLength(0);
    a.stop();
    const down = await gateway.get('/metrics/a');
    expect([down.status, await down.text()]).toEqual([503, expect.stringContaining('UNREACHABLE')]);
    expect((await gateway.get(`/metrics/${encodeURIComponent(b.url)}`)).status).toBe(404);
  });
});

describe('a source that fails', () => {
  const bomb = (_, response) => {
    const gzip = createGzip();
    gzip.pipe(response.setHeader('content-encoding', 'gzip'));
    sendForever(gzip, `leaked 1\n${'#'.repeat(50_000)}\n`);
  };

  test.each([
    ['status 500', 'BAD_STATUS', (_, response) => response.writeHead(500).end('leaked 1\n')],
    ['status 204', 'BAD_STATUS', (_, response) => response.writeHead(204).end()],
    [
      'endless redirects',
      'BAD_STATUS',
      (_, response) => response.writeHead(302, { location: '/to' }).end('leaked 1\n'),
    ],
    [
      'text that is called protobuf',
      'PARSE_ERROR',
      (_, response) =>
        response.setHeader('content-type', 'application/vnd.google.protobuf').end('leaked 1\n'),
    ],
    [
      'brotli',
      'PARSE_ERROR',
      (_, response) =>
        response.setHeader('content-encoding', 'br').end(brotliCompressSync('leaked 1\n'.repeat(50))),
    ],
    ['a bad line', 'PARSE_ERROR', (_, response) => response.end('leaked 1\noops\n')],
    [
      'no # EOF',
      'PARSE_ERROR',
      (_, response) => response.setHeader('content-type', OPENMETRICS).end('leaked 1\n'),
    ],
    ['a cut body', 'BROKEN_BODY', (_, response) => response.write('leaked 1\n', () => response.destroy())],
    [
      'cut gzip',
      'BROKEN_BODY',
      (_, response) =>
        response.setHeader('content-encoding', 'gzip').end(gzipSync('leaked 1\n').subarray(0, -6)),
    ],
    ['no end', 'SAMPLE_LIMIT', (_, response) => sendForever(response, 'leaked 1\n'.repeat(1000))],
    ['gzip that explodes', 'BODY_SIZE_LIMIT', bomb],
  ])('with %s is down as %s, gives no sample, and leaves the rest served', async (_, reason, answer) => {
    const [bad, good] = [await startExporter(answer), await startExporter('')];
    const gateway = await startGateway({
      targets: { bad: bad.url, good: good.url },
      args: ['--body-size-limit', '1MB', '--sample-limit', '5000'],
    });
    const page = await gateway.page();
    expect(page).not.toContain('leaked');
    expect([sampleValue(page, 'up', { job: 'bad' }), sampleValue(page, 'up', { job: 'good' })]).toEqual([
      0, 1,
    ]);
    expect(sampleValue(page, 'fleetport_gateway_target_error', { job: 'bad', reason })).toBe(1);
    await waitFor(() => bad.requests[0].socket.destroyed, 'the connection to be closed');
  });

  test('loses its old samples at once, is logged once, and is up again at the first scrape after it is back', async () => {
    const address = `127.0.0.1:${await freePorts()}`;
    const startService = () => startGateway({ args: ['--grpc-addr', address] });
    const service = await startService();
    const gateway = await startGateway({ targets: { a: `grpc://${address}` } });
    expect(await gateway.stateOf('a')).toBe('up');
    await service.stop();
    expect(sampleValue(await gateway.page(), 'fleetport_build_info', { job: 'a' })).toBeUndefined();
    expect(await gateway.stateOf('a')).toBe('UNREACHABLE');
    expect(await gateway.client.getTarget({ name: 'a' })).toMatchObject({
      health: 'TARGET_HEALTH_DOWN',
      lastError: `connect ECONNREFUSED ${address}`,
    });
    await startService();
    expect(await gateway.stateOf('a')).toBe('up');
    expect(gateway.logs.filter(({ target }) => target).map(({ msg }) => msg)).toEqual([
      'a target is down',
      'a target is up again',
    ]);
  });
});

test('a page of many chunks is the same plain, with gzip and over gRPC, and a reader may leave in the middle', async () => {
  const lines = Array.from({ length: 2000 }, (_, i) => `x{k="${String(i).padEnd(500, '.')}"} ${i}\n`).join(
    '',
  );
  const source = await startExporter(lines);
  const gateway = await startGateway({ targets: { a: source.url } });
  const expected = `# TYPE x untyped\n${lines.replaceAll('{', `{job="a",instance="${source.address}",`)}`;
  for (const encoding of ['identity', 'gzip']) {
    const get = () => gateway.get('/federate?match[]=x', { 'accept-encoding': encoding });
    await (await get()).body.cancel();
    expect((await (await get()).text()) === expected).toBe(true);
  }
  const chunks = [];
  for await (const { data } of gateway.client.federate({ match: ['x'] })) chunks.push(data);
  expect([chunks.length > 2, chunks.join('') === expected]).toEqual([true, true]);
  expect(gateway.logs.filter(({ level }) => level === 'ERROR')).toEqual([]);
});

describe('time', () => {
  test.each([
    [10_000, 1, 9000],
    [2000, 1, 1750],
    [400, 1, 300],
    [Infinity, 1, Infinity],
    [10_000, 3000, 7750],
    [10_000, 9000, 7000],
  ])('of %d ms, %d sources get %d', (asked, targets, given) => {
    expect(scrapeTimeMs(asked, targets)).toBe(given);
  });

  test.each([
    ["the scraper's timeout less a margin", { [TIMEOUT]: '2' }, 1750],
    ["the target's own", { [TIMEOUT]: '60' }, 20_000],
    ["the target's own, if the scraper names none", {}, 20_000],
  ])('a slow source is told, and held to, %s', async (_, headers, ms) => {
    const clock = new ManualClock();
    const slow = await startExporter((_, response) => response.write('leaked 1\n'));
    const gateway = await startGateway({
      config: [{ name: 'slow', url: slow.url, scrape_timeout: '20s' }],
      clock,
    });
    const state = gateway.stateOf('slow', headers);
    const request = await waitFor(() => slow.requests[0]);
    expect(request.headers[TIMEOUT]).toBe(String(ms / 1000));
    await clock.advance(ms);
    expect(await state).toBe('TIMEOUT');
    await waitFor(() => request.socket.destroyed, 'the connection to be closed');
  });

  test('concurrent scrapes share a read, and a later one reads afresh', async () => {
    const held = [];
    const [slow, quick] = [
      await startExporter((_, response) => held.push(response)),
      await startExporter(''),
    ];
    const gateway = await startGateway({
      targets: { slow: slow.url, quick: quick.url },
      clock: new ManualClock(),
    });
    const pages = [];
    for (const accept of ['*/*', 'text/plain', '*/*']) {
      const { lastScrapeSeconds: before } =
        (await gateway.client.getTarget({ name: 'quick' })).instances[0] ?? {};
      pages.push(gateway.page('/metrics', { accept }));
      await waitFor(
        async () =>
          (await gateway.client.getTarget({ name: 'quick' })).instances[0]?.lastScrapeSeconds !== before,
      );
    }
    await waitFor(() => held[0]);
    held[0].end('x 1\n');
    expect((await Promise.all(pages)).map((page) => sampleValue(page, 'x'))).toEqual([1, 1, 1]);
    expect(held).toHaveLength(1);

    const later = gateway.page();
    (await waitFor(() => held[1])).end('x 2\n');
    expect(sampleValue(await later, 'x')).toBe(2);
  });
});

describe('a name with several addresses', () => {
  test('gives an instance for each, and follows the records', async () => {
    const port = await freePorts();
    const replica = await startExporter('x 1\n', { port });
    let records = ['127.0.0.2', '127.0.0.1'];
    const resolve = async () =>
      records.length > 0 ? records : Promise.reject(Object.assign(new Error(), { code: 'ENOTFOUND' }));
    const other = await startExporter((_, response) => response.writeHead(500).end(), {
      host: '127.0.0.2',
      port,
    });
    const gateway = await startGateway({
      targets: { a: `dns+http://replicas.test:${port}/metrics` },
      resolve,
    });
    const ups = async () => (await gateway.page('/federate?match[]=up')).match(/^up.*/gm);

    expect(await ups()).toEqual([
      `up{job="a",instance="${replica.address}"} 1`,
      `up{job="a",instance="${other.address}"} 0`,
    ]);
    expect(replica.requests[0].headers.host).toBe(`replicas.test:${port}`);
    expect((await gateway.get('/metrics/a')).status).toBe(200);
    records = ['127.0.0.1'];
    expect(await ups()).toEqual([`up{job="a",instance="${replica.address}"} 1`]);
    records = [];
    expect(await gateway.stateOf('a')).toBe('DNS_ERROR');
  });

  test("works with the system's resolver, over gRPC too", async () => {
    const service = await startGateway();
    const gateway = await startGateway({
      targets: { a: `dns+grpc://${service.grpcAddress.replace('127.0.0.1', 'localhost')}` },
    });
    expect(sampleValue(await gateway.page(), 'up', { instance: service.grpcAddress })).toBe(1);
  });
});

describe('a redirect', () => {
  test('within the origin is followed, with the credentials and to the address that was checked', async () => {
    const source = await startExporter(({ url }, response) =>
      url === '/metrics'
        ? response.writeHead(307, { location: 'metrics/?a=b' }).end()
        : response.end('x 1\n'),
    );
    let lookups = 0;
    const gateway = await startGateway({ resolve: async () => (lookups++ === 0 ? ['127.0.0.1'] : []) });
    await gateway.client.applyTarget({
      target: { name: 'a', url: `http://app.test:${source.port}`, bearerToken: 't' },
    });
    expect(await gateway.stateOf('a')).toBe('up');
    expect(source.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ['/metrics', 'Bearer t'],
      ['/metrics/?a=b', 'Bearer t'],
    ]);
  });

  test('to another origin is not followed, and its query is not shown', async () => {
    const other = await startExporter('x 1\n');
    const source = await startExporter((_, response) =>
      response.writeHead(302, { location: `${other.url}?token=hunter2` }).end(),
    );
    const gateway = await startGateway({ targets: { a: source.url } });
    expect(await gateway.stateOf('a')).toBe('BAD_STATUS');
    const { lastError } = await gateway.client.getTarget({ name: 'a' });
    expect(lastError).toContain(`to "http://${other.address}". Redirects`);
    expect(other.requests).toEqual([]);
  });
});

test.each([
  ['text that is called gzip', { 'content-encoding': 'gzip' }, 'x 1\n'],
  [
    'text in an unknown encoding',
    { 'content-encoding': 'utf-8', 'content-type': 'application/json' },
    'x 1\n',
  ],
  ['gzip that is not announced', {}, gzipSync('x 1\n')],
  [
    'a small body that inflates to much',
    { 'content-encoding': 'gzip' },
    gzipSync(`${'#\n'.repeat(500_000)}x 1\n`),
  ],
])('%s is read', async (_, headers, body) => {
  const source = await startExporter((_, response) => response.writeHead(200, headers).end(body));
  expect(sampleValue(await (await startGateway({ targets: { a: source.url } })).page(), 'x')).toBe(1);
});

test('targets that hang keep no other target from being read, however many they are', async () => {
  const held = [];
  const [hanging, quick] = [
    await startExporter((_, response) => held.push(response)),
    await startExporter((_, response) => response.end(gzipSync('x 1\n'))),
  ];
  const config = Array.from({ length: 200 }, (_, i) => ({
    name: `t${i}`,
    url: (i < 100 ? hanging : quick).url,
  }));
  const gateway = await startGateway({ config, clock: new ManualClock() });
  const page = gateway.page();
  await waitFor(async () => {
    const { targets } = await gateway.client.listTargets({ pageSize: 200 });
    return (
      held.length === 100 && targets.filter(({ health }) => health === 'TARGET_HEALTH_UP').length === 100
    );
  });
  for (const response of held) response.end();
  expect((await page).match(/^x\{/gm)).toHaveLength(100);
});
