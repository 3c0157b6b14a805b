import { once } from 'node:events';
import { describe, expect, it } from '@jest/globals';
import { onCleanUp } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { waitFor } from '#test/wait';
import { settingsWith } from '../testing/samples.js';
import { Secrets } from './secrets.js';

/** An API server with no Secrets, which takes 25 ms to say so. */
function aSlowCluster(clock) {
  const client = {
    async *pages() {
      await clock.sleep(25);
      yield { items: [], resourceVersion: '1' };
    },
    async *watch(_resource, { signal }) {
      await once(signal, 'abort');
      yield* [];
    },
  };
  const metrics = { caches: new Set(), lists: { inc() {} } };
  return { client, clock, metrics, logger: capturedLogger().logger };
}

describe('the Secrets of Routes', () => {
  it('are waited for, also one that is first named during the wait', async () => {
    const clock = new ManualClock();
    const secrets = new Secrets(settingsWith(), aSlowCluster(clock));
    onCleanUp(() => secrets.onApplicationShutdown());
    secrets.contentOf('shop/first', 0);
    const settled = secrets.waitForFirstReads().then(() => secrets.contentOf('shop/second', 0));
    await waitFor(() => clock.pendingMs.includes(25), 'the first list to begin');
    await clock.advance(20);
    secrets.contentOf('shop/second', 0);
    await waitFor(() => clock.pendingMs.includes(25), 'the second list to begin');
    await clock.advance(100);
    expect(await settled).toMatchObject({ problem: 'does not exist' });
  });
});
