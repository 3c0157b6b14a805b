// Finds free slots for the requests that have no port yet.
import { FleetError, quote } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import { invalidRequest, PassingRefusal, poolNotFound, PoolNotReadyError } from '../errors.js';
import { nameOf } from '../names.js';
import { availabilityOf, coolingMsAt, nextFreeSlot, obstacleOf } from '../pools/capacity.js';
import {
  isItemOrGrownFrom,
  isOnStandby,
  type Item,
  itemNamed,
  type Pool,
  POOLS,
  protocolsOf,
  quotaOf,
} from '../pools/pool.js';
import { freeSlotsOf, itemKeyOf } from '../pools/slots.js';
import type { Taker } from '../pools/vacancy.js';
import { CLOSING, withheldIn } from '../pools/withheld.js';
import type { BoundPort } from './binding.js';
import { holdSlot } from './hold.js';
import { type Assignment, mostConstrainedFirst, type PortRequest, portsFor } from './match-ports.js';
import { clashTestFor } from './passthrough.js';
import { namespaceCountsOf, slotCountsOf, totalOf } from './usage.js';

const MAX_PORT = 65_535;

export function isOpenTo({ id, allowedNamespaces: allowed }: Pool, namespace: string): boolean {
  return allowed.length === 0 || allowed.includes(namespace) || nameOf(id).namespace === namespace;
}

/** The pool, if it exists and the namespace may use it. */
export function usablePool(view: View, id: string, namespace: string): Pool {
  const pool = view.get(POOLS, id);
  if (!pool) throw poolNotFound(id);
  if (isOpenTo(pool, namespace)) return pool;
  const message = `Pool ${quote(id)} may not be used from namespace ${quote(namespace)}. Add it to the pool's allowed namespaces, or use another pool.`;
  throw new FleetError('PERMISSION_DENIED', 'NAMESPACE_NOT_ALLOWED', message, { pool: id, namespace });
}

/** Call this once the binding that has newly taken these ports is stored. */
export function checkQuotas(view: View, namespace: string, taken: readonly BoundPort[]): void {
  for (const { pool: id } of taken) {
    const pool = view.get(POOLS, id);
    const quota = pool ? quotaOf(pool, namespace) : Infinity;
    if (quota === Infinity || totalOf(namespaceCountsOf(view, id, namespace)) <= quota) continue;
    const message = `Namespace ${quote(namespace)} may hold ${quota} slots of pool ${quote(id)}, kept ones included. Release some, or have its quota raised.`;
    throw new FleetError('RESOURCE_EXHAUSTED', 'QUOTA_EXCEEDED', message, { pool: id, namespace });
  }
}

function candidatesFor(pool: Pool, request: PortRequest): readonly Item[] {
  if (request.item === '') return pool.items;
  const item = itemNamed(pool, request.item);
  if (item) return item.growth ? pool.items.filter(({ name }) => isItemOrGrownFrom(name, item.name)) : [item];
  const message = `Pool ${quote(pool.id)} has no item ${quote(request.item)}. Name one of its items, or none.`;
  throw new FleetError('NOT_FOUND', 'ITEM_NOT_FOUND', message, { pool: pool.id, item: request.item });
}

/** Why items that are ready have no slot for the taker. */
function exhaustionOf(
  view: View,
  pool: Pool,
  items: readonly Item[],
  request: PortRequest,
  taker: Taker,
): FleetError {
  const { protocol } = request;
  const where = request.item === '' ? '' : ` in item ${quote(request.item)}`;
  const start = `Pool ${quote(pool.id)} has no free ${protocol} port${where}`;
  const metadata = { pool: pool.id, protocol };
  const awaitsRemoval = (item: Item): boolean => {
    if (withheldIn(view, { pool, item }, protocol).reasons.includes(CLOSING)) return true;
    const key = itemKeyOf(pool.id, item.name);
    return protocolsOf(protocol).some(
      (one) => freeSlotsOf(view, key)[one].held > totalOf(slotCountsOf(view, key, one)),
    );
  };
  if (items.some(awaitsRemoval)) {
    const message = `${start} yet: a router has not confirmed that a freed port is closed. Try again.`;
    return new PassingRefusal('RESOURCE_EXHAUSTED', 'POOL_EXHAUSTED', message, metadata);
  }
  const coolingMs = items.flatMap((item) => {
    const hasRoom = availabilityOf(view, { pool, item }, protocol).free > 0;
    const slot = hasRoom ? nextFreeSlot(view, { pool, item }, protocol) : undefined;
    return slot === undefined ? [] : coolingMsAt(view, { pool, item }, protocol, slot, taker);
  });
  if (coolingMs.length > 0) {
    const retryAfterSeconds = String(Math.ceil(Math.min(...coolingMs) / 1000));
    const message = `${start} yet: another namespace has just freed one, which cools down for ${retryAfterSeconds} s more.`;
    return new FleetError('RESOURCE_EXHAUSTED', 'POOL_EXHAUSTED', message, {
      ...metadata,
      retryAfterSeconds,
    });
  }
  const limit = items.map((item) => availabilityOf(view, { pool, item }, protocol).limit).find(Boolean);
  const [reason] = items.flatMap((item) => withheldIn(view, { pool, item }, protocol).reasons);
  const withheld = reason === undefined ? '' : ` Some ports are withheld, because ${reason}`;
  const message = `${start}${limit === undefined ? '' : `: ${limit}`}. Release one, delete a kept one, raise an item's endPort, or add an item.${withheld}`;
  return new FleetError('RESOURCE_EXHAUSTED', 'POOL_EXHAUSTED', message, metadata);
}

