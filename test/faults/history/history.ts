/** A binding of either service, as much of it as the checkers need. */
export interface Item {
  name: string;
  /** Differs each time a binding of this name is created. */
  id: string;
  port?: number;
  /** What the binding's own server answers. */
  server?: string;
  /** The cluster that the binding is on, and the cluster that its policy names. */
  cluster?: string;
  wanted?: string;
}

/** One sending of a call. `error` is the service's reason or, if the service never answered, gRPC's status. */
export interface Attempt {
  replica: number;
  startMs: number;
  error?: string;
}

/** A call, sent until it got a definite answer. If it took several attempts, the earlier ones may still arrive. */
export interface Call {
  client: number;
  op: 'create' | 'remove' | 'list' | 'count' | 'edit' | 'reapply' | 'reconcile' | 'renew';
  /** The item's ID, or the cluster that an edit names, or the namespace of a list. */
  subject: string;
  startMs: number;
  endMs: number;
  attempts: Attempt[];
  refusal?: string;
  items?: Item[];
  /** The time to live that the call gave. */
  ttlMs?: number;
  /** What was answered at the binding's port since the call before, while this call shows that it was still held. */
  answers?: string[];
  usage?: { total: number; free: number; reserved: number };
}

export interface Stream {
  replica: number;
  syncedMs?: number;
  events: { atMs: number; type: 'ADDED' | 'MODIFIED' | 'DELETED'; item: Item }[];
  /** Whether it was still open at the end, and so must have caught up. */
  lasted?: boolean;
}

/** All that one service's clients did and saw. */
export interface History {
  calls: Call[];
  streams: Stream[];
  /** What each replica lists once the clients have stopped, and then what a replica that has just started lists. */
  finalLists: Item[][];
}

export const wasRepeated = (call: Call) => call.attempts.length > 1;

export const acknowledged = ({ calls }: History, op: Call['op']) =>
  calls.filter((call) => call.op === op && !call.refusal);

/** Each acknowledged item, with the call that made it and the one that removed it, if any. */
export function lifetimesOf(history: History) {
  const removals = new Map(
    history.calls.filter(({ op }) => op === 'remove').map((call) => [call.subject, call]),
  );
  const applied = history.calls.filter(({ op }) => op === 'create' || op === 'reapply');
  const repeated = new Set(applied.filter(wasRepeated).map(({ subject }) => subject));
  return acknowledged(history, 'create').map((created) => {
    const [item] = created.items;
    const removed = removals.get(item.id);
    // A retried call that arrives late creates the item again. Without a UID, the new item looks like the removed one.
    const mayReturn = item.id === item.name && repeated.has(item.id);
    return { item, created, removed, mayReturn, heldUntilMs: removed?.startMs ?? Infinity };
  });
}

/** The clients' lists and the final ones. An empty subject covers every item. */
export function listsOf(history: History) {
  const endMs = history.calls.reduce((latest, call) => Math.max(latest, call.endMs), 0) + 1;
  const finals = history.finalLists.map((items) => ({ subject: '', items, startMs: endMs, endMs }));
  return [...acknowledged(history, 'list'), ...finals];
}

export function replayEvents({ events }: Stream) {
  const items = new Map<string, Item>();
  for (const { type, item } of events) {
    if (type === 'DELETED') items.delete(item.name);
    else items.set(item.name, item);
  }
  return [...items.values()];
}

export const canonicalText = (items: Item[]) =>
  items
    .map((item) => JSON.stringify(item))
    .sort()
    .join();

export function groupBy<T, K>(items: T[], keyOf: (item: T) => K) {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
