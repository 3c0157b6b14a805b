import { listAll, type Paging } from '#libs/contracts/client';
import { formatEnum } from '#libs/contracts/enums';
import type { Pool, PoolItem, PortsClient, ProtocolUsage } from '#libs/contracts/ports';
import { printReports } from '../commands/change-files.js';
import type { ResourceKind, Selection } from '../commands/get.js';
import { formatAge } from '../output/table.js';
import { allocatorOf, type Layout, namesIn, printEvents, printFound, scopeOf } from './allocator.js';

interface PoolRow {
  readonly pool: Pool;
  readonly item?: PoolItem;
  readonly usage?: ProtocolUsage;
}

function stateOf({ item, usage }: PoolRow): string {
  const state = formatEnum(item?.status?.state ?? '', 'POOL_ITEM_STATE_');
  return state === 'Draining' || usage?.ready ? state : 'NotReady';
}

function portsOf({ startPort, segmentLength }: PoolItem, slots: number): string {
  const range = `${startPort}-${startPort + slots * segmentLength - 1}`;
  return segmentLength > 1 ? `${range} by ${segmentLength}` : range;
}

function messageOf({ item, usage }: PoolRow): string | undefined {
  if (!usage) return 'It has no items.';
  if (!usage.ready) return usage.message;
  // The item's message also has the causes for its other protocol, which that protocol's row shows.
  const { message = '', usage: all = [] } = item?.status ?? {};
  return all.reduce((text, other) => text.replace(other.message, ''), message).trim();
}

const LAYOUT: Layout<Pool, PoolRow> = {
  plural: 'pools',
  columns: [
    { header: 'NAMESPACE', cell: ({ pool }) => pool.namespace },
    { header: 'NAME', cell: ({ pool }) => pool.name },
    { header: 'ITEM', cell: ({ item }) => item?.name },
    { header: 'PROTOCOL', cell: ({ usage }) => usage?.protocol.replace('PROTOCOL_', '') },
    { header: 'PORTS', cell: ({ item, usage }) => item && portsOf(item, usage?.total ?? 0) },
    { header: 'STATE', cell: stateOf },
    { header: 'FREE', cell: ({ usage }) => usage?.free },
    { header: 'RESERVED', cell: ({ usage }) => usage?.reserved },
    { header: 'BOUND', cell: ({ usage }) => usage?.bound },
    { header: 'KEPT', cell: ({ usage }) => usage?.kept },
    { header: 'WITHHELD', cell: ({ usage }) => usage?.withheld },
    { header: 'AGE', cell: ({ pool }) => formatAge(pool.createTime) },
    { header: 'MESSAGE', cell: messageOf },
  ],
  rowsOf(pool) {
    const rows = pool.items.flatMap(
      (item) => item.status?.usage.map((usage) => ({ pool, item, usage })) ?? [],
    );
    return rows.length > 0 ? rows : [{ pool }];
  },
};

async function findPools(client: PortsClient, selection: Selection): Promise<Pool[]> {
  const names = namesIn(selection);
  if (names.length > 0) return Promise.all(names.map((name) => client.getPool(name)));
  const list = (paging: Paging) => client.listPools({ ...scopeOf(selection), ...paging });
  return listAll(list, (page) => page.pools);
}

export const pools: ResourceKind = {
  names: ['pools', 'pool', 'portpools', 'portpool'],
  hasLabels: true,

  async get(session, selection) {
    printFound(session, selection, LAYOUT, await findPools(allocatorOf(session), selection));
  },

  watch(session, selection) {
    const events = allocatorOf(session).watchPools(scopeOf(selection));
    return printEvents(session, selection, LAYOUT, events, ({ pool }) => pool);
  },

  async delete(session, selection, dryRun) {
    const client = allocatorOf(session);
    // Names are not looked up first, because deleting a pool that is already gone is no error.
    const named = namesIn(selection);
    const found = named.length > 0 ? named : await findPools(client, selection);
    const names = found.map(({ namespace, name }) => ({ namespace, name }));
    const reply = await client.deletePools({ pools: names, dryRun });
    const results = names.map((name, position) => ({
      kind: 'PortPool',
      ...name,
      action: reply.results[position]?.deleted ? 'deleted' : 'not found',
    }));
    printReports(session.printer, [{ results }], dryRun);
  },
};
