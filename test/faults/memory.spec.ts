// Each service runs with a capped heap, so that it dies if it holds what it should not. Buffers are outside the heap, so
// the process's peak is checked too.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import { gzipSync } from 'node:zlib';
import { status } from '@grpc/grpc-js';
import { expect, test } from '@jest/globals';
import { inParallel } from '#libs/async';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts, PoolEvent } from '#libs/contracts/ports';
import { MIB } from '#libs/service';
import { deployment, manifestsOf, policy, secret } from '#services/policy-detector/src/testing/objects';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { scrape } from '#test/metrics';
import { startNeuVector, success } from '#test/neuvector';
import { serve } from '#test/processes';
import { eventually } from '#test/wait';

const range = (length: number) => [...Array(length).keys()];
const reasonOf = (call) =>
  call.then(
    () => 'OK',
    (error) => errorDetailsOf(error)?.reason ?? status[error.code],
  );

async function serveCapped(name: string, heapMib: number, args: string[] = []) {
  // The young generation has Node 20's default size. Node 24's can be four times as large, which would add to every peak.
  const NODE_OPTIONS = `--max-old-space-size=${heapMib} --max-semi-space-size=16`;
  const service = await serve(name, args, { env: { NODE_OPTIONS } });
  const peakMib = () =>
    Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${service.child.pid}/status`, 'utf8'))[1]) / 1024;
  const client = { 'port-allocator': connectPorts, 'policy-detector': connectPolicy }[name]?.(
    service.grpcAddress,
  );
  if (client) onCleanUp(client.close);
  return {
    ...service,
    client,
    peakMib,
  };
}

/** Starts a call on a connection of its own, without the gRPC client, which would copy each request and read each reply. */
function rawCall(address: string, path: string) {
  const session = http2.connect(`http://${address}`, { maxSessionMemory: 100 }).on('error', () => undefined);
  onCleanUp(() => session.destroy());
  const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc' };
  return session.request(headers).on('error', () => undefined);
}

/** Sends 24 health checks of this size at once, and gives the different codes of the answers. */
async function largeHealthChecks(address: string, mib: number) {
  const message = Buffer.alloc(5 + mib * MIB);
  message.writeUInt32BE(mib * MIB, 1);
  const codes = range(24).map(async () => {
    const call = rawCall(address, '/grpc.health.v1.Health/Check').end(message);
    const [headers] = await once(call, 'response');
    call.session?.destroy();
    return status[headers['grpc-status']];
  });
  return [...new Set(await Promise.all(codes))];
}

test('port-allocator refuses 24 health checks of 60 MiB, and an Allocate as large as a pool may be', async () => {
  const { client, grpcAddress, peakMib } = await serveCapped('port-allocator', 200);
  const allocate = (mib: number) => reasonOf(client.allocate({ name: 'x'.repeat(mib * MIB) }));
  expect(await largeHealthChecks(grpcAddress, 60)).toEqual(['RESOURCE_EXHAUSTED']);
  expect([await allocate(60), await allocate(2)]).toEqual(['RESOURCE_EXHAUSTED', 'REQUEST_TOO_LARGE']);
  expect(peakMib()).toBeLessThan(300);
});

test('policy-detector refuses 24 health checks of 60 MiB, and 24 as large as its manifests may be', async () => {
  const { grpcAddress, peakMib } = await serveCapped('policy-detector', 200);
  for (const mib of [60, 16])
    expect(await largeHealthChecks(grpcAddress, mib)).toEqual(['RESOURCE_EXHAUSTED']);
  expect(peakMib()).toBeLessThan(400);
});

