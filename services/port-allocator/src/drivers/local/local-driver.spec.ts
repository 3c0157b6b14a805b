import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { systemClock } from '#libs/async';
import { freePorts } from '#test/ports';
import { ask, occupyTcp, startBackends } from '#test/traffic';
import { describeDriverConformance } from '../testing/conformance.js';
import { LocalDriver } from './local-driver.js';

const hostOf = (id: string) => id.slice('local:'.length);

describeDriverConformance('local', async () => {
  const port = await startBackends(4, '127.0.0.1');
  await startBackends(4, '127.0.0.2', port);
  return {
    loadBalancers: ['local:127.0.0.1', 'local:127.0.0.2'],
    targets: { addresses: ['127.0.0.1', '127.0.0.2'], port },
    probe: (id, protocol, probed) => ask(protocol, hostOf(id), probed),
    occupy: (id, taken) => occupyTcp(hostOf(id), taken),
  };
});

describe.each(['TCP', 'UDP'])('a %s slot that would close a loop', (protocol) => {
  const [here, there] = ['127.0.0.1', '127.0.0.2'];
  const refused = [{ message: expect.stringContaining('it would lead back to itself') }];
  let driver: LocalDriver, first: number;
  beforeEach(async () => {
    driver = new LocalDriver(systemClock, { request() {} });
    first = await freePorts(12);
  });
  afterEach(() => driver.standDown());

  const forward = (host: string, from: number, targetAddress: string, to: number, length = 1) => {
    const port = first + from;
    const listener = { protocol, port, length, targetAddress, targetPort: first + to, holder: 'a' };
    return driver.sync(`local:${host}`, { ports: [port], listeners: [listener] });
  };

  it('is refused when the loop passes through the middle of a segment', async () => {
    expect(await forward(here, 1, here, 6, 4)).toEqual([]);
    expect(await forward(here, 5, here, 0, 4)).toMatchObject(refused);
  });

  it('is refused when the loop passes through another address, until that way is closed', async () => {
    expect(await forward(here, 0, there, 1)).toEqual([]);
    expect(await forward(there, 1, here, 0)).toMatchObject(refused);
    await driver.sync(`local:${here}`, { ports: 'all', listeners: [] });
    expect(await forward(there, 1, here, 0)).toEqual([]);
  });

  it('is refused when the other half is being opened at the same time', async () => {
    const failures = await Promise.all([forward(here, 0, there, 1), forward(there, 1, here, 0)]);
    expect(failures.flat()).toMatchObject(refused);
  });

  it('is opened if the other half could not be', async () => {
    await startBackends(1, here, first);
    expect(await forward(here, 0, there, 1)).toMatchObject([
      { message: expect.stringContaining('another program') },
    ]);
    expect(await forward(there, 1, here, 0)).toEqual([]);
  });
});
