import { formatEnum } from '#libs/contracts/enums';
import { type FederationClient, type Store, StoreState } from '#libs/contracts/federation';
import { readStores } from '#libs/overview';
import type { Column } from '../output/table.js';
import type { Session } from '../session.js';

const stateOf = ({ state }: Store): string => formatEnum(state, 'STORE_STATE_');

const COLUMNS: readonly Column<Store>[] = [
  { header: 'STORE', cell: ({ storeId }) => storeId },
  { header: 'STATE', cell: stateOf },
  { header: 'CLUSTER', cell: ({ clusterName }) => clusterName },
  { header: 'STATUS', cell: ({ memberStatus }) => memberStatus },
  { header: 'STALE CLUSTERS', cell: ({ staleClusterNames }) => staleClusterNames.join(',') },
];

export async function showStores(session: Session, client: FederationClient, all = false): Promise<void> {
  const stores = await readStores(client);
  const absent = stores.filter(({ state }) => state !== StoreState.STORE_STATE_CONNECTED);
  const summary = `${stores.length - absent.length} of ${stores.length} expected stores are connected.`;
  const shown = all ? stores : absent;
  session.printer.list(shown, COLUMNS, summary);
  if (shown.length > 0) session.printer.note(summary);
  if (absent.length > 0) session.exitCode = 1;
}
