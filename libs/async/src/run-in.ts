import type PQueue from 'p-queue';

/**
 * Like `queue.add`, for a task with a large result. While a queue has a backlog, it holds on to the tasks that have
 * finished, and through them to their results.
 */
export async function runIn<T>(queue: PQueue, task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const results: T[] = [];
  await queue.add(async () => void results.push(await task()), { signal });
  return results.pop() as T;
}
