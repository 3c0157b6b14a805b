import { foldOf, type History, livesOf, type Stream, textOf } from './history.js';

/** A replica that misses about 1,000 commits reads the tables again, and reports only the differences. */
const MOST_WRITES_MISSED = 800;

interface Write {
  mark: string;
  startMs: number;
  endMs: number;
}

/** The acknowledged writes that every watch must show, each known by a mark: +ID or -ID. */
function writesOf(history: History): Write[] {
  return livesOf(history)
    .filter(({ mayReturn }) => !mayReturn)
    .flatMap(({ item, created, removed }) => [
      { mark: `+${item.id}`, startMs: created.startMs, endMs: created.endMs },
      ...(removed ? [{ mark: `-${item.id}`, startMs: removed.startMs, endMs: removed.endMs }] : []),
    ])
    .sort((a, b) => a.endMs - b.endMs);
}

/** A stream's events as marks, and the events that cannot follow those before them. */
function readStream({ events }: Stream) {
  const idsByName = new Map<string, string>();
  const marks: { mark: string; atMs: number }[] = [];
  const misfits: string[] = [];
  for (const { type, item, atMs } of events) {
    const [before, after] = [idsByName.get(item.name), type === 'DELETED' ? undefined : item.id];
    if ((type === 'ADDED') !== (before === undefined)) misfits.push(`${type} ${item.name} at ${atMs} ms`);
    if (before && before !== after) marks.push({ mark: `-${before}`, atMs });
    if (after && before !== after) marks.push({ mark: `+${after}`, atMs });
    idsByName.set(item.name, after);
  }
  return { marks, misfits };
}

/** When a stream shows a write, it must have shown every write that was acknowledged before that one was sent. */
function firstGapIn(
  stream: Stream,
  marks: { mark: string; atMs: number }[],
  writes: Write[],
  history: History,
) {
  const due = writes.filter(({ startMs }) => startMs > stream.syncedMs);
  const dueByMark = new Map(due.map((write) => [write.mark, write]));
  const sentBetween = (fromMs: number, toMs: number) =>
    history.calls.filter(({ op, startMs }) => op !== 'list' && startMs > fromMs && startMs < toMs).length;
  const seen = new Set<string>();
  let [next, lastMs] = [0, stream.syncedMs];
  for (const { mark, atMs } of marks) {
    if (atMs - lastMs > 1000 && sentBetween(lastMs, atMs) > MOST_WRITES_MISSED) return undefined;
    lastMs = Math.max(lastMs, atMs);
    for (; due[next]?.endMs < dueByMark.get(mark)?.startMs; next++) {
      if (!seen.has(due[next].mark)) return `${mark} at ${atMs} ms without the earlier ${due[next].mark}`;
    }
    seen.add(mark);
  }
  return undefined;
}

export function* watchesHaveNoGaps(history: History) {
  const writes = writesOf(history);
  for (const stream of history.streams.filter(({ syncedMs }) => syncedMs !== undefined)) {
    const watch = `the watch on replica ${stream.replica} since ${stream.syncedMs} ms`;
    const { marks, misfits } = readStream(stream);
    for (const misfit of misfits) yield `${watch} sent ${misfit}, out of turn`;
    const gap = firstGapIn(stream, marks, writes, history);
    if (gap) yield `${watch} showed ${gap}`;
    if (stream.lasted && textOf(foldOf(stream)) !== textOf(history.finalLists[stream.replica]))
      yield `${watch} does not add up to the final list`;
  }
}
