import { expect, test } from '@jest/globals';
import { reserve } from '../kubernetes/admission/reserve.js';
import { anItem, aPool, aRequest, reasonOf, World } from '../testing/state.js';
import { BINDINGS, reservationIdOf } from './binding.js';
import { removeBinding } from './hold.js';

function worldWith(slots: number, limits: object = {}) {
  const world = new World();
  world.apply([aPool({ items: [anItem({ endPort: 1000 + slots })] })]);
  let tokens = 0;
  /** How many more pods are admitted before the first is refused. */
  const admitAll = (request: object = {}) => {
    const admit = (tx) =>
      reserve(tx, {
        namespace: 'default',
        token: String(tokens++),
        requests: [aRequest()],
        nowMs: world.nowMs,
        ttlMs: 1000,
        coolDownMs: 0,
        limits: { maxPendingPerOwner: 1000, maxPendingPerNamespace: 1000, ...limits },
        ...request,
      });
    for (let admitted = 0; ; admitted++) {
      const reason = reasonOf(() => world.state.transact(admit));
      if (reason === undefined) continue;
      expect(reason).toBe('TOO_MANY_PENDING');
      return admitted;
    }
  };
  return { world, admitAll };
}

const TWO_PORTS = [aRequest(), aRequest({ targetPort: 81 })];

test.each([
  { bound: "a namespace's limit", limits: { maxPendingPerNamespace: 5 }, request: {}, want: 5 },
  { bound: "an owner's limit", limits: { maxPendingPerOwner: 3 }, request: { controller: 'c' }, want: 3 },
  { bound: 'half of the pool', limits: {}, request: {}, want: 20 },
  { bound: 'half of the pool, in ports', limits: {}, request: { requests: TWO_PORTS }, want: 10 },
  { bound: "an owner's quarter of the pool", limits: {}, request: { controller: 'c' }, want: 10 },
])('pending reservations stop at $bound', ({ limits, request, want }) => {
  expect(worldWith(40, limits).admitAll(request)).toBe(want);
});

test('each protocol has its own half of the pool', () => {
  const { admitAll } = worldWith(40);
  expect([admitAll(), admitAll({ requests: [aRequest({ protocol: 'UDP' })] })]).toEqual([20, 20]);
});

test('a reservation that has ended makes room for one more', () => {
  const { world, admitAll } = worldWith(40, { maxPendingPerNamespace: 5 });
  admitAll();
  removeBinding(world.state, world.state.get(BINDINGS, reservationIdOf('default', '0')), world.nowMs);
  expect(admitAll()).toBe(1);
});
