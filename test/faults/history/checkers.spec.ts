import { expect, test } from '@jest/globals';
import { violationsIn } from './checkers.js';

const [a, b] = [1, 2].map((port) => ({ name: `server-${port}`, id: `uid-${port}`, port }));
const web = (cluster: string, wanted: string) => ({ name: 'shop/web', id: 'shop/web', cluster, wanted });

const inTurn = (...calls) =>
  calls.map((call, turn) => ({
    client: 0,
    startMs: 10 * turn + 1,
    endMs: 10 * turn + 5,
    attempts: [{}],
    ...call,
  }));
const event = (type: string, item) => ({ type, item, atMs: 20 });

function soundHistories() {
  const ports = {
    calls: inTurn(
      { op: 'create', subject: a.name, items: [a] },
      { op: 'create', subject: b.name, items: [b] },
      { op: 'list', subject: '', items: [a, b] },
      { op: 'remove', subject: a.id },
      { op: 'count', usage: { total: 2, free: 1, reserved: 1 } },
    ),
    streams: [
      {
        replica: 0,
        syncedMs: 0,
        lasted: true,
        events: [event('ADDED', a), event('ADDED', b), event('DELETED', a)],
      },
    ],
    finalLists: [[b], [b]],
  };
  const policy = {
    calls: inTurn(
      { op: 'edit', subject: 'member1' },
      { op: 'create', subject: 'shop/web', items: [web('member1', 'member1')] },
      { op: 'list', subject: 'shop', items: [web('member1', 'member1')] },
      { op: 'edit', subject: 'member2' },
      { op: 'list', subject: 'shop', items: [web('member1', 'member2')] },
      { op: 'reconcile', subject: 'shop/web' },
      { op: 'list', subject: 'shop', items: [web('member2', 'member2')] },
    ),
    streams: [],
    finalLists: [[web('member2', 'member2')]],
  };
  const match = { ...a, server: 'own' };
  const router = {
    calls: inTurn(
      { op: 'create', subject: a.name, items: [match], ttlMs: 100 },
      { op: 'renew', subject: a.id, items: [match], ttlMs: 1, answers: ['own'] },
      { op: 'renew', subject: a.id, refusal: 'BINDING_NOT_FOUND' },
    ),
  };
  return { ports, policy, router };
}

const brokenIn = ({ ports, policy, router }) =>
  Object.keys(violationsIn({ 'port-allocator': ports, 'policy-detector': policy, router })).map(
    (key) => key.split(': ')[1],
  );

test('a sound history passes', () => expect(brokenIn(soundHistories())).toEqual([]));

test.each([
  [
    'noPortHasTwoOwners',
    'a held port given again',
    ({ ports }) => (ports.calls[1].items = [{ ...b, port: 1 }]),
  ],
  ['noAcknowledgedWriteIsLost', 'a stale list', ({ ports }) => (ports.calls[2].items = [a])],
  ['noAcknowledgedWriteIsLost', 'a release undone', ({ ports }) => ports.finalLists[1].push(a)],
  ['noWriteComesFromNowhere', 'a refused write', ({ ports }) => (ports.calls[1].refusal = 'POOL_EXHAUSTED')],
  ['everyPortIsFreeOrHeld', 'a leaked port', ({ ports }) => (ports.calls[4].usage.free = 0)],
  ['everyRefusalIsExpected', 'an internal error', ({ ports }) => (ports.calls[2].refusal = 'INTERNAL_ERROR')],
  ['replicasEndTheSame', 'a replica that differs', ({ ports }) => (ports.finalLists[1] = [])],
  [
    'watchesHaveNoGaps',
    'a lifetime left out',
    ({ ports }) => (ports.streams[0].events = [event('ADDED', b)]),
  ],
  ['watchesHaveNoGaps', 'a repeated event', ({ ports }) => ports.streams[0].events.push(event('ADDED', b))],
  ['watchesHaveNoGaps', 'a last event left out', ({ ports }) => ports.streams[0].events.pop()],
  ['noHeldChangeIsReleased', 'a move', ({ policy }) => (policy.calls[4].items = [web('member2', 'member2')])],
  [
    'noEditOrReconcileIsLost',
    'a lost edit',
    ({ policy }) => (policy.calls[4].items = [web('member1', 'member1')]),
  ],
  [
    'noEditOrReconcileIsLost',
    'a lost reconcile',
    ({ policy }) => (policy.calls[6].items = [web('member1', 'member2')]),
  ],
  ['trafficReachesOnlyItsOwner', "another's server", ({ router }) => router.calls[1].answers.push('other')],
  ['leasesLastAndKeepTheirPorts', 'an early end', ({ router }) => (router.calls[1].ttlMs = 100)],
  [
    'leasesLastAndKeepTheirPorts',
    'another port',
    ({ router }) => (router.calls[1].items = [{ ...a, server: 'own', port: 9 }]),
  ],
])('%s finds %s', (checker, _what, spoil) => {
  const histories = soundHistories();
  spoil(histories);
  expect(brokenIn(histories)).toContain(checker);
});
