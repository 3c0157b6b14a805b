import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import path from 'node:path';
import PQueue from 'p-queue';
import { runIn } from '#libs/async';
import type { Fragment } from '../fragments.js';
import { type AliasBudget, tooLargeToParse } from '../limits.js';
import { ManifestError } from '../problems.js';
import type { LineTable } from './line-table.js';
import type { WorkerReply, WorkerRequest } from './worker.js';

/** With this much heap, a worker and a service fit into 1 GiB. It holds the most fields and list entries that an input may have. */
const MAX_HEAP_MIB = 576;

/** One worker runs at a time, so that the limit on its heap holds for the whole service. */
const queue = new PQueue({ concurrency: 1 });

/** The worker is a process because a thread that passes its `resourceLimits` in one large allocation aborts the service. */
async function runWorker(request: WorkerRequest): Promise<WorkerReply> {
  // The worker cannot load TypeScript, so it runs the built file even when this module runs from source, as in tests.
  const packageRoot = path.dirname(createRequire(import.meta.url).resolve('fleetport/package.json'));
  const entry = path.join(packageRoot, 'dist/libs/manifests/src/yaml/worker.js');
  const execArgv = [`--max-old-space-size=${MAX_HEAP_MIB}`, '--max-semi-space-size=4'];
  const worker = fork(entry, { execArgv, env: {}, serialization: 'advanced', stdio: 'ignore' });
  let reply = undefined as WorkerReply | undefined;
  worker.once('message', (message: WorkerReply) => {
    reply = message;
    worker.kill();
  });
  worker.send(request);
  const [code, signal] = (await once(worker, 'close')) as [number | null, NodeJS.Signals | null];
  if (reply) return reply;
  // V8 aborts when the heap is full, and the kernel kills when the machine's memory is.
  if (signal === 'SIGABRT' || signal === 'SIGKILL') throw tooLargeToParse(request.fragment);
  throw new Error(`The manifest parser ended with ${signal ?? `status ${String(code)}`}.`);
}

/** Parses a fragment in a worker process. js-yaml cannot pause, so a long document would block the event loop. */
export async function parseInWorker(
  fragment: Fragment,
  budget: AliasBudget,
): Promise<{ values: unknown[]; table: LineTable }> {
  const reply = await runIn(queue, () => runWorker({ fragment, budget }));
  if ('problems' in reply) throw new ManifestError(reply.problems, reply.reason);
  budget.bytesLeft = reply.budget.bytesLeft;
  return { values: JSON.parse(reply.json) as unknown[], table: reply.table };
}
