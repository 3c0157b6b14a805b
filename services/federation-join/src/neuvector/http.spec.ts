import { once } from 'node:events';
import http from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect, it } from '@jest/globals';
import { onCleanUp } from '#test/cleanup';
import { exchange } from './http.js';

async function exchangeWith(handler: http.RequestListener, limits = {}) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanUp(() => server.close().closeAllConnections());
  return exchange({
    protocol: 'http:',
    host: '127.0.0.1',
    port: server.address().port,
    timeoutMs: 60_000,
    maxBytes: 1000,
    ...limits,
  });
}

const gzipped = (bytes: number) => (_request, response) =>
  response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(bytes)));

it('limits an answer by its size after decompression', async () => {
  expect((await exchangeWith(gzipped(1000))).text).toHaveLength(1000);
  await expect(exchangeWith(gzipped(1001))).rejects.toThrow('longer than 1000 bytes');
});

it('gives up on a body that stalls', async () => {
  await expect(exchangeWith((_request, response) => response.write('{'), { timeoutMs: 50 })).rejects.toThrow(
    'no answer within 0.05 s',
  );
});

it('does not take half a body for a whole one', async () => {
  const cut = (request, response) => response.write('{', () => request.socket.destroy());
  await expect(exchangeWith(cut)).rejects.toThrow('aborted');
});
