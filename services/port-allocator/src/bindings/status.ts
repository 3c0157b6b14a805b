// A binding's status. The gRPC replies, the PortBinding and the pod's annotations are all made from it.
import { sameJson } from '#libs/json';
import { quote } from '#libs/service';
import { type Change, changesOf, type View } from '#libs/store';
import { addressesOf, BALANCERS } from '../pools/balancer.js';
import { type Item, itemNamed, itemsOn, POOLS } from '../pools/pool.js';
import { holdersOf, itemKeyOf } from '../pools/slots.js';
import { type Binding, BINDINGS, heldPortsOf } from './binding.js';
import { isForwardedBy } from './forwarding.js';
import { itemOf } from './hold.js';
import { isReleased, targetOf } from './phase.js';

export type BindingState = 'not-ready' | 'partial-ready' | 'ready' | 'kept';

export function portStateOf(binding: Binding, position: number, item: Item | undefined): BindingState {
  if (isReleased(binding.phase)) return 'kept';
  if (!targetOf(binding.phase)?.forwardedBy || !item) return 'not-ready';
  const forwarding = item.balancers.filter((id) => isForwardedBy(binding, position, id)).length;
  if (forwarding === 0) return 'not-ready';
  return forwarding === item.balancers.length ? 'ready' : 'partial-ready';
}

export function stateOf(view: View, binding: Binding): BindingState {
  if (!targetOf(binding.phase)?.forwardedBy) return isReleased(binding.phase) ? 'kept' : 'not-ready';
  const states = binding.ports.map((port, position) => portStateOf(binding, position, itemOf(view, port)));
  const [first = 'not-ready'] = states;
  return states.every((state) => state === first) ? first : 'partial-ready';
}

/** The load balancers that have yet to forward one of the binding's ports. */
export function awaitedBalancers(view: View, binding: Binding): string[] {
  if (!targetOf(binding.phase)) return [];
  return binding.ports.flatMap(
    (port, position) =>
      itemOf(view, port)?.balancers.filter((id) => !isForwardedBy(binding, position, id)) ?? [],
  );
}

function balancersOf(view: View, binding: Binding): string[] {
  return heldPortsOf(binding).flatMap((port) => itemOf(view, port)?.balancers ?? []);
}

export function whyNotClosable(view: View, binding: Binding): string | undefined {
  const unable = balancersOf(view, binding).find((id) => !view.get(BALANCERS, id)?.facts?.canClose);
  return (
    unable &&
    `Load balancer ${quote(unable)} cannot refuse new sessions and keep open ones. Have the server refuse them.`
  );
}

/** The load balancers that should take no new sessions for the binding, and may still do so. */
export function balancersStillOpen(view: View, binding: Binding): string[] {
  const { closedBy, phase } = binding;
  if (closedBy === null || !targetOf(phase)) return [];
  return balancersOf(view, binding).filter(
    (id) => !closedBy.includes(id) || !view.get(BALANCERS, id)?.facts?.canClose,
  );
}

function whyMissing(view: View, { ports }: Binding): string | undefined {
  const port = ports.find(({ missing }) => missing);
  if (!port) return undefined;
  const which = `${port.protocol} port ${port.port} of pool ${quote(port.pool)}`;
  return itemOf(view, port)
    ? `The pod cannot have its ${which}. Delete the pod, so that it is made again with ports of its own.`
    : `The pod's ${which} is lost, as that pool or its item no longer exists. Apply the pool again.`;
}

/** Why the binding is not forwarded, if the cause is more than a wait. */
export function failureOf(view: View, binding: Binding): string | undefined {
  const missing = whyMissing(view, binding);
  if (missing !== undefined) return missing;
  for (const id of awaitedBalancers(view, binding)) {
    const failure = view.get(BALANCERS, id)?.problem ?? targetOf(binding.phase)?.failures?.[id];
    if (failure !== undefined) return `Load balancer ${quote(id)}: ${failure}`;
  }
  return undefined;
}

export function explanationOf(view: View, binding: Binding): string {
  if (isReleased(binding.phase)) return '';
  const failure = failureOf(view, binding) ?? (binding.closedBy ? whyNotClosable(view, binding) : undefined);
  if (failure !== undefined) return failure;
  if (!targetOf(binding.phase))
    return binding.pod ? 'The pod has no IP address yet.' : 'It has no target yet.';
  const [awaited] = [...awaitedBalancers(view, binding), ...balancersStillOpen(view, binding)];
  return awaited === undefined ? '' : `Waiting for load balancer ${quote(awaited)}.`;
}

function changedItemKeys(changes: readonly Change[], view: View): Set<string> {
  const keys = new Set<string>();
  const shown = (item: Item | undefined): string => JSON.stringify([item?.loadBalancerIds, item?.external]);
  for (const { id, before, after } of changesOf(POOLS, changes)) {
    for (const item of after?.items ?? []) {
      if (shown(item) !== shown(itemNamed(before, item.name))) keys.add(itemKeyOf(id, item.name));
    }
  }
  for (const { id, before, after } of changesOf(BALANCERS, changes)) {
    const [was, is] = [before, after].map((row) =>
      JSON.stringify([row?.problem, row?.facts?.ips, row?.facts?.dnsName, row?.facts?.name]),
    );
    if (was !== is) for (const { pool, item } of itemsOn(view, id)) keys.add(itemKeyOf(pool.id, item.name));
  }
  return keys;
}

/** The holders of ports that one of a load balancer's addresses has begun or ceased to serve. */
function* readdressedHolders(changes: readonly Change[], view: View): Generator<string, void> {
  for (const { id, before, after } of changesOf(BALANCERS, changes)) {
    const [was, is] = [before?.facts, after?.facts];
    if (!was || !is || sameJson(was.unserved, is.unserved)) continue;
    for (const { pool, item } of itemsOn(view, id)) {
      for (const holder of holdersOf(view, itemKeyOf(pool.id, item.name))) {
        const ports = view.get(BINDINGS, holder)?.ports ?? [];
        if (ports.some((port) => !sameJson(addressesOf(was, port), addressesOf(is, port)))) yield holder;
      }
    }
  }
}

/** The IDs of the bindings whose addresses or state a commit changed through an item or a load balancer. */
export function* bindingsReachedBy(changes: readonly Change[], view: View): Generator<string, void> {
  for (const key of changedItemKeys(changes, view)) yield* holdersOf(view, key);
  yield* readdressedHolders(changes, view);
}

/** The bindings that a commit changed, and those whose addresses or state changed with an item or load balancer. */
export function bindingsAffectedBy(changes: readonly Change[], view: View): Change<Binding>[] {
  const affected = changesOf(BINDINGS, changes);
  const reached = new Set(bindingsReachedBy(changes, view));
  if (reached.size === 0) return affected;
  for (const { id } of affected) reached.delete(id);
  for (const id of reached) {
    const binding = view.get(BINDINGS, id);
    affected.push({ table: BINDINGS, id, before: binding, after: binding });
  }
  return affected;
}
