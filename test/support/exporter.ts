import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net, { type AddressInfo } from 'node:net';
import { onCleanUp } from './cleanup.js';

export const TEXT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';
export const OPENMETRICS_TYPE = 'application/openmetrics-text; version=1.0.0; charset=utf-8';

interface Options {
  tls?: https.ServerOptions;
  host?: string;
  port?: number;
}

/** A source of metrics on loopback: a fixed page, or a handler that starts with the text format's Content-Type. */
export async function startExporter(
  answer: string | http.RequestListener,
  { tls, host = '127.0.0.1', port = 0 }: Options = {},
) {
  const requests: http.IncomingMessage[] = [];
  const serve: http.RequestListener = (request, response) => {
    requests.push(request);
    response.setHeader(
      'content-type',
      typeof answer === 'string' && answer.includes('# EOF') ? OPENMETRICS_TYPE : TEXT_TYPE,
    );
    if (typeof answer === 'string') response.end(answer);
    else answer(request, response);
  };
  const server = tls ? https.createServer(tls, serve) : http.createServer(serve);
  await once(server.listen(port, host), 'listening');
  const stop = () => server.close().closeAllConnections();
  onCleanUp(stop);
  const bound = (server.address() as AddressInfo).port;
  const address = `${host}:${bound}`;
  return { address, port: bound, url: `${tls ? 'https' : 'http'}://${address}/metrics`, requests, stop };
}

/** Answers every request with these bytes, status line and headers included, and closes the connection. */
export async function startRawExporter(answer: string) {
  const server = net.createServer((socket) =>
    socket.on('error', () => undefined).once('data', () => socket.end(answer)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanUp(() => server.close());
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Writes the same chunk for as long as the client reads. */
export function sendForever(response: NodeJS.WritableStream, chunk: string | Buffer) {
  const pump = () => {
    while (response.write(chunk));
  };
  response.on('drain', pump);
  pump();
}
