import { setImmediate } from 'node:timers/promises';
import v8 from 'node:v8';
import vm from 'node:vm';
import { expect, it } from '@jest/globals';
import { ManualClock } from '#test/manual-clock';
import { waitFor } from '#test/wait';
import { KeyPacer } from './key-pacer.js';

it.each([
  { callMs: 120, nextAtMs: 180 },
  { callMs: 400, nextAtMs: 500 },
  { callMs: 60_000, nextAtMs: 1100 },
])('after a call of $callMs ms, sends the next at $nextAtMs ms', async ({ callMs, nextAtMs }) => {
  const clock = new ManualClock(0);
  const pacer = new KeyPacer(clock);
  void pacer.inTurn(() => clock.sleep(callMs), undefined);
  const next = pacer.inTurn(async () => clock.nowMs(), undefined);
  await clock.advance(2000);
  expect(await next).toBe(nextAtMs);
});

it('does not send a call that was cancelled while it waited', async () => {
  const [clock, cancellation, sent] = [new ManualClock(), new AbortController(), []];
  const pacer = new KeyPacer(clock);
  void pacer.inTurn(() => clock.sleep(100), undefined);
  const waiting = pacer.inTurn(async () => sent.push('call'), cancellation.signal);
  cancellation.abort(new Error('The scrape has ended.'));
  await expect(waiting).rejects.toThrow('The scrape has ended.');
  await clock.advance(2000);
  expect(sent).toEqual([]);
});

it('keeps no answer in memory while other calls wait', async () => {
  const [clock, answers] = [new ManualClock(), []];
  const pacer = new KeyPacer(clock);
  const answer = async () => {
    const response = { text: 'a large answer' };
    answers.push(new WeakRef(response));
    return response;
  };
  for (let call = 0; call < 5; call++) void pacer.inTurn(answer, undefined);
  for (let call = 0; call < 3; call++) void pacer.inTurn(() => clock.sleep(60_000), undefined);
  await waitFor(async () => {
    await clock.advance(1);
    return clock.pendingMs.some((ms) => ms > 50_000);
  }, 'the slow call to begin');
  // A WeakRef holds its object until the event loop has moved on.
  await setImmediate();
  v8.setFlagsFromString('--expose-gc');
  vm.runInNewContext('gc')();
  expect(answers.map((each) => each.deref())).toEqual(Array(5).fill(undefined));
});
