import { forEachYielding } from '#libs/async';
import { COLUMNS, type RowKind, slotOf } from './columns.js';
import type { StatsRow } from './csv.js';
import { labelsOf, unambiguousLabelsOf } from './labels.js';

export interface Series {
  readonly labels: Uint8Array;
  /** Indexed by `Column.slot`. A NaN is not written as a sample. */
  readonly values: readonly number[];
}

export type SeriesByKind = Readonly<Record<RowKind, readonly Series[]>>;

interface LastRead {
  readonly values: number[];
  seenInRead: number;
}

/** The counters, by row, that one HAProxy process gave when it was last read. */
export type Baseline = Map<string, LastRead>;
export const NEW_PROCESS: Baseline = new Map();

interface Entry extends Series {
  readonly key: string;
  readonly labelText: string;
  readonly values: number[];
  seenInRead: number;
}

const COUNTERS = COLUMNS.filter(({ isCounter }) => isCounter).map(({ slot }) => slot);
const GAUGES = COLUMNS.filter(({ isCounter }) => !isCounter).map(({ slot }) => slot);
const SESSIONS_SO_FAR = slotOf('stot');
const SESSIONS_NOW = slotOf('scur');

function fell(slot: number, now: readonly number[], before: readonly number[] | undefined): boolean {
  return (now[slot] ?? NaN) < (before?.[slot] ?? NaN);
}

/** A frontend cannot be replaced at run time, so if a frontend's counter fell, HAProxy has reset all counters. */
export function countersWereReset(rows: readonly StatsRow[], baseline: Baseline): boolean {
  return rows.some(
    ({ kind, key, values }) =>
      kind === 'frontend' && COUNTERS.some((slot) => fell(slot, values, baseline.get(key)?.values)),
  );
}

function addGrowth(totals: number[], now: readonly number[], lastRead: readonly number[] | undefined): void {
  // A server that was deleted and added again starts from zero under its old name.
  const before = fell(SESSIONS_SO_FAR, now, lastRead) ? undefined : lastRead;
  for (const slot of COUNTERS) {
    const value = now[slot] ?? NaN;
    if (!(value >= 0)) continue;
    const previous = before?.[slot] ?? NaN;
    totals[slot] = (totals[slot] || 0) + (value >= previous ? value - previous : value);
  }
}

/** Sums counters over HAProxy's past and present processes. Only increases are added, so a total never falls. */
export class CounterTotals {
  private readonly entries = new Map<string, Entry>();
  private readonly labelsInUse = new Set<string>();
  private reads = 0;

  /**
   * Adds what one process has counted since its baseline, and returns the baseline for its next read. A baseline is
   * updated in place, because a new one for each read would be garbage that only a full collection frees.
   */
  async add(rows: readonly StatsRow[], baseline: Baseline): Promise<Baseline> {
    const read = ++this.reads;
    const next: Baseline = baseline === NEW_PROCESS ? new Map<string, LastRead>() : baseline;
    await forEachYielding(rows, (row) => {
      const last = next.get(row.key);
      // Older versions of HAProxy allow two servers of one name.
      if (last?.seenInRead === read) return;
      addGrowth(this.entryOf(row).values, row.values, last?.values);
      if (!last) return void next.set(row.key, { values: row.values.slice(), seenInRead: read });
      for (const slot of COUNTERS) last.values[slot] = row.values[slot] ?? NaN;
      last.seenInRead = read;
    });
    for (const [key, { seenInRead }] of next) if (seenInRead !== read) next.delete(key);
    return next;
  }

  /**
   * Returns a series for each row of the serving process, and forgets all other series. Gauges come from the serving
   * process, except that the sessions still held by stopping processes are added to the open sessions.
   */
  currentSeries(rows: readonly StatsRow[], stoppingRows: readonly StatsRow[] = []): SeriesByKind {
    const read = ++this.reads;
    const series: Record<RowKind, Series[]> = { frontend: [], backend: [], server: [] };
    for (const row of rows) {
      const entry = this.entryOf(row);
      if (entry.seenInRead === read) continue;
      entry.seenInRead = read;
      for (const slot of GAUGES) entry.values[slot] = row.values[slot] ?? NaN;
      series[row.kind].push(entry);
    }
    for (const row of stoppingRows) {
      const values = this.entries.get(row.key)?.values;
      if (values) values[SESSIONS_NOW] = (values[SESSIONS_NOW] ?? 0) + (row.values[SESSIONS_NOW] || 0);
    }
    for (const entry of this.entries.values()) {
      if (entry.seenInRead === read) continue;
      this.entries.delete(entry.key);
      this.labelsInUse.delete(entry.labelText);
    }
    return series;
  }

  private entryOf(row: StatsRow): Entry {
    const known = this.entries.get(row.key);
    if (known) return known;
    const usual = labelsOf(row);
    const labelText = this.labelsInUse.has(usual) ? unambiguousLabelsOf(row) : usual;
    const values = COLUMNS.map(() => NaN);
    const entry = { key: row.key, labelText, labels: Buffer.from(labelText), values, seenInRead: 0 };
    this.entries.set(row.key, entry);
    this.labelsInUse.add(labelText);
    return entry;
  }
}
