import { expect, it } from '@jest/globals';
import { Registry } from 'prom-client';
import { systemClock } from '#libs/async';
import { ManualClock } from '#test/manual-clock';
import { CloudCaller, loadSdk } from './calls.js';

it('lets a burst through, then applies each rate limit separately', async () => {
  const clock = new ManualClock(0);
  const caller = new CloudCaller(clock, new Registry());
  const sent = { a: [], b: [] };
  const call = (key) => {
    const rateLimit = { key, perSecond: 10, burst: 2 };
    return caller.call(
      {
        driver: 'test',
        action: 'Act',
        rateLimit,
        idempotent: true,
        send: async () => sent[key].push(clock.nowMs()),
      },
      new AbortController().signal,
    );
  };
  const first = [...'aaaab'].map(call);
  await clock.advance(10_000);
  const later = [...'aaa'].map(call);
  await clock.advance(1000);
  await Promise.all([...first, ...later]);
  expect(sent).toEqual({ a: [0, 0, 100, 200, 10_000, 10_000, 10_100], b: [0] });
});

it('sends a change at once, however many background calls are waiting', async () => {
  const clock = new ManualClock(0);
  const caller = new CloudCaller(clock, new Registry());
  const sent = { background: [], change: [] };
  const call = (kind) => {
    const rateLimit = { key: 'a', perSecond: 5, burst: 4 };
    const send = async () => sent[kind].push(clock.nowMs());
    const isBackground = kind === 'background';
    return caller.call(
      { driver: 'test', action: 'Act', rateLimit, isBackground, send },
      new AbortController().signal,
    );
  };
  const background = Array.from({ length: 6 }, () => call('background'));
  await clock.advance(300);
  const change = call('change');
  await clock.advance(100);
  await change;
  expect(sent).toEqual({ background: [0, 0, 0, 200], change: [300] });
  for (let i = 0; i < 4; i++) await clock.advance(200);
  await Promise.all(background);
  expect(sent.background).toHaveLength(6);
});

it('sends nothing after a freeze that outlasted the lease', async () => {
  const [term, sent] = [new AbortController(), []];
  void systemClock.sleep(5).then(() => term.abort());
  // The process stands still, as under SIGSTOP, so the lease's timer is overdue but has not fired.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  const rateLimit = { key: 'a', perSecond: 10, burst: 2 };
  const call = {
    driver: 'test',
    action: 'Act',
    rateLimit,
    idempotent: true,
    send: async () => sent.push('call'),
  };
  await expect(new CloudCaller(systemClock, new Registry()).call(call, term.signal)).rejects.toMatchObject({
    name: 'AbortError',
  });
  expect(sent).toEqual([]);
});

it('says how to get an SDK that is not installed', async () => {
  const missing = () =>
    Promise.reject(Object.assign(new Error('not found'), { code: 'ERR_MODULE_NOT_FOUND' }));
  await expect(loadSdk('some-sdk', missing)).rejects.toThrow('some-sdk is missing. Install');
});
