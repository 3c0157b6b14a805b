// Each checker is one guarantee. It reads a history, and yields a sentence for each violation.
import {
  acknowledged,
  type Call,
  groupBy,
  type History,
  listsOf,
  lifetimesOf,
  canonicalText,
  wasRepeated,
} from './history.js';
import { watchesHaveNoGaps } from './watch-checker.js';

function* noPortHasTwoOwners(history: History) {
  for (const [port, lifetimes] of groupBy(lifetimesOf(history), ({ item }) => item.port)) {
    let holder;
    for (const lifetime of lifetimes.sort((a, b) => a.created.endMs - b.created.endMs)) {
      if (holder?.heldUntilMs > lifetime.created.endMs)
        yield `port ${port} was given to ${lifetime.item.name} at ${lifetime.created.endMs} ms, while ${holder.item.name} held it`;
      if (!holder || lifetime.heldUntilMs > holder.heldUntilMs) holder = lifetime;
    }
  }
  for (const { items, startMs } of listsOf(history)) {
    if (new Set(items.map(({ port }) => port)).size < items.length)
      yield `the list at ${startMs} ms has a port twice`;
  }
}

function* noAcknowledgedWriteIsLost(history: History) {
  const lifetimes = lifetimesOf(history);
  for (const { subject, items, startMs, endMs } of listsOf(history)) {
    const listed = new Map(items.map((item) => [item.id, item]));
    for (const { item, created, removed, heldUntilMs, mayReturn } of lifetimes) {
      if (created.endMs >= startMs || !item.name.startsWith(subject)) continue;
      const found = listed.get(item.id);
      if (endMs < heldUntilMs && (!found || found.port !== item.port))
        yield `${item.name} was made at ${created.endMs} ms, and is not so in the list at ${startMs} ms`;
      if (found && removed?.endMs < startMs && !mayReturn)
        yield `${item.name} was removed at ${removed.endMs} ms, and is in the list at ${startMs} ms`;
    }
  }
}

function* noWriteComesFromNowhere(history: History) {
  const madeAtMs = new Map(lifetimesOf(history).map(({ item, created }) => [item.id, created.startMs]));
  const repeated = history.calls.filter((call) => call.op === 'create' && wasRepeated(call));
  for (const { items, endMs } of listsOf(history)) {
    for (const { id, name } of items) {
      if (madeAtMs.get(id) < endMs || repeated.some((call) => call.subject === name && call.startMs < endMs))
        continue;
      yield `${name} is in the list at ${endMs} ms, and no call could have made it`;
    }
  }
}

function* everyPortIsFreeOrHeld(history: History) {
  const counts = acknowledged(history, 'count');
  for (const { usage, startMs } of counts) {
    if (usage.free + usage.reserved !== usage.total)
      yield `at ${startMs} ms the pool had ${JSON.stringify(usage)}`;
  }
  const [counted, listed] = [counts.at(-1).usage.reserved, history.finalLists[0].length];
  if (counted !== listed) yield `at the end the pool counts ${counted} bindings, and ${listed} are listed`;
}

function* noHeldChangeIsReleased(history: History) {
  const reconciles = groupBy(acknowledged(history, 'reconcile'), ({ subject }) => subject);
  const observations = [
    ...listsOf(history).flatMap(({ items, endMs }) => items.map((item) => ({ item, atMs: endMs }))),
    ...history.streams.flatMap(({ events }) => events),
  ];
  const observationsById = groupBy(observations, ({ item }) => item.id);
  for (const { item, heldUntilMs } of lifetimesOf(history)) {
    const releasedMs = Math.min(heldUntilMs, reconciles.get(item.id)?.[0].startMs ?? Infinity);
    const held = (observationsById.get(item.id) ?? []).filter(({ atMs }) => atMs < releasedMs);
    const clusters = new Set(held.map((observation) => observation.item.cluster));
    if (clusters.size > 1)
      yield `${item.name} was on ${[...clusters].join(' and ')} before anyone released it`;
  }
}

