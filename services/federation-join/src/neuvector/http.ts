import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { messageOf } from '#libs/service';

export interface Answer {
  readonly status: number;
  readonly text: string;
}

export interface Exchange extends RequestOptions {
  readonly body?: string | undefined;
  /** For the whole exchange. */
  readonly timeoutMs: number;
  /** Of the answer, after decompression. */
  readonly maxBytes: number;
}

/** No whole answer came. */
export class NoAnswer extends Error {
  constructor(
    message: string,
    /** False if the request is sure not to have reached the server. */
    readonly mayHaveArrived: boolean,
    cause: unknown,
  ) {
    super(message, { cause });
  }
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<string> {
  // The loop below receives either stream's error.
  const body: Readable =
    response.headers['content-encoding'] === 'gzip'
      ? pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined)
      : response;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(`the answer is longer than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size).toString();
}

/** One request and its whole answer. It follows no redirect, and throws the signal's reason or NoAnswer. */
export function exchange({ body, timeoutMs, maxBytes, ...options }: Exchange): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const request = (options.protocol === 'http:' ? http : https).request(options);
    let connected = false;
    const fail = (error: unknown): void => {
      clearTimeout(timer);
      reject(
        options.signal?.aborted
          ? (options.signal.reason as Error)
          : new NoAnswer(messageOf(error), connected, error),
      );
      request.destroy();
    };
    const timer = setTimeout(() => fail(new Error(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
    request.on('error', fail).once('socket', (socket) => {
      if (socket.connecting) socket.once('secureConnect', () => (connected = true));
      else connected = true;
    });
    request.once('response', (response) => {
      readBody(response, maxBytes).then((text) => {
        clearTimeout(timer);
        resolve({ status: response.statusCode ?? 0, text });
      }, fail);
    });
    request.end(body);
  });
}