function refusalOf(view: View, pool: Pool, request: PortRequest, taker: Taker): FleetError {
  const { protocol } = request;
  const items = candidatesFor(pool, request);
  const obstacles = items.map((item) => obstacleOf(view, item, protocol));
  const ready = items.filter((_, at) => obstacles[at] === undefined);
  const coming = items.findIndex(
    (item, at) =>
      item.grownFrom &&
      !item.draining &&
      obstacles[at] &&
      protocolsOf(protocol).every((one) => item.protocols.includes(one)),
  );
  const next = items[coming];
  if (ready.length > 0 && next) {
    const cause = isOnStandby(next) ? '' : ` ${obstacles[coming]?.message ?? ''}`;
    const message = `Pool ${quote(pool.id)} has no free ${protocol} port until it has grown. Try again, and raise spareSlots if this is common.${cause}`;
    return new FleetError('RESOURCE_EXHAUSTED', 'POOL_EXHAUSTED', message, { pool: pool.id, protocol });
  }
  if (ready.length > 0) return exhaustionOf(view, pool, ready, request, taker);
  const causes = items
    .slice(0, 3)
    .map(({ name }, at) => `Item ${quote(name)}: ${obstacles[at]?.message ?? ''}`);
  const cause = causes.join(' ') || 'It has no items. Add one.';
  const awaitsLookup = obstacles.some((obstacle) => obstacle?.awaitsLookup);
  return new PoolNotReadyError(pool.id, protocol, cause, awaitsLookup);
}

function chooseSlot(
  view: View,
  pool: Pool,
  request: PortRequest,
  taker: Taker,
  others: readonly BoundPort[],
): { item: Item; slot: number } {
  const clashes = clashTestFor(view, request, others);
  let hasClash = false;
  let best: { item: Item; slot: number } | undefined;
  let mostFree = 0;
  for (const item of candidatesFor(pool, request)) {
    const { free } = availabilityOf(view, { pool, item }, request.protocol);
    if (free <= mostFree || obstacleOf(view, item, request.protocol) !== undefined) continue;
    const slot = nextFreeSlot(view, { pool, item }, request.protocol, taker, (one) => !clashes(item, one));
    if (slot === undefined) {
      hasClash ||=
        request.passthrough === true &&
        nextFreeSlot(view, { pool, item }, request.protocol, taker) !== undefined;
      continue;
    }
    [best, mostFree] = [{ item, slot }, free];
    if (pool.policy === 'default') break;
  }
  if (!best && hasClash) {
    const message = `Pool ${quote(pool.id)} has only ${request.protocol} ports free whose numbers this pod already listens on, so passthrough cannot use them. Release a port, or raise an item's endPort.`;
    throw new FleetError('RESOURCE_EXHAUSTED', 'POOL_EXHAUSTED', message, {
      pool: pool.id,
      protocol: request.protocol,
    });
  }
  if (!best) throw refusalOf(view, pool, request, taker);
  return best;
}

function takeSlot(
  tx: Transaction,
  pool: Pool,
  request: PortRequest,
  holder: string,
  taker: Taker,
  others: readonly BoundPort[],
): BoundPort[] {
  const { item, slot } = chooseSlot(tx, pool, request, taker, others);
  const firstTarget = request.hostPort ?? request.targetPort;
  if (!request.passthrough && firstTarget + item.segmentLength - 1 > MAX_PORT) {
    const fault = `A segment of ${item.segmentLength} ports from ${firstTarget} would pass ${MAX_PORT}. Give a lower port.`;
    throw invalidRequest('targetPort', fault);
  }
  const firstPort = item.startPort + slot * item.segmentLength;
  // The binding shares the pool's ID string, so that a million bindings do not each keep a copy.
  const ports = portsFor({ ...request, pool: pool.id }, item.name, firstPort);
  for (const port of ports) holdSlot(tx, port, holder);
  return ports;
}

/**
 * Takes a slot for each request that has no ports in `given`. Gives all the ports, and those among them that are newly
 * taken. Throws if any request cannot be met.
 */
export function takePorts(
  tx: Transaction,
  holder: string,
  requests: readonly PortRequest[],
  given: Assignment,
  { nowMs, coolDownMs }: Omit<Taker, 'namespace'>,
): { ports: BoundPort[]; taken: BoundPort[] } {
  const taker = { namespace: nameOf(holder).namespace, nowMs, coolDownMs };
  const assigned: (readonly BoundPort[])[] = requests.map((_, position) => given[position] ?? []);
  for (const [position, request] of mostConstrainedFirst(requests)) {
    const pool = usablePool(tx, request.pool, taker.namespace);
    if (given[position]) continue;
    assigned[position] = takeSlot(
      tx,
      pool,
      request,
      holder,
      taker,
      request.passthrough ? assigned.flat() : [],
    );
  }
  return { ports: assigned.flat(), taken: assigned.filter((_, position) => !given[position]).flat() };
}
