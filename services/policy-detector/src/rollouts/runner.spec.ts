import { expect, it } from '@jest/globals';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { waitFor } from '#test/wait';
import type { Intent } from '../claims/draft.js';
import { deployment, policy } from '../testing/objects.js';
import { World } from '../testing/world.js';
import { resume } from './control.js';
import { RolloutRunner } from './runner.js';

const P = { namespace: '', name: 'p' };
const FORBIDDEN = Object.assign(new Error('The API server says no'), { kubeStatus: 403 });

/** Runs the runner, with some writes refused, until it first rests. */
async function runRefusing(world: World, isRefused: (intent: Intent) => boolean) {
  const fleet = Object.create(world.fleet);
  fleet.change = (decide) =>
    world.fleet.change(function* (draft) {
      const result = yield* decide(draft);
      if (draft.stages.flat().some(isRefused)) throw FORBIDDEN;
      return result;
    });
  const [clock, stop] = [new ManualClock(), new AbortController()];
  const running = new RolloutRunner(fleet, clock, capturedLogger().logger).run({ signal: stop.signal });
  await Promise.race([running, waitFor(() => clock.pendingMs.length > 0)]);
  stop.abort();
  await running;
  return world.rollouts.get(P);
}

async function started() {
  const world = await World.create({}, policy('p', ['m1']), deployment('web'));
  await world.startRollout(policy('p', ['m2']), { skipHealthCheck: true });
  return world;
}

it.each([
  ['a move', 'move'],
  ["the policy's new version", 'put-policy'],
])('halts when %s is refused, and goes on when resumed', async (_what, refused) => {
  const world = await started();
  expect(await runRefusing(world, ({ type }) => type === refused)).toMatchObject({
    state: 'ROLLOUT_STATE_HALTED',
    message: expect.stringContaining(FORBIDDEN.message),
  });
  await world.rollouts.control(P, resume);
  expect(await runRefusing(world, () => false)).toMatchObject({ state: 'ROLLOUT_STATE_SUCCEEDED', moved: 1 });
});

it('keeps running when not even the halt can be stored', async () => {
  expect(await runRefusing(await started(), () => true)).toMatchObject({ state: 'ROLLOUT_STATE_RUNNING' });
});
