// What lets a watch resume: each binding carries the revision of its last change, and each removal leaves a row.
import { FleetError } from '#libs/service';
import { type Change, changesOf, defineTable, orderedIndex, type Transaction, type View } from '#libs/store';
import { BINDINGS } from '../bindings/binding.js';
import { bindingsReachedBy } from '../bindings/status.js';

const ID = 'journal';
const MOST_RUNS = 100;

/** The table has one row. */
export interface Journal {
  readonly id: string;
  /**
   * One for each start of a replica, oldest first. Revisions are used again after a restore, so a token also names its
   * run, and holds only up to the revision at which the next run began.
   */
  readonly runs: readonly { readonly id: string; readonly from: number }[];
  /** The last revision that changed bindings without writing them, as a load balancer's new address does. */
  readonly resendBefore: number;
  /** The revision of the last removal that has been forgotten. */
  readonly trimmedThrough: number;
  /** The history has every binding that was released since this time. */
  readonly historyFromMs: number;
}

/** The last removal of the binding with this ID. */
export interface Removal {
  readonly id: string;
  readonly uid: string;
  readonly revision: number;
}

export const JOURNAL = defineTable<Journal>('ports_journal');
export const REMOVALS = defineTable<Removal>('ports_removals');

export const revisionKeyOf = (revision: number): string => String(revision).padStart(16, '0');

export const REMOVALS_IN_ORDER = orderedIndex(
  REMOVALS,
  ({ id, revision }) => `${revisionKeyOf(revision)} ${id}`,
);

export function journalIn(view: View): Journal {
  return view.get(JOURNAL, ID) ?? { id: ID, runs: [], resendBefore: 0, trimmedThrough: 0, historyFromMs: 0 };
}

export function beginRun(tx: Transaction, run: Journal['runs'][number], nowMs: number): void {
  const journal = journalIn(tx);
  const runs = [...journal.runs, run].slice(-MOST_RUNS);
  tx.put(JOURNAL, { ...journal, runs, historyFromMs: journal.historyFromMs || nowMs });
}

export function recordRevisions(tx: Transaction, changes: readonly Change[], revision: number): void {
  for (const { id, before, after } of changesOf(BINDINGS, changes)) {
    if (before && !after) tx.put(REMOVALS, { id, uid: before.uid, revision });
    const binding = tx.get(BINDINGS, id);
    if (binding && binding.revision !== revision) tx.put(BINDINGS, { ...binding, revision });
  }
  if (bindingsReachedBy(changes, tx).next().done !== true)
    tx.put(JOURNAL, { ...journalIn(tx), resendBefore: revision });
}

export function resumeTokenAt(view: View, revision: number): string {
  return `${journalIn(view).runs.at(-1)?.id ?? ''}.${revision}`;
}

/** The revision that a token stands for. Throws unless all that has happened since then is known. */
export function revisionOf(view: View, token: string, latestRevision: number): number {
  const [, run, digits] = /^([\w-]*)\.(\d{1,15})$/.exec(token) ?? [];
  if (digits === undefined) {
    const message = 'resumeToken is not from WatchBindings. Send the last one that an event had, or none.';
    throw new FleetError('INVALID_ARGUMENT', 'INVALID_RESUME_TOKEN', message);
  }
  const [revision, { runs, trimmedThrough }] = [Number(digits), journalIn(view)];
  const position = runs.findIndex(({ id }) => id === run);
  const lastOfRun = runs[position + 1]?.from ?? latestRevision;
  if (position >= 0 && revision >= trimmedThrough && revision <= lastOfRun) return revision;
  const message =
    'The watch cannot resume from there: too much has been deleted since, or the database was restored. Watch again without resumeToken.';
  throw new FleetError('FAILED_PRECONDITION', 'RESUME_EXPIRED', message);
}
