import { expect, it } from '@jest/globals';
import { MemoryState } from '#libs/store';
import { gate } from '#test/gate';
import { MODEL, templates } from '../../../core/model/tables.js';
import { readTemplate } from '../../../core/objects/read-template.js';
import { DEPLOYMENTS } from '../../../testing/objects.js';
import { DraftSandbox } from './sandbox.js';

const named = (name: string) =>
  readTemplate({ ...DEPLOYMENTS, namespace: 'shop', name }, {}, { hash: () => 'hash' });
const namesIn = (view) => [...view.rows(templates)].map(({ ref }) => ref.name).sort();

function aSandbox() {
  const [state, listeners] = [new MemoryState(MODEL), []];
  const sandbox = new DraftSandbox({ state, subscribe: (listener) => (listeners.push(listener), () => {}) });
  const publish = () => [state.settle()].forEach((changes) => listeners.forEach((hear) => hear(changes)));
  return {
    state,
    sandbox,
    add: (name: string) => (state.put(templates, named(name)), publish()),
    remove: (name: string) => (state.delete(templates, named(name).id), publish()),
    look: () => sandbox.run(async (tx) => namesIn(tx)),
  };
}

it('lets the mirror move on during a draft, and hides each from the other', async () => {
  const { state, sandbox, add, remove, look } = aSandbox();
  add('a');
  add('b');
  const [started, mayEnd] = [gate(), gate()];
  const draft = sandbox.run(async (tx) => {
    tx.put(templates, named('drafted'));
    tx.delete(templates, named('a').id);
    started.open();
    await mayEnd.passed;
    return namesIn(tx);
  });
  await started.passed;
  remove('a');
  add('c');
  const next = look();
  expect(namesIn(state)).toEqual(['b', 'c']);
  mayEnd.open();
  expect(await draft).toEqual(['b', 'drafted']);
  expect(await next).toEqual(['b', 'c']);
});

it('keeps nothing of a draft that fails', async () => {
  const { sandbox, add, look } = aSandbox();
  const failing = sandbox.run(async (tx) => {
    tx.put(templates, named('drafted'));
    throw new Error('refused');
  });
  await expect(failing).rejects.toThrow('refused');
  add('a');
  expect(await look()).toEqual(['a']);
});

it('shows a draft what came and went since the last one', async () => {
  const { add, remove, look } = aSandbox();
  add('a');
  expect(await look()).toEqual(['a']);
  add('b');
  add('c');
  remove('a');
  remove('b');
  expect(await look()).toEqual(['c']);
});
