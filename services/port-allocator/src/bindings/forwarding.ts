// Records which load balancers have confirmed that they forward a binding's ports.
import type { Transaction } from '#libs/store';
import { holdersOf, itemKeyOf } from '../pools/slots.js';
import { type Binding, BINDINGS, isLive, withTarget } from './binding.js';
import { type Target, targetOf } from './phase.js';

/** What one load balancer did with one of a binding's ports. */
export interface PortResult {
  /** The port's position in the binding. */
  readonly position: number;
  readonly failure: string | undefined;
}

export function isForwardedBy(binding: Binding, position: number, balancer: string): boolean {
  return targetOf(binding.phase)?.forwardedBy?.[position]?.includes(balancer) ?? false;
}

function failuresWithout({ failures }: Target, balancers: readonly string[]): Target['failures'] {
  const others = Object.entries(failures ?? {}).filter(([id]) => !balancers.includes(id));
  return others.length > 0 ? Object.fromEntries(others) : null;
}

/** The binding with a load balancer's results recorded. It is the same object if the results change nothing. */
export function withPortResults(binding: Binding, balancer: string, results: readonly PortResult[]): Binding {
  if (!isLive(binding) || !binding.phase.target) return binding;
  const { target } = binding.phase;
  const changed = results.filter(
    ({ position, failure }) => isForwardedBy(binding, position, balancer) !== (failure === undefined),
  );
  const failure = results.find((result) => result.failure !== undefined)?.failure;
  const { closedBy } = binding;
  const confirmsClosing =
    failure === undefined && results.length > 0 && closedBy?.includes(balancer) === false;
  if (confirmsClosing)
    return withPortResults({ ...binding, closedBy: [...closedBy, balancer] }, balancer, results);
  if (changed.length === 0 && failure === target.failures?.[balancer]) return binding;
  const forwardedBy = binding.ports.map((_, position) => target.forwardedBy?.[position] ?? []);
  for (const result of changed) {
    const others = (forwardedBy[result.position] ?? []).filter((id) => id !== balancer);
    forwardedBy[result.position] = result.failure === undefined ? [...others, balancer] : others;
  }
  const otherFailures = failuresWithout(target, [balancer]);
  const failures = failure === undefined ? otherFailures : { ...otherFailures, [balancer]: failure };
  return withTarget(binding, { ...target, forwardedBy, failures });
}

/** Forgets the results of load balancers that have left an item. If one comes back, it must confirm each port again. */
export function forgetForwarding(tx: Transaction, pool: string, item: string, balancers: string[]): void {
  for (const id of new Set(holdersOf(tx, itemKeyOf(pool, item)))) {
    const binding = tx.get(BINDINGS, id);
    if (!isLive(binding)) continue;
    const { target } = binding.phase;
    if (!target?.forwardedBy) continue;
    const forwardedBy = target.forwardedBy.map((ids, position) => {
      const port = binding.ports[position];
      const isInItem = port?.pool === pool && port.item === item;
      return isInItem ? ids.filter((other) => !balancers.includes(other)) : ids;
    });
    const failures = failuresWithout(target, balancers);
    tx.put(BINDINGS, withTarget(binding, { ...target, forwardedBy, failures }));
  }
}
