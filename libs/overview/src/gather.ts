import { isCallError, isUnimplemented } from '#libs/contracts/call-error';
import { type CallOptions, listAll } from '#libs/contracts/client';
import { formatEnum } from '#libs/contracts/enums';
import type { FederationClient, JoinStatus, Store } from '#libs/contracts/federation';
import type { MetricsClient, Target } from '#libs/contracts/metrics';
import type { Policy, PolicyClient, Rollout } from '#libs/contracts/policy';
import type { NamespaceUsage, Pool, PortsClient, ProtocolUsage, Router } from '#libs/contracts/ports';

// The fields that the overview shows. `fleetport status -o json` prints exactly these.
const USAGE_KEYS = ['capacity', 'free', 'reserved', 'bound', 'kept'] as const;
const POLICY_KEYS = ['kind', 'namespace', 'name', 'strategy', 'resources', 'problem'] as const;
const ROLLOUT_KEYS = [
  'namespace',
  'name',
  'state',
  'message',
  'total',
  'moved',
  'batch',
  'batches',
  'steps',
  'awaiting',
  'nextStepTime',
  'clusters',
] as const;

/** How full one item of a pool is, for one protocol. */
export interface PoolUsage extends Pick<ProtocolUsage, (typeof USAGE_KEYS)[number]> {
  readonly namespace: string;
  readonly pool: string;
  readonly item: string;
  readonly protocol: string;
  readonly state: string;
  readonly message: string;
}

/** How much of a pool the bindings of one namespace hold. */
export interface QuotaUsage extends Omit<NamespaceUsage, 'namespace'> {
  /** The pool's namespace. */
  readonly namespace: string;
  readonly pool: string;
  readonly userNamespace: string;
}

export interface PortsReport {
  readonly items: readonly PoolUsage[];
  readonly namespaces: readonly QuotaUsage[];
  readonly routers: readonly Router[];
}

export interface FederationReport {
  readonly status: JoinStatus;
  /** On a primary, the expected stores. */
  readonly stores: readonly Store[];
  /** Why the expected stores could not be listed. */
  readonly storesError?: string;
}

export interface Propagation {
  readonly policies: readonly Pick<Policy, (typeof POLICY_KEYS)[number]>[];
  readonly rollouts: readonly Pick<Rollout, (typeof ROLLOUT_KEYS)[number]>[];
}

/** The data that one service returned, or the error that kept it from answering. */
export type ServiceReply<T> = { readonly source: string } & (
  | { readonly data: T }
  | {
      readonly error: string;
      /** The ID that a store gave when it last answered. */
      readonly storeId?: string | undefined;
    }
);

/** Each field is a list, because a gateway may have several installations of one service among its targets. */
export interface Overview {
  readonly targets: readonly ServiceReply<readonly Target[]>[];
  readonly pools: readonly ServiceReply<PortsReport>[];
  readonly propagation: readonly ServiceReply<Propagation>[];
  readonly join: readonly ServiceReply<FederationReport>[];
}

function pick<T, Key extends keyof T>(object: T, keys: readonly Key[]): Pick<T, Key> {
  return Object.fromEntries(keys.map((key) => [key, object[key]])) as Pick<T, Key>;
}

function usagesOf({ namespace, name: pool, items }: Pool): PoolUsage[] {
  return items.flatMap(({ name: item, status }) =>
    (status?.usage ?? []).map((usage) => {
      const { protocol, ready, message } = usage;
      const itemState = formatEnum(status?.state ?? '', 'POOL_ITEM_STATE_');
      return {
        namespace,
        pool,
        item,
        protocol: protocol.replace('PROTOCOL_', ''),
        state: itemState === 'Ready' && !ready ? 'NotReady' : itemState,
        message: ready ? '' : message,
        ...pick(usage, USAGE_KEYS),
      };
    }),
  );
}

/** Asks the gateway to scrape the targets first, so that their health is current. */
export function readTargets(gateway: MetricsClient, options?: CallOptions): Promise<Target[]> {
  return listAll(
    (paging) => gateway.listTargets({ ...paging, refresh: true }, options),
    ({ targets }) => targets,
  );
}

function quotasOf({ namespace, name: pool, namespaceUsage }: Pool): QuotaUsage[] {
  return namespaceUsage.map((usage) => ({ ...usage, namespace, pool, userNamespace: usage.namespace }));
}

export async function readPorts(allocator: PortsClient, options?: CallOptions): Promise<PortsReport> {
  const pools = await listAll(
    (paging) => allocator.listPools(paging, options),
    (page) => page.pools,
  );
  const routers = await listAll(
    (paging) => allocator.listRouters(paging, options),
    (page) => page.routers,
  ).catch((error: unknown) => {
    // During an upgrade, the allocator may be of a release that lists no routers.
    if (isUnimplemented(error)) return [];
    throw error;
  });
  return { items: pools.flatMap(usagesOf), namespaces: pools.flatMap(quotasOf), routers };
}

export async function readPropagation(detector: PolicyClient, options?: CallOptions): Promise<Propagation> {
  const policies = await listAll(
    (paging) => detector.listPolicies(paging, options),
    (page) => page.policies.map((policy) => pick(policy, POLICY_KEYS)),
  );
  const rollouts = await listAll(
    (paging) => detector.listRollouts(paging, options),
    (page) => page.rollouts.map((rollout) => pick(rollout, ROLLOUT_KEYS)),
  );
  return { policies, rollouts };
}

export async function readJoin(
  federation: FederationClient,
  options?: CallOptions,
): Promise<FederationReport> {
  const status = await federation.getStatus({}, options);
  try {
    return { status, stores: status.hasExpectedStores ? await readStores(federation, options) : [] };
  } catch (error) {
    if (!isCallError(error)) throw error;
    return { status, stores: [], storesError: `The expected stores cannot be listed: ${error.details}` };
  }
}

export function readStores(federation: FederationClient, options?: CallOptions): Promise<Store[]> {
  return listAll(
    (paging) => federation.listStores(paging, options),
    ({ stores }) => stores,
  );
}
