import { once } from 'node:events';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { DatabaseSync } from '@photostructure/sqlite';

/** A larger file is checked on a thread, so that probes are answered meanwhile. */
const LARGEST_INLINE_BYTES = 4 * 1024 * 1024;

/** Its source is also the thread's, so it refers to nothing outside itself. */
function verdictOn(Database: typeof DatabaseSync, file: string): unknown {
  // Another kind of connection would fold the journal into a file that may be damaged.
  const reader = new Database(file, { readOnly: true });
  try {
    return (reader.prepare('PRAGMA quick_check(1)').get() as { quick_check: string }).quick_check;
  } finally {
    reader.close();
  }
}

async function verdictFromThread(file: string): Promise<unknown> {
  const source = `const { parentPort, workerData: { binding, file } } = require('node:worker_threads');
    parentPort.postMessage((${verdictOn.toString()})(require(binding).DatabaseSync, file));`;
  const binding = createRequire(import.meta.url).resolve('@photostructure/sqlite');
  const thread = new Worker(source, { eval: true, execArgv: [], workerData: { binding, file } });
  const [[verdict]] = (await Promise.all([once(thread, 'message'), once(thread, 'exit')])) as [
    unknown[],
    unknown,
  ];
  return verdict;
}

/** Loading reads only some of a file's pages. This reads them all. */
export async function isSound(file: string): Promise<boolean> {
  const { size } = statSync(file);
  if (size === 0) return true;
  return (
    (size > LARGEST_INLINE_BYTES ? await verdictFromThread(file) : verdictOn(DatabaseSync, file)) === 'ok'
  );
}
