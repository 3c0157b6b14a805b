import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { JoinStatus } from '#libs/contracts/federation';
import { scratchFolder } from '#test/cleanup';
import { command } from '#test/command-line';
import { describeStatus, summarizeStatus } from './describe-status.js';

describe('fleetport join', () => {
  const retrying = JoinStatus.create({
    state: 'JOIN_STATE_RETRYING',
    controller: 'controller:10443',
    loginState: 'LOGIN_STATE_ACCEPTED',
    clusterName: 's1042bx7k2m9',
    membership: { role: 'FEDERATION_ROLE_STANDALONE' },
    attempts: 2,
    maxAttempts: 11,
    nextAttemptTime: new Date('2027-01-01T00:00:20Z'),
    lastError: 'No primary\nanswers.',
    lastErrorReason: 'PRIMARY_UNREACHABLE',
    message: 'Waiting.',
  });

  it('prints one line for each thing that is known', () => {
    expect(describeStatus(retrying).split('\n')).toEqual([
      'State:        Retrying, for 0s',
      'Controller:   controller:10443',
      'Login:        Accepted',
      'Cluster:      s1042bx7k2m9',
      'Role:         Standalone',
      'Attempts:     2 of 11',
      'Next attempt: 2027-01-01T00:00:20.000Z',
      'Last error:   No primary answers. (PRIMARY_UNREACHABLE)',
      'Message:      Waiting.',
      '',
    ]);
    expect(summarizeStatus(retrying)).toBe(
      'Retrying (attempt 2 of 11): No primary answers. (PRIMARY_UNREACHABLE)',
    );
  });

  it('names a mistyped command', async () => {
    expect(await command(['join', 'leav'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no command "leav"'),
    });
  });

  it.each([
    ['\r\n', 'it is empty'],
    [Buffer.from('\uFEFF\r\n', 'utf16le').swap16(), 'it is empty'],
    [Buffer.from([0x65, 0xc3, 0x28]), 'is not UTF-8 or UTF-16 text'],
    ['x'.repeat(70_000), 'longer than'],
  ])('refuses a token file before calling the service (%#)', async (content, cause) => {
    const file = path.join(scratchFolder(), 'token');
    fs.writeFileSync(file, content);
    expect(await command(['join', 'start', '--join-token-file', file])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  });
});
