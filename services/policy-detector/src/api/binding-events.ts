import { isDeepStrictEqual } from 'node:util';
import * as api from '#libs/contracts/policy';
import { type Change, changesOf, netChanges, type Row, type Table, type View } from '#libs/store';
import { templateOf } from '../claims/standing.js';
import { type Filter, prefixOf } from './selection.js';
import type { Binding } from '../model/binding.js';
import { bindingIdOf } from '../model/refs.js';
import type { Rules } from '../model/rules.js';
import {
  bindings,
  bindingsInOrder,
  type Lookup,
  lookUp,
  policies,
  templates,
  templatesByClaim,
} from '../model/tables.js';
import { bindingMessage } from './messages.js';

function stateBefore(changes: readonly Change[], after: View): Lookup {
  const earlier = new Map(
    netChanges(changes).map(({ table, id, before }) => [`${table.name} ${id}`, before]),
  );
  return {
    get<R extends Row>(table: Table<R>, id: string): R | undefined {
      const key = `${table.name} ${id}`;
      return earlier.has(key) ? (earlier.get(key) as R | undefined) : after.get(table, id);
    },
  };
}

/** A held edit changes no binding's row, and yet makes each of them pending. */
function bindingIdsTouchedBy(changes: readonly Change[], view: View): Set<string> {
  const ofPolicies = lookUp(
    view,
    templates,
    templatesByClaim,
    ...changesOf(policies, changes).map(({ id }) => id),
  );
  const changed = changesOf(templates, changes).flatMap(({ before, after }) => after ?? before ?? []);
  const ids = changesOf(bindings, changes).map(({ id }) => id);
  return new Set([...ids, ...[...ofPolicies, ...changed].map(({ ref }) => bindingIdOf(ref))]);
}

/** The bindings of one list or watch. */
export class BindingSelection {
  /** Without a filter, a binding whose template is gone is selected too. */
  constructor(
    private readonly namespace: string,
    private readonly filter: Filter | undefined,
    private readonly rules: Rules,
  ) {}

  *list(view: View, after?: string): Generator<Binding> {
    for (const binding of view.index(bindingsInOrder).range({ prefix: prefixOf(this.namespace), after })) {
      if (this.includes(view, binding)) yield binding;
    }
  }

  initialEvents(view: View): api.BindingEvent[] {
    const added = [...this.list(view)].map((binding) => ({
      type: api.EventType.EVENT_TYPE_ADDED,
      binding: bindingMessage(view, binding, this.rules),
    }));
    return [...added, { type: api.EventType.EVENT_TYPE_SYNCED, binding: undefined }];
  }

  eventsFor(changes: readonly Change[], view: View): api.BindingEvent[] {
    const before = stateBefore(changes, view);
    return [...bindingIdsTouchedBy(changes, view)].flatMap((id): api.BindingEvent[] => {
      const [was, is] = [this.messageIn(before, id), this.messageIn(view, id)];
      if (isDeepStrictEqual(was, is)) return [];
      if (!is) return [{ type: api.EventType.EVENT_TYPE_DELETED, binding: was }];
      return [
        { type: was ? api.EventType.EVENT_TYPE_MODIFIED : api.EventType.EVENT_TYPE_ADDED, binding: is },
      ];
    });
  }

  private includes(view: Lookup, binding: Binding): boolean {
    if (!binding.id.startsWith(prefixOf(this.namespace))) return false;
    const template = templateOf(view, binding);
    return !this.filter || (template !== undefined && this.filter(template));
  }

  private messageIn(view: Lookup, id: string): api.Binding | undefined {
    const binding = view.get(bindings, id);
    return binding && this.includes(view, binding) ? bindingMessage(view, binding, this.rules) : undefined;
  }
}
