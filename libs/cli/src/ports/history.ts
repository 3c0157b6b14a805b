import { listAll } from '#libs/contracts/client';
import type { HistoryEntry } from '#libs/contracts/ports';
import type { ResourceKind } from '../commands/get.js';
import type { Column } from '../output/table.js';
import { usageError } from '../usage-error.js';
import { allocatorOf, scopeOf, slotFilterOf } from './allocator.js';

const formatTime = (time: Date | undefined): string | undefined => time?.toISOString().replace(/\.\d+/, '');

const COLUMNS: Column<HistoryEntry>[] = [
  { header: 'NAMESPACE', cell: ({ namespace }) => namespace },
  { header: 'NAME', cell: ({ name }) => name },
  { header: 'POOL', cell: ({ poolNamespace, pool, item }) => `${poolNamespace}/${pool}/${item}` },
  { header: 'PROTOCOL', cell: ({ protocol }) => protocol.replace('PROTOCOL_', '') },
  {
    header: 'PORT',
    cell: ({ startPort, endPort }) => (endPort > startPort ? `${startPort}-${endPort}` : startPort),
  },
  { header: 'TARGET', cell: ({ targetAddress }) => targetAddress },
  { header: 'FROM', cell: ({ startTime }) => formatTime(startTime) },
  { header: 'UNTIL', cell: ({ endTime }) => formatTime(endTime) ?? 'now' },
  { header: 'OWNER', cell: ({ owner }) => owner },
];

export const history: ResourceKind = {
  names: ['history'],
  filters: ['pool', 'item', 'port', 'at'],

  async get(session, selection) {
    const [name, other] = selection.names;
    if (other !== undefined) throw usageError("Give at most one binding's name.");
    const time = selection.filters?.at;
    const request = { namespace: scopeOf(selection).namespace, name, time, ...slotFilterOf(selection) };
    let completeSince: Date | undefined;
    const entries = await listAll(
      (paging) => allocatorOf(session).listHistory({ ...request, ...paging }),
      (page) => {
        ({ completeSince } = page);
        return page.entries;
      },
    );
    session.printer.list(entries, COLUMNS, 'The history has no such holder.');
    if (time && completeSince && time < completeSince)
      session.printer.warn(`The history is complete only since ${formatTime(completeSince) ?? ''}.`);
  },
};
