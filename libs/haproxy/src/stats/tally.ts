import { Pacer } from '#libs/service/pacer';
import { COLUMNS, type RowKind, slotOf } from './columns.js';
import type { StatsRow } from './csv.js';
import { labelsOf, unambiguousLabelsOf } from './labels.js';

export interface Series {
  readonly labels: Uint8Array;
  /** By slot; NaN gives no sample. */
  readonly values: readonly number[];
}

export type SeriesByKind = Readonly<Record<RowKind, readonly Series[]>>;

/** The values, by row, that one HAProxy process gave when it was last read. */
export type Baseline = ReadonlyMap<string, readonly number[]>;
export const NEW_PROCESS: Baseline = new Map();

interface Entry extends Series {
  readonly key: string;
  readonly labelText: string;
  readonly values: number[];
  shownInRound: number;
}

const COUNTERS = COLUMNS.filter(({ isCounter }) => isCounter).map(({ slot }) => slot);
const GAUGES = COLUMNS.filter(({ isCounter }) => !isCounter).map(({ slot }) => slot);
const SESSIONS_SO_FAR = slotOf('stot');
const SESSIONS_NOW = slotOf('scur');

function fell(slot: number, now: readonly number[], before: readonly number[] | undefined): boolean {
  return (now[slot] ?? NaN) < (before?.[slot] ?? NaN);
}

/** Frontends cannot be replaced at run time, so a count that fell on one means that all counts began again. */
export function countsBeganAgain(rows: readonly StatsRow[], baseline: Baseline): boolean {
  return rows.some(
    ({ kind, key, values }) =>
      kind === 'frontend' && COUNTERS.some((slot) => fell(slot, values, baseline.get(key))),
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

/** Totals over HAProxy's processes, past and present. Only growth is ever added, so no total falls. */
export class Tally {
  private readonly entries = new Map<string, Entry>();
  private readonly labelsInUse = new Set<string>();
  private readonly pacer = new Pacer();
  private round = 0;

  /** Adds what one process has counted since its baseline, and gives its next baseline. */
  async add(rows: readonly StatsRow[], baseline: Baseline): Promise<Baseline> {
    const next = new Map<string, readonly number[]>();
    await this.pacer.each(rows, (row) => {
      // Older versions of HAProxy allow two servers of one name.
      if (next.has(row.key)) return;
      next.set(row.key, row.values);
      addGrowth(this.entryOf(row).values, row.values, baseline.get(row.key));
    });
    return next;
  }

  /**
   * The series of the process that serves now; all others are forgotten. Its gauges are used, but the sessions
   * that stopping processes still hold count as open.
   */
  async show(rows: readonly StatsRow[], stoppingRows: readonly StatsRow[] = []): Promise<SeriesByKind> {
    const round = ++this.round;
    const shown: Record<RowKind, Series[]> = { frontend: [], backend: [], server: [] };
    await this.pacer.each(rows, (row) => {
      const entry = this.entryOf(row);
      if (entry.shownInRound === round) return;
      entry.shownInRound = round;
      for (const slot of GAUGES) entry.values[slot] = row.values[slot] ?? NaN;
      shown[row.kind].push(entry);
    });
    await this.pacer.each(stoppingRows, (row) => {
      const values = this.entries.get(row.key)?.values;
      if (values) values[SESSIONS_NOW] = (values[SESSIONS_NOW] ?? 0) + (row.values[SESSIONS_NOW] || 0);
    });
    await this.pacer.each([...this.entries.values()], (entry) => {
      if (entry.shownInRound === round) return;
      this.entries.delete(entry.key);
      this.labelsInUse.delete(entry.labelText);
    });
    return shown;
  }

  private entryOf(row: StatsRow): Entry {
    const known = this.entries.get(row.key);
    if (known) return known;
    const usual = labelsOf(row);
    const labelText = this.labelsInUse.has(usual) ? unambiguousLabelsOf(row) : usual;
    const values = COLUMNS.map(() => NaN);
    const entry = { key: row.key, labelText, labels: Buffer.from(labelText), values, shownInRound: 0 };
    this.entries.set(row.key, entry);
    this.labelsInUse.add(labelText);
    return entry;
  }
}
