import type { Logger } from '../logger.js';
import type { Environment } from '../settings/read-settings.js';
import { chooseTracing } from './variables.js';

/** Turns tracing on if the variables ask for it, and then gives the function that flushes and stops it. */
export async function startTracing(
  service: string,
  env: Environment,
  logger: Logger,
): Promise<(() => Promise<void>) | undefined> {
  const choice = chooseTracing(env);
  // Platforms set these variables for every pod, so values that we cannot use must not stop the service.
  if (choice.kind === 'unusable') logger.error({ problem: choice.problem }, 'tracing is off');
  if (choice.kind !== 'on') return undefined;
  const { startOpenTelemetry } = await import('./open-telemetry.js');
  return startOpenTelemetry(service, logger);
}
