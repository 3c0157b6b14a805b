import * as api from '#libs/contracts/ports';
import { type Change, changesOf, MemoryState, type Table, type View, type Watch } from '#libs/store';
import { type Binding, BINDINGS_IN_ORDER } from '../bindings/binding.js';
import { bindingsAffectedBy } from '../bindings/status.js';
import { UPTIME } from '../bindings/uptime.js';
import {
  journalIn,
  REMOVALS_IN_ORDER,
  resumeTokenAt,
  revisionKeyOf,
  revisionOf,
} from '../history/journal.js';
import { nameOf } from '../names.js';
import { BALANCERS } from '../pools/balancer.js';
import { itemNamed, POOLS } from '../pools/pool.js';
import { encodeBinding } from './encode.js';
import { decodeScope, eventTypeOf, rowsIn, type Scope } from './listing.js';
import { decodeSlotFilter, narrowed } from './slot-filter.js';

const { EVENT_TYPE_ADDED, EVENT_TYPE_DELETED, EVENT_TYPE_SYNCED } = api.EventType;
const BYTES_PER_REFERENCE = 8;
const BYTES_PER_MAP_ENTRY = 100;

/** What a watch begins with. */
interface Backlog {
  readonly gone: readonly Pick<Binding, 'id' | 'uid'>[];
  readonly present: readonly Binding[];
}

function eventsFor(
  view: View,
  scope: Scope<Binding>,
  { before, after }: Change<Binding>,
): Omit<api.BindingEvent, 'resumeToken'>[] {
  const [was, is] = [before, after].map((binding) =>
    binding && scope.includes(binding) ? binding : undefined,
  );
  const [type, binding] = [eventTypeOf(was !== undefined, is !== undefined), is ?? was];
  return type && binding ? [{ type, binding: encodeBinding(view, binding) }] : [];
}

/** A copy of the few tables that encoding a binding looks at. */
function copyOfPools(view: View): MemoryState {
  const tables: Table[] = [POOLS, BALANCERS, UPTIME];
  const copy = new MemoryState({ tables, indexes: [] });
  for (const table of tables) for (const row of view.rows(table)) copy.put(table, row);
  return copy;
}

/**
 * The pools as they were before a commit that removed an item. A draining item is removed together with its last
 * binding, and that binding's last event still needs the item.
 */
function poolsBefore(changes: readonly Change[], view: View): View {
  const shrunk = changesOf(POOLS, changes).flatMap(({ before, after }) =>
    before?.items.some(({ name }) => !itemNamed(after, name)) ? [before] : [],
  );
  if (shrunk.length === 0) return view;
  const pools = copyOfPools(view);
  for (const pool of shrunk) pools.put(POOLS, pool);
  return pools;
}

/** What a reader has missed. `names` is the scope less its filters, as a removed binding's labels and ports are unknown. */
function missedSince(view: View, since: number, names: Scope, scope: Scope<Binding>): Backlog {
  const removals = view.index(REMOVALS_IN_ORDER).range({ after: revisionKeyOf(since + 1) });
  const gone: Backlog['gone'][number][] = [...removals].filter(({ id }) =>
    names.includes({ id, labels: null }),
  );
  const present: Binding[] = [];
  const resendsAll = journalIn(view).resendBefore > since;
  for (const binding of rowsIn(view.index(BINDINGS_IN_ORDER), names)) {
    const isChanged = binding.revision > since;
    if (!scope.includes(binding)) {
      if (isChanged) gone.push(binding);
    } else if (isChanged || resendsAll) present.push(binding);
  }
  return { gone, present };
}

/** The events are encoded only as the client reads them, because encoding a million at once would stall other calls. */
function* backlogEvents(
  pools: View,
  { gone, present }: Backlog,
  sendSynced: boolean,
  token: string,
): Generator<api.BindingEvent> {
  let left = gone.length + present.length;
  const nextToken = (): string => (--left === 0 ? token : '');
  for (const { id, uid } of gone)
    yield {
      type: EVENT_TYPE_DELETED,
      binding: api.Binding.create({ ...nameOf(id), uid }),
      resumeToken: nextToken(),
    };
  for (const binding of present)
    yield { type: EVENT_TYPE_ADDED, binding: encodeBinding(pools, binding), resumeToken: nextToken() };
  if (sendSynced) yield { type: EVENT_TYPE_SYNCED, binding: undefined, resumeToken: token };
}

/** Turns the store's state and commits into batches of events for WatchBindings. */
export function bindingWatch(
  request: api.WatchBindingsRequest,
  revision: () => number,
): Watch<Iterable<api.BindingEvent>> {
  const [selected, filter] = [decodeScope('bindings', request), decodeSlotFilter(request)];
  const names = decodeScope('bindings', { ...request, labelSelector: '' });
  let bytes = 0;
  const initial = (view: View): Iterable<api.BindingEvent>[] => {
    const scope = narrowed(view, selected, filter);
    const backlog =
      request.resumeToken === ''
        ? { gone: [], present: [...rowsIn(view.index(BINDINGS_IN_ORDER), scope)] }
        : missedSince(view, revisionOf(view, request.resumeToken, revision()), names, scope);
    const pools = backlog.present.length > 0 ? copyOfPools(view) : view;
    const copied = pools === view ? 0 : view.count(POOLS) + view.count(BALANCERS);
    bytes =
      BYTES_PER_REFERENCE * (backlog.gone.length + backlog.present.length) + BYTES_PER_MAP_ENTRY * copied;
    return [backlogEvents(pools, backlog, request.sendSynced, resumeTokenAt(view, revision()))];
  };
  const onCommit = (changes: readonly Change[], view: View): Iterable<api.BindingEvent>[] => {
    const earlier = poolsBefore(changes, view);
    const events = bindingsAffectedBy(changes, view).flatMap((change) => {
      const pools = change.after ? view : earlier;
      return eventsFor(pools, narrowed(pools, selected, filter), change);
    });
    // A reader that breaks off within a commit must be sent that whole commit again.
    return events.map((event, at) => [
      { ...event, resumeToken: resumeTokenAt(view, revision() - (at === events.length - 1 ? 0 : 1)) },
    ]);
  };
  return { initial, lazyBytes: () => bytes, onCommit };
}
