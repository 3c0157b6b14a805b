import { setTimeout as delay } from 'node:timers/promises';
import { keyOf } from '#libs/kube/resources';
import { onCleanUp } from '../cleanup.js';

/** Keeps a map of a resource's objects up to date until clean-up, and reports each change. */
export async function follow(client, resource, onChange: (after, before) => void = () => undefined) {
  const objects = new Map();
  const stop = new AbortController();
  onCleanUp(() => stop.abort());
  const take = (object, isDeleted = false) => {
    const [key, before] = [keyOf(object.metadata), objects.get(keyOf(object.metadata))];
    if (isDeleted) objects.delete(key);
    else objects.set(key, object);
    onChange(isDeleted ? undefined : object, before);
  };
  let resourceVersion: string;
  for await (const page of client.pages(resource)) {
    for (const object of page.items) take(object);
    resourceVersion = page.resourceVersion;
  }
  void (async () => {
    while (!stop.signal.aborted) {
      try {
        for await (const { type, object } of client.watch(resource, {
          resourceVersion,
          timeoutSeconds: 600,
          signal: stop.signal,
        })) {
          resourceVersion = object.metadata.resourceVersion;
          if (type !== 'BOOKMARK') take(object, type === 'DELETED');
        }
      } catch {
        await delay(100);
      }
    }
  })();
  return objects;
}

/** Calls `work` again and again until clean-up. A failure, such as a write conflict, is left for the next call. */
export function repeat(everyMs: number, work: () => Promise<unknown>) {
  const stop = new AbortController();
  const running = (async () => {
    while (!stop.signal.aborted) await Promise.all([work().catch(() => undefined), delay(everyMs)]);
  })();
  onCleanUp(() => (stop.abort(), running));
}
