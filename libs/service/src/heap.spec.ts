import path from 'node:path';
import { expect, test } from '@jest/globals';
import { run } from '#test/processes';
import { PROJECT_ROOT } from '#test/find-tool';

const HEAP = path.join(PROJECT_ROOT, 'dist/libs/service/src/heap.js');

/** Keeps objects alive across collections, which is what makes V8 grow the young generation. */
const churn = (options) => `
  import { setImmediate } from 'node:timers/promises';
  import { tuneHeapForStart, tuneHeapForWork, youngGenerationMiB } from ${JSON.stringify(HEAP)};
  tuneHeapForStart(${JSON.stringify(options)});
  tuneHeapForWork(${JSON.stringify(options)});
  const kept = [];
  let most = 0;
  for (let turn = 0; turn < 1000; turn++) {
    kept[turn % 200] = Array.from({ length: 2000 }, (_, i) => ({ i, turn }));
    most = Math.max(most, youngGenerationMiB());
    await setImmediate();
  }
  process.stdout.write(String(Math.round(most)));`;

async function largestUnder(options) {
  const { stdout, stderr } = await run(process.execPath, ['--input-type=module', '-e', churn(options)]);
  expect(stderr).toBe('');
  return Number(stdout);
}

test('the young generation grows to its limit and no further', async () => {
  expect(await largestUnder({ youngGenerationMiB: 8 })).toBe(8);
  expect(await largestUnder({ collectsOften: true })).toBeLessThan(8);
  expect(await largestUnder({})).toBeGreaterThan(8);
});
