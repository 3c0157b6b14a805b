// Counting, searching and paging a table.
import { type Cell, type Row, type Section, toneOf } from './table.js';

export interface Selection {
  /** Words that a row must all contain, in any case. */
  readonly search: string;
  /** If not empty, only rows in this state. */
  readonly state: string;
  /** From 1. A number past the end selects the last page. */
  readonly page: number;
  readonly pageSize: number;
}

export interface TablePage {
  readonly rows: readonly Row[];
  /** How many rows match, on all pages. */
  readonly matches: number;
  readonly page: number;
  readonly pages: number;
  /** Such as "26 to 50 of 3000". */
  readonly range: string;
}

export interface StateCount extends Cell {
  readonly count: number;
}

const stateColumnOf = ({ headers }: Section): number =>
  headers.findIndex((header) => header === 'State' || header === 'Health');

/** Counts the rows in each state. The states of problems come first, as their rows do. */
export function countsOf(section: Section): StateCount[] {
  const column = stateColumnOf(section);
  const counts = new Map<string, StateCount>();
  for (const { cells } of section.rows) {
    const state = cells[column];
    if (state) counts.set(state.text, { ...state, count: (counts.get(state.text)?.count ?? 0) + 1 });
  }
  return [...counts.values()];
}

/** A service that gave no answer counts as a problem. */
export function troublesOf({ rows, failures }: Section): { problems: number; warnings: number } {
  const count = (tone: string): number => rows.filter((row) => toneOf(row) === tone).length;
  return { problems: failures.length + count('bad'), warnings: count('warning') };
}

/** Such as "3 problems, 1 warning". Empty if there is neither. */
export function describeTroubles(section: Section): string {
  const { problems, warnings } = troublesOf(section);
  const phrase = (count: number, noun: string): string[] =>
    count === 0 ? [] : [`${count} ${noun}${count === 1 ? '' : 's'}`];
  return [...phrase(problems, 'problem'), ...phrase(warnings, 'warning')].join(', ');
}

export function problemsFirst(sections: readonly Section[]): Section[] {
  const hasProblems = (section: Section): boolean => troublesOf(section).problems > 0;
  return [...sections.filter(hasProblems), ...sections.filter((section) => !hasProblems(section))];
}

export function selectRows(section: Section, { search, state, page: asked, pageSize }: Selection): TablePage {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const column = stateColumnOf(section);
  const matching = section.rows.filter(({ cells }) => {
    if (state !== '' && cells[column]?.text !== state) return false;
    const text = cells.map((cell) => cell.text.toLowerCase()).join(' ');
    return words.every((word) => text.includes(word));
  });
  const matches = matching.length;
  const pages = Math.max(1, Math.ceil(matches / pageSize));
  const page = Math.min(asked, pages);
  const start = (page - 1) * pageSize;
  const rows = matching.slice(start, start + pageSize);
  return { rows, matches, page, pages, range: `${start + 1} to ${start + rows.length} of ${matches}` };
}
