import { once } from 'node:events';
import http from 'node:http';
import { onCleanUp } from '#test/cleanup';
import { waitFor } from '#test/wait';

/** An API server whose every answer the test writes, for the faults that a real one cannot be made to show on cue. */
export async function startScriptedServer() {
  const waiting = [];
  const server = http.createServer((request, response) => {
    const url = new URL(request.url, 'http://server');
    waiting.push({
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: request.headers,
      response,
      answer: (status, body, headers = {}) => response.writeHead(status, headers).end(JSON.stringify(body)),
      event: (type, object) => response.write(`${JSON.stringify({ type, object })}\n`),
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanUp(() => (server.closeAllConnections(), server.close()));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    waiting,
    next: () => waitFor(() => waiting.shift(), 'a request'),
  };
}
