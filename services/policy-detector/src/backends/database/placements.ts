// A placement may name a thousand clusters, and thousands of bindings have it. So a large placement, or a large list of
// clusters, is stored once in a table of its own, and held once. A stored binding refers to it by its hash.
import { createHash } from 'node:crypto';
import { forEachYielding } from '#libs/async';
import { defineTable, groupIndex, type Transaction } from '#libs/store';
import type { Binding, Origin } from '../../core/model/binding.js';
import type { EarlierRows } from '../../core/model/earlier-rows.js';
import { bindings } from '../../core/model/tables.js';

/** A shorter value stays in its binding's row. */
const SHORTEST_SHARED = 400;

export interface PlacementRow {
  /** The hash of the value's JSON. */
  readonly id: string;
  readonly value: object;
}

export const placements = defineTable<PlacementRow>('policy_placements');

/** A value that is too short to be shared has an empty ID. */
const idsByValue = new WeakMap<object, string>();
/** The one copy of each value that some row still holds. */
const valuesById = new Map<string, WeakRef<object>>();
const collected = new FinalizationRegistry(
  (id: string) => valuesById.get(id)?.deref() ?? valuesById.delete(id),
);

function idOf(value: object): string {
  if (Array.isArray(value) && value.length === 0) return '';
  const known = idsByValue.get(value);
  if (known !== undefined) return known;
  const json = JSON.stringify(value);
  const id = json.length < SHORTEST_SHARED ? '' : createHash('sha256').update(json).digest('base64url');
  idsByValue.set(value, id);
  return id;
}

/** Gives the one copy of a large value. */
export function intern(value: object): object {
  const id = idOf(value);
  const known = id === '' ? value : valuesById.get(id)?.deref();
  if (known) return known;
  valuesById.set(id, new WeakRef(value));
  collected.register(value, id);
  return value;
}

/** Gives a binding with `replace` applied to each of its placements and lists of clusters. */
function mapPlacements(binding: Binding, replace: (value: object) => object): Binding {
  const map = <Value extends object | null>(value: Value): Value => (value && replace(value)) as Value;
  const mapOrigin = <One extends Origin>(origin: One): One => ({ ...origin, clusters: map(origin.clusters) });
  const { applied, clusters, forecast, kept, move, requiredBy } = binding;
  return {
    ...binding,
    applied: map(applied),
    clusters: map(clusters),
    forecast: map(forecast),
    kept: map(kept),
    move: move && { ...move, from: mapOrigin(move.from), ...(move.via && { via: mapOrigin(move.via) }) },
    requiredBy: requiredBy.map((one) => (one.clusters ? { ...one, clusters: map(one.clusters) } : one)),
  };
}

/** Gives a binding as it is stored. */
export function withReferences(binding: Binding): Binding {
  return mapPlacements(binding, (value) => (idOf(value) === '' ? value : { placementId: idOf(value) }));
}

/** Gives a stored binding as decisions use it. The rows of `placements` are read first. A row of format 1 has no references. */
export function withPlacements(stored: Binding): Binding {
  return mapPlacements(stored, (value) => {
    if (!('placementId' in value)) return intern(value);
    const placement = valuesById.get(String(value.placementId))?.deref();
    if (!placement)
      throw new Error(`the placement of the binding ${stored.id} is missing from ${placements.name}`);
    return placement;
  });
}

function placementsIn(binding: Binding | undefined): PlacementRow[] {
  const rows = new Map<string, PlacementRow>();
  if (binding) {
    mapPlacements(binding, (value) => {
      const id = idOf(value);
      if (id !== '') rows.set(id, { id, value });
      return value;
    });
  }
  return [...rows.values()];
}

export const bindingsByPlacement = groupIndex(bindings, (binding) =>
  placementsIn(binding).map(({ id }) => id),
);

/**
 * Stores the placements that the written bindings now refer to, and deletes those that no binding refers to any more.
 * Call it at the end of a decision.
 */
export function updatePlacements(tx: Transaction, before: EarlierRows): Promise<void> {
  const users = tx.index(bindingsByPlacement);
  return forEachYielding(before.originals.get(bindings)?.keys() ?? [], (bindingId) => {
    for (const { id } of placementsIn(before.get(bindings, bindingId)))
      if (users.get(id).size === 0) tx.delete(placements, id);
    for (const { id, value } of placementsIn(tx.get(bindings, bindingId)))
      if (!tx.get(placements, id)) tx.put(placements, { id, value: intern(value) });
  });
}
