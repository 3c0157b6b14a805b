import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { MemoryState } from '#libs/store';
import { MODEL, templates } from '../../model/tables.js';
import { readTemplate } from '../../objects/read-template.js';
import { DEPLOYMENTS } from '../../testing/objects.js';
import { Workbench } from './workbench.js';

const named = (name: string) => readTemplate({ ...DEPLOYMENTS, namespace: 'shop', name }, {}, () => 'hash');
const namesIn = (view) => [...view.rows(templates)].map(({ ref }) => ref.name).sort();

function aWorkbench() {
  const [state, listeners] = [new MemoryState(MODEL), []];
  const workbench = new Workbench({ state, subscribe: (listener) => (listeners.push(listener), () => {}) });
  const publish = () => [state.settle()].forEach((changes) => listeners.forEach((hear) => hear(changes)));
  return {
    state,
    workbench,
    add: (name: string) => (state.put(templates, named(name)), publish()),
    remove: (name: string) => (state.delete(templates, named(name).id), publish()),
    look: () =>
      workbench.tryOut(function* (tx) {
        yield;
        return namesIn(tx);
      }),
  };
}

it('lets the mirror move on during a draft, and hides each from the other', async () => {
  const { state, workbench, add, remove, look } = aWorkbench();
  add('a');
  add('b');
  let [started, mayEnd] = [false, false];
  const draft = workbench.tryOut(function* (tx) {
    tx.put(templates, named('drafted'));
    tx.delete(templates, named('a').id);
    for (started = true; !mayEnd;) yield;
    return namesIn(tx);
  });
  while (!started) await nextTurn();
  remove('a');
  add('c');
  const next = look();
  expect(namesIn(state)).toEqual(['b', 'c']);
  mayEnd = true;
  expect(await draft).toEqual(['b', 'drafted']);
  expect(await next).toEqual(['b', 'c']);
});

it('keeps nothing of a draft that fails', async () => {
  const { workbench, add, look } = aWorkbench();
  const failing = workbench.tryOut(function* (tx) {
    tx.put(templates, named('drafted'));
    yield;
    throw new Error('refused');
  });
  await expect(failing).rejects.toThrow('refused');
  add('a');
  expect(await look()).toEqual(['a']);
});
