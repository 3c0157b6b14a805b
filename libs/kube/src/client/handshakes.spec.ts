import { expect, it } from '@jest/globals';
import { HANDSHAKES_AT_ONCE, withFewHandshakes } from './handshakes.js';

function dial(count) {
  const [begun, outcomes] = [[], []];
  const connect = withFewHandshakes((_options, callback) => begun.push(callback));
  for (let port = 0; port < count; port++)
    connect({ port }, (error, socket) => (outcomes[port] = error ?? socket));
  return { begun, outcomes };
}

it('begins one waiting handshake for each that ends, in order', () => {
  const { begun, outcomes } = dial(20);
  for (let ended = 0; ended < 20; ended++) {
    expect(begun).toHaveLength(Math.min(20, ended + HANDSHAKES_AT_ONCE));
    begun[ended](null, ended);
  }
  expect(outcomes).toEqual([...Array(20).keys()]);
});

it('lets all that wait try after a failure, which only its own caller gets', () => {
  const { begun, outcomes } = dial(20);
  const timeout = new Error('timed out');
  begun[0](timeout, null);
  expect(begun).toHaveLength(20);
  expect(outcomes).toEqual([timeout]);
});

it('keeps no turn for a connection that cannot begin', async () => {
  const connect = withFewHandshakes(() => {
    throw new Error('bad option');
  });
  const attempts = Array.from({ length: 20 }, () => new Promise((resolve) => connect({}, resolve)));
  expect((await Promise.all(attempts)).map(({ message }) => message)).toEqual(Array(20).fill('bad option'));
});
