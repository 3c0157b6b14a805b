// Only decisions are tested here. Nothing in this file opens a connection or asks DNS.
import { expect, test } from '@jest/globals';
import { Target } from '#libs/contracts/metrics';
import { findEndpoints } from '../scraping/endpoints.js';
import { isAllowedForApi } from './address-rule.js';
import { specOf } from './messages.js';
import { parseLocation } from './target-url.js';

test.each([
  '169.254.0.0',
  '169.254.255.255',
  'fe80::1',
  'fe80::1%eth0',
  'febf::1',
  '::ffff:169.254.7.7',
  '::ffff:a9fe:707',
  '64:ff9b::a9fe:707',
  'fd00:ec2::7',
])('%s is refused', (address) => expect(isAllowedForApi(address)).toBe(false));

test.each(['169.253.255.255', '169.255.0.0', '127.0.0.1', '10.0.0.1', '::1', 'fec0::1', 'node.test'])(
  '%s is allowed',
  (address) => expect(isAllowedForApi(address)).toBe(true),
);

test.each([
  ['http://169.254.7.7/', 'link-local'],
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

test("a stored target's name is refused if any of its addresses is", async () => {
  const location = parseLocation('http://node.test');
  const records = async () => ['127.0.0.1', '169.254.7.7'];
  await expect(findEndpoints(location, 'api', records)).rejects.toMatchObject({
    reason: 'ADDRESS_NOT_ALLOWED',
  });
  await expect(findEndpoints(location, 'file', records)).resolves.toHaveLength(1);
});
