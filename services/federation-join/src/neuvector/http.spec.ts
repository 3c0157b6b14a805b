import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { gzipSync } from 'node:zlib';
import { expect, it } from '@jest/globals';
import { onCleanUp } from '#test/cleanup';
import { HttpClient } from './http.js';

async function requestFrom(server: net.Server, scheme: string, limits = {}) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new HttpClient(`${scheme}://127.0.0.1:${server.address().port}`, 1000);
  onCleanUp(() => server.close());
  onCleanUp(() => client.close());
  return client.send({ method: 'GET', path: '/', timeoutMs: 60_000, ...limits });
}

const answeredBy = (handler: http.RequestListener, limits = {}) =>
  requestFrom(http.createServer(handler), 'http', limits);

const gzipped = (bytes: number) => (_request, response) =>
  response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(bytes)));

it('limits an answer by its size after decompression', async () => {
  expect((await answeredBy(gzipped(1000))).text).toHaveLength(1000);
  await expect(answeredBy(gzipped(1001))).rejects.toThrow('longer than 1000 bytes');
});

it('gives up on a body that stalls', async () => {
  await expect(answeredBy((_request, response) => response.write('{'), { timeoutMs: 50 })).rejects.toThrow(
    'no answer within 0.05 s',
  );
});

it('does not take half a body for a whole one, and knows that the request arrived', async () => {
  const cut = (request, response) => response.write('{', () => request.socket.destroy());
  await expect(answeredBy(cut)).rejects.toMatchObject({
    cause: { code: 'UND_ERR_SOCKET' },
    mayHaveArrived: true,
  });
});

it('gives up on a TLS handshake that stalls, and knows that the request was not sent', async () => {
  const silent = net.createServer((socket) => onCleanUp(() => socket.destroy()));
  await expect(requestFrom(silent, 'https', { timeoutMs: 50 })).rejects.toMatchObject({
    message: 'no answer within 0.05 s',
    mayHaveArrived: false,
  });
});