test('two of the largest manifests at once are both answered, and one more field is refused', async () => {
  // The heap has room for one of them at a time.
  const { client, peakMib } = await serveCapped('policy-detector', 160);
  const configMap = (name: number) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: map-${name}\ndata:\n${range(9990)
      .map((key) => `  k${name}-${key}: v\n`)
      .join('')}`;
  const maps = range(101).map(configMap);
  const preview = (count: number) =>
    reasonOf(
      client.apply({ manifests: maps.slice(0, count).join('---\n'), dryRun: true }, { timeoutMs: 200_000 }),
    );
  expect(await Promise.all([100, 100, 101].map(preview))).toEqual(['OK', 'OK', 'MANIFEST_TOO_LARGE']);
  expect(peakMib()).toBeLessThan(450);
}, 240_000);

test('a stalled watch of a large pool holds one state of it, and then gets the latest', async () => {
  const { client, grpcAddress, peakMib } = await serveCapped('port-allocator', 150);
  const items = range(1000).map((at) => ({
    name: `item-${at}`,
    loadBalancerIds: ['local:127.0.0.1'],
    startPort: 10_000 + at,
    endPort: 10_001 + at,
  }));
  await client.applyPool({ pool: { name: 'large', items } });
  const stalled = rawCall(grpcAddress, '/fleetport.ports.v1.PortAllocatorService/WatchPools');
  await once(stalled.end(Buffer.alloc(5)), 'response');
  await inParallel(range(600), 1, (at) =>
    client.allocate({ name: `match-${at}`, ports: [{ pool: 'large', targetPort: 80 }] }),
  );
  expect(peakMib()).toBeLessThan(350);

  let received = Buffer.alloc(0);
  stalled.on('data', (chunk) => (received = Buffer.concat([received, chunk])));
  const pool = await client.getPool({ name: 'large' });
  await eventually(() => {
    const events = [];
    for (let at = 0; at < received.length; at += 5 + received.readUInt32BE(at + 1))
      events.push(PoolEvent.decode(received.subarray(at + 5, at + 5 + received.readUInt32BE(at + 1))));
    expect(events.length).toBeLessThan(6);
    expect(events.at(-1).pool).toEqual(pool);
  });
}, 120_000);

test('slow readers of a large page get 429 once they hold the budget, until they leave', async () => {
  const padding = 'x'.repeat(1000);
  const page = Buffer.from(
    range(57_000)
      .map((at) => `metric{at="${at}",padding="${padding}"} 1\n`)
      .join(''),
  );
  const { url } = await startExporter((_request, response) => response.end(page));
  const { httpAddress, peakMib } = await serveCapped('metrics-gateway', 200, [
    '--target',
    `large=${url}`,
    '--scrape-timeout=1m',
  ]);
  const open = async () =>
    (await once(http.get(`http://${httpAddress}/metrics`, { agent: false }), 'response'))[0];
  const readers = [];
  while (readers.length < 16) readers.push(await open());
  expect(readers.map(({ statusCode }) => statusCode)).toEqual([
    ...Array(5).fill(200),
    ...Array(11).fill(429),
  ]);
  expect(peakMib()).toBeLessThan(700);
  for (const reader of readers) reader.destroy();
  await eventually(async () => expect((await open()).resume().statusCode).toBe(200));
}, 120_000);

