import { setImmediate as nextTurn } from 'node:timers/promises';

const LONGEST_TURN_MS = 10;

/** Like `map`, but lets endpoint changes and health checks run while it works through thousands of Routes. */
export async function mapInSlices<In, Out>(items: readonly In[], convert: (item: In) => Out): Promise<Out[]> {
  const results = [];
  let turnStartedMs = performance.now();
  for (const item of items) {
    results.push(convert(item));
    if (performance.now() - turnStartedMs < LONGEST_TURN_MS) continue;
    await nextTurn();
    turnStartedMs = performance.now();
  }
  return results;
}
