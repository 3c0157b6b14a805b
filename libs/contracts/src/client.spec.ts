import { describe, expect, it } from '@jest/globals';
import { onCleanUp } from '#test/cleanup';
import { freePorts } from '#test/ports';
import { connectPorts } from './ports.js';

describe('a client that is called from plain JavaScript', () => {
  it.each([
    ['release', { name: 'a', dry_run: true }, 'release: request has no field dry_run. Write dryRun.'],
    ['allocate', { ttl: '30s' }, 'allocate: request.ttl must be an object, such as { seconds: 60 }.'],
    ['allocate', { ports: [{ pool: 'p', port: 80 }] }, 'allocate: request.ports.0 has no field port.'],
    ['getBinding', 'web', 'getBinding: request must be an object.'],
    ['allocate', { name: 'a', ttl: { seconds: 1 }, keep: null, labels: { a_b: 'c' } }, /UNAVAILABLE/],
  ])('answers %s(%j) with %s', async (method, request, message) => {
    const client = connectPorts(`127.0.0.1:${await freePorts()}`);
    onCleanUp(client.close);
    await expect(client[method](request)).rejects.toThrow(message);
  });
});
