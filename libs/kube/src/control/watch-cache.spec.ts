import { beforeEach, expect, it } from '@jest/globals';
import { KUBE_WATCH_BACKOFF } from '#libs/retry';
import { writeKubeconfig } from '#test/control-plane';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { eventually, waitFor } from '#test/wait';
import { PODS } from '../index.js';
import { startKube } from '../testing/start-kube.js';
import { startScriptedServer } from '../testing/scripted-server.js';

const pod = (name, version, more = {}) => ({ metadata: { name, resourceVersion: String(version) }, ...more });
const page = (version, items, token?) => ({
  metadata: { resourceVersion: String(version), continue: token },
  items,
});

let server, clock: ManualClock, service, cache, changes;
const start = () => startKube({ kubeconfig: writeKubeconfig({ server: server.url }, {}) }, clock);

beforeEach(async () => {
  [server, clock, changes] = [await startScriptedServer(), new ManualClock(), []];
  service = await start();
  const transform = ({ metadata, odd }) => (odd ? odd.missing.field : metadata.resourceVersion);
  cache = service.kube.cache(PODS, { transform });
  cache.onChange(({ key, before, after }) => changes.push(`${key}: ${before ?? '-'} to ${after ?? '-'}`));
});

/** Lets the cache's next backoff pass, and gives its length. A watch's own deadline is longer than any. */
async function backOff() {
  const delayMs = await waitFor(() => clock.pendingMs.find((ms) => ms <= KUBE_WATCH_BACKOFF.maxMs));
  await clock.advance(delayMs + 1);
  return delayMs;
}

/** Answers the list, and gives the watch that follows. */
async function list(version, ...items) {
  const request = await server.next();
  expect(request.query).toEqual({ limit: '500' });
  request.answer(200, page(version, items));
  const watch = await server.next();
  expect(watch.query).toMatchObject({ watch: 'true', resourceVersion: String(version) });
  return watch;
}

it.each([
  ['410 as a status', (watch) => watch.answer(410, { message: 'too old' })],
  ['410 in the stream', (watch) => watch.event('ERROR', { code: 410 })],
  ['500', (watch) => watch.answer(500, { message: 'etcd is away' })],
  ['a line that is not JSON', (watch) => watch.response.write('<html>\n')],
  ['half a line', (watch) => watch.response.end('{"type":"DELETED","obj')],
  ['a cut connection', (watch) => watch.response.destroy()],
  ['half a line and then silence', (watch) => (watch.response.write('{"type":'), clock.advance(75_000))],
])('lists again after %s, and reports just what changed in the gap', async (_fault, breakWatch) => {
  await breakWatch(await list(5, pod('gone', 1), pod('same', 2), pod('edited', 3)));
  changes.length = 0;
  await backOff();
  await list(9, pod('same', 2), pod('edited', 7), pod('new', 8));
  expect(changes).toEqual(['gone: 1 to -', 'edited: 3 to 7', 'new: - to 8']);
});

it('asks for fewer objects at once when a page is too large to hold', async () => {
  (await server.next()).answer(200, page(5, [pod('a', 1)], 'more'));
  (await server.next()).answer(200, page(5, [pod('b', 2, { padding: 'x'.repeat(17 * 2 ** 20) })]));
  const smaller = await server.next();
  expect(smaller.query).toEqual({ limit: '125', continue: 'more' });
  smaller.answer(200, page(5, [pod('b', 2)]));
  await eventually(() => expect(changes).toEqual(['a: - to 1', 'b: - to 2']));
});

it('shows nothing of a list that expires between its pages', async () => {
  (await server.next()).answer(200, page(5, [pod('a', 1)], 'more'));
  const second = await server.next();
  expect(second.query.continue).toBe('more');
  second.answer(410, { message: 'the token has expired' });
  await backOff();
  expect([cache.size, service.readiness.obstacles()]).toEqual([0, ['pods are not listed yet']]);
  await list(9, pod('b', 8));
  expect([changes, service.readiness.obstacles()]).toEqual([['b: - to 8'], []]);
});

it('resumes from a bookmark, which is no change', async () => {
  const watch = await list(5);
  watch.event('BOOKMARK', { metadata: { resourceVersion: '77' } });
  await clock.advance(60_000);
  watch.response.end();
  expect([(await server.next()).query.resourceVersion, changes]).toEqual(['77', []]);
});

it('waits as long as a 429 asks, and spares a busy server the list', async () => {
  let watch = await list(5);
  for (let i = 0; i < 8; i++) {
    watch.answer(429, { message: 'busy' }, { 'retry-after': '1' });
    const waitedMs = await backOff();
    if (i === 0) expect(waitedMs).toBeGreaterThanOrEqual(1000);
    watch = await server.next();
    expect(watch.query).toMatchObject({ watch: 'true', resourceVersion: '5' });
  }
});

it('backs off further while the server fails, keeps its contents, and shows its age', async () => {
  (await list(5, pod('a', 1))).response.destroy();
  const delays = [];
  for (let i = 0; i < 6; i++) {
    delays.push(await backOff());
    (await server.next()).answer(500, { message: 'etcd is away' });
  }
  expect(delays).toEqual(delays.toSorted((a, b) => a - b));
  const age = async () =>
    sampleValue(await service.registry.metrics(), 'fleetport_kube_cache_age_seconds', { resource: 'pods' });
  expect([cache.get('a'), (await age()) > 4]).toEqual(['1', true]);
  expect(service.logs.filter(({ fault }) => fault?.includes('etcd is away'))).toHaveLength(1);
  await backOff();
  await list(6, pod('a', 1));
  expect(await age()).toBe(0);
});

it('reads events however they are cut into chunks', async () => {
  const { response } = await list(5);
  for (const byte of Buffer.from(`${JSON.stringify({ type: 'ADDED', object: pod('é', 6) })}\n`))
    response.write(Buffer.of(byte));
  await eventually(() => expect(changes).toEqual(['é: - to 6']));
});

it('neither goes back behind a write that it remembers, nor revives a deleted object', async () => {
  const watch = await list(5, pod('a', 1));
  cache.remember(pod('a', 10));
  for (const version of [9, 10]) watch.event('MODIFIED', pod('a', version));
  watch.event('DELETED', pod('a', 12));
  await waitFor(() => cache.size === 0);
  cache.remember(pod('a', 11));
  expect(changes).toEqual(['a: - to 1', 'a: 1 to 10', 'a: 10 to -']);
});

it('outlives a transform and a listener that throw', async () => {
  cache.onChange(() => JSON.parse(''));
  const watch = await list(5, pod('a', 1));
  watch.event('MODIFIED', pod('a', 6, { odd: {} }));
  watch.event('ADDED', pod('b', 7));
  await eventually(() => expect([...cache.values()]).toEqual(['1', '7']));
});

it('shows a gradual list object by object, and is synced only after the last', async () => {
  const request = await server.next();
  const gradual = (await start()).kube.cache(PODS, { gradual: true });
  const seen = [];
  gradual.onChange(({ key }) => seen.push([key, gradual.size, gradual.synced]));
  (await server.next()).answer(200, page(5, [pod('a', 1), pod('b', 2)]));
  await gradual.whenSynced();
  expect(seen).toEqual([
    ['a', 1, false],
    ['b', 2, false],
  ]);
  request.answer(200, page(5, []));
});
