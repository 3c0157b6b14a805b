import { expect, it, jest } from '@jest/globals';
import { onCleanUp } from '#test/cleanup';
import { bindings } from '../../core/model/tables.js';
import { deployment, policy } from '../../testing/objects.js';
import { World } from '../../testing/world.js';
import { placements } from './placements.js';

const COUNT = 20;

it('yields to the event loop while it binds many resources', async () => {
  const world = await World.create(
    {},
    Array.from({ length: COUNT }, (_, n) => deployment(`app-${n}`)),
  );
  // Each look at the time finds that a second has passed, so the loops yield however fast the machine is.
  let nowMs = performance.now();
  const now = jest.spyOn(performance, 'now').mockImplementation(() => (nowMs += 1000));
  onCleanUp(() => now.mockRestore());
  const boundAtEachYield: number[] = [];
  const look = () => {
    boundAtEachYield.push(world.state.count(bindings));
    next = setImmediate(look);
  };
  let next = setImmediate(look);
  const { changes } = await world.apply(policy('p', ['m1'])).finally(() => clearImmediate(next));
  expect(changes).toHaveLength(COUNT);
  expect(boundAtEachYield.some((count) => count > 0 && count < COUNT)).toBe(true);
});

it('stores a large placement once, until the last binding that has it is moved or deleted', async () => {
  const inRegion = (region) =>
    policy(
      'p',
      Array.from({ length: 50 }, (_, n) => `${region}-${n}`),
      { strategy: 'incremental' },
    );
  const world = await World.create({}, inRegion('east'), deployment('web'), deployment('api'));
  // A binding has two large values: its placement, and its list of clusters.
  const stored = () =>
    [...world.state.rows(placements)].map(({ value }) => /east|west/.exec(JSON.stringify(value))[0]).sort();
  expect(stored()).toEqual(['east', 'east']);
  await world.apply(inRegion('west'));
  await world.apply(deployment('web', { annotations: { edited: 'yes' } }));
  expect(stored()).toEqual(['east', 'east', 'west', 'west']);
  await world.apply(deployment('api', { annotations: { edited: 'yes' } }));
  expect(stored()).toEqual(['west', 'west']);
  await world.delete(deployment('web'));
  expect(stored()).toEqual(['west', 'west']);
  await world.delete(deployment('api'));
  expect(stored()).toEqual([]);
});