/** A client has its own policy, and makes one call at a time, so it knows what its lists must say. */
function* noEditOrReconcileIsLost(history: History) {
  for (const calls of groupBy(history.calls, ({ client }) => client).values()) {
    let latest: string;
    const mayArriveLate = new Set<string>();
    const reconciledToById = new Map<string, number>();
    for (const call of calls) {
      if (call.op === 'edit') latest = call.subject;
      if (call.op === 'edit' && wasRepeated(call)) mayArriveLate.add(latest);
      if (call.op === 'reconcile') reconciledToById.set(call.subject, editNumberOf(latest));
      for (const { id, cluster, wanted } of call.op === 'list' ? call.items : []) {
        if (wanted !== latest && !mayArriveLate.has(wanted))
          yield `at ${call.startMs} ms the policy of ${id} names ${wanted}, after an edit to ${latest}`;
        if (editNumberOf(cluster) < reconciledToById.get(id) && !mayArriveLate.has(cluster))
          yield `at ${call.startMs} ms ${id} is still on ${cluster}, after it was reconciled`;
      }
    }
  }
}

const editNumberOf = (cluster: string) => Number(cluster.replace('member', ''));

function* replicasEndTheSame({ finalLists }: History) {
  if (new Set(finalLists.map(canonicalText)).size > 1)
    yield 'the replicas, and one that starts afresh, list different things';
}

const EXPECTED_REFUSALS = [
  'POOL_EXHAUSTED',
  'POOL_NOT_READY',
  'BINDING_EXISTS',
  'UID_MISMATCH',
  'BINDING_NOT_FOUND',
];

function* everyRefusalIsExpected({ calls }: History) {
  for (const { op, subject, refusal, startMs } of calls) {
    if (refusal && !EXPECTED_REFUSALS.includes(refusal))
      yield `${op} ${subject} got ${refusal} at ${startMs} ms`;
  }
}

function* trafficReachesOnlyItsOwner(history: History) {
  for (const { items, answers, startMs } of acknowledged(history, 'renew')) {
    const [{ name, port, server }] = items;
    const stranger = answers.find((answer) => answer !== server);
    if (stranger) yield `before ${startMs} ms, ${stranger} answered at port ${port}, which ${name} held`;
  }
}

function* leasesLastAndKeepTheirPorts({ calls }: History) {
  const lastGrants = new Map<string, Call>();
  for (const call of calls) {
    const [last, item] = [lastGrants.get(call.subject), call.items?.[0]];
    if (call.op === 'renew' && call.refusal && call.endMs < last.startMs + last.ttlMs)
      yield `${last.items[0].name} had a lease from ${last.startMs} ms, and was gone at ${call.endMs} ms`;
    if (call.op === 'renew' && item && (item.port !== last.items[0].port || item.id !== call.subject))
      yield `${item.name} was renewed at ${call.startMs} ms, and is not the binding that it was`;
    if (item) lastGrants.set(item.id, call);
  }
}

const COMMON = [
  noAcknowledgedWriteIsLost,
  noWriteComesFromNowhere,
  watchesHaveNoGaps,
  replicasEndTheSame,
  everyRefusalIsExpected,
];

const CHECKERS = {
  'port-allocator': [noPortHasTwoOwners, everyPortIsFreeOrHeld, ...COMMON],
  router: [trafficReachesOnlyItsOwner, leasesLastAndKeepTheirPorts, everyRefusalIsExpected],
  'policy-detector': [noHeldChangeIsReleased, noEditOrReconcileIsLost, ...COMMON],
};

/** The first violation of each guarantee that was broken, by "SERVICE: CHECKER". */
export function violationsIn(histories: Record<string, History>) {
  const violations: Record<string, string> = {};
  for (const [service, checkers] of Object.entries(CHECKERS)) {
    for (const checker of histories[service] ? checkers : []) {
      const [first] = checker(histories[service]);
      if (first) violations[`${service}: ${checker.name}`] = first;
    }
  }
  return violations;
}
