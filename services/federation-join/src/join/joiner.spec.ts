import { expect, it } from '@jest/globals';
import { Registry } from 'prom-client';
import { FleetError } from '#libs/service';
import { MemoryState } from '#libs/store';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { CredentialFiles } from '../credentials/credential-files.js';
import { logins } from '../neuvector/lockout.js';
import { Records } from '../state/records.js';
import { settingsWith } from '../testing/settings.js';
import { Federation } from './federation.js';
import { joins } from './join-record.js';
import { Joiner } from './joiner.js';
import { StatusTracker } from './status-tracker.js';

it('does not acknowledge a leave that a restart would undo', async () => {
  const [clock, { logger }, { signal }] = [new ManualClock(), capturedLogger(), new AbortController()];
  const state = new MemoryState({ tables: [logins, joins], indexes: [] });
  let isFull = true;
  const look = async (read) => read(state);
  const store = {
    read: look,
    peek: look,
    subscribe: () => undefined,
    write: (decide) =>
      isFull ? Promise.reject(new FleetError('RESOURCE_EXHAUSTED', 'STORAGE_FULL', 'Full.')) : look(decide),
  };
  let role = 'joint';
  const controller = { get: async () => ({ fed_role: role }), post: async () => void (role = '') };
  const clients = { connection: { address: 'c' }, join: controller };
  const federation = new Federation(clients as never, new Records(store as never), clock);
  const tracker = new StatusTracker(clock, new Registry());
  const joiner = new Joiner(
    new CredentialFiles(settingsWith() as never, logger),
    federation,
    clients as never,
    tracker,
    { signal } as never,
    clock,
    logger,
  );
  const leave = () => joiner.leave({ force: false, dryRun: false }, signal);

  await expect(leave()).rejects.toMatchObject({
    reason: 'STORAGE_FULL',
    message: expect.stringContaining('a restart could join again'),
  });
  expect([role, tracker.status.state]).toEqual(['', 'left']);
  isFull = false;
  await leave();
  expect(state.get(joins, 'c')).toMatchObject({ lastChange: 'left' });
});
