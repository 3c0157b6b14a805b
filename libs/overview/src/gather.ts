import { type CallOptions, pagesOf } from '#libs/contracts/client';
import { formatEnum } from '#libs/contracts/enums';
import type { FederationClient, JoinStatus } from '#libs/contracts/federation';
import type { MetricsClient, Target } from '#libs/contracts/metrics';
import type { Policy, PolicyClient, Rollout } from '#libs/contracts/policy';
import type { Pool, PortsClient, ProtocolUsage } from '#libs/contracts/ports';

/** One protocol of one item of a pool. */
export interface PoolUse extends Pick<ProtocolUsage, 'capacity' | 'free' | 'reserved' | 'bound' | 'kept'> {
  readonly namespace: string;
  readonly pool: string;
  readonly item: string;
  readonly protocol: string;
  readonly state: string;
  readonly message: string;
}

export interface Propagation {
  readonly policies: readonly Pick<
    Policy,
    'kind' | 'namespace' | 'name' | 'strategy' | 'resources' | 'problem'
  >[];
  readonly rollouts: readonly Pick<
    Rollout,
    'namespace' | 'name' | 'state' | 'message' | 'total' | 'moved' | 'batch' | 'batches'
  >[];
}

/** What one service said, or why it said nothing. */
export type Finding<T> = { readonly source: string } & ({ readonly data: T } | { readonly error: string });

/** A gateway may have several of a service among its targets. */
export interface Overview {
  readonly targets: readonly Finding<readonly Target[]>[];
  readonly pools: readonly Finding<readonly PoolUse[]>[];
  readonly propagation: readonly Finding<Propagation>[];
  readonly join: readonly Finding<JoinStatus>[];
}

async function everyItem<Page extends { nextPageToken: string }, Item>(
  list: (paging: { pageSize: number; pageToken: string }) => Promise<Page>,
  itemsOf: (page: Page) => readonly Item[],
): Promise<Item[]> {
  const items: Item[] = [];
  for await (const page of pagesOf(list)) for (const item of itemsOf(page)) items.push(item);
  return items;
}

function usesOf({ namespace, name: pool, items }: Pool): PoolUse[] {
  return items.flatMap(({ name: item, status }) =>
    (status?.usage ?? []).map(({ protocol, ready, message, capacity, free, reserved, bound, kept }) => {
      const itemState = formatEnum(status?.state ?? '', 'POOL_ITEM_STATE_');
      return {
        namespace,
        pool,
        item,
        protocol: protocol.replace('PROTOCOL_', ''),
        state: itemState === 'Ready' && !ready ? 'NotReady' : itemState,
        message: ready ? '' : message,
        capacity,
        free,
        reserved,
        bound,
        kept,
      };
    }),
  );
}

/** The gateway reads them first, so their health is current. */
export function readTargets(gateway: MetricsClient, options?: CallOptions): Promise<Target[]> {
  return everyItem(
    (paging) => gateway.listTargets({ ...paging, refresh: true }, options),
    ({ targets }) => targets,
  );
}

export function readPools(allocator: PortsClient, options?: CallOptions): Promise<PoolUse[]> {
  return everyItem(
    (paging) => allocator.listPools(paging, options),
    ({ pools }) => pools.flatMap(usesOf),
  );
}

export async function readPropagation(detector: PolicyClient, options?: CallOptions): Promise<Propagation> {
  const policies = await everyItem(
    (paging) => detector.listPolicies(paging, options),
    (page) =>
      page.policies.map(({ kind, namespace, name, strategy, resources, problem }) => ({
        kind,
        namespace,
        name,
        strategy,
        resources,
        problem,
      })),
  );
  const rollouts = await everyItem(
    (paging) => detector.listRollouts(paging, options),
    (page) =>
      page.rollouts.map(({ namespace, name, state, message, total, moved, batch, batches }) => ({
        namespace,
        name,
        state,
        message,
        total,
        moved,
        batch,
        batches,
      })),
  );
  return { policies, rollouts };
}

export function readJoin(federation: FederationClient, options?: CallOptions): Promise<JoinStatus> {
  return federation.getStatus({}, options);
}
