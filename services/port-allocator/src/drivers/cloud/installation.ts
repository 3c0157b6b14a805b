import { createHash, randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { defineTable, Store, type Transaction, type View } from '#libs/store';
import { CLUSTER_RECORDS, RECORD_ID } from '../../kubernetes/adoption/record.js';
import { type Pool, POOLS } from '../../pools/pool.js';

/** Has a row for each ID that this installation has used. */
export const INSTALLATION_IDS = defineTable<{ readonly id: string }>('ports_installation_ids');

/** The IDs in the names of this installation's listeners, which tell them from those of another installation. */
export interface InstallationIds {
  /** The ID that new listeners get. */
  readonly current: string;
  /** Every ID that marks a listener as ours. Undefined stands for the names that earlier releases gave, which have no ID. */
  readonly ours: readonly (string | undefined)[];
}

const shortId = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

/** With a cluster, the ID comes from the cluster's identity, so that it outlasts the database. */
function currentIdIn(view: View): string | undefined {
  const clusterId = view.get(CLUSTER_RECORDS, RECORD_ID)?.clusterId;
  return clusterId === undefined ? [...view.rows(INSTALLATION_IDS)][0]?.id : shortId(clusterId);
}

function idsIn(view: View, current: string): InstallationIds {
  return { current, ours: [...[...view.rows(INSTALLATION_IDS)].map(({ id }) => id), undefined] };
}

/**
 * Without a cluster, the first ID comes from the oldest pool. A backup from before that choice, such as the one that is
 * made for an upgrade, then leads to the same ID, and the listeners that were made since are still ours.
 */
function firstIdIn(view: View): string {
  let oldest: Pool | undefined;
  for (const pool of view.rows(POOLS))
    if (pool.createdAtMs < (oldest?.createdAtMs ?? Infinity)) oldest = pool;
  return shortId(oldest ? String(oldest.createdAtMs) : randomUUID());
}

/** Stores the current ID, after choosing one if there is none. */
export function claimIds(tx: Transaction): InstallationIds {
  const current = currentIdIn(tx) ?? firstIdIn(tx);
  if (!tx.get(INSTALLATION_IDS, current)) tx.put(INSTALLATION_IDS, { id: current });
  return idsIn(tx, current);
}

@Injectable()
export class Installation {
  constructor(private readonly store: Store) {}

  /** An ID is stored before any listener gets it. */
  async ids(): Promise<InstallationIds> {
    const stored = await this.store.peek((view) => {
      const current = currentIdIn(view);
      return current !== undefined && view.get(INSTALLATION_IDS, current) ? idsIn(view, current) : undefined;
    });
    return stored ?? this.store.write(claimIds);
  }
}
