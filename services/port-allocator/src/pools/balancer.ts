import { defineTable, type Transaction, type View } from '#libs/store';
import type { Description, LoadBalancerFacts, PortRange } from '../drivers/driver.js';
import { type Item, itemsOn, type Pool, type PoolItem, usableEndOf } from './pool.js';

/** A load balancer that a pool uses, or that still has listeners of ours to remove. */
export interface Balancer {
  readonly id: string;
  /** The last that its driver gave. They outlive a problem, as bindings still have these addresses. */
  readonly facts: LoadBalancerFacts | null;
  readonly problem: string | null;
  /** Ranges that left their pools, until a full pass has cleared them. */
  readonly retired: readonly PortRange[];
}

export const BALANCERS = defineTable<Balancer>('ports_load_balancers', {
  facts: 'json',
  problem: 'text',
  retired: 'json',
});

export function addressesOf({ ips, dnsName }: LoadBalancerFacts): readonly string[] {
  return dnsName ? [...ips, dnsName] : ips;
}

/** Those of an item's load balancers that have been found. */
export function factsOf(view: View, item: Item): { id: string; facts: LoadBalancerFacts }[] {
  return item.balancers.flatMap((id) => {
    const facts = view.get(BALANCERS, id)?.facts;
    return facts ? [{ id, facts }] : [];
  });
}

function rangeOf({ pool, item }: PoolItem, retired: boolean): PortRange {
  const { startPort, segmentLength, protocols } = item;
  return { startPort, endPort: usableEndOf(item), segmentLength, protocols, adopt: pool.adopt, retired };
}

export function rangesOn(view: View, id: string): PortRange[] {
  const inUse = itemsOn(view, id).map((poolItem) => rangeOf(poolItem, false));
  return [...inUse.sort((a, b) => a.startPort - b.startPort), ...(view.get(BALANCERS, id)?.retired ?? [])];
}

/** Keeps the load balancers' rows in step with a pool that is made, changed or deleted. */
export function trackBalancers(tx: Transaction, before: Pool | undefined, after: Pool | undefined): void {
  for (const id of after?.items.flatMap((item) => item.balancers) ?? []) {
    if (!tx.get(BALANCERS, id)) tx.put(BALANCERS, { id, facts: null, problem: null, retired: [] });
  }
  if (!before) return;
  for (const item of before.items) {
    const now = after?.items.find(({ name }) => name === item.name);
    const keepsProtocols = item.protocols.every((protocol) => now?.protocols.includes(protocol));
    for (const id of item.balancers) {
      if (!keepsProtocols || !now?.balancers.includes(id))
        retire(tx, id, rangeOf({ pool: before, item }, true));
    }
  }
}

function retire(tx: Transaction, id: string, range: PortRange): void {
  const balancer = tx.get(BALANCERS, id);
  // Always appended: a pass that is running may be about to clear an equal range that it was given earlier.
  if (balancer) tx.put(BALANCERS, { ...balancer, retired: [...balancer.retired, range] });
}

/** Forgets the oldest `count` retired ranges, and the load balancer itself once nothing needs it. */
export function clearRetired(tx: Transaction, id: string, count: number): void {
  const balancer = tx.get(BALANCERS, id);
  if (!balancer) return;
  const retired = balancer.retired.slice(count);
  if (retired.length === 0 && itemsOn(tx, id).length === 0) tx.delete(BALANCERS, id);
  else if (count > 0) tx.put(BALANCERS, { ...balancer, retired });
}

/** The row with this description in it, or undefined if that changes nothing. */
export function described(balancer: Balancer | undefined, description: Description): Balancer | undefined {
  if (!balancer) return undefined;
  const next = { ...balancer, problem: null, ...description };
  return JSON.stringify(next) === JSON.stringify(balancer) ? undefined : next;
}

export function recordDescriptions(tx: Transaction, descriptions: ReadonlyMap<string, Description>): void {
  for (const [id, description] of descriptions) {
    const next = described(tx.get(BALANCERS, id), description);
    if (next) tx.put(BALANCERS, next);
  }
}
