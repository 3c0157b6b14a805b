import type { PortSpan } from '#libs/addresses';
import { defineTable, groupIndex, orderedIndex, type View } from '#libs/store';
import type { Labels, Origin } from '../names.js';

export type Protocol = 'TCP' | 'UDP';

/** A PortPool's `listenerAttribute`, as the user wrote it. Each driver reads the fields that it knows. */
export type ListenerAttribute = Readonly<Record<string, unknown>>;

export type ProxyProtocol = 'v1' | 'v2' | null;

export const PROTOCOLS: readonly Protocol[] = ['TCP', 'UDP'];

/** What a request can ask for. */
export type WantedProtocol = Protocol | 'TCP_UDP';

export function protocolsOf(wanted: WantedProtocol): readonly Protocol[] {
  return wanted === 'TCP_UDP' ? PROTOCOLS : [wanted];
}

/** How an item gets more load balancers as it fills. */
export interface Growth {
  /** The item's own load balancer counts too. */
  readonly maxLoadBalancers: number;
  /** Another load balancer is added when fewer slots than this are free. */
  readonly spareSlots: number;
  readonly retireAfterMs: number;
}

/** How a pool's Kubernetes Services are made. A field that is left out comes from the preset. */
export interface ServiceTemplate {
  readonly preset?: string;
  readonly annotations?: Labels;
  readonly labels?: Labels;
  readonly loadBalancerClass?: string;
  readonly externalTrafficPolicy?: 'Cluster' | 'Local';
  readonly allocateNodePorts?: boolean;
  readonly ipFamily?: 'IPv4' | 'IPv6';
  readonly sourceRanges?: readonly string[];
  readonly maxPorts?: number;
  readonly mixedProtocols?: boolean;
  /** The load balancer sends traffic straight to pods, and not through kube-proxy. */
  readonly podTargets?: boolean;
}

export interface Item {
  readonly name: string;
  /** The load balancers' IDs as the user wrote them. */
  readonly loadBalancerIds: readonly string[];
  /** The load balancers' canonical IDs, sorted. A grown item has none while it is on standby. */
  readonly balancers: readonly string[];
  readonly startPort: number;
  /** Exclusive. */
  readonly endPort: number;
  /** The number of ports in each slot. It is at least 1. */
  readonly segmentLength: number;
  readonly protocols: readonly Protocol[];
  readonly external: string;
  /** The user has removed the item. It gives out no slots, and stays until its last binding is gone. */
  readonly draining: boolean;
  readonly growth?: Growth;
  /** Set if this is one of the items that another item may grow to. `balancer` is its load balancer's canonical ID. */
  readonly grownFrom?: { readonly item: string; readonly balancer: string };
}

/** A pool as a user wants it, checked by `checkPool`. */
export interface PoolSpec {
  /** `namespace/name` */
  readonly id: string;
  readonly items: readonly Item[];
  readonly policy: 'default' | 'average';
  readonly attribute: ListenerAttribute;
  readonly allowedNamespaces: readonly string[];
  readonly labels: Labels;
  readonly excludedPorts: readonly PortSpan[];
  /** The most slots that each namespace may hold. `*` stands for the namespaces that are not named. */
  readonly quotas: Readonly<Record<string, number>>;
  readonly proxyProtocol: ProxyProtocol;
  readonly serviceTemplate: ServiceTemplate | null;
  /** Whether the listeners that BCS made in the pool's ranges count as ours. */
  readonly adopt: boolean;
}

export interface Pool extends PoolSpec {
  readonly origin: Origin;
  readonly createdAtMs: number;
}

export const POOLS = defineTable<Pool>('ports_pools');

export const POOLS_IN_ORDER = orderedIndex(POOLS);
export const POOLS_BY_BALANCER = groupIndex(POOLS, ({ items }) => items.flatMap((item) => item.balancers));

/** The IDs of the pools that have an item which may grow, under the key ''. */
export const GROWING_POOLS = groupIndex(POOLS, ({ items }) =>
  items.some(({ growth }) => growth) ? [''] : [],
);

export function isOnStandby({ balancers }: Item): boolean {
  return balancers.length === 0;
}

export function grownItemName(base: string, number: number): string {
  return `${base}--${number}`;
}

/** A request that names an item may also be served by the items that it has grown to. */
export function isItemOrGrownFrom(name: string, base: string): boolean {
  return name === base || name.replace(/--\d+$/, '') === base;
}

export interface PoolItem {
  readonly pool: Pool;
  readonly item: Item;
}

export function slotCountOf({ startPort, endPort, segmentLength }: Item): number {
  return Math.floor((endPort - startPort) / segmentLength);
}

/** The port after the item's last whole slot. */
export function usableEndOf(item: Item): number {
  return item.startPort + slotCountOf(item) * item.segmentLength;
}

/** The number of the slot that starts at this port, if one does. */
export function slotAt(item: Item, port: number): number | undefined {
  const slot = (port - item.startPort) / item.segmentLength;
  return Number.isInteger(slot) && slot >= 0 && slot < slotCountOf(item) ? slot : undefined;
}

/** Whether two different items have port numbers in common. */
export function rangesOverlap(a: Item, b: Item): boolean {
  return a !== b && a.startPort < usableEndOf(b) && b.startPort < usableEndOf(a);
}

/** Infinity if the namespace has no limit. */
export function quotaOf({ quotas }: PoolSpec, namespace: string): number {
  return (Object.hasOwn(quotas, namespace) ? quotas[namespace] : quotas['*']) ?? Infinity;
}

export function itemNamed(pool: PoolSpec | undefined, name: string): Item | undefined {
  return pool?.items.find((item) => item.name === name);
}

/** A pool's row is immutable, so its items are grouped once, and not once for each of a thousand load balancers. */
const itemsByBalancer = new WeakMap<Pool, Map<string, PoolItem[]>>();

function itemsByBalancerOf(pool: Pool): ReadonlyMap<string, readonly PoolItem[]> {
  const known = itemsByBalancer.get(pool);
  if (known) return known;
  const groups = new Map<string, PoolItem[]>();
  for (const item of pool.items) {
    const poolItem = { pool, item };
    for (const id of item.balancers) {
      const group = groups.get(id);
      if (group) group.push(poolItem);
      else groups.set(id, [poolItem]);
    }
  }
  itemsByBalancer.set(pool, groups);
  return groups;
}

export function itemsOn(view: View, balancer: string): PoolItem[] {
  const found: PoolItem[] = [];
  for (const id of view.index(POOLS_BY_BALANCER).get(balancer)) {
    const pool = view.get(POOLS, id);
    if (!pool) continue;
    for (const poolItem of itemsByBalancerOf(pool).get(balancer) ?? []) found.push(poolItem);
  }
  return found;
}
