import 'reflect-metadata';
import { setLogger } from '@grpc/grpc-js';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter, type NestExpressApplication } from '@nestjs/platform-express';
import type { DestinationStream } from 'pino';
import { type Clock, ServiceClock } from '#libs/async';
import { portsOf } from './catalog.js';
import type { ServiceDefinition } from './definition.js';
import { GrpcServer } from './grpc/grpc-server.js';
import { Readiness } from './health/readiness.js';
import { HttpListeners } from './http/http-listeners.js';
import { createLogger } from './logger.js';
import { ServiceModule } from './service.module.js';
import type { CommonSettings } from './settings/common.js';
import type { Environment } from './settings/read-settings.js';
import type { SettingsOf, SettingSpecs } from './settings/setting.js';
import { formatAddress } from './settings/values.js';
import { startTracing } from './tracing/start-tracing.js';
import { VERSION } from './version.js';

interface StartOptions {
  readonly env: Environment;
  readonly clock?: Clock;
  readonly logDestination?: DestinationStream;
  /** Aborts a start that is still waiting for something. */
  readonly signal?: AbortSignal;
}

interface RunningService {
  readonly app: NestExpressApplication;
  readonly grpcAddress: string;
  readonly httpAddress: string;
  stop(): Promise<void>;
}

const NEST_OPTIONS = { logger: false, abortOnError: false, bodyParser: false } as const;

@Module({})
class RootModule {}

/** Creates and starts a service's Nest application. If the start fails, whatever was opened is closed again. */
export async function startService<Specs extends SettingSpecs>(
  definition: ServiceDefinition<Specs>,
  settings: SettingsOf<Specs> & CommonSettings,
  { env, clock = new ServiceClock(), logDestination, signal }: StartOptions,
): Promise<RunningService> {
  const { name } = definition;
  const logger = createLogger(name, settings.logLevel, logDestination);
  setLogger({ error: (...parts: unknown[]) => logger.debug({ library: 'grpc-js' }, parts.join(' ')) });
  const stopTracing = await startTracing(name, env, logger);
  const program = {
    name,
    httpAddress: settings.httpAddr ??
      definition.httpFallback?.(settings) ?? { host: settings.httpHost, port: portsOf(name).http },
    shutdownDelayMs: definition.shutdownDelayMs?.(settings) ?? 0,
  };
  // Nest initialises global modules in the order of their import, and HTTP must listen first.
  const imports = [
    ServiceModule.forRoot({ program, settings, env, clock, logger }),
    await definition.appModule(settings),
  ];
  const root = { module: RootModule, imports };
  const app = await NestFactory.create<NestExpressApplication>(root, new ExpressAdapter(), NEST_OPTIONS);
  app.disable('x-powered-by').disable('etag');
  const close = (): Promise<void> => {
    // Nest carries on after a shutdown hook fails, and reports the failure only to its logger.
    const error = (err: unknown): void => logger.error({ err }, 'a clean-up step failed');
    app.useLogger({ log: () => undefined, warn: () => undefined, error });
    return app.close().finally(stopTracing);
  };

  const readiness = app.get(Readiness);
  signal?.addEventListener('abort', () => readiness.markDraining());
  try {
    signal?.throwIfAborted();
    await app.init();
    const grpcAddress = formatAddress(await app.get(GrpcServer).listen(app));
    const httpAddress = formatAddress(app.get(HttpListeners).address);
    readiness.markStarted();
    logger.info({ grpcAddress, httpAddress, version: VERSION }, 'started');
    let stopping: Promise<void> | undefined;
    const stop = (): Promise<void> => (stopping ??= close().then(() => logger.info('stopped')));
    return { app, grpcAddress, httpAddress, stop };
  } catch (error) {
    await close();
    throw error;
  }
}
