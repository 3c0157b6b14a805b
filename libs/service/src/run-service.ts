import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import type { ServiceDefinition } from './definition.js';
import { FleetError } from './errors.js';
import { checkSecurity } from './security/settings.js';
import { commonSettings, type CommonSettings } from './settings/common.js';
import { helpFor } from './settings/help.js';
import { type Environment, readSettings } from './settings/read-settings.js';
import type { SettingsOf, SettingSpecs } from './settings/setting.js';

/** What a service that has started tells the process that forked it. */
interface StartedMessage {
  readonly grpcAddress: string;
  readonly httpAddress: string;
}

/** Beyond the grace for calls: how long background work and clean-up may take. */
const CLEAN_UP_MS = 15_000;

export function settingSpecsOf(definition: ServiceDefinition): SettingSpecs {
  return { ...definition.settings, ...commonSettings(definition.name) };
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
  // The channel closes when `fleetport up` dies, however it dies; no service outlives it.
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
  signal.addEventListener('abort', () => {
    setTimeout(
      () => {
        console.error(`error: ${definition.name} did not finish shutting down in time.`);
        process.exit(1);
      },
      (definition.shutdownDelayMs?.(settings) ?? 0) + settings.shutdownGrace + CLEAN_UP_MS,
    );
  });
  // Loading modules would grow V8's young generation by some 20 MiB, which an idle service never gives back.
  setFlagsFromString('--semi-space-growth-factor=1');
  if (definition.heapGrowthPercent)
    setFlagsFromString(`--heap-growing-percent=${definition.heapGrowthPercent}`);
  const { startService } = await import('./start-service.js');
  signal.throwIfAborted();
  const service = await startService(definition, settings, { env: process.env, signal });
  if (!definition.collectsOften) setFlagsFromString('--semi-space-growth-factor=2');
  const started: StartedMessage = { grpcAddress: service.grpcAddress, httpAddress: service.httpAddress };
  if (process.connected) process.send?.(started);
  if (!signal.aborted) await once(signal, 'abort');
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
