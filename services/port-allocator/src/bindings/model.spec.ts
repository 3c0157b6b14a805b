// Random histories against a model that keeps only lists, and finds everything by searching them.
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { MemoryState, modelOf } from '#libs/store';
import { POOLS } from '../pools/pool.js';
import { freeSlotsOf, SLOTS } from '../pools/slots.js';
import { statusOf } from '../pools/status.js';
import { SCHEMA } from '../testing/schema.js';
import { anItem, aPool, aRequest, reasonOf, World } from '../testing/state.js';
import { BINDINGS } from './binding.js';
import { setTarget } from './change.js';
import { dueBindings, expireIfDue } from './lifecycle.js';

const ITEMS = {
  a: { startPort: 1000, slots: 3, length: 1 },
  b: { startPort: 2000, slots: 2, length: 10 },
};
const KEEP_MS = 100;
const split = (protocol) => (protocol === 'TCP_UDP' ? ['TCP', 'UDP'] : [protocol]);

class Model {
  items = ['a', 'b'];
  policy = 'default';
  nowMs = 0;
  bindings = new Map();
  /** `item protocol port` of every slot that was ever freed, oldest first. */
  freed = [];

  held = () => [...this.bindings.values()].flatMap(({ ports }) => ports);
  isInService = ({ item }) => this.items.includes(item);
  keyOf = ({ item, protocol, port }) => `${item} ${protocol} ${port}`;

  freePorts(item, protocol, taken) {
    const { startPort, slots, length } = ITEMS[item];
    const all = Array.from({ length: slots }, (_, slot) => startPort + slot * length);
    const isTaken = (port) =>
      taken.some((other) => other.port === port && split(protocol).includes(other.protocol));
    const lastFreed = (port) =>
      Math.max(
        ...split(protocol).map((one) => this.freed.lastIndexOf(this.keyOf({ item, protocol: one, port }))),
      );
    return all.filter((port) => !isTaken(port)).sort((x, y) => lastFreed(x) - lastFreed(y) || x - y);
  }

  free(ports) {
    this.freed.push(...ports.map(this.keyOf));
  }

  /** An item that has gone takes its history with it. */
  forgetDrained() {
    const present = [...this.items, ...this.held().map(({ item }) => item)];
    this.freed = this.freed.filter((key) => present.includes(key.split(' ')[0]));
  }

  allocate(name, wanted, keeps) {
    const old = this.bindings.get(name);
    const oldPorts = ({ protocol, targetPort }) => {
      const found = old?.ports.filter(
        (port) => port.targetPort === targetPort && split(protocol).includes(port.protocol),
      );
      return found?.length === split(protocol).length ? found : undefined;
    };
    if (old && !old.keptUntil) {
      const same = wanted.every(oldPorts) && wanted.flatMap(oldPorts).length === old.ports.length;
      return same ? undefined : 'BINDING_EXISTS';
    }
    const freedBefore = [...this.freed];
    const got = wanted.map(oldPorts).map((ports) => (ports?.every(this.isInService) ? ports : undefined));
    this.free(old?.ports.filter((port) => !got.flat().includes(port)) ?? []);
    const others = this.held().filter((port) => !old?.ports.includes(port));
    const pairsFirst = [...wanted.entries()].sort(([, x], [, y]) => y.protocol.length - x.protocol.length);
    for (const [position, { protocol, targetPort }] of pairsFirst) {
      if (got[position]) continue;
      const taken = [...others, ...got.flatMap((ports) => ports ?? [])];
      const rooms = this.items.map((item) => ({ item, free: this.freePorts(item, protocol, taken) }));
      if (this.policy === 'average') rooms.sort((x, y) => y.free.length - x.free.length);
      const room = rooms.find(({ free }) => free.length > 0);
      if (!room) {
        this.freed = freedBefore;
        return this.items.length === 0 ? 'POOL_NOT_READY' : 'POOL_EXHAUSTED';
      }
      got[position] = split(protocol).map((one) => ({
        item: room.item,
        protocol: one,
        port: room.free[0],
        targetPort,
      }));
    }
    this.bindings.set(name, { ports: got.flat(), keeps, target: null, keptUntil: undefined });
    return undefined;
  }

  release(name, skipKeep) {
    const binding = this.bindings.get(name);
    if (binding?.keeps && !skipKeep && (binding.keptUntil || binding.ports.some(this.isInService))) {
      // A port of a draining item is not kept.
      const unkept = binding.keptUntil ? [] : binding.ports.filter((port) => !this.isInService(port));
      this.free(unkept);
      binding.ports = binding.ports.filter((port) => !unkept.includes(port));
      binding.keptUntil ??= this.nowMs + KEEP_MS;
      binding.target = null;
    } else if (binding) {
      this.free(binding.ports);
      this.bindings.delete(name);
    }
  }
}

function applyPool(world, { items, policy }) {
  const itemOf = (name) => {
    const { startPort, slots, length } = ITEMS[name];
    // With a remainder that makes no whole slot.
    return anItem({ name, startPort, endPort: startPort + (slots + 1) * length - 1, segmentLength: length });
  };
  world.apply([aPool({ policy, items: items.map(itemOf) })]);
}

const name = fc.constantFrom('u', 'v', 'w', 'x', 'y', 'z');
const wanted = fc.uniqueArray(
  fc.record({ protocol: fc.constantFrom('TCP', 'UDP', 'TCP_UDP'), targetPort: fc.constantFrom(80, 81, 82) }),
  { minLength: 1, maxLength: 3, selector: ({ targetPort }) => targetPort },
);

