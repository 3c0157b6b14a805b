import { formatEnum } from '#libs/contracts/enums';
import type { JoinStatus, Store } from '#libs/contracts/federation';
import type { FederationReport, Overview, ServiceReply } from './gather.js';
import { type Field, type Section, sectionFor, stateCell, textField } from './table.js';

interface StoreRow {
  readonly store: string;
  readonly state: string;
  readonly cluster?: string;
  readonly primary?: string | undefined;
  readonly attempts?: number;
  readonly message: string;
  readonly source?: string;
}

const FIELDS: readonly Field<StoreRow>[] = [
  { header: 'State', cell: ({ state }) => stateCell(state) },
  textField('Cluster', ({ cluster }) => cluster),
  textField('Primary', ({ primary }) => primary),
  textField('Attempts', ({ attempts }) => attempts),
  textField('Message', ({ message }) => message),
];

const FLEET_FIELDS: readonly Field<StoreRow>[] = [
  textField('Store', ({ store }) => store),
  ...FIELDS,
  textField('Source', ({ source }) => source),
];

function conditionOf(status: JoinStatus): Pick<StoreRow, 'state' | 'message'> {
  const state = formatEnum(status.state, 'JOIN_STATE_');
  const message = status.lastError || status.message;
  if (state === 'Left' && status.membershipWanted) return { state: 'Lost', message };
  if (state !== 'Joined') return { state, message };
  if (status.membership?.linkStatus !== 'disconnected') return { state, message: '' };
  return {
    state: 'Disconnected',
    message: 'It cannot reach its primary. Check the network, and that the primary runs.',
  };
}

function ownRowOf(reply: ServiceReply<FederationReport>): StoreRow {
  const { source } = reply;
  if ('error' in reply)
    return { store: reply.storeId ?? source, state: 'NoAnswer', message: reply.error, source };
  const { status } = reply.data;
  const { storeId, clusterName: cluster, membership, attempts } = status;
  return {
    store: storeId || source,
    ...conditionOf(status),
    cluster,
    primary: membership?.primaryName,
    attempts,
    source,
  };
}

function listedRowOf(
  { storeId: store, state, clusterName: cluster, memberStatus }: Store,
  source: string,
): StoreRow {
  const word = formatEnum(state, 'STORE_STATE_');
  if (word === 'Connected') return { store, state: 'Joined', cluster, message: '', source };
  const message =
    word === 'Missing' ? 'The primary does not list it.' : `The primary lists it as ${memberStatus}.`;
  return { store, state: word, cluster, message, source };
}

/** Gives each store one row. Its own report says more, so it wins unless only the primary sees a problem. */
function rowsOf(replies: Overview['join']): StoreRow[] {
  const isProblem = (row: StoreRow | undefined): boolean => stateCell(row?.state ?? '').tone === 'bad';
  const listed = new Map(
    replies.flatMap((reply) =>
      ('data' in reply ? reply.data.stores : []).map(
        (store) => [store.storeId.toLowerCase(), listedRowOf(store, reply.source)] as const,
      ),
    ),
  );
  const own = replies.map(ownRowOf).map((row) => {
    const seen = listed.get(row.store.toLowerCase());
    return seen && isProblem(seen) && !isProblem(row)
      ? { ...seen, message: `${seen.message} ${row.message}`.trim() }
      : row;
  });
  for (const { store } of own) listed.delete(store.toLowerCase());
  return [...own, ...listed.values()].sort((a, b) => (a.store < b.store ? -1 : 1));
}

export function storeSectionOf(replies: Overview['join']): Section[] {
  const rows = rowsOf(replies);
  const source = replies.length === 1 ? (replies[0]?.source ?? '') : '';
  const failures = replies.flatMap((reply) => ('data' in reply ? (reply.data.storesError ?? []) : []));
  return sectionFor([{ source, data: rows }], {
    id: 'stores',
    title: 'NeuVector federation',
    itemsOf: (all) => all,
    fields: rows.length > 1 ? FLEET_FIELDS : FIELDS,
  }).map((section) => ({ ...section, failures }));
}
