import { isDeepStrictEqual } from 'node:util';
import { keysOfBoth, sameJson, valueAt } from '#libs/json';
import type { View } from '#libs/store';
import { compareText } from '#libs/text';
import { bindingOf, pendingPolicyOf } from '../claims/status.js';
import { type Binding, blankBindingOf } from '../model/binding.js';
import type { Claim } from '../model/claim.js';
import type { Fleet } from '../model/fleet.js';
import { type Forecast, hasChoice, type Location, type Range, type Share } from '../model/location.js';
import { memoizePair } from '../model/memoize.js';
import { allNamesIn, placementOf } from '../model/placement.js';
import { type AppliedSpec, strategyOf } from '../model/policy.js';
import { groupKindOf, type ObjectRef, policyIdOf } from '../model/refs.js';
import type { Rules } from '../model/rules.js';
import { fleetOf, type RowReader, templates } from '../model/tables.js';
import type { Template } from '../model/template.js';
import { locationOf, scheduled } from '../scheduling/locate.js';
import { clustersWithNewOverrides } from './overrides.js';

export type ChangeType = 'bound' | 'moved' | 'updated' | 'claimed' | 'unclaimed' | 'removed';

/** What happens to one resource, as a user sees it. */
export interface ResourceChange {
  readonly resource: ObjectRef;
  readonly type: ChangeType;
  readonly policy: Claim | null;
  readonly previousPolicy: Claim | null;
  readonly before: Location;
  readonly after: Location;
  /** The clusters that it certainly gains, and those that it certainly loses. */
  readonly added: readonly string[];
  readonly removed: readonly string[];
  readonly fields: readonly string[];
  /** The clusters on which override policies change it in another way than before. */
  readonly overridden: readonly string[];
  /** Why the scheduler cannot place it, if that is new. */
  readonly failure: string | null;
  /** The clusters that its placement newly names, but that cannot take it. */
  readonly unfit: Forecast['unfit'];
  /** Whether leaving a cluster deletes a PersistentVolumeClaim there. */
  readonly holdsVolume: boolean;
  /** For a held change: whether a staged policy's rollout makes it. */
  readonly isStaged?: boolean;
}

/** The rows and the fleet at one moment. */
export interface State {
  readonly rows: RowReader;
  readonly fleet: Fleet;
}

interface Snapshot {
  readonly template: Template | undefined;
  readonly binding: Binding | undefined;
  readonly location: Location;
}

function snapshotOf(
  rows: RowReader,
  template: Template | undefined,
  binding = template && bindingOf(rows, template),
): Snapshot {
  return { template, binding, location: locationOf(rows, binding) };
}

function isBound(binding: Binding | undefined): boolean {
  return binding !== undefined && (binding.applied !== null || binding.requiredBy.length > 0);
}

function changedKeys(from: object = {}, to: object = {}): string[] {
  return keysOfBoth(from, to).filter((key) => !sameJson(valueAt(from, key), valueAt(to, key)));
}

function changedFields(before: Snapshot, after: Snapshot): string[] {
  const [from, to] = [before.binding, after.binding];
  const parentsOf = (binding: Binding | undefined): string[] =>
    binding?.requiredBy.map(({ name }) => name) ?? [];
  const edited = before.template?.hash !== after.template?.hash;
  const editIsSent = edited && after.binding?.templateHash === after.template?.hash;
  return [
    ...changedKeys(from?.applied?.fields, to?.applied?.fields),
    ...changedKeys(from?.workload, to?.workload),
    ...(sameJson(parentsOf(from), parentsOf(to)) ? [] : ['requiredBy']),
    ...(editIsSent ? ['resource'] : []),
  ];
}

/** Gives the clusters that are certainly in one location and certainly not in the other. */
const onlyIn = memoizePair((one: Location, other: Location): readonly string[] => {
  if (other.unlisted !== null) return [];
  const names = new Set(other.shares.map(({ name }) => name));
  const isSure = ({ isOptional }: Share): boolean => !isOptional || !hasChoice(one);
  return one.shares.filter((share) => isSure(share) && !names.has(share.name)).map(({ name }) => name);
});

/** Tells whether two locations differ in what is left open: the scheduler's choice, or clusters that cannot be listed. */
export function differInOpenPart(a: Location, b: Location): boolean {
  const openPartOf = (location: Location): unknown[] => [
    location.unlisted,
    hasChoice(location) && [
      location.count,
      location.shares.map(({ name, isOptional }) => [name, isOptional]),
    ],
  ];
  return !isDeepStrictEqual(openPartOf(a), openPartOf(b));
}

const shiftsBetween = memoizePair((before: Location, after: Location) => {
  const earlier = new Map(before.shares.map(({ name, replicas }) => [name, replicas]));
  const namesWhere = (isShifted: (was: Range, is: Range) => boolean): string[] =>
    after.shares.flatMap(({ name, replicas }) => {
      const was = earlier.get(name);
      return was?.most && isShifted(was, replicas) ? [name] : [];
    });
  return {
    grown: namesWhere((was, is) => was.most < is.least),
    shrunk: namesWhere((was, is) => is.most < was.least),
  };
});

