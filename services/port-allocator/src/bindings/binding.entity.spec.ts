import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { aPool, World } from '../testing/state.js';
import { BINDINGS_MAPPING } from './binding.entity.js';

const { toEntity, toRow } = BINDINGS_MAPPING.converter;
const { constant, constantFrom, option } = fc;

const time = fc.integer({ min: 0, max: Number.MAX_SAFE_INTEGER });
const balancer = constantFrom('lb-1', 'lb-2', 'local:127.0.0.1');
const plain = { noNullPrototype: true };
const port = fc.record(
  {
    pool: constantFrom('default/p', 'games/q'),
    item: fc.oneof(constant('a'), fc.string()),
    protocol: constantFrom('TCP', 'UDP'),
    port: fc.oneof(constant(1000), fc.integer({ min: 1, max: 65_535 })),
    targetPort: fc.integer({ min: 1, max: 65_535 }),
    hostPort: fc.integer({ min: 1, max: 65_535 }),
    attribute: constant({ sessionTime: 30 }),
  },
  { ...plain, requiredKeys: ['pool', 'item', 'protocol', 'port', 'targetPort'] },
);

const BASE = {
  id: constantFrom('default/game', 'reservation/reservation', 'games/reservation-1.a'),
  uid: fc.uuid(),
  origin: constant('cluster'),
  owner: fc.string(),
  labels: constant(null),
  ports: fc.array(port, { minLength: 1 }),
  targetAddress: constant(null),
  targetCleared: constant(null),
  hostAddress: constant(null),
  forwardedBy: constant(null),
  failures: constant(null),
  keepMs: fc.oneof(constant(0), time),
  kept: constant(false),
  expiresAtMs: constant(null),
  promisedUntilMs: constant(null),
  createdAtMs: time,
  otherAddresses: constant(null),
  ttlMs: option(fc.integer({ min: 1 })),
  closedBy: option(fc.uniqueArray(balancer)),
  pod: option(constant({ ready: true, terminating: false })),
  revision: time,
};
const API = { origin: constant('api'), labels: option(constant({ tier: 'test' })) };
const TARGET = {
  targetAddress: fc.oneof(fc.ipV4(), fc.ipV6()),
  forwardedBy: option(fc.array(fc.uniqueArray(balancer), { minLength: 1 })),
  failures: option(fc.dictionary(balancer, fc.string(), { ...plain, minKeys: 1 })),
};
const RESERVATION = {
  id: fc.stringMatching(/^[\da-f]{24}$/).map((token) => `default/reservation~${token}`),
  keepMs: constant(0),
  expiresAtMs: time,
};
const RELEASED = { kept: constant(true), expiresAtMs: time };
const CLEARED = { targetCleared: constantFrom(true, null) };
const MAYBE_PROMISED = { promisedUntilMs: option(time) };

// Every combination of the columns that decide the phase.
test.each([
  ['a reservation', 'reserved', { ...RESERVATION, ...MAYBE_PROMISED }],
  ['an API binding without a target', 'live', { ...API, ...CLEARED, expiresAtMs: option(time) }],
  ['an API binding with a target', 'live', { ...API, ...TARGET, expiresAtMs: option(time) }],
  ['a pod without an address', 'live', MAYBE_PROMISED],
  ['a pod with an address', 'live', { ...TARGET, ...MAYBE_PROMISED, hostAddress: option(fc.ipV4()) }],
  ['a released API binding', 'kept', { ...API, ...CLEARED, ...RELEASED }],
  ['a deleted pod', 'kept', RELEASED],
  ['a deleted pod with a successor', 'promised', { ...RELEASED, promisedUntilMs: time }],
  [
    'a reservation that expired before its promise',
    'promised',
    { ...RESERVATION, ...RELEASED, promisedUntilMs: time },
  ],
])('the row of %s is read as %s, and written back unchanged', (_what, kind, columns) => {
  // Some of the rows name this pool, its load balancer, and the slot that `default/game` holds.
  const world = new World();
  world.apply([aPool()]);
  world.allocate('game');
  const roundTrips = (stored) => {
    const binding = toRow({ ...stored }, world.state);
    expect([binding.id, binding.phase.kind]).toEqual([stored.id, kind]);
    expect(binding.phase.token ?? undefined).toBe(stored.id.split('~')[1]);
    expect(toEntity(binding)).toStrictEqual(stored);
  };
  fc.assert(fc.property(fc.record({ ...BASE, ...columns }, plain), roundTrips), { seed: 7402, numRuns: 200 });
});
