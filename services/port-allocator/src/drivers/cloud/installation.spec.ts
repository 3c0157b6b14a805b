import { expect, it } from '@jest/globals';
import { MemoryState, modelOf } from '#libs/store';
import { CLUSTER_RECORDS_MAPPING } from '../../kubernetes/adoption/record.entity.js';
import { requestComparison } from '../../kubernetes/adoption/record.js';
import { INSTALLATION_IDS_MAPPING } from './installation.entity.js';
import { claimIds } from './installation.js';

const emptyDatabase = () =>
  new MemoryState(modelOf({ tables: [CLUSTER_RECORDS_MAPPING, INSTALLATION_IDS_MAPPING], indexes: [] }));

function idsOf(state, clusterId?: string) {
  let ids;
  state.transact((tx) => {
    if (clusterId) requestComparison(tx, clusterId);
    ids = claimIds(tx);
  });
  return ids;
}

it('gives a cluster the same ID after its database is lost, and another cluster another', () => {
  const [before, after, other] = ['a', 'a', 'b'].map((cluster) => idsOf(emptyDatabase(), cluster).current);
  expect(after).toBe(before);
  expect(other).not.toBe(before);
});

it('still knows the ID that it had before it was connected to a cluster', () => {
  const database = emptyDatabase();
  const alone = idsOf(database).current;
  const connected = idsOf(database, 'a');
  expect(connected.current).toBe(idsOf(emptyDatabase(), 'a').current);
  expect(connected.ours).toEqual(expect.arrayContaining([alone, connected.current]));
});