const STEPS = {
  allocate(model, world, step) {
    const refusal = model.allocate(step.name, step.wanted, step.keeps);
    const rest = { keepMs: step.keeps ? KEEP_MS : 0 };
    expect(reasonOf(() => world.allocate(step.name, step.wanted.map(aRequest), rest))).toBe(refusal);
  },
  dryRun(_model, world, step) {
    reasonOf(() => world.allocate(step.name, step.wanted.map(aRequest), {}, true));
  },
  release(model, world, step) {
    expect(world.release(step.name, step).released).toBe(model.bindings.has(step.name));
    model.release(step.name, step.skipKeep);
  },
  setTarget(model, world, step) {
    const binding = model.bindings.get(step.name);
    const ref = { id: `default/${step.name}`, uid: '' };
    const refusal = reasonOf(() =>
      world.state.transact((tx) => setTarget(tx, ref, '192.0.2.9', world.nowMs)),
    );
    if (!binding || binding.keptUntil)
      return expect(refusal).toBe(binding ? 'BINDING_RELEASED' : 'BINDING_NOT_FOUND');
    binding.target = '192.0.2.9';
  },
  wait(model, world, { ms }) {
    model.nowMs += ms;
    world.nowMs += ms;
    const due = [...model.bindings].filter(([, { keptUntil }]) => keptUntil <= model.nowMs);
    due.sort(([x, first], [y, second]) => first.keptUntil - second.keptUntil || x.localeCompare(y));
    for (const [each] of due) model.release(each, true);
    for (const binding of dueBindings(world.state, 'api', world.nowMs, 100))
      expireIfDue(world.state, binding, world.nowMs);
  },
  editPool(model, world, { items, policy }) {
    Object.assign(model, { items, policy });
    applyPool(world, model);
  },
};

const stepOf = (kind, fields, weight = 1) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});
const history = fc.array(
  fc.oneof(
    stepOf('allocate', { name, wanted, keeps: fc.boolean() }, 6),
    stepOf('dryRun', { name, wanted }),
    stepOf('release', { name, skipKeep: fc.boolean() }, 4),
    stepOf('setTarget', { name }),
    stepOf('wait', { ms: fc.constantFrom(1, KEEP_MS - 1, KEEP_MS) }),
    stepOf('editPool', {
      items: fc.shuffledSubarray(['a', 'b']),
      policy: fc.constantFrom('default', 'average'),
    }),
  ),
  { maxLength: 50, size: 'max' },
);

function expectSame(model, { state }) {
  const byName = (x, y) => x[0].localeCompare(y[0]);
  const real = [...state.rows(BINDINGS)].map(({ id, ports, phase }) => [
    id,
    ports.map(model.keyOf),
    phase.kind === 'kept',
    phase.target?.address ?? null,
  ]);
  const modelled = [...model.bindings].map(([id, { ports, keptUntil, target }]) => [
    `default/${id}`,
    ports.map(model.keyOf),
    keptUntil !== undefined,
    target,
  ]);
  expect(JSON.stringify(real.sort(byName))).toBe(JSON.stringify(modelled.sort(byName)));

  const held = model.held();
  expect(new Set(held.map(model.keyOf)).size).toBe(held.length);
  expect([...state.rows(SLOTS)].filter(({ holder }) => holder !== null).length).toBe(held.length);

  const useOf = ({ keptUntil, target }) => (keptUntil ? 'kept' : target ? 'bound' : 'reserved');
  const count = (item, protocol, use) =>
    [...model.bindings.values()]
      .filter((binding) => useOf(binding) === use)
      .flatMap(({ ports }) => ports)
      .filter((port) => port.item === item && port.protocol === protocol).length;
  const gauges = statusOf(state, state.get(POOLS, 'default/p')).items.flatMap(({ item, usage }) =>
    usage.map(({ protocol, free, reserved, bound, kept }) =>
      [item.name, protocol, free, reserved, bound, kept].join(),
    ),
  );
  const expected = [...new Set([...model.items, ...held.map(({ item }) => item)])].flatMap((item) =>
    ['TCP', 'UDP'].map((protocol) => {
      const free = model.items.includes(item) ? model.freePorts(item, protocol, held).length : 0;
      return [
        item,
        protocol,
        free,
        ...['reserved', 'bound', 'kept'].map((use) => count(item, protocol, use)),
      ].join();
    }),
  );
  expect(gauges.sort().join(' ')).toBe(expected.sort().join(' '));
}

function expectSameAfterRestart({ state }) {
  const restarted = new MemoryState(modelOf(SCHEMA));
  for (const table of modelOf(SCHEMA).tables.toReversed()) {
    for (const row of [...state.rows(table)].reverse()) restarted.put(table, JSON.parse(JSON.stringify(row)));
  }
  const outlook = (view) => [
    statusOf(view, view.get(POOLS, 'default/p')),
    Object.entries(ITEMS).map(([item, { slots }]) =>
      ['TCP', 'UDP', 'TCP_UDP'].map((protocol) =>
        freeSlotsOf(view, `default/p/${item}`)[protocol].next(slots),
      ),
    ),
  ];
  expect(outlook(restarted)).toEqual(outlook(state));
}

test('the allocator gives the ports, refusals and counts that the model gives, also after a restart', () => {
  fc.assert(
    fc.property(history, (steps) => {
      const [model, world] = [new Model(), new World()];
      applyPool(world, model);
      for (const step of steps) {
        STEPS[step.kind](model, world, step);
        model.forgetDrained();
        expectSame(model, world);
      }
      expectSameAfterRestart(world);
    }),
    { numRuns: 300 },
  );
});
