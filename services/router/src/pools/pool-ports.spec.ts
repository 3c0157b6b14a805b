// With stand-ins for HAProxy: nothing here listens or connects.
import { once } from 'node:events';
import { describe, expect, it } from '@jest/globals';
import { systemClock } from '#libs/async';
import { ListenerUpdate } from '#libs/contracts/router';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { settingsWith } from '../testing/samples.js';
import { Lease } from './lease.js';
import { PoolPorts } from './pool-ports.js';
import { Snapshot } from './snapshot.js';
import { TcpForwarder } from './tcp-forwarder.js';

const OPEN_LISTENERS = { setRanges() {}, isOpen: () => true, couldOpen: async () => false };

describe('a TCP target', () => {
  async function failuresFor(bindAddress, targetAddress, targetPort) {
    const [stop, { logger }] = [new AbortController(), capturedLogger()];
    onCleanUp(() => stop.abort());
    const ports = new PoolPorts(
      settingsWith({}, ['--allow-loopback', '--bind-address', bindAddress]),
      new Snapshot({ path: scratchFolder() }, logger),
      new Lease({ path: scratchFolder() }, logger),
      new TcpForwarder({ replaced: new Set() }, OPEN_LISTENERS),
      { sync: async () => new Map(), recheck: async () => false },
      { request() {} },
      { runOnceStarted: (_name, task) => task(stop.signal) },
      systemClock,
      logger,
    );
    const listeners = [{ protocol: 'PROTOCOL_TCP', port: 2000, length: 1, targetAddress, targetPort }];
    const tcpRanges = [{ startPort: 2000, endPort: 2010 }];
    ports.receive(ListenerUpdate.create({ full: true, round: '1', tcpRanges, listeners }));
    ports.onApplicationBootstrap();
    await once(ports.events, 'progress');
    return ports.failures().map(({ message }) => message);
  }

  it.each([
    ['127.0.0.3', '127.0.0.3', 2009],
    ['0.0.0.0', '127.0.0.1', 2000],
    ['::', '::1', 2000],
    ['::', '127.0.0.2', 2000],
  ])('on %s is refused for %s:%d, where HAProxy would dial itself', async (...given) => {
    expect(await failuresFor(...given)).toEqual([expect.stringMatching(/is the router itself/)]);
  });

  it.each([
    ['127.0.0.3', '127.0.0.1', 2000],
    ['0.0.0.0', '127.0.0.1', 2010],
    ['0.0.0.0', '::1', 2000],
    ['0.0.0.0', '198.51.100.7', 2000],
  ])('on %s is accepted for %s:%d', async (...given) => {
    expect(await failuresFor(...given)).toEqual([]);
  });
});

describe("a released port's session on a replaced HAProxy", () => {
  const silent = { sendAll: () => Promise.reject(new Error('No answer.')), send: async () => '' };

  it.each([
    ['is not running', undefined],
    ['does not answer', silent],
  ])('is ended though the newest %s', async (_when, current) => {
    const sent = [];
    const answers = {
      'show sess': '0x1a: proto=tcpv4 src=192.0.2.1:2000 fe=ports be=pods\n',
      'show sess 0x1a': '0x1a: id=1 source=192.0.2.1:2000\n',
    };
    const old = { send: async (command) => (sent.push(command), answers[command]) };
    const tcp = new TcpForwarder({ current, replaced: new Set([old]) }, OPEN_LISTENERS);
    const forward = (to) => tcp.sync(new Map([[2000, to]]), false).catch(() => undefined);
    await forward({ address: '10.0.0.1', port: 80, holder: 'a' });
    await forward(undefined);
    expect(sent).toContain('shutdown session 0x1a');
  });
});
