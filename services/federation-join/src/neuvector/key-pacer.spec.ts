import { expect, it } from '@jest/globals';
import { ManualClock } from '#test/manual-clock';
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
