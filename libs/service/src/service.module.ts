import { type DynamicModule, Module, type OnModuleDestroy } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, DiscoveryModule } from '@nestjs/core';
import { Registry } from 'prom-client';
import { Clock } from '#libs/async';
import { GrpcServer } from './grpc/grpc-server.js';
import { RpcCatalog } from './grpc/rpc-catalog.js';
import { HealthController } from './health/health.controller.js';
import { Readiness } from './health/readiness.js';
import { HttpErrorFilter } from './http/http-error.filter.js';
import { HttpListeners } from './http/http-listeners.js';
import { RouteAccessGuard } from './http/route-access.guard.js';
import { Logger } from './logger.js';
import { MetricsPage } from './metrics/metrics-page.js';
import { TelemetryController } from './metrics/telemetry.controller.js';
import { ENVIRONMENT, ProgramInfo, SETTINGS } from './program.js';
import { Authenticator } from './security/authenticator.js';
import { GrpcCredentials } from './security/grpc-credentials.js';
import type { CommonSettings } from './settings/common.js';
import type { Environment } from './settings/read-settings.js';
import { BackgroundTasks } from './tasks/background-tasks.js';
import { FileWatcher } from './tasks/file-watcher.js';

interface ServiceOptions {
  readonly program: ProgramInfo;
  readonly settings: CommonSettings;
  readonly env: Environment;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** What every service has: settings, logs, health, metrics, authentication, listeners and background tasks. */
@Module({
  imports: [DiscoveryModule],
  controllers: [HealthController, TelemetryController],
  providers: [
    Authenticator,
    BackgroundTasks,
    FileWatcher,
    GrpcCredentials,
    GrpcServer,
    HttpListeners,
    MetricsPage,
    Readiness,
    RpcCatalog,
    // prom-client's global registry would be shared by all the services that a test runs in one process.
    { provide: Registry, useFactory: () => new Registry() },
    { provide: APP_GUARD, useClass: RouteAccessGuard },
    { provide: APP_FILTER, useClass: HttpErrorFilter },
  ],
  exports: [Authenticator, BackgroundTasks, FileWatcher, HttpListeners, MetricsPage, Readiness, Registry],
})
export class ServiceModule implements OnModuleDestroy {
  constructor(
    private readonly program: ProgramInfo,
    private readonly readiness: Readiness,
    private readonly grpc: GrpcServer,
    private readonly http: HttpListeners,
    private readonly clock: Clock,
  ) {}

  static forRoot({ program, settings, env, clock, logger }: ServiceOptions): DynamicModule {
    const providers = [
      { provide: ProgramInfo, useValue: program },
      { provide: SETTINGS, useValue: settings },
      { provide: ENVIRONMENT, useValue: env },
      { provide: Clock, useValue: clock },
      { provide: Logger, useValue: logger },
    ];
    return { module: ServiceModule, global: true, providers, exports: providers };
  }

  /** The first step of a shutdown. Running calls finish here, while every loop and connection still works. */
  async onModuleDestroy(): Promise<void> {
    this.readiness.markDraining();
    const { shutdownDelayMs } = this.program;
    if (shutdownDelayMs > 0 && this.readiness.started.aborted) await this.clock.sleep(shutdownDelayMs);
    await Promise.all([this.grpc.drain(), this.http.drain()]);
  }
}
