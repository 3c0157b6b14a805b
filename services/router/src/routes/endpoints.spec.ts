import { describe, expect, it } from '@jest/globals';
import { sliceOf } from '../cluster/objects.js';
import { aCheckedRoute } from '../testing/samples.js';
import { backendAddressFault, EndpointIndex } from './endpoints.js';
import { overShare } from './shares.js';
import { endpointsOf, endpointWeights, serverCountOf } from './weights.js';

function indexOf(...slices) {
  const index = new EndpointIndex();
  for (const [position, { service = 'web', ...fields }] of slices.entries()) {
    const slice = sliceOf(
      { metadata: { namespace: 'shop', labels: { 'kubernetes.io/service-name': service } }, ...fields },
      false,
    );
    index.set(slice.service, String(position), slice.subset);
  }
  return index;
}
const at = (ip, more = {}) => ({ addresses: [ip], ...more });
const addressesOf = (spec, index) =>
  endpointsOf(aCheckedRoute(spec), index).map(({ ip, port }) => `${ip}:${port}`);

describe('the endpoints of a Route', () => {
  const ports = [
    { name: 'http', port: 80 },
    { name: 'admin', port: 81 },
    { name: 'dns', port: 53, protocol: 'UDP' },
  ];

  it('are the ready, fit, TCP ones of all slices, each once', () => {
    const endpoints = [
      at('10.0.0.1'),
      at('10.0.0.2', { conditions: { ready: false } }),
      at('127.0.0.1'),
      at('pod.example.com'),
    ];
    const index = indexOf(
      { ports, endpoints },
      { ports, endpoints: [at('10.0.0.1'), at('fd00::1')] },
      { ports: null, endpoints: null },
    );
    expect(addressesOf({}, index)).toEqual(['10.0.0.1:80', '10.0.0.1:81', 'fd00::1:80', 'fd00::1:81']);
  });

  it.each(['admin', 81, '81'])('are chosen by the target port %j', (targetPort) => {
    expect(addressesOf({ port: { targetPort } }, indexOf({ ports, endpoints: [at('10.0.0.1')] }))).toEqual([
      '10.0.0.1:81',
    ]);
  });

  it('of weight 0 stay for cookies, but not in passthrough', () => {
    const [index, to] = [
      indexOf({ ports: [{ port: 80 }], endpoints: [at('10.0.0.1')] }),
      { name: 'web', weight: 0 },
    ];
    expect([
      addressesOf({ to }, index),
      addressesOf({ to, tls: { termination: 'passthrough' } }, index),
    ]).toEqual([['10.0.0.1:80'], []]);
  });

  it("take no pod's name that would break a server's", () => {
    const endpoints = [at('10.0.0.1', { targetRef: { kind: 'Pod', name: 'a; shutdown' } })];
    expect(indexOf({ ports: [{ port: 80 }], endpoints }).of('shop/web')).toMatchObject([{ pod: undefined }]);
  });

  it.each([
    ['30/3 10/2', [256, 128]],
    ['100/7', [1]],
    ['100/2 0/2', [1, 0]],
    ['100/2 50/0', [1, 0]],
    ['256/1 1/300', [256, 1]],
    ['20/1 10/1 10/3', [256, 128, 42]],
  ])('with weights/pods %s weigh %j', (text, want) => {
    const services = text.split(' ').map((part) => part.split('/').map(Number));
    expect(endpointWeights(services.map(([weight, endpointCount]) => ({ weight, endpointCount })))).toEqual(
      want,
    );
  });
});

describe('the limit on servers', () => {
  const podsOf = (count) => Array.from({ length: count }, (_, at) => ({ ip: `10.0.0.${at}` }));

  it.each([
    ['a:3 a:3 b:4', 10, []],
    ['a:6 a:6 b:4', 10, [1]],
    ['a:9 a:1 b:4 c:1', 10, [0]],
    ['a:11 b:0', 10, [0]],
    ['a:4 a:4 b:4 b:4', 10, [1, 3]],
  ])('with the Routes %s and room for %i leaves out %j', (text, limit, want) => {
    const index = new EndpointIndex();
    const routes = text.split(' ').map((part, position) => {
      const [namespace, count] = part.split(':');
      index.set(`${namespace}/s${position}`, 'slice', {
        addresses: podsOf(Number(count)),
        ports: [{ port: 80 }],
      });
      return aCheckedRoute({ to: { name: `s${position}` } }, { namespace });
    });
    expect(
      [...overShare(routes, (route) => serverCountOf(route, index), limit)].map((route) =>
        routes.indexOf(route),
      ),
    ).toEqual(want);
  });
});

it("counts a reencrypt Route's servers three times, as they take that much memory", () => {
  const index = indexOf({ ports: [{ port: 80 }], endpoints: [{ addresses: ['10.0.0.1'] }] });
  const counts = ['edge', 'reencrypt'].map((termination) =>
    serverCountOf({ ...aCheckedRoute({}), termination }, index),
  );
  expect(counts).toEqual([1, 3]);
});

describe('the address of a backend', () => {
  const never = [
    '0.0.0.0',
    '::',
    '169.254.169.254',
    '::ffff:169.254.169.254',
    'fe80::1',
    '224.0.0.1',
    'ff02::1',
    'fd00:ec2::254',
    '100.100.100.200',
    '010.0.0.1',
    'fd00::1%lo',
  ];
  it.each([
    ...never.map((address) => [address, false, false]),
    ...['127.0.0.1', '::1', '::ffff:127.0.0.1'].map((address) => [address, false, true]),
    ...['10.0.0.1', 'fd00::1'].map((address) => [address, true, true]),
  ])('%s is fit: %s, and with --allow-loopback: %s', (address, ...want) => {
    expect([false, true].map((allow) => backendAddressFault(address, allow) === undefined)).toEqual(want);
  });
});
