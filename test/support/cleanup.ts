import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const steps: (() => unknown)[] = [];

/** Runs when the test file or the benchmark ends, last added first. */
export function onCleanUp(step: () => unknown) {
  steps.push(step);
}

export async function cleanUp() {
  const failures = [];
  for (const step of steps.splice(0).reverse()) {
    try {
      await step();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw new AggregateError(failures, `Clean-up failed: ${failures.join('; ')}`);
}

export function scratchFolder() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fleetport-'));
  onCleanUp(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}
