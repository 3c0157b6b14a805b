import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { parseInfo, sendCommand } from '#libs/haproxy';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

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
  const command = (line: string) => sendCommand(socketPath, line, AbortSignal.timeout(30_000));
  const workerPid = () =>
    command('show info').then(
      (info) => parseInfo(info).get('Pid'),
      () => undefined,
    );
  await master.until(workerPid, 'HAProxy answered');

  /** Resolves once a new worker answers. */
  const reload = async (newSections = sections) => {
    const before = await workerPid();
    write(newSections);
    // A master that is still starting drops a signal, but keeps a command. It may hang up without an answer.
    await sendCommand(masterSocket, 'reload', AbortSignal.timeout(30_000)).catch(() => undefined);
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
