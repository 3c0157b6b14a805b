// Counts the slots that are held, by item and by namespace.
import { compareText } from '#libs/text';
import { defineIndex, type Index, isChangeOf, type View } from '#libs/store';
import { nameOf } from '../names.js';
import { type Pool, type Protocol, quotaOf } from '../pools/pool.js';
import { itemKeyOf } from '../pools/slots.js';
import { type Binding, BINDINGS, type BoundPort, heldPortsOf } from './binding.js';
import { isReleased, type Phase, targetOf } from './phase.js';

/** Held slots, as users see them. A slot counts as reserved for as long as its binding has no target. */
export interface SlotCounts {
  reserved: number;
  bound: number;
  kept: number;
}

const NO_SLOTS: Readonly<SlotCounts> = { reserved: 0, bound: 0, kept: 0 };

export const totalOf = ({ reserved, bound, kept }: SlotCounts): number => reserved + bound + kept;

function useOf(phase: Phase): keyof SlotCounts {
  if (isReleased(phase)) return 'kept';
  return targetOf(phase) ? 'bound' : 'reserved';
}

type Tallies = Map<string, Map<string, SlotCounts>>;

/** Counts each held port under two keys. */
function tallyIndex(keysOf: (port: BoundPort, binding: Binding) => [string, string]): Index<Tallies> {
  const count = (tallies: Tallies, binding: Binding, step: 1 | -1): void => {
    for (const port of heldPortsOf(binding)) {
      const [outer, inner] = keysOf(port, binding);
      const group = tallies.get(outer) ?? new Map<string, SlotCounts>();
      const counts = group.get(inner) ?? { ...NO_SLOTS };
      counts[useOf(binding.phase)] += step;
      if (totalOf(counts) === 0) group.delete(inner);
      else group.set(inner, counts);
      if (group.size === 0) tallies.delete(outer);
      else tallies.set(outer, group);
    }
  };
  return defineIndex<Tallies>(
    () => new Map(),
    (tallies, change) => {
      if (!isChangeOf(BINDINGS, change)) return;
      const { before, after } = change;
      if (before && before.ports === after?.ports && useOf(before.phase) === useOf(after.phase)) return;
      if (after) count(tallies, after, 1);
      if (before) count(tallies, before, -1);
    },
  );
}

export const SLOT_COUNTS = tallyIndex(({ pool, item, protocol }) => [itemKeyOf(pool, item), protocol]);
export const NAMESPACE_COUNTS = tallyIndex(({ pool }, { id }) => [pool, nameOf(id).namespace]);

export function slotCountsOf(view: View, itemKey: string, protocol: Protocol): Readonly<SlotCounts> {
  return view.index(SLOT_COUNTS).get(itemKey)?.get(protocol) ?? NO_SLOTS;
}

export function namespaceCountsOf(view: View, pool: string, namespace: string): Readonly<SlotCounts> {
  return view.index(NAMESPACE_COUNTS).get(pool)?.get(namespace) ?? NO_SLOTS;
}

/** The namespaces that hold slots of the pool or are named in its quotas, in order. */
export function namespaceUsageOf(
  view: View,
  pool: Pool,
): (SlotCounts & { namespace: string; quota: number })[] {
  const holders = view.index(NAMESPACE_COUNTS).get(pool.id)?.keys() ?? [];
  const namespaces = new Set([...holders, ...Object.keys(pool.quotas).filter((name) => name !== '*')]);
  return [...namespaces].sort(compareText).map((namespace) => ({
    namespace,
    ...namespaceCountsOf(view, pool.id, namespace),
    quota: quotaOf(pool, namespace),
  }));
}
