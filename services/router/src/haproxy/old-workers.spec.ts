import { expect, it } from '@jest/globals';
import { workersOverLimit } from './old-workers.js';

it.each([
  [400, []],
  [300, ['second']],
  [200, ['second', 'third']],
  [0, ['second', 'third', 'players']],
])('with room for %i, the old processes that end early are %j', (limit, ending) => {
  const workers = ['players', 'second', 'third', 'newest'].map((name) => ({
    name,
    bytes: 100,
    hasPoolSessions: name === 'players',
  }));
  expect(workersOverLimit(workers, limit).map(({ name }) => name)).toEqual(ending);
});
