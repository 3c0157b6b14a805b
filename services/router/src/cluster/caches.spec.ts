import { once } from 'node:events';
import { describe, expect, it } from '@jest/globals';
import { KubeError } from '#libs/kube';
import { onCleanUp } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { settingsWith } from '../testing/samples.js';
import { ClusterCaches } from './caches.js';

/** Runs the caches against an empty cluster. `refuses` is given a resource's plural and the number of the attempt. */
function cachesOf(refuses) {
  const [clock, stop, attempts] = [new ManualClock(), new AbortController(), new Map()];
  const client = {
    async *pages({ plural }) {
      attempts.set(plural, (attempts.get(plural) ?? 0) + 1);
      if (refuses(plural, attempts.get(plural))) throw new KubeError(403, `GET ${plural}`, {});
      // The list of Ingresses is the last to arrive.
      if (plural === 'ingresses') await clock.sleep(20_000);
      yield { items: [], resourceVersion: '1' };
    },
    async *watch(_resource, { signal }) {
      await once(signal, 'abort');
      yield* [];
    },
  };
  const metrics = { caches: new Set(), lists: { inc() {} } };
  const kube = { client, clock, metrics, namespace: 'fleetport', logger: capturedLogger().logger };
  const caches = new ClusterCaches(settingsWith(), kube, { run: (_name, task) => task(stop.signal) });
  onCleanUp(() => stop.abort());
  caches.onApplicationBootstrap();
  return { caches, clock };
}

describe("the router's caches", () => {
  it('wait for the Ingresses after an API server that was starting has refused everything', async () => {
    const { caches, clock } = cachesOf((_plural, attempt) => attempt === 1);
    await clock.advance(10_000);
    expect([caches.routes.synced, caches.slices.synced]).toEqual([true, true]);
    expect(caches.obstacle()).toMatch(/^ingresses/);
    await clock.advance(20_000);
    expect(caches.isListed).toBe(true);
  });

  it('go on without the Ingresses that the router may never list', async () => {
    const { caches, clock } = cachesOf((plural, attempt) => attempt === 1 || plural === 'ingresses');
    await clock.advance(30_000);
    expect(caches.isListed).toBe(true);
  });
});
