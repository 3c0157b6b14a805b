import { whenAborted } from '#libs/async';
import type { ServiceDefinition } from './definition.js';
import { FleetError } from './errors.js';
import { checkSecurity } from './security/settings.js';
import { commonSettings, type CommonSettings } from './settings/common.js';
import { helpFor } from './settings/help.js';
import { type Environment, readSettings } from './settings/read-settings.js';
import type { SettingsOf, SettingSpecs } from './settings/setting.js';

/** How long background tasks and clean-up may take, after the grace for running calls. */
const CLEAN_UP_MS = 15_000;

export function settingSpecsOf(definition: ServiceDefinition): SettingSpecs {
  // A program's own settings are listed first, and may replace a common one, such as to give it another default.
  return { ...definition.settings, ...commonSettings(definition.name), ...definition.settings };
}

export function settingsFor<Specs extends SettingSpecs>(
  definition: ServiceDefinition<Specs>,
  args: readonly string[],
  env: Environment,
): SettingsOf<Specs> & CommonSettings {
  const settings = readSettings(settingSpecsOf(definition), args, env) as SettingsOf<Specs> & CommonSettings;
  checkSecurity(settings);
  return settings;
}

function stopRequests(): AbortSignal {
  const stop = new AbortController();
  // The IPC channel disconnects if `fleetport up` dies, even by SIGKILL, so no service outlives it.
  for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => stop.abort());
  if (process.send && !process.connected) stop.abort();
  return stop.signal;
}

async function serve(
  definition: ServiceDefinition,
  args: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const settings = settingsFor(definition, args, process.env);
  const deadlineMs = (definition.shutdownDelayMs?.(settings) ?? 0) + settings.shutdownGrace + CLEAN_UP_MS;
  const giveUp = (): void => {
    console.error(`error: ${definition.name} did not finish shutting down in time.`);
    process.exit(1);
  };
  signal.addEventListener('abort', () => setTimeout(giveUp, deadlineMs));
  const { startService } = await import('./start-service.js');
  signal.throwIfAborted();
  const service = await startService(definition, settings, { env: process.env, signal });
  // `fleetport up` waits for this message.
  if (process.connected) process.send?.('started');
  await whenAborted(signal);
  await service.stop();
}

/** Runs a service as this process, until SIGTERM or SIGINT, and exits. */
export async function runService(definition: ServiceDefinition, args: readonly string[]): Promise<void> {
  if (args.includes('--help') || args.includes('-h')) {
    process.stdout.write(helpFor(definition.name, definition.summary, settingSpecsOf(definition)));
    return;
  }
  const signal = stopRequests();
  try {
    await serve(definition, args, signal);
  } catch (error) {
    if (signal.aborted) process.exit(0);
    if (!(error instanceof FleetError)) throw error;
    console.error(`error: ${error.message}`);
    process.exit(error.reason === 'INVALID_SETTING' ? 2 : 1);
  }
  process.exit(0);
}
