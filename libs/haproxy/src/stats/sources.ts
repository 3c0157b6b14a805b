import { parseInfo, streamCommand } from '../runtime/command.js';
import { MalformedCsvError, readStatsCsv, type StatsRow } from './csv.js';
import { countsBeganAgain, NEW_PROCESS, type SeriesByKind, Tally } from './tally.js';

export interface ReadOptions {
  readonly signal: AbortSignal;
  readonly maxBytes: number;
  /** With more servers than this, none are wanted. */
  readonly serverThreshold: number;
}

export interface Statistics {
  readonly series: SeriesByKind;
  /** How many servers there are, reported or not. */
  readonly serverCount: number;
}

/** Called once at a time. It keeps the totals, so use one for as long as its HAProxy is watched. */
export type StatsSource = (options: ReadOptions) => Promise<Statistics>;

/** GETs a URL and gives its decoded body. It throws on any status but 200, and stops when the signal aborts. */
export type FetchBody = (url: URL, signal: AbortSignal) => Promise<AsyncIterable<Uint8Array>>;

interface Reading {
  readonly rows: readonly StatsRow[];
  /** Changes with every reload, where HAProxy tells. */
  readonly process?: string;
}

/** Follows an HAProxy that someone else reloads. */
function following(read: (options: ReadOptions) => Promise<Reading>): StatsSource {
  const tally = new Tally();
  let baseline = NEW_PROCESS;
  let lastProcess: string | undefined;
  return async (options) => {
    const { rows, process } = await read(options);
    const proxies = rows.filter(({ kind }) => kind !== 'server');
    const serverCount = rows.length - proxies.length;
    const reported = serverCount > options.serverThreshold ? proxies : rows;
    const reloaded = process !== lastProcess || countsBeganAgain(proxies, baseline);
    baseline = await tally.add(reported, reloaded ? NEW_PROCESS : baseline);
    lastProcess = process;
    return { series: await tally.show(reported), serverCount };
  };
}

/** A `stats socket` of any level. */
export function socketSource(socketPath: string): StatsSource {
  return following(async ({ signal, maxBytes }) => {
    // One connection, so that both answers come from one process.
    const answer = streamCommand(socketPath, 'show stat;show info', signal);
    const { rows, trailer } = await readStatsCsv(answer, maxBytes);
    if (trailer === undefined) throw new MalformedCsvError("HAProxy's CSV breaks off before its end.");
    const info = parseInfo(trailer);
    return { rows, process: [info.get('Pid'), info.get('Start_time_sec')].join() };
  });
}

/** A `stats uri`, with or without `;csv`. */
export function urlSource(statsUrl: URL, fetchBody: FetchBody): StatsSource {
  const asksForCsv = /;csv\b/.test(statsUrl.pathname + statsUrl.search);
  const url = new URL(statsUrl);
  if (!asksForCsv) url[url.search ? 'search' : 'pathname'] += ';csv';
  return following(async ({ signal, maxBytes }) => readStatsCsv(await fetchBody(url, signal), maxBytes));
}
