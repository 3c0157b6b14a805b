import type { ConnectionOptions, TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import PQueue from 'p-queue';
import { buildConnector, Pool } from 'undici';
import { runIn } from '#libs/async';
import { errorCodeOf } from '#libs/retry';
import { messageOf } from '#libs/service';
import { decodeText } from '#libs/text';

export const MAX_CALLS_IN_FLIGHT = 16;
const DEFAULT_TIMEOUT_MS = 30_000;
/** Longer than a usual scrape interval, and shorter than the time after which load balancers drop idle connections. */
const KEEP_ALIVE_MS = 90_000;

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'DELETE';
  readonly path: string;
  readonly headers?: Record<string, string>;
  readonly body?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Covers the whole request, from waiting for a connection to the last byte of the response. */
  readonly timeoutMs?: number | undefined;
}

export interface TlsOptions extends Pick<
  ConnectionOptions,
  'ca' | 'rejectUnauthorized' | 'servername' | 'checkServerIdentity'
> {
  /** Takes the place of Node's own verdict. A new connection carries no request unless this resolves. */
  readonly verify?: (socket: TLSSocket) => Promise<void>;
}

export interface HttpResponse {
  readonly status: number;
  readonly text: string;
}

/** The request ended without a complete response. */
export class NoResponseError extends Error {
  constructor(
    cause: unknown,
    /** False if the request certainly did not reach the server. */
    readonly mayHaveArrived: boolean,
  ) {
    super(messageOf(cause), { cause });
  }
}

export class TooLongError extends Error {
  constructor(maxBytes: number) {
    super(`an answer, or all that arrive at once, is longer than ${maxBytes} bytes`);
  }
}

function connectorFor({ verify, ...tls }: TlsOptions): buildConnector.connector {
  if (!verify) return buildConnector({ ...tls, timeout: DEFAULT_TIMEOUT_MS });
  // A resumed TLS session shows no certificate, so sessions are not cached.
  const options = { ...tls, timeout: DEFAULT_TIMEOUT_MS, rejectUnauthorized: false, maxCachedSessions: 0 };
  const connect = buildConnector(options);
  return (target, callback) =>
    connect(target, (error, socket) => {
      if (error) return callback(error, null);
      verify(socket as TLSSocket).then(
        () => callback(null, socket),
        (refusal: unknown) => {
          socket.destroy();
          callback(refusal as Error, null);
        },
      );
    });
}

async function decompress(bytes: Buffer, maxBytes: number): Promise<Buffer> {
  try {
    return await promisify(gunzip)(bytes, { chunkSize: 64 * 1024, maxOutputLength: maxBytes });
  } catch (error) {
    throw errorCodeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? new TooLongError(maxBytes) : error;
  }
}

/** Sends requests to one origin, over connections that it keeps alive. It follows no redirects and uses no proxy. */
export class HttpClient {
  private readonly pool: Pool;
  // The pool's own limit is not used, because an aborted request would stay in the pool's queue.
  private readonly queue = new PQueue({ concurrency: MAX_CALLS_IN_FLIGHT });
  /** The caller parses each text before the next is ready, so only one decompressed answer is in memory. */
  private readonly decompression = new PQueue({ concurrency: 1 });
  private receivedBytes = 0;

  /** `maxBytes` limits one answer after decompression, and all answers together before it. */
  constructor(
    origin: string,
    private readonly maxBytes: number,
    tls: TlsOptions = {},
  ) {
    this.pool = new Pool(origin, {
      connect: connectorFor(tls),
      keepAliveTimeout: KEEP_ALIVE_MS,
      keepAliveMaxTimeout: KEEP_ALIVE_MS,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  /** Returns the response, whatever its status. Throws the signal's reason, or NoResponseError. */
  async send({ signal, timeoutMs = DEFAULT_TIMEOUT_MS, ...request }: HttpRequest): Promise<HttpResponse> {
    signal?.throwIfAborted();
    const cancel = new AbortController();
    const onAbort = (): void => cancel.abort(signal?.reason);
    signal?.addEventListener('abort', onAbort);
    const onTimeout = (): void => cancel.abort(new Error(`no answer within ${timeoutMs / 1000} s`));
    const timer = setTimeout(onTimeout, timeoutMs);
    let isSent = false;
    try {
      const dispatch = (): Promise<HttpResponse> =>
        this.dispatch(request, cancel.signal, () => (isSent = true));
      return await runIn(this.queue, dispatch, cancel.signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw new NoResponseError(error, isSent);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
    }
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }

  /** Uses `Pool.dispatch`, because `Pool.request` does not report whether a failed request was sent. */
  private async dispatch(
    request: HttpRequest,
    signal: AbortSignal,
    onSend: () => void,
  ): Promise<HttpResponse> {
    const { maxBytes } = this;
    const chunks: Buffer[] = [];
    const head = { status: 0, isGzipped: false };
    let size = 0;
    const received = new Promise<void>((resolve, reject) => {
      this.pool.dispatch(request, {
        onRequestStart(controller) {
          const abort = (): void => controller.abort(signal.reason as Error);
          signal.addEventListener('abort', abort);
          if (signal.aborted) abort();
          else onSend();
        },
        onResponseStart(_controller, status, headers) {
          head.status = status;
          head.isGzipped = headers['content-encoding'] === 'gzip';
        },
        onResponseData: (controller, chunk) => {
          size += chunk.length;
          this.receivedBytes += chunk.length;
          if (this.receivedBytes > maxBytes) controller.abort(new TooLongError(maxBytes));
          else chunks.push(chunk);
        },
        onResponseEnd: () => resolve(),
        onResponseError: (_controller, error) => reject(error),
      });
    });
    try {
      await received;
      const body = Buffer.concat(chunks.splice(0));
      const bytes = head.isGzipped
        ? await runIn(this.decompression, () => decompress(body, maxBytes), signal)
        : body;
      return { status: head.status, text: decodeText(bytes) };
    } finally {
      this.receivedBytes -= size;
    }
  }
}
