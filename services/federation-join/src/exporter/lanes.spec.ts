import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Lanes } from './lanes.js';

it('visits every item once, within the bound, and gets every spare lane back', async () => {
  const lists = fc.array(fc.array(fc.nat(3), { maxLength: 20 }), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(fc.nat(5), lists, async (spare, sources) => {
    const lanes = new Lanes(spare);
    let [inFlight, most, visits] = [0, 0, 0];
    const visit = async (turns: number) => {
      most = Math.max(most, ++inFlight);
      for (let turn = 0; turn < turns; turn++) await nextTurn();
      inFlight--;
      visits++;
    };
    await Promise.all(sources.map((items) => lanes.forEach(items, visit).then(() => lanes.release())));
    expect(visits).toBe(sources.flat().length);
    expect(most).toBeLessThanOrEqual(spare + sources.length);

    await nextTurn();
    most = 0;
    await lanes.forEach(Array(20).fill(1), visit);
    expect(most).toBe(spare + sources.length + 1);
  });
  await fc.assert(property);
});
