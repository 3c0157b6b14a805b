import { isDeepStrictEqual } from 'node:util';
import * as api from '#libs/contracts/policy';
import { WatchQueue } from '#libs/service';
import { Pacer } from '#libs/service/pacer';
import {
  type Change,
  changesOf,
  isChangeOf,
  MemoryState,
  type Row,
  type Table,
  type View,
} from '#libs/store';
import type { Fleet } from '../fleet.js';
import { bindingIdOf } from '../model/refs.js';
import { bindings, type Lookup, policies, templates, templatesByClaim } from '../model/tables.js';
import type { BindingSelection } from './binding-selection.js';

const WATCHED: readonly Table[] = [policies, templates, bindings];

const pacer = new Pacer();

/** Undefined stands for a step that gave no event. */
type Steps = Generator<api.BindingEvent | undefined, void>;

/**
 * Turns commits into one watcher's events. Making thousands of them takes longer than a commit listener may, so it
 * keeps the rows as the watcher knows them, and moves them on as fast as the watcher reads.
 */
class BindingEvents {
  private readonly known = new MemoryState({ tables: WATCHED, indexes: [templatesByClaim] });

  constructor(private readonly selection: BindingSelection) {}

  /** Looks at the view only until it returns. */
  initial(view: View): Steps {
    const rows = WATCHED.map(
      (table) => [table, [...view.rows(table)].filter(({ id }) => this.concerns(table, id))] as const,
    );
    return this.start(rows);
  }

  concerns(table: Table, id: string): boolean {
    return table === policies || (WATCHED.includes(table) && this.selection.mayDependOn(id));
  }

  *after(changes: readonly Change[]): Steps {
    const { known, selection } = this;
    const earlier = new Map(WATCHED.map((table) => [table, new Map<string, Row | undefined>()]));
    for (const { table, id, after } of changes) {
      if (!earlier.get(table)?.has(id)) earlier.get(table)?.set(id, known.get(table, id));
      this.learn(table, id, after);
      yield;
    }
    const before: Lookup = {
      get<R extends Row>(table: Table<R>, id: string): R | undefined {
        return earlier.get(table)?.has(id)
          ? (earlier.get(table)?.get(id) as R | undefined)
          : known.get(table, id);
      },
    };
    const seen = new Set<string>();
    for (const id of this.bindingIdsTouchedBy(changes)) {
      yield seen.has(id)
        ? undefined
        : eventOf(selection.messageIn(before, id), selection.messageIn(known, id));
      seen.add(id);
    }
  }

  private *start(tables: readonly (readonly [Table, Row[]])[]): Steps {
    const ids: string[] = [];
    for (const [table, rows] of tables) {
      for (const row of rows.splice(0)) {
        this.learn(table, row.id, row);
        if (table === bindings) ids.push(row.id);
        yield;
      }
    }
    for (const id of ids.sort()) yield eventOf(undefined, this.selection.messageIn(this.known, id));
    yield { type: api.EventType.EVENT_TYPE_SYNCED, binding: undefined };
  }

  private learn(table: Table, id: string, row: Row | undefined): void {
    this.known.set(table, id, row);
    this.known.settle();
  }

  /** A held edit changes no binding's row, and yet makes each of them pending. */
  private *bindingIdsTouchedBy(changes: readonly Change[]): Generator<string, void> {
    for (const { id } of changesOf(bindings, changes)) yield id;
    for (const { id } of changesOf(policies, changes)) {
      for (const templateId of this.known.index(templatesByClaim).get(id)) {
        const template = this.known.get(templates, templateId);
        if (template) yield bindingIdOf(template.ref);
      }
    }
    for (const change of changes) {
      const template = isChangeOf(templates, change) && (change.after ?? change.before);
      if (template) yield bindingIdOf(template.ref);
    }
  }
}

function eventOf(was: api.Binding | undefined, is: api.Binding | undefined): api.BindingEvent | undefined {
  if (isDeepStrictEqual(was, is)) return undefined;
  if (!is) return { type: api.EventType.EVENT_TYPE_DELETED, binding: was };
  return { type: was ? api.EventType.EVENT_TYPE_MODIFIED : api.EventType.EVENT_TYPE_ADDED, binding: is };
}

async function* paced(steps: Steps): AsyncGenerator<api.BindingEvent, void> {
  for (const event of steps) {
    if (event) yield event;
    while (pacer.isSpent()) await pacer.rest();
  }
}

/** The selected bindings as they are, and then each change of one. */
export async function* watchBindings(
  fleet: Pick<Fleet, 'read' | 'subscribe'>,
  selection: BindingSelection,
  signal: AbortSignal,
): AsyncGenerator<api.BindingEvent, void> {
  const events = new BindingEvents(selection);
  const queue = new WatchQueue<Change>();
  const { initial, unsubscribe } = await fleet.read((view) => ({
    initial: events.initial(view),
    unsubscribe: fleet.subscribe((changes) =>
      queue.push(changes.filter(({ table, id }) => events.concerns(table, id))),
    ),
  }));
  try {
    yield* paced(initial);
    for await (const changes of queue.batches(signal)) yield* paced(events.after(changes));
  } finally {
    unsubscribe();
  }
}
