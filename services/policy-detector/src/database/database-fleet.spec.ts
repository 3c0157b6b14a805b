import { expect, it } from '@jest/globals';
import { bindings } from '../model/tables.js';
import { deployment, policy } from '../testing/objects.js';
import { World } from '../testing/world.js';

const COUNT = 2000;

it('lets the event loop turn while it binds many resources', async () => {
  const world = await World.create(
    {},
    Array.from({ length: COUNT }, (_, n) => deployment(`app-${n}`)),
  );
  const boundAtEachTurn: number[] = [];
  const look = () => {
    boundAtEachTurn.push(world.state.count(bindings));
    next = setImmediate(look);
  };
  let next = setImmediate(look);
  const { changes } = await world.apply(policy('p', ['m1'])).finally(() => clearImmediate(next));
  expect(changes).toHaveLength(COUNT);
  expect(boundAtEachTurn.some((count) => count > 0 && count < COUNT)).toBe(true);
});
