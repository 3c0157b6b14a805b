import { describe, expect, it } from '@jest/globals';
import { PODS } from '#libs/kube';
import { startScriptedServer } from '#libs/kube/testing/scripted-server';
import { startKube } from '#libs/kube/testing/start-kube';
import { onCleanUp } from '#test/cleanup';
import { writeKubeconfig } from '#test/control-plane';
import { eventually } from '#test/wait';
import { BoundedCache } from './bounded-cache.js';
import { Budget } from './budget.js';

const anObject = (namespace, at, resourceVersion = '1') => ({
  metadata: {
    namespace,
    name: `n${at}`,
    resourceVersion,
    creationTimestamp: new Date(at * 1000).toISOString(),
  },
});

describe('a bounded cache', () => {
  it("ignores a namespace's new objects once it has its fill of stubs, and finds them when there is room", async () => {
    const server = await startScriptedServer();
    const { kube } = await startKube({ kubeconfig: writeKubeconfig({ server: server.url }, {}) });
    // The budget has room for two whole objects, and allows a namespace four stubs.
    const cache = new BoundedCache(kube, PODS, new Budget(256 * 1024), {
      transform: () => 'whole',
      bytesOf: () => 128 * 1024,
      stubOf: () => 'stub',
      isNeeded: () => true,
    });
    const stop = new AbortController();
    onCleanUp(() => stop.abort());
    void cache.watch.run(stop.signal);
    const many = Array.from({ length: 100 }, (_, at) => anObject('many', at));
    const answerList = async (items) =>
      (await server.next()).answer(200, { metadata: { resourceVersion: '1' }, items });
    await answerList([...many, anObject('few', 0)]);
    const watch = await server.next();
    expect([cache.watch.size, cache.get('many/n0'), cache.get('many/n5')]).toEqual([7, 'whole', 'stub']);
    expect([cache.get('many/n99'), cache.get('few/n0')]).toEqual([undefined, 'whole']);

    for (let at = 0; at < 99; at++) watch.event('DELETED', anObject('many', at, '2'));
    watch.response.end();
    await answerList([many[99], anObject('few', 0)]);
    await eventually(() => expect(cache.get('many/n99')).toBe('whole'));
  });
});
