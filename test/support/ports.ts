import { randomInt } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import net from 'node:net';
import { onCleanUp } from './cleanup.js';

// Below the range that the kernel gives to outgoing connections, and clear of the examples' ports.
const [FIRST_PORT, END_PORT, BLOCK] = [10_000, 29_000, 25];
const MOST_TRIES = 1000;

async function hold(port: number) {
  const server = net.createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, '127.0.0.1'), 'listening').then(
    () => server,
    () => undefined,
  );
}

async function isFree(port: number) {
  const server = await hold(port);
  if (!server) return false;
  await once(server.close(), 'close');
  const socket = dgram.createSocket('udp4');
  const free = await once(socket.bind(port, '127.0.0.1'), 'listening').then(
    () => true,
    () => false,
  );
  await once(socket.close(), 'close');
  return free;
}

/**
 * The first of `count` adjacent ports, free for TCP and UDP. Test processes stay out of each other's way by
 * listening on a marker port for each block of ports that they take.
 */
export async function freePorts(count = 1) {
  const blocks = Math.ceil(count / BLOCK);
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const first = FIRST_PORT + randomInt((END_PORT - FIRST_PORT) / BLOCK - blocks) * BLOCK;
    const markers = await Promise.all(
      Array.from({ length: blocks }, (_, i) => hold(markerOf(first + i * BLOCK))),
    );
    const release = () => markers.forEach((marker) => marker?.close());
    let free = markers.every(Boolean);
    for (let port = first; free && port < first + count; port++) free = await isFree(port);
    if (free) {
      onCleanUp(release);
      return first;
    }
    release();
  }
  throw new Error(`Found no ${count} adjacent free ports. Ask for fewer, or use another loopback address.`);
}

function markerOf(blockStart: number) {
  return END_PORT + (blockStart - FIRST_PORT) / BLOCK;
}
