import { setTimeout as delay } from 'node:timers/promises';

/** Polls until `check` neither throws nor returns false or undefined, and gives its result. */
export async function waitFor<T>(check: () => T | Promise<T>, what = 'a condition', timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  for (let pollMs = 2; ; pollMs = Math.min(pollMs * 2, 100)) {
    try {
      const result = await check();
      if (result !== false && result !== undefined) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}. ${cause ?? ''}`, { cause });
    await delay(pollMs);
  }
}

/** Polls until the `expect` calls in `assertions` hold. */
export async function eventually(assertions: () => unknown, timeoutMs?: number) {
  await waitFor(async () => (await assertions(), true), 'the assertions to hold', timeoutMs);
}
