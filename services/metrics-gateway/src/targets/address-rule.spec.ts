// Only decisions are tested here. Nothing in this file opens a connection or asks DNS.
import { expect, test } from '@jest/globals';
import { Target } from '#libs/contracts/metrics';
import { JOB_DEFAULTS } from '../discovery/job.js';
import { targetOfCandidate } from '../discovery/relabel-target.js';
import { findEndpoints } from '../scraping/endpoints.js';
import { specOf } from './messages.js';
import { parseLocation } from './target-url.js';

test.each([
  ['http://169.254.7.7/', 'link-local'],
  ['http://168.63.129.16/', 'link-local or metadata'],
  ['http://0xa9fe0707/', 'link-local'],
  ['grpc://2851997447:80', 'link-local'],
  ['dns+haproxy+https://[::ffff:169.254.7.7]/', 'link-local'],
  ['http://node.test@169.254.7.7./', 'link-local'],
  ['haproxy+unix:///no/such.sock', 'names a socket'],
  ['file:///no/such/file', 'expected http(s)://'],
  ['grpc://unix:/no/such.sock', 'expected'],
])('the API refuses %s', (url, message) => {
  expect(() => specOf(Target.create({ name: 'a', url }))).toThrow(message);
});

test.each(['api', 'file_sd', 'kubernetes'] as const)(
  'a name from %s is refused if any of its addresses is',
  async (origin) => {
    const location = parseLocation('http://node.test');
    const records = async () => ['127.0.0.1', '169.254.7.7'];
    await expect(findEndpoints(location, origin, records)).rejects.toMatchObject({
      reason: 'ADDRESS_NOT_ALLOWED',
    });
    await expect(findEndpoints(location, 'file', records)).resolves.toHaveLength(1);
  },
);

const annotated = (annotations: Record<string, string>, address = '10.0.0.1:80', scheme = 'http') =>
  targetOfCandidate(
    { ...JOB_DEFAULTS, name: 'pods', scheme },
    [
      ['__address__', address],
      ...Object.entries({ scrape: 'true', ...annotations }).map(
        ([name, value]) => [`__meta_kubernetes_pod_annotation_prometheus_io_${name}`, value] as const,
      ),
    ],
    true,
  );

test.each(['@other.test/', '//other.test/', '\\\\other.test', '.other.test', '?a#b c'])(
  'the path annotation %j does not change the host',
  (path) => {
    expect(parseLocation(annotated({ path }).url)).toMatchObject({
      host: '10.0.0.1',
      port: 80,
      url: { search: '' },
    });
  },
);

test.each([{ port: '80@other.test' }, { port: '0' }, { scheme: 'haproxy+unix' }, { scheme: 'grpc' }])(
  'the annotation %j is refused',
  (annotations) => expect(() => annotated(annotations)).toThrow('prometheus.io/'),
);

test('an annotation turns TLS on and never off, and keeps an IPv6 address whole', () => {
  expect(annotated({ scheme: 'http' }, '10.0.0.1:80', 'https').url).toBe('https://10.0.0.1:80/metrics');
  expect(annotated({ scheme: 'HTTPS', port: ' 81' }, '[fd00::1]').url).toBe('https://[fd00::1]:81/metrics');
});

test.each(['169.254.7.7:80', '0xa9fe0707', '[::ffff:169.254.7.7]:80'])(
  'the discovered address %s is refused',
  async (address) => {
    const location = parseLocation(annotated({}, address).url);
    await expect(findEndpoints(location, 'kubernetes', async () => [])).rejects.toMatchObject({
      reason: 'ADDRESS_NOT_ALLOWED',
    });
  },
);