/** Gives the clusters that keep a resource and get more of its replicas (1), or fewer (-1). */
export function shiftedIn(
  { before, after }: Pick<ResourceChange, 'before' | 'after'>,
  direction: 1 | -1,
): readonly string[] {
  return shiftsBetween(before, after)[direction === 1 ? 'grown' : 'shrunk'];
}

function claimChangeOf(before: Claim | null, after: Claim | null): ChangeType | undefined {
  if (!after) return before ? 'unclaimed' : undefined;
  return before && policyIdOf(before) === policyIdOf(after) ? undefined : 'claimed';
}

function typeOf(
  before: Snapshot,
  after: Snapshot,
  change: Omit<ResourceChange, 'type'>,
): ChangeType | undefined {
  if (!after.template) return isBound(before.binding) ? 'removed' : undefined;
  if (!isBound(before.binding) && isBound(after.binding)) return 'bound';
  const isShifted =
    !change.fields.includes('replicas') && shiftedIn(change, 1).length + shiftedIn(change, -1).length > 0;
  if (
    isShifted ||
    change.added.length + change.removed.length > 0 ||
    differInOpenPart(change.before, change.after)
  )
    return 'moved';
  return change.fields.length > 0 || change.failure
    ? 'updated'
    : claimChangeOf(change.previousPolicy, change.policy);
}

function newlyUnfit(before: Binding | undefined, after: Binding | undefined): Forecast['unfit'] {
  const unfit = after?.forecast?.unfit ?? [];
  const named = unfit.length > 0 ? allNamesIn(placementOf(before?.applied)) : undefined;
  return unfit.filter(({ name }) => !named?.has(name));
}

function holdsVolume({ ref, facts }: Template, sides: readonly Snapshot[]): boolean {
  const isPreserved = sides.every(
    ({ binding }) => (binding?.applied?.fields ?? binding?.inherited)?.preserveResourcesOnDeletion === true,
  );
  return !isPreserved && (groupKindOf(ref) === 'PersistentVolumeClaim.' || facts?.type === 'claim-owner');
}

function changeBetween(
  before: Snapshot,
  after: Snapshot,
  overridden: readonly string[] = [],
): ResourceChange[] {
  const template = after.template ?? before.template;
  if (!template) return [];
  const hadFailed =
    Boolean(before.binding?.forecast?.failure) || before.binding?.status?.scheduling === 'failed';
  const fields = isBound(before.binding) && after.template ? changedFields(before, after) : [];
  const removed = onlyIn(before.location, after.location);
  const change = {
    resource: template.ref,
    policy: after.template?.claim ?? null,
    previousPolicy: before.template?.claim ?? null,
    before: before.location,
    after: after.location,
    added: onlyIn(after.location, before.location),
    removed,
    fields: [...fields, ...(overridden.length > 0 ? ['overrides'] : [])].sort(compareText),
    overridden,
    failure: (hadFailed && removed.length === 0 ? null : after.binding?.forecast?.failure) ?? null,
    unfit: newlyUnfit(before.binding, after.binding),
    holdsVolume: holdsVolume(template, [before, after]),
  };
  const type = typeOf(before, after, change);
  return type ? [{ ...change, type }] : [];
}

/** Gives the change to one resource between two states, if a user would see any. */
export function changeOf(from: State, to: State, templateId: string): ResourceChange[] {
  const [before, after] = [from, to].map(({ rows }) => snapshotOf(rows, rows.get(templates, templateId))) as [
    Snapshot,
    Snapshot,
  ];
  const isComparable = from.fleet !== to.fleet && after.template && isBound(before.binding);
  const overridden = isComparable
    ? clustersWithNewOverrides(from.fleet, to.fleet, after.template, [before.location, after.location])
    : [];
  return changeBetween(before, after, overridden);
}

/** Gives the change to one resource if only that resource were given `applied`. */
export function changeOnRelease(view: View, template: Template, applied: AppliedSpec): ResourceChange[] {
  const before = snapshotOf(view, template);
  const released = scheduled(before.binding ?? blankBindingOf(template), applied, fleetOf(view));
  return changeBetween(before, snapshotOf(view, template, released));
}

/** Gives the change to one resource that waits for an edit or a reconcile, if there is any. */
export function heldChangeOf(view: View, templateId: string, rules: Rules): ResourceChange[] {
  const template = view.get(templates, templateId);
  const policy = template && pendingPolicyOf(view, template, rules);
  if (!policy) return [];
  const isStaged = strategyOf(policy) === 'staged';
  return changeOnRelease(view, template, policy.applied).map((change) => ({ ...change, isStaged }));
}
