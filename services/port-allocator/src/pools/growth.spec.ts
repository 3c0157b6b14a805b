import { describe, expect, it } from '@jest/globals';
import { holdSlot } from '../bindings/hold.js';
import { anItem, aPool, aRequest, COOL_DOWN_MS, someFacts, World } from '../testing/state.js';
import { setStandby } from './apply-pools.js';
import { recordDescriptions } from './balancer.js';
import { planGrowth, standbySlotsOf } from './growth.js';
import { POOLS } from './pool.js';

const ID = 'default/p';
const growing = (growth = {}) => aPool({ items: [anItem({ growth: { maxLoadBalancers: 3, ...growth } })] });

/** A pool with one item of 4 slots, of which 2 should be spare unless `growth` says otherwise. */
function setUp(growth = {}, pool = {}) {
  const world = new World();
  world.apply([{ ...growing(growth), ...pool }]);
  const plan = (created = []) => {
    const pool = world.state.get(POOLS, ID);
    const { activate, surplus } = planGrowth(
      world.state,
      pool,
      pool.items[0],
      pool.items[0].growth,
      new Set(created),
      { nowMs: world.nowMs, coolDownMs: COOL_DOWN_MS },
    );
    return { activate: activate.map(({ name }) => name), surplus: surplus.map(({ name }) => name) };
  };
  const activate = (number, facts = {}) =>
    world.state.transact((tx) => {
      setStandby(tx, ID, new Map([[`a--${number}`, false]]));
      recordDescriptions(tx, new Map([[`lb-1-${number}`, { facts: someFacts('lb', facts) }]]));
    });
  const fill = (count) => Array.from({ length: count }, (_, i) => world.allocate(`s${i}`));
  return { world, plan, activate, fill };
}

describe('an item that may grow', () => {
  it.each([
    { held: 2, spareSlots: undefined, added: [] },
    { held: 3, spareSlots: undefined, added: ['a--2'] },
    { held: 0, spareSlots: 9, added: ['a--2', 'a--3'] },
    { held: 0, spareSlots: 99, added: ['a--2', 'a--3'] },
  ])('adds $added with $held of 4 slots held and $spareSlots to spare', ({ held, spareSlots, added }) => {
    const { plan, fill } = setUp({ spareSlots });
    fill(held);
    expect(plan().activate).toEqual(added);
  });

  /** Leaves all 4 slots free and cooling down, without ever holding more than one. */
  function churn(world) {
    for (let i = 0; i < 4; i++) {
      world.allocate('match', [aRequest()], { targetAddress: '10.0.0.1' });
      world.release('match');
    }
  }

  it('does not count a slot as spare while it cools down for other namespaces', () => {
    const { world, plan, activate } = setUp();
    churn(world);
    const stranger = () => world.ports('x', [aRequest()], { id: 'other/x' });
    expect(stranger).toThrow(expect.objectContaining({ reason: 'POOL_EXHAUSTED' }));
    expect(plan().activate).toEqual(['a--2']);
    activate(2);
    expect(plan()).toEqual({ activate: [], surplus: [] });
    world.nowMs += COOL_DOWN_MS;
    expect(plan().surplus).toEqual(['a--2']);
  });

  it('counts such a slot as spare if no other namespace may use the pool', () => {
    const { world, plan } = setUp({}, { allowedNamespaces: ['default'] });
    churn(world);
    expect(plan().activate).toEqual([]);
  });

  it('waits for a load balancer that has no address, stays ready, and says why it is full', () => {
    const { world, plan, activate, fill } = setUp();
    fill(4);
    activate(2, { ips: [] });
    expect([plan(), world.status().ready]).toEqual([{ activate: [], surplus: [] }, true]);
    expect(() => world.allocate('more')).toThrow(/until it has grown.*no address yet/);
  });

  it('counts the slots that it can still add, and none while growing is stuck', () => {
    const { world, activate } = setUp();
    const standby = () => {
      const pool = world.state.get(POOLS, ID);
      return standbySlotsOf(world.state, pool, pool.items[0], 'TCP');
    };
    expect(standby()).toBe(8);
    activate(2, { ips: [] });
    expect(standby()).toBe(0);
    activate(2);
    expect(standby()).toBe(4);
  });

  it('retires only what is empty and not needed, and counts a kept port as held', () => {
    const { world, plan, activate, fill } = setUp();
    fill(4);
    for (const number of [2, 3]) activate(number);
    expect(plan().surplus).toEqual(['a--3']);
    world.allocate('kept', [aRequest({ item: 'a' })], { keepMs: 1000 });
    world.release('kept');
    for (let i = 0; i < 4; i++) world.release(`s${i}`);
    expect(plan().surplus).toEqual(['a--3']);
    expect(world.allocate('kept', [aRequest({ item: 'a' })]).ports).toMatchObject([{ item: 'a--2' }]);
  });

  it("takes back a load balancer that it made and forgot, and passes over another item's", () => {
    const { world, plan, fill } = setUp();
    expect(plan(['lb-1-3']).activate).toEqual(['a--3']);
    world.apply([aPool({ name: 'other', items: [anItem({ loadBalancerIds: ['lb-1-2'] })] })]);
    fill(4);
    expect(plan().activate).toEqual(['a--3']);
  });

  it("neither counts another item's load balancer as its own, nor takes that item's ports for a pod", () => {
    const { world, plan } = setUp();
    world.apply([aPool({ name: 'other', items: [anItem({ loadBalancerIds: ['lb-1-2'] })] })]);
    const pool = world.state.get(POOLS, ID);
    expect(standbySlotsOf(world.state, pool, pool.items[0], 'TCP')).toBe(4);
    world.state.transact((tx) => {
      for (const item of ['a--2', 'a--3'])
        holdSlot(tx, { pool: ID, item, protocol: 'TCP', port: 1000 }, 'default/pod');
    });
    expect(plan().activate).toEqual(['a--3']);
  });

  it('stays grown when it is applied again, and drains what a lower limit leaves out', () => {
    const { world, activate, fill } = setUp();
    activate(2);
    fill(5);
    expect(world.apply([growing()])).toMatchObject([{ action: 'unchanged' }]);
    world.apply([growing({ maxLoadBalancers: 1 })]);
    expect(world.status().items.map(({ state }) => state)).toEqual(['ready', 'draining']);
  });
});
