import 'reflect-metadata';
import { Server, ServerCredentials, type ServerInterceptor } from '@grpc/grpc-js';
import type { PackageDefinition } from '@grpc/proto-loader';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { type CustomStrategy, ServerGrpc } from '@nestjs/microservices';
import { MAX_MESSAGE_BYTES } from '#libs/contracts/client';
import { descriptors, TelemetryServiceService } from '#libs/contracts/telemetry';
import type { Api, Composition } from '../definition.js';
import { cannotListen } from '../http/listen.js';
import type { Lifecycle } from '../lifecycle.js';
import type { Logger } from '../logger.js';
import { MetricsPage } from '../metrics-page.js';
import type { CommonSettings } from '../settings/common.js';
import { type Address, formatAddress } from '../settings/values.js';
import { callMetrics } from './call-metrics.js';
import { accessOf } from './method-access.js';
import { endWatchesOnDrain } from './open-streams.js';
import { addHealth, addReflection, pathsOf, serviceNameOf } from './standard-services.js';
import { StatusFilter } from './status-filter.js';
import { TelemetryController } from './telemetry.controller.js';

@Module({})
class ServiceModule {}

/** Nest's transport on a server of ours, which is bound only once every handler is in place. */
class GrpcTransport extends ServerGrpc {
  constructor(
    private readonly server: Server,
    apis: readonly Api[],
    gracePeriod: number,
  ) {
    const services = apis.map((api) => [serviceNameOf(api), api.service]);
    super({
      package: apis
        .map((api) => serviceNameOf(api).replace(/\.\w+$/, ''))
        .filter((name, i, all) => all.indexOf(name) === i),
      // With protoPath, handlers would get Longs, numeric enums and missing fields, whatever their types say.
      packageDefinition: Object.fromEntries(services) as PackageDefinition,
      gracefulShutdown: true,
      gracePeriod,
    });
  }

  override createClient(): Promise<Server> {
    return Promise.resolve(this.server);
  }
}

function createServer(interceptors: ServerInterceptor[]): Server {
  return new Server({
    interceptors,
    'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
    'grpc.keepalive_time_ms': 60_000,
    'grpc.keepalive_timeout_ms': 20_000,
    'grpc.enable_channelz': 0,
  });
}

function bind(server: Server, address: Address): Promise<Address> {
  return new Promise((resolve, reject) => {
    server.bindAsync(formatAddress(address), ServerCredentials.createInsecure(), (error, port) => {
      if (error) reject(cannotListen('--grpc-addr', address, error));
      else resolve({ host: address.host, port });
    });
  });
}

export interface GrpcAppParts {
  readonly settings: CommonSettings;
  readonly logger: Logger;
  readonly lifecycle: Lifecycle;
  readonly metrics: MetricsPage;
}

export interface GrpcApp {
  /** Starts to answer, and marks the service as started. */
  listen(): Promise<Address>;
  drain(): Promise<void>;
}

export async function createGrpcApp(composition: Composition, parts: GrpcAppParts): Promise<GrpcApp> {
  const { settings, logger, lifecycle, metrics } = parts;
  const { apis: ownApis, controllers = [], providers = [], imports = [] } = composition;
  const apis = [...ownApis, { service: TelemetryServiceService, descriptors }];
  const paths = apis.flatMap(pathsOf);
  const unhandled = paths.filter((path) => !accessOf(path));
  if (unhandled.length > 0) throw new Error(`No controller has an @Rpc for ${unhandled.join(', ')}.`);

  const server = createServer([callMetrics(metrics.registry, paths), endWatchesOnDrain(lifecycle.draining)]);
  addReflection(server, apis);
  const refreshHealth = addHealth(server, apis, () => lifecycle.obstacles().length === 0, lifecycle.draining);

  const app = await NestFactory.createMicroservice<CustomStrategy>(
    {
      module: ServiceModule,
      imports,
      controllers: [...controllers, TelemetryController],
      providers: [...providers, { provide: MetricsPage, useValue: metrics }],
    },
    { strategy: new GrpcTransport(server, apis, settings.shutdownGrace), logger: false, abortOnError: false },
  );
  app.useGlobalFilters(new StatusFilter(logger));

  return {
    async listen() {
      await app.listen();
      const address = await bind(server, settings.grpcAddr);
      lifecycle.markStarted();
      refreshHealth();
      return address;
    },
    drain: () => app.close(),
  };
}
