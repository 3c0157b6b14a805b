import type { Clock } from '#libs/async';
import { type ServiceDefinition, settingsFor } from '#libs/service';
import { createLogger } from '#libs/service/logger';
import { onCleanUp, scratchFolder } from './cleanup.js';

function collectLines() {
  const logs: Record<string, unknown>[] = [];
  return { logs, destination: { write: (line: string) => void logs.push(JSON.parse(line)) } };
}

/** A real logger, and the records that it has written. */
export function capturedLogger() {
  const { logs, destination } = collectLines();
  return { logger: createLogger('test', 'debug', destination), logs };
}

/** Starts a service inside the test's process, on real sockets, where its clock can be injected. */
export async function startInProcess(
  definition: ServiceDefinition,
  { args = [], env = {}, clock }: { args?: string[]; env?: Record<string, string>; clock?: Clock } = {},
) {
  const defaults = [
    '--grpc-addr',
    '127.0.0.1:0',
    '--http-addr',
    '127.0.0.1:0',
    '--data-dir',
    scratchFolder(),
  ];
  const { logs, destination } = collectLines();
  const settings = settingsFor(definition, [...defaults, ...args], env);
  // A file whose suites are all skipped, or that only captures a log, is spared the loading of Nest.
  const { startService } = await import('#libs/service/start-service');
  const service = await startService(definition, settings, { env, clock, logDestination: destination });
  onCleanUp(service.stop);
  return { ...service, logs };
}
