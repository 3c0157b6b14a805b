import { expect, it } from '@jest/globals';
import { hostChangedMs } from './host-claim.js';

const [NOW_MS, NEXT_SECOND_MS] = [9000, 10_000];
const FROM_CREATION = { changedMs: undefined };

it.each([
  ['was never edited', { generation: 1, recorded: 'had other hosts' }, undefined],
  ['was edited, and has its recorded host', { recorded: FROM_CREATION }, undefined],
  ['was edited before its status was first written', { remembered: FROM_CREATION }, undefined],
  ['changes its host', { recorded: 'had other hosts', remembered: 'had other hosts' }, NEXT_SECOND_MS],
  ['changed its host while no router ran', { recorded: 'had other hosts' }, NEXT_SECOND_MS],
  [
    'changed its host before that was recorded',
    { recorded: 'had other hosts', remembered: { changedMs: 5000 } },
    5000,
  ],
  [
    'was dated by another replica too',
    { recorded: { changedMs: 4000 }, remembered: { changedMs: 5000 } },
    4000,
  ],
  ['was edited outside the shard', {}, NEXT_SECOND_MS],
  ['was edited where nothing is recorded', { keepsRecords: false }, undefined],
  ['has no generation and no record', { generation: undefined }, undefined],
])('dates the claim of an object that %s', (_, evidence, want) => {
  expect(hostChangedMs({ generation: 2, keepsRecords: true, ...evidence }, NOW_MS)).toBe(want);
});
