import type { RowMap } from '#libs/store';
import type { Slot } from './slot.js';

/** A slot's row without its ID. If the row has only a holder, the entry is just that holder. */
type Entry = string | Omit<Slot, 'id'>;

/** A slot's ID ends in its number, and all that comes before names its item and protocol. */
function split(id: string): [prefix: string, slot: number] {
  const numberAt = id.lastIndexOf('/') + 1;
  return [id.slice(0, numberAt), Number(id.slice(numberAt))];
}

function rowOf(id: string, entry: Entry): Slot {
  return typeof entry === 'string' ? { id, holder: entry, rank: null, vacancy: null } : { id, ...entry };
}

/**
 * Holds the slots' rows in arrays, by their numbers. In a `Map`, a million rows with their IDs take 130 MiB more.
 * Each `get` makes a new object, so slots cannot be compared by identity.
 */
export class SlotRows implements RowMap<Slot> {
  size = 0;
  private readonly byPrefix = new Map<string, { readonly entries: (Entry | undefined)[]; size: number }>();

  get(id: string): Slot | undefined {
    const [prefix, slot] = split(id);
    const entry = this.byPrefix.get(prefix)?.entries[slot];
    return entry === undefined ? undefined : rowOf(id, entry);
  }

  set(id: string, { holder, rank, vacancy }: Slot): void {
    const hasOnlyHolder = holder !== null && rank === null && vacancy === null;
    this.replace(id, hasOnlyHolder ? holder : { holder, rank, vacancy });
  }

  delete(id: string): void {
    this.replace(id, undefined);
  }

  *values(): Generator<Slot, void> {
    for (const [prefix, { entries }] of this.byPrefix) {
      for (const [slot, entry] of entries.entries())
        if (entry !== undefined) yield rowOf(`${prefix}${slot}`, entry);
    }
  }

  private replace(id: string, entry: Entry | undefined): void {
    const [prefix, slot] = split(id);
    const group = this.byPrefix.get(prefix) ?? { entries: [], size: 0 };
    const added = Number(entry !== undefined) - Number(group.entries[slot] !== undefined);
    // V8 stores an array compactly only if it has no gaps.
    while (group.entries.length < slot) group.entries.push(undefined);
    group.entries[slot] = entry;
    group.size += added;
    this.size += added;
    if (group.size === 0) this.byPrefix.delete(prefix);
    else if (group.size === 1) this.byPrefix.set(prefix, group);
  }
}
