import { createServer as createTcpServer } from 'node:net';
import type { Server } from '@grpc/grpc-js';
import type { PackageDefinition } from '@grpc/proto-loader';
import { type INestApplication, Injectable } from '@nestjs/common';
import { ServerGrpc } from '@nestjs/microservices';
import { Registry } from 'prom-client';
import { Clock } from '#libs/async';
import { Readiness } from '../health/readiness.js';
import { listen } from '../http/http-listeners.js';
import { Logger } from '../logger.js';
import { InjectSettings } from '../program.js';
import { Authenticator } from '../security/authenticator.js';
import { GrpcCredentials } from '../security/grpc-credentials.js';
import { RateLimit } from '../security/rate-limit.js';
import type { CommonSettings } from '../settings/common.js';
import type { Address } from '../settings/values.js';
import { withCallSpans } from '../tracing/grpc-spans.js';
import { accessControl } from './access-control.js';
import { callMetrics } from './call-metrics.js';
import { Connections, MAX_CALLS_PER_CONNECTION } from './connections.js';
import type { Api } from './decorators.js';
import { type Codecs, RawServer } from './raw-server.js';
import { replyLimits } from './reply-limits.js';
import { largestRequestBytes, requestLimits } from './request-limits.js';
import { RpcCatalog } from './rpc-catalog.js';
import { addHealth, addReflection } from './standard-services.js';
import { streamLimit } from './stream-limit.js';

/**
 * Nest's gRPC transport, on a server that we made. Nest's own server would accept calls before its handlers are in
 * place, and would not tell us which port it was given for port 0.
 */
class GrpcTransport extends ServerGrpc {
  constructor(
    private readonly server: Server,
    apis: readonly Api[],
    gracePeriod: number,
  ) {
    const services = apis.map(({ name, service }) => [name, service]);
    super({
      package: [...new Set(apis.map(({ name }) => name.replace(/\.\w+$/, '')))],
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

/** The gRPC listener, with its interceptors, reflection and health service. */
@Injectable()
export class GrpcServer {
  private transport: GrpcTransport | undefined;
  /** TCP's keepalive finds the clients that have vanished. */
  private readonly listener = createTcpServer({
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  });
  private readonly connections = new Connections(this.settings.maxConnectionAge);

  constructor(
    @InjectSettings() private readonly settings: CommonSettings,
    private readonly catalog: RpcCatalog,
    private readonly authenticator: Authenticator,
    private readonly credentials: GrpcCredentials,
    private readonly readiness: Readiness,
    private readonly registry: Registry,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Serves the gRPC controllers of an application that has been initialised, and gives the bound address. */
  async listen(app: INestApplication): Promise<Address> {
    const { apis } = this.catalog;
    const server = this.createServer();
    addReflection(server, apis);
    addHealth(server, apis, this.readiness);
    this.transport = new GrpcTransport(server, apis, this.settings.shutdownGrace);
    await app.connectMicroservice({ strategy: this.transport }).listen();
    this.listener.on('connection', (socket) =>
      this.connections.accept(socket, server, this.credentials.server),
    );
    return listen(this.listener, this.settings.grpcAddr, '--grpc-addr');
  }

  /** Refuses new calls, and lets the running ones finish within `--shutdown-grace`. */
  async drain(): Promise<void> {
    this.listener.close();
    await Promise.all([this.transport?.close(), this.connections.drain(this.settings.shutdownGrace)]);
  }

  private createServer(): Server {
    const { rules } = this.catalog;
    const codecs: Codecs = new Map();
    const { maxCallRate, maxStreams } = this.settings;
    const options = {
      // A request passes through these in order, and a reply in reverse.
      interceptors: withCallSpans(rules, [
        callMetrics(this.registry, [...rules.keys()]),
        replyLimits(rules, codecs),
        requestLimits(rules, codecs, this.connections),
        accessControl(rules, this.authenticator, new RateLimit(maxCallRate, this.clock), this.logger),
        streamLimit(maxStreams, this.readiness.draining, this.logger),
      ]),
      'grpc.max_receive_message_length': largestRequestBytes(rules),
      'grpc.max_concurrent_streams': MAX_CALLS_PER_CONNECTION,
      // No pings: one cannot be sent on a connection that has been replaced, and grpc-js then cuts that connection's calls.
      'grpc.keepalive_time_ms': -1,
      // Channelz stays on: without it, grpc-js does not cut the calls that outlast a shutdown's grace.
    };
    return new RawServer(options, codecs);
  }
}
