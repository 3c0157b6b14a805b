import { expect } from '@jest/globals';
import { Registry } from 'prom-client';
import { systemClock } from '#libs/async';
import { readSettings } from '#libs/service';
import { onCleanUp } from '#test/cleanup';
import type { Rig } from '../../testing/conformance.js';
import { CloudCaller } from '../calls.js';

export const FIRST_PORT = 30_000;

/** The conformance suite's view of a cloud's double. */
export function conformanceRig(double): Rig {
  onCleanUp(() => expect(double.violations).toEqual([]));
  return {
    args: double.args,
    loadBalancers: [double.addBalancer(), double.addBalancer()],
    targets: { addresses: ['10.0.0.1', '10.0.0.2'], port: 8000 },
    probe: async (id, protocol, port) => double.route(id, protocol, port),
    occupy: async (id, port) => ({
      remove: double.addListener(id, 'TCP', port, { target: '10.9.9.9:99' }),
      isIntact: () => double.route(id, 'TCP', port) === '10.9.9.9:99',
    }),
    disturb: (id, port) => double.removeListener(id, port),
  };
}

export const aRange = (change = {}) => ({
  startPort: FIRST_PORT,
  endPort: FIRST_PORT + 200,
  segmentLength: 1,
  protocols: ['TCP', 'UDP'],
  adopt: false,
  retired: false,
  ...change,
});

/** The listener of slot `i`, which leads to `10.0.0.i:8000`. */
export const aListener = (i: number, change = {}) => ({
  protocol: 'TCP',
  port: FIRST_PORT + i,
  length: 1,
  targetAddress: `10.0.0.${i}`,
  targetPort: 8000,
  attribute: {},
  holder: `holder-${i}`,
  ...change,
});

export const someListeners = (count: number, change = {}) =>
  Array.from({ length: count }, (_, i) => aListener(i, change));

/** Waits a tenth as long, so that backoffs pass quickly. */
const hastyClock = { ...systemClock, sleep: (ms, signal) => systemClock.sleep(ms / 10, signal) };

/** A driver by itself, with the allocator's part played by the test. */
export async function startDriver(definition, args: string[], { env = {}, clock = hastyClock } = {}) {
  const [fullPassesAsked, slotsAsked, warnings] = [[], [], []];
  const registry = new Registry();
  const api = new definition.Api(
    readSettings(definition.settings, args, env),
    new CloudCaller(clock, registry),
    clock,
  );
  const requests = {
    request: (id, ports) => (ports === 'all' ? fullPassesAsked.push(id) : slotsAsked.push(...ports)),
  };
  const installation = { ids: async () => ({ current: '0123abcd', ours: ['0123abcd', undefined] }) };
  const logger = { warn: (details) => warnings.push(details) };
  const driver = new definition.Driver(api, installation, requests, clock, logger);
  const term = new AbortController();
  const { signal } = term;
  onCleanUp(() => (term.abort(), driver.standDown()));
  const describeAll = (ids: string[], ranges = [aRange()]) =>
    driver.describe(
      ids.map((id) => ({ id, ranges })),
      signal,
    );
  return {
    driver,
    registry,
    fullPassesAsked,
    slotsAsked,
    warnings,
    describeAll,
    describe: async (id: string, ranges?) => (await describeAll([id], ranges)).get(id),
    sync: (id: string, listeners, { ranges = [aRange()], ports = 'all', urgent = undefined } = {}) =>
      driver.sync(id, { ranges, ports, listeners, urgent }, signal),
  };
}
