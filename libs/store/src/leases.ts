import { defineTable, type Table } from './memory/table.js';

export interface Lease {
  readonly id: string;
  /** Empty once released. */
  readonly holder: string;
  /** Rises with each new holder, and fences the one before. */
  readonly epoch: number;
  readonly renewals: number;
}

const TABLES = new Map<string, Table<Lease>>();

export function leasesOf(prefix: string): Table<Lease> {
  const table =
    TABLES.get(prefix) ??
    defineTable<Lease>(`${prefix}_leases`, { holder: 'text', epoch: 'bigint', renewals: 'bigint' });
  TABLES.set(prefix, table);
  return table;
}
