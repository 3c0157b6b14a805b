import { expect, test } from '@jest/globals';
import { diagnoseNode, diagnoseService } from './diagnose.js';

const DAY_SECONDS = 86_400;
const info = (program = 'port-allocator', version = '1.0.0') =>
  `fleetport_build_info{program="${program}",version="${version}"} 1\n`;
const expiringIn = (days) =>
  `${info()}fleetport_tls_certificate_expiry_timestamp_seconds ${days * DAY_SECONDS}\n`;

test.each([
  [`${info()}fleetport_store_up 1\n`, 'ok', '1.0.0, ready'],
  [info('policy-detector'), 'problem', 'answered by policy-detector'],
  [`${info()}fleetport_not_ready{reason="no \\"pods\\" yet"} 1\n`, 'problem', 'Not ready: no "pods" yet.'],
  [`${info()}fleetport_store_up 0\n`, 'problem', 'database failed'],
  [info('port-allocator', '0.9.0'), 'warning', 'It is 0.9.0 and this command is 1.0.0'],
  [expiringIn(14), 'ok', 'ready'],
  [expiringIn(13.9), 'warning', 'has 13 days left'],
])('%j is %s', (page, result, message) => {
  expect(diagnoseService('port-allocator', page, '1.0.0', 0)).toMatchObject([
    { result, message: expect.stringContaining(message) },
  ]);
});

test('Node must be 20.20 or later', () => {
  const results = ['18.99.0', '20.19.9', '20.20.0', '24.0.0'].map((version) => diagnoseNode(version).result);
  expect(results).toEqual(['problem', 'problem', 'ok', 'ok']);
});
