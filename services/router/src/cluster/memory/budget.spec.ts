import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Budget } from './budget.js';

function aHolding(namespace, createdMs, bytes, needed = true) {
  const holding = { key: `${namespace}/${createdMs}`, namespace, createdMs, bytes, isWhole: true };
  return Object.assign(holding, { isNeeded: () => needed, drop: () => void (holding.isWhole = false) });
}

function settle(budget) {
  for (const stub of budget.balance()) budget.update(stub, () => (stub.isWhole = true));
}

const wholeKeys = (holdings) => holdings.filter(({ isWhole }) => isWhole).map(({ key }) => key);

describe('a budget', () => {
  it("keeps a small namespace whole, and a large one's oldest objects", () => {
    const budget = new Budget(100);
    const holdings = [5, 4, 3, 2, 1]
      .map((age) => aHolding('large', age, 30))
      .concat(aHolding('small', 9, 20));
    for (const holding of holdings) budget.add(holding);
    settle(budget);
    expect(wholeKeys(holdings)).toEqual(['large/2', 'large/1', 'small/9']);
    budget.delete(holdings.splice(4, 1)[0]);
    settle(budget);
    expect(wholeKeys(holdings)).toEqual(['large/3', 'large/2', 'small/9']);
  });

  it("keeps other routers' objects only while there is room", () => {
    const budget = new Budget(100);
    const holdings = [aHolding('other', 1, 50, false), aHolding('ours', 2, 50), aHolding('ours', 3, 50)];
    for (const holding of holdings.slice(0, 2)) budget.add(holding);
    settle(budget);
    expect(holdings[0].isWhole).toBe(true);
    budget.add(holdings[2]);
    expect(wholeKeys(holdings)).toEqual(['ours/2', 'ours/3']);
  });

  it('stays bounded while objects arrive, and keeps the same ones in any order', () => {
    const specs = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.integer({ min: 1, max: 60 })), {
      maxLength: 30,
    });
    fc.assert(
      fc.property(specs, (list) => {
        const keptIn = (order) => {
          const budget = new Budget(100);
          const holdings = list.map(([namespace, bytes], at) => aHolding(namespace, at, bytes));
          const added = [];
          for (const holding of order(holdings)) {
            budget.add(holding);
            added.push(holding);
            expect(added.reduce((sum, each) => sum + (each.isWhole ? each.bytes : 0), 0)).toBeLessThan(126);
          }
          settle(budget);
          return wholeKeys(holdings);
        };
        expect(keptIn((all) => all.toReversed())).toEqual(keptIn((all) => all));
      }),
    );
  });
});