test('targets that are too large together are reported as down, and the others are served', async () => {
  const page = Buffer.from(
    range(20_000)
      .map((at) => `metric{at="${at}",padding="${'x'.repeat(1000)}"} 1\n`)
      .join(''),
  );
  const { url } = await startExporter((_request, response) => response.end(page));
  const targets = range(20).map((at) => `--target=large-${at}=${url}`);
  const { httpAddress, peakMib } = await serveCapped('metrics-gateway', 200, [
    ...targets,
    '--page-memory=32MiB',
    '--scrape-timeout=1m',
  ]);
  const text = await scrape(httpAddress, '/federate?match[]={__name__=~"up|fleetport_gateway_target_error"}');
  const [up, refused] = [/^up\{.* 1$/gm, /MEMORY_LIMIT/g].map((pattern) => text.match(pattern).length);
  expect([up >= 2, up + refused]).toEqual([true, 20]);
  expect(peakMib()).toBeLessThan(400);
}, 120_000);

const largePool = (number: number) => ({
  name: `pool-${number}`,
  items: range(1000).map((at) => ({
    name: `item-${at}`,
    loadBalancerIds: ['router:edge'],
    startPort: 2000 + 1000 * number + at,
    endPort: 2001 + 1000 * number + at,
  })),
});

test('120 reads of a large pool at once are all answered', async () => {
  // The heap has no room for a hundred of the answers.
  const { client, peakMib } = await serveCapped('port-allocator', 100);
  await client.applyPool({ pool: largePool(0) });
  const reasons = await Promise.all(
    range(120).map(() => reasonOf(client.getPool({ name: 'pool-0' }, { timeoutMs: 100_000 }))),
  );
  expect(reasons.filter((reason) => reason !== 'OK' && reason !== 'REPLIES_NOT_READ')).toEqual([]);
  expect(peakMib()).toBeLessThan(300);
});

test('30,000 items in one call are applied', async () => {
  const { client, peakMib } = await serveCapped('port-allocator', 300);
  expect((await client.applyPools({ pools: range(30).map(largePool) })).results).toHaveLength(30);
  expect(peakMib()).toBeLessThan(600);
});

test('a policy that names 1,000 clusters over 3,500 Deployments runs, is edited and restarts', async () => {
  const args = ['--data-dir', scratchFolder()];
  const clustersFrom = (first: number) => range(1000).map((at) => `member-cluster-${first + at}`);
  const first = await serveCapped('policy-detector', 110, args);
  const apply = (objects) => first.client.apply({ manifests: manifestsOf(objects) }, { timeoutMs: 200_000 });
  await apply(range(3500).map((at) => deployment(`app-${at}`, at < 1500 ? { secret: `secret-${at}` } : {})));
  await apply(range(1500).map((at) => secret(`secret-${at}`)));
  const { summary, warnings } = await apply(policy('global', clustersFrom(0)));
  expect([summary[0].count, warnings.at(-1).reason]).toEqual([3500, 'DETAILS_CUT']);
  await apply(policy('global', clustersFrom(1), { propagateDeps: true }));
  expect(first.peakMib()).toBeLessThan(300);
  await first.stop();

  const { client, peakMib } = await serveCapped('policy-detector', 110, args);
  const { bindings, nextPageToken } = await client.listBindings({ pageSize: 1000 });
  expect([bindings[0].clusterNames, nextPageToken === '']).toEqual([clustersFrom(1), false]);
  expect(peakMib()).toBeLessThan(300);
  expect(fs.statSync(`${args[1]}/policy-detector.sqlite`).size).toBeLessThan(15 * MIB);
}, 240_000);

test('federation-join reads 16 answers of 30 MiB at once, and refuses a larger one and an endless list', async () => {
  const controller = await startNeuVector();
  const imagesOf = (count: number, more) => JSON.stringify({ images: range(count).map(more) });
  const envs = range(220).map((n) => `NAME=value${n}`);
  const large = imagesOf(9200, (at) => ({ repository: 'web', tag: at, envs }));
  // The double would compress the same answer again for each call.
  const gzipped = (body: string | Buffer) => ({
    status: 200,
    body: gzipSync(body, { level: 1 }),
    headers: { 'content-encoding': 'gzip' },
  });
  expect(large.length / MIB).toBeGreaterThan(30);
  controller.fail('GET /v1/scan/registry', success({ summarys: range(16).map((name) => ({ name })) }));
  controller.fail(/images$/, gzipped(large));
  controller.fail('GET /v1/conversation', gzipped(Buffer.alloc(100 * MIB, ' ')));
  const { httpAddress, peakMib } = await serveCapped('federation-join', 512, ['-s', controller.address]);
  const sourcesDown = async () => {
    const headers = { 'x-prometheus-scrape-timeout-seconds': '60' };
    const page = await (await fetch(`http://${httpAddress}/metrics`, { headers })).text();
    return [...page.matchAll(/^fleetport_neuvector_source_up\{source="(\w+)"\} 0/gm)].map(([, name]) => name);
  };
  expect(await sourcesDown()).toEqual(['conversation']);

  controller.heal();
  controller.fail(/images$/, ({ query }) => ({
    status: 200,
    body: imagesOf(10_000, (at) => ({ repository: query.get('start'), tag: at, high: 1, medium: 1 })),
  }));
  expect(await sourcesDown()).toEqual(['image_vulnerability']);
  expect(peakMib()).toBeLessThan(700);
}, 180_000);
