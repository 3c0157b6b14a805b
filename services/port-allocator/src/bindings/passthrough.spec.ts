import { expect, test } from '@jest/globals';
import { anItem, aPool, aRequest, World } from '../testing/state.js';

/** Two pools that give out the same numbers, at different addresses. */
function portsFor(second: object, item = {}) {
  const world = new World();
  world.apply([aPool(), aPool({ name: 'q', items: [anItem({ loadBalancerIds: ['lb-2'], ...item })] })]);
  return world.ports('pod', [
    aRequest({ passthrough: true }),
    aRequest({ pool: 'default/q', targetPort: 81, passthrough: true, ...second }),
  ]);
}

test.each([
  { when: 'the same protocol', second: {}, item: {}, want: [1000, 1001] },
  { when: 'a segment', second: {}, item: { startPort: 999, segmentLength: 2 }, want: [1000, 1001] },
  { when: 'another protocol', second: { protocol: 'UDP' }, item: {}, want: [1000, 1000] },
])('two passthrough entries get $want with $when', ({ second, item, want }) => {
  expect(portsFor(second, item)).toEqual(want);
});

test('a passthrough entry is refused if only a number that the pod already has is free', () => {
  expect(() => portsFor({}, { endPort: 1001 })).toThrow('this pod already listens on');
});
