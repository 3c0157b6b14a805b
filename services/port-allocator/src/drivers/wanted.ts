// Works out from pools and bindings which listeners each load balancer should have.
import { type Change, isChangeOf, type View } from '#libs/store';
import {
  addressFor,
  arrivalPortOf,
  type Binding,
  BINDINGS,
  isSameSlot,
  sameForwarding,
} from '../bindings/binding.js';
import { itemOf } from '../bindings/hold.js';
import { targetOf } from '../bindings/phase.js';
import { slotCountsOf } from '../bindings/usage.js';
import { BALANCERS, rangesOn } from '../pools/balancer.js';
import { itemsOn, type Pool, type PoolItem, POOLS, slotAt } from '../pools/pool.js';
import { freeSlotsOf, holderOf, itemKeyOf, SLOTS } from '../pools/slots.js';
import { firstPortOf } from '../pools/vacancy.js';
import type { Listener, Protocol, Wanted } from './driver.js';

/** A listener, and the port of a binding that it serves. */
export interface BoundListener {
  readonly listener: Listener;
  readonly binding: Binding;
  readonly position: number;
}

function boundListenerAt(
  view: View,
  { pool, item }: PoolItem,
  protocol: Protocol,
  slot: number,
  family: number | undefined,
): BoundListener | undefined {
  const binding = view.get(BINDINGS, holderOf(view, itemKeyOf(pool.id, item.name), protocol, slot) ?? '');
  const target = binding && targetOf(binding.phase);
  if (!target) return undefined;
  const port = item.startPort + slot * item.segmentLength;
  const place = { pool: pool.id, item: item.name, protocol, port };
  const position = binding.ports.findIndex((other) => isSameSlot(other, place));
  const bound = binding.ports[position];
  const targetAddress = bound && addressFor(target, bound, family);
  if (!targetAddress) return undefined;
  const addresses = target.other ? [4, 6].map((version) => addressFor(target, bound, version)) : [];
  const listener = {
    protocol,
    port,
    length: item.segmentLength,
    targetAddress,
    otherTargetAddress: addresses.find((address) => address !== targetAddress) ?? undefined,
    targetPort: arrivalPortOf(bound),
    attribute: bound.attribute ?? pool.attribute,
    holder: binding.uid,
    binding: binding.id,
    closed: binding.closedBy !== null,
    proxyProtocol: protocol === 'TCP' ? pool.proxyProtocol : null,
  };
  return { listener, binding, position };
}

export function boundListenersOn(view: View, id: string, ports: Wanted['ports']): BoundListener[] {
  const found: BoundListener[] = [];
  const family = view.get(BALANCERS, id)?.facts?.targetFamily;
  for (const poolItem of itemsOn(view, id)) {
    const { pool, item } = poolItem;
    const itemKey = itemKeyOf(pool.id, item.name);
    for (const protocol of item.protocols) {
      if (slotCountsOf(view, itemKey, protocol).bound === 0) continue;
      const slots =
        ports === 'all'
          ? freeSlotsOf(view, itemKey)[protocol].heldSlots()
          : ports.flatMap((port) => slotAt(item, port) ?? []);
      for (const slot of slots) {
        const one = boundListenerAt(view, poolItem, protocol, slot, family);
        if (one) found.push(one);
      }
    }
  }
  return found;
}

export function wantedOn(view: View, id: string, ports: Wanted['ports'] = 'all'): Wanted {
  const listeners = boundListenersOn(view, id, ports).map(({ listener }) => listener);
  return { ranges: rangesOn(view, id), ports, listeners };
}

/** For each load balancer, a text that changes whenever the pool's ranges or attribute on that load balancer change. */
function fingerprintsOf(pool: Pool | undefined): Map<string, string> {
  const fingerprints = new Map<string, string>();
  const common = JSON.stringify([pool?.attribute, pool?.adopt, pool?.proxyProtocol, pool?.serviceTemplate]);
  for (const { name, balancers, startPort, endPort, segmentLength, protocols } of pool?.items ?? []) {
    const range = JSON.stringify([name, startPort, endPort, segmentLength, protocols]);
    for (const id of balancers) fingerprints.set(id, (fingerprints.get(id) ?? common) + range);
  }
  return fingerprints;
}

/** For each load balancer, the slots whose listeners a commit may have changed. */
export function portsChangedBy(changes: readonly Change[], view: View): Map<string, Set<number> | 'all'> {
  const touched = new Map<string, Set<number> | 'all'>();
  const touch = (id: string, port: number): void => {
    const ports = touched.get(id) ?? new Set<number>();
    if (ports !== 'all') touched.set(id, ports.add(port));
  };
  const touchPortsOf = (binding: Binding | undefined): void => {
    if (!binding || !targetOf(binding.phase)) return;
    for (const bound of binding.ports)
      for (const id of itemOf(view, bound)?.balancers ?? []) touch(id, bound.port);
  };
  for (const change of changes) {
    if (isChangeOf(BINDINGS, change)) {
      if (change.before && change.after && sameForwarding(change.before, change.after)) continue;
      touchPortsOf(change.before);
      touchPortsOf(change.after);
    } else if (isChangeOf(SLOTS, change)) {
      const port = change.after?.vacancy?.awaiting.length ? firstPortOf(view, change.id) : undefined;
      if (port !== undefined) for (const id of change.after?.vacancy?.awaiting ?? []) touch(id, port);
    } else if (isChangeOf(POOLS, change)) {
      const [before, after] = [fingerprintsOf(change.before), fingerprintsOf(change.after)];
      for (const id of [...before.keys(), ...after.keys()])
        if (before.get(id) !== after.get(id)) touched.set(id, 'all');
    } else if (isChangeOf(BALANCERS, change)) {
      if (change.before?.retired.length !== change.after?.retired.length) touched.set(change.id, 'all');
    }
  }
  return touched;
}

export function wantedChangesOn(changes: readonly Change[], view: View, id: string): Wanted | undefined {
  const ports = portsChangedBy(changes, view).get(id);
  return ports && wantedOn(view, id, ports === 'all' ? ports : [...ports]);
}
