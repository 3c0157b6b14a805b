import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { SlotRows } from './slot-rows.js';
import { slotIdOf } from './slots.js';

const id = fc
  .tuple(
    fc.constantFrom('default/p/a', 'default/p/a/1'),
    fc.constantFrom('TCP', 'UDP'),
    fc.constantFrom(0, 1, 10, 300),
  )
  .map((parts) => slotIdOf(...parts));
const fields = fc.record({
  holder: fc.constantFrom(null, 'default/x', 'default/y'),
  rank: fc.constantFrom(null, 1),
  vacancy: fc.constantFrom(null, { namespace: 'default', sinceMs: 5, awaiting: ['lb-1'] }),
});
const byId = (a, b) => (a.id < b.id ? -1 : 1);

test('holds what a Map holds, after any puts and deletions', () => {
  const agrees = (steps) => {
    const [rows, map] = [new SlotRows(), new Map()];
    for (const [id, fields] of steps) {
      expect(rows.get(id)).toEqual(map.get(id));
      for (const one of [rows, map]) {
        if (fields) one.set(id, { id, ...fields });
        else one.delete(id);
      }
      expect([rows.size, ...[...rows.values()].sort(byId)]).toEqual([
        map.size,
        ...[...map.values()].sort(byId),
      ]);
    }
    // Decisions ask for the empty ID when a port has no slot.
    expect(rows.get('')).toBeUndefined();
  };
  const steps = fc.array(fc.tuple(id, fc.option(fields, { freq: 2 })), { maxLength: 40, size: 'max' });
  fc.assert(fc.property(steps, agrees), { seed: 7402 });
});
