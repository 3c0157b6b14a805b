import { expect, it } from '@jest/globals';
import { MemoryState, modelOf } from '#libs/store';
import { CLUSTER_RECORDS_MAPPING } from '../../kubernetes/adoption/record.entity.js';
import { requestComparison } from '../../kubernetes/adoption/record.js';
import { POOLS_MAPPING } from '../../pools/pool.entity.js';
import { POOLS } from '../../pools/pool.js';
import { INSTALLATION_IDS_MAPPING } from './installation.entity.js';
import { claimIds } from './installation.js';

const emptyDatabase = () =>
  new MemoryState(
    modelOf({ tables: [CLUSTER_RECORDS_MAPPING, INSTALLATION_IDS_MAPPING, POOLS_MAPPING], indexes: [] }),
  );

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

it('chooses the same ID again from a backup that was made before it had one', () => {
  const idWithPools = (...createdAt) => {
    const database = emptyDatabase();
    database.transact((tx) => {
      for (const [at, createdAtMs] of createdAt.entries())
        tx.put(POOLS, { id: `default/${at}`, createdAtMs });
    });
    return idsOf(database).current;
  };
  expect(idWithPools(1000)).toBe(idWithPools(1000, 2000));
  expect(idWithPools(1000)).not.toBe(idWithPools(1001));
});
