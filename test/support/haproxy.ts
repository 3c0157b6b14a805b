import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { parseInfo, streamCommand } from '#libs/haproxy';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

/** HAProxy reports errors as plain text, so the caller must look at the answer. */
export async function sendCommand(socketPath: string, line: string, timeoutMs = 30_000) {
  return (await readText(streamCommand(socketPath, line, AbortSignal.timeout(timeoutMs)))).trim();
}

/**
 * Starts a real HAProxy with the given `frontend` and `backend` sections, in HTTP mode. It has a runtime socket,
 * and a frontend named `stats` that serves `statsUrl`.
 */
export async function startHaproxy(sections: string, { statsAuth }: { statsAuth?: string } = {}) {
  const folder = scratchFolder();
  const [file, socketPath] = [path.join(folder, 'haproxy.cfg'), path.join(folder, 'admin.sock')];
  const statsPort = await freePorts();
  const write = (text: string) =>
    fs.writeFileSync(
      file,
      `global
  maxconn 500
  stats socket ${socketPath} level admin
defaults
  mode http
  timeout connect 30s
  timeout client 5m
  timeout server 5m
frontend stats
  bind 127.0.0.1:${statsPort}
  stats uri /stats
  ${statsAuth ? `stats auth ${statsAuth}` : ''}
${text}
`,
    );
  write(sections);
  const masterSocket = path.join(folder, 'master.sock');
  const master = start('haproxy', ['-W', '-S', masterSocket, '-f', file]);
  const command = (line: string) => sendCommand(socketPath, line);
  const workerPid = () =>
    command('show info').then(
      (info) => parseInfo(info).get('Pid'),
      () => undefined,
    );
  await master.until(workerPid, 'HAProxy answered');

  /** Resolves once a new worker answers. */
  const reload = async (newSections = sections) => {
    // Having forked a worker, the master executes itself again, and meanwhile drops signals and refuses connections.
    await master.until(
      async () => /master/.test(await sendCommand(masterSocket, 'show proc;quit')),
      'its master answered',
    );
    const before = await master.until(workerPid, 'HAProxy answered');
    write(newSections);
    await sendCommand(masterSocket, 'reload').catch((error) => {
      // The master hangs up without an answer.
      if (error.code !== 'ECONNRESET') throw error;
    });
    await master.until(async () => ((await workerPid()) ?? before) !== before, 'HAProxy reloaded');
  };
  return { socketPath, statsUrl: `http://127.0.0.1:${statsPort}/stats`, command, reload, stop: master.stop };
}

/** An HTTP server that answers `/404` with that status, and any path that is no number with 200. */
export async function startStatusServer() {
  const server = http.createServer((request, response) => {
    response.writeHead(Number(request.url?.slice(1)) || 200).end('hello');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanUp(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** Sends GETs one after the other, each on a connection of its own, so that the counts are known. */
export async function sendRequests(url: string, count: number) {
  for (let sent = 0; sent < count; sent++) {
    const [response] = await once(http.get(url, { agent: false }), 'response');
    await once(response.resume(), 'end');
  }
}

/** Backends named as the OpenShift router names them, with servers that are never dialled. */
export function manyServers(backends: number, serversEach: number) {
  const server = (backend: number, index: number) => {
    const address = `127.${1 + (backend >> 8)}.${backend & 255}.${index + 1}:8080`;
    return `  server pod:web-${backend}-${index}:web-${backend}:http:${address} ${address}\n`;
  };
  const section = (backend: number) =>
    `backend be_http:shop:web-${backend}\n` +
    Array.from({ length: serversEach }, (_, index) => server(backend, index)).join('');
  return Array.from({ length: backends }, (_, backend) => section(backend)).join('');
}
