import type { IncomingHttpHeaders } from 'node:http';
import { createSecureContext } from 'node:tls';
import { buildConnector, type Dispatcher, errors, Pool } from 'undici';
import type { Clock } from '#libs/async';
import { kubeThrottleDelayMs } from '#libs/retry';
import { expectingServerName, FleetError, messageOf } from '#libs/service';
import { type ClusterAccess, CredentialCache, type Credentials } from '../access/credentials.js';
import type { KubeMetrics } from '../metrics.js';
import { KubeError, parseStatus } from './errors.js';
import { limitHandshakes } from './handshakes.js';

/** Further requests wait for a free connection. Watches have a pool of their own, or they could take every connection. */
const MOST_CONNECTIONS = 64;
/** Slightly longer than the 60 s after which the API server ends a request by itself. */
const RESPONSE_TIMEOUT_MS = 65_000;
/** An answer is parsed whole, and takes several times its size meanwhile. */
const LARGEST_ANSWER_MIB = 16;
const JSON_TYPE = 'application/json';

export interface KubeRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  /** Empty and undefined values are left out. */
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

interface TransportOptions {
  readonly userAgent: string;
  readonly clock: Clock;
  readonly metrics?: KubeMetrics;
}

interface Pools {
  readonly cert: string | undefined;
  readonly calls: Pool;
  readonly watches: Pool;
}

function queryOf({ query = {} }: KubeRequest): string {
  const pairs = Object.entries(query).flatMap(([name, value = '']) =>
    value === '' ? [] : [`${name}=${encodeURIComponent(value)}`],
  );
  return pairs.length === 0 ? '' : `?${pairs.join('&')}`;
}

export function isTooLarge(error: unknown): boolean {
  return error instanceof FleetError && error.cause instanceof errors.ResponseExceededMaxSizeError;
}

/** Kept-alive connections to one API server. A request is retried only after a 401 or a 429, which change nothing. */
export class Transport {
  private readonly credentials: CredentialCache;
  private readonly pathPrefix: string;
  private pools: Pools | undefined;
  private closed = false;

  constructor(
    private readonly access: ClusterAccess,
    private readonly options: TransportOptions,
  ) {
    this.credentials = new CredentialCache(access.credentials, options.clock);
    this.pathPrefix = access.server.pathname.replace(/\/$/, '');
  }

  /** Loads the credentials and throws if they are unusable. It sends no request. */
  async prepare(): Promise<void> {
    this.poolsFor(await this.credentials.current());
  }

  async json(request: KubeRequest): Promise<unknown> {
    const { body } = await this.send(request, 'calls');
    const text = await body.text().catch((error: unknown) => this.fail(request, error));
    try {
      return JSON.parse(text);
    } catch {
      // The parser's own message would quote the answer, which may hold a Secret.
      return this.fail(request, new Error('the answer is not JSON'));
    }
  }

  async stream(request: KubeRequest): Promise<AsyncIterable<Buffer>> {
    return (await this.send(request, 'watches')).body;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([this.pools?.calls.destroy(), this.pools?.watches.destroy()]);
  }

  private async send(request: KubeRequest, pool: 'calls' | 'watches'): Promise<Dispatcher.ResponseData> {
    let reauthenticated = false;
    for (let retry = 0; ; retry++) {
      const credentials = await this.credentials.current();
      const response = await this.sendOnce(request, pool, credentials);
      const { statusCode, headers, body } = response;
      if (statusCode < 300) return response;
      const status = parseStatus(await body.text().catch(messageOf));
      const delayMs =
        statusCode === 429 ? kubeThrottleDelayMs(retry, Number(headers['retry-after'])) : undefined;
      if (delayMs !== undefined) await this.options.clock.sleep(delayMs, request.signal);
      else if (statusCode === 401 && !reauthenticated) {
        reauthenticated = true;
        this.credentials.invalidate(credentials);
      } else throw new KubeError(statusCode, `${request.method} ${request.path}`, status);
    }
  }

  private async sendOnce(
    request: KubeRequest,
    pool: 'calls' | 'watches',
    credentials: Credentials,
  ): Promise<Dispatcher.ResponseData> {
    const { method, path, body, signal, accept = JSON_TYPE, contentType = JSON_TYPE } = request;
    const { userAgent, metrics } = this.options;
    const headers: IncomingHttpHeaders = { ...this.access.headers, accept, 'user-agent': userAgent };
    if (credentials.token) headers.authorization = `Bearer ${credentials.token}`;
    if (body !== undefined) headers['content-type'] = contentType;
    try {
      const response = await this.poolsFor(credentials)[pool].request({
        method,
        path: this.pathPrefix + path + queryOf(request),
        headers,
        body: body === undefined ? null : JSON.stringify(body),
        signal,
      });
      metrics?.requests.inc({ method, code: response.statusCode });
      return response;
    } catch (error) {
      if (!signal?.aborted) metrics?.requests.inc({ method, code: 'none' });
      return this.fail(request, error);
    }
  }

  private fail({ signal }: KubeRequest, cause: unknown): never {
    signal?.throwIfAborted();
    const why =
      cause instanceof errors.ResponseExceededMaxSizeError
        ? `its answer is over ${LARGEST_ANSWER_MIB} MiB`
        : messageOf(cause);
    const message = `Cannot talk to the API server at ${this.access.server.origin}: ${why}`;
    throw new FleetError('UNAVAILABLE', 'KUBERNETES_UNREACHABLE', message, {}, { cause });
  }

  /** A client certificate belongs to a connection, so a renewed certificate needs new connection pools. */
  private poolsFor({ cert, key }: Credentials): Pools {
    if (this.closed) throw new Error('the client is closed');
    if (this.pools && this.pools.cert === cert) return this.pools;
    const { server, ca, serverName, skipVerification = false } = this.access;
    const tls = {
      secureContext: createSecureContext({ ca, cert, key }),
      ...expectingServerName(serverName),
      rejectUnauthorized: !skipVerification,
    };
    const connect = limitHandshakes(buildConnector(tls));
    const shared = { connect, headersTimeout: RESPONSE_TIMEOUT_MS, keepAliveTimeout: 30_000 };
    const newPool = (limits: Pool.Options): Pool => new Pool(server.origin, { ...shared, ...limits });
    for (const old of [this.pools?.calls, this.pools?.watches]) old?.close(() => undefined);
    const calls = newPool({
      bodyTimeout: RESPONSE_TIMEOUT_MS,
      connections: MOST_CONNECTIONS,
      maxResponseSize: LARGEST_ANSWER_MIB * 2 ** 20,
    });
    this.pools = { cert, calls, watches: newPool({ bodyTimeout: 0 }) };
    return this.pools;
  }
}
