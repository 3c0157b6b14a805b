import { formatEnum } from '#libs/contracts/enums';
import type { Binding, BoundPort, Router } from '#libs/contracts/ports';
import type { Overview, PoolUsage, QuotaUsage, ServiceReply } from './gather.js';
import {
  answersIn,
  type Cell,
  type Field,
  qualifiedName,
  type Section,
  sectionFor,
  stateCell,
  textField,
} from './table.js';

const NEARLY_FULL = 0.9;

interface InPool {
  readonly namespace: string;
  readonly pool: string;
}

const poolNameOf = ({ namespace, pool }: InPool): string => qualifiedName({ namespace, name: pool });
const POOL_FIELD: Field<InPool> = {
  header: 'Pool',
  cell: (row) => ({ text: poolNameOf(row), opens: 'pool' }),
};

function shareUsed({ capacity, free }: PoolUsage): number {
  return capacity === 0 ? 0 : (capacity - free) / capacity;
}

interface PoolRow extends PoolUsage {
  /** Items fill in order, so a full item is no problem while another item of its pool has room for the protocol. */
  readonly poolHasRoom: boolean;
}

function poolRowsOf(usages: readonly PoolUsage[]): PoolRow[] {
  const keyOf = ({ namespace, pool, protocol }: PoolUsage): string => `${namespace}/${pool}/${protocol}`;
  const withRoom = new Set(usages.filter(({ state, free }) => state === 'Ready' && free > 0).map(keyOf));
  return usages.map((usage) => ({ ...usage, poolHasRoom: withRoom.has(keyOf(usage)) }));
}

function usedCell(usage: PoolRow): Cell {
  // An item that is not ready offers no slot, which does not make it full.
  if (usage.state === 'NotReady') return { text: String(usage.capacity - usage.free) };
  const share = shareUsed(usage);
  const cell = { text: `${usage.capacity - usage.free}/${usage.capacity}`, share };
  // An item that drains offers no slot, so it always looks full.
  if (usage.state === 'Draining' || share < NEARLY_FULL) return cell;
  return { ...cell, tone: share === 1 && !usage.poolHasRoom ? 'bad' : 'warning' };
}

const POOL_FIELDS: readonly Field<PoolRow>[] = [
  POOL_FIELD,
  textField('Item', ({ item }) => item),
  textField('Protocol', ({ protocol }) => protocol),
  { header: 'State', cell: (usage) => stateCell(usage.state) },
  { header: 'Used', cell: usedCell },
  textField('Bound', ({ bound }) => bound),
  textField('Reserved', ({ reserved }) => reserved),
  textField('Kept', ({ kept }) => kept),
  textField('Message', ({ message }) => message),
];

const heldBy = ({ reserved, bound, kept }: QuotaUsage): number => reserved + bound + kept;

/** A quota that is used up is only a warning, because it is doing its job. */
function quotaCell(usage: QuotaUsage): Cell {
  const [held, { quota }] = [heldBy(usage), usage];
  if (quota < 0) return { text: `${held}, no quota` };
  const share = held === 0 ? 0 : Math.min(1, held / quota);
  return { text: `${held}/${quota}`, share, tone: share >= NEARLY_FULL ? 'warning' : undefined };
}

const QUOTA_FIELDS: readonly Field<QuotaUsage>[] = [
  POOL_FIELD,
  textField('Namespace', ({ userNamespace }) => userNamespace),
  { header: 'Used', cell: quotaCell },
  textField('Bound', ({ bound }) => bound),
  textField('Reserved', ({ reserved }) => reserved),
  textField('Kept', ({ kept }) => kept),
];

const ROUTER_FIELDS: readonly Field<Router>[] = [
  textField('Router', ({ name }) => name),
  textField('Instance', ({ instance }) => instance),
  { header: 'State', cell: ({ state }) => stateCell(formatEnum(state, 'ROUTER_STATE_')) },
  textField('Address', ({ address }) => address),
  textField('Message', ({ message }) => message),
];

function usageSectionsOf(replies: Overview['pools'], isShown: (row: InPool) => boolean): Section[] {
  return [
    ...sectionFor(replies, {
      id: 'pools',
      title: 'Port pools',
      itemsOf: ({ items }) => poolRowsOf(items.filter(isShown)),
      fields: POOL_FIELDS,
      urgencyOf: (usage) => Number(usage.state === 'NotReady') + shareUsed(usage),
      whenEmpty: 'There are no pools.',
    }),
    ...sectionFor(answersIn(replies), {
      id: 'namespaces',
      title: 'Ports by namespace',
      itemsOf: ({ namespaces }) => namespaces.filter(isShown),
      fields: QUOTA_FIELDS,
      urgencyOf: heldBy,
    }),
  ];
}

export function portSectionsOf(replies: Overview['pools']): Section[] {
  return [
    ...usageSectionsOf(replies, () => true),
    ...sectionFor(answersIn(replies), {
      id: 'routers',
      title: 'Routers',
      itemsOf: ({ routers }) => routers,
      fields: ROUTER_FIELDS,
    }),
  ];
}

/** The items and namespaces of the pool that is called NAMESPACE/NAME. */
export function poolDetailsOf(replies: Overview['pools'], name: string): Section[] {
  return usageSectionsOf(replies, (row) => poolNameOf(row) === name);
}

type SlotRow = BoundPort & { readonly binding: Binding };

const rangeOf = (first: number, { startPort, endPort }: BoundPort): string =>
  endPort > startPort ? `${first}-${first + endPort - startPort}` : String(first);

function targetOf(slot: SlotRow): string {
  const host = slot.targetAddress || slot.binding.targetAddress;
  return host && `${host.includes(':') ? `[${host}]` : host}:${rangeOf(slot.targetPort, slot)}`;
}

function slotStateCell(slot: SlotRow): Cell {
  const cell = stateCell(formatEnum(slot.state, 'BINDING_STATE_'));
  // A binding that has no target yet is only waiting for its pod.
  return cell.tone === 'bad' && targetOf(slot) === '' ? { text: cell.text } : cell;
}

const SLOT_FIELDS: readonly Field<SlotRow>[] = [
  textField('Binding', ({ binding }) => qualifiedName(binding)),
  textField('Item', ({ item }) => item),
  textField('Protocol', ({ protocol }) => protocol.replace('PROTOCOL_', '')),
  textField('Port', (slot) => rangeOf(slot.startPort, slot)),
  textField('Addresses', ({ addresses }) => addresses.join(', ')),
  textField('Target', targetOf),
  { header: 'State', cell: slotStateCell },
  textField('Message', ({ binding }) => binding.message),
];

/** Has a row for each slot that the bindings hold in the pool. If `port` is not 0, only slots with that port. */
export function bindingsSectionOf(
  reply: ServiceReply<readonly Binding[]>,
  pool: string,
  port: number,
): Section[] {
  const isShown = (slot: BoundPort): boolean =>
    poolNameOf({ namespace: slot.poolNamespace, pool: slot.pool }) === pool &&
    (port === 0 || (slot.startPort <= port && port <= slot.endPort));
  return sectionFor([reply], {
    id: 'bindings',
    title: 'Bindings',
    itemsOf: (bindings) =>
      bindings.flatMap((binding) => binding.ports.filter(isShown).map((slot) => ({ ...slot, binding }))),
    fields: SLOT_FIELDS,
    whenEmpty: port === 0 ? 'The pool has no bindings.' : `No binding of this pool has port ${port}.`,
  });
}
