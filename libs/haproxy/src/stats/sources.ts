import { parseInfo, streamCommand } from '../runtime/command.js';
import { readStatsCsv, type StatsRow } from './csv.js';
import { malformed } from './errors.js';
import { countersWereReset, NEW_PROCESS, type SeriesByKind, CounterTotals } from './totals.js';

export interface ReadOptions {
  readonly signal: AbortSignal;
  readonly maxBytes: number;
  /** If HAProxy has more servers than this, no server is reported. */
  readonly serverThreshold: number;
}

export interface Statistics {
  readonly series: SeriesByKind;
  /** How many servers there are, reported or not. */
  readonly serverCount: number;
}

/** Reads one HAProxy. Calls must not overlap. A source keeps the counters' totals, so reuse it for every read. */
export type StatsSource = (options: ReadOptions) => Promise<Statistics>;

/** GETs a URL and gives its decoded body. It throws on any status but 200, and stops when the signal aborts. */
export type FetchBody = (url: URL, signal: AbortSignal) => Promise<AsyncIterable<Uint8Array>>;

interface ProcessStats {
  readonly rows: readonly StatsRow[];
  /** Identifies the HAProxy process, and so changes at each reload. Only the runtime socket reports it. */
  readonly process?: string;
}

/** Keeps totals across the reloads of an HAProxy that another program manages. */
function trackingReloads(
  read: (options: ReadOptions, spareRows: readonly StatsRow[]) => Promise<ProcessStats>,
): StatsSource {
  const totals = new CounterTotals();
  let baseline = NEW_PROCESS;
  let lastProcess: string | undefined;
  let reported: readonly StatsRow[] = [];
  return async (options) => {
    const { rows, process } = await read(options, reported);
    const proxies = rows.filter(({ kind }) => kind !== 'server');
    const serverCount = rows.length - proxies.length;
    reported = serverCount > options.serverThreshold ? proxies : rows;
    const reloaded = process !== lastProcess || countersWereReset(proxies, baseline);
    baseline = await totals.add(reported, reloaded ? NEW_PROCESS : baseline);
    lastProcess = process;
    return { series: totals.currentSeries(reported), serverCount };
  };
}

/** Reads a `stats socket` of any level. */
export function socketSource(socketPath: string): StatsSource {
  return trackingReloads(async ({ signal, maxBytes }, spareRows) => {
    // One connection, so that both answers come from one process.
    const answer = streamCommand(socketPath, 'show stat;show info', signal);
    const { rows, trailer } = await readStatsCsv(answer, maxBytes, spareRows);
    if (trailer === undefined) throw malformed("HAProxy's CSV breaks off before its end.");
    const info = parseInfo(trailer);
    return { rows, process: [info.get('Pid'), info.get('Start_time_sec')].join() };
  });
}

/** Reads a `stats uri`, with or without `;csv`. */
export function urlSource(statsUrl: URL, fetchBody: FetchBody): StatsSource {
  const asksForCsv = /;csv\b/.test(statsUrl.pathname + statsUrl.search);
  const url = new URL(statsUrl);
  if (!asksForCsv) url[url.search ? 'search' : 'pathname'] += ';csv';
  return trackingReloads(async ({ signal, maxBytes }, spareRows) =>
    readStatsCsv(await fetchBody(url, signal), maxBytes, spareRows),
  );
}
