import {
  type Cell,
  countsOf,
  describeTroubles,
  type Section,
  type Selection,
  selectRows,
} from '#libs/overview';
import { formatRows, printable } from '../output/table.js';

const BAR_WIDTH = 10;

/** The bar's length is rounded down, so that a bar looks full only at 100%. */
function textOf({ text, share }: Cell): string {
  if (share === undefined) return text;
  return `[${'#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '.')}] ${text}`;
}

/** Returns nothing for a table in which a search finds nothing. */
function formatSection(section: Section, selection: Selection): string[] {
  const { title, source, headers, failures, whenEmpty } = section;
  const { rows, pages, range } = selectRows(section, selection);
  const isEmpty = rows.length + failures.length === 0;
  if (isEmpty && selection.search !== '') return [];
  const counts = countsOf(section).map(({ count, text }) => `${count} ${text}`);
  const heading = `${title} (${source})${section.rows.length > 1 && counts.length > 0 ? `: ${counts.join(', ')}` : ''}`;
  const upperHeaders = headers.map((header) => header.toUpperCase());
  const table =
    rows.length > 0
      ? formatRows(
          upperHeaders,
          rows.map(({ cells }) => cells.map(textOf)),
        )
      : '';
  const notes = isEmpty ? [whenEmpty] : [...failures];
  if (pages > 1) notes.push(`Rows ${range}. Use --page or --search for others.`);
  return [`${heading}\n${table}${notes.map((note) => `${printable(note)}\n`).join('')}`];
}

export function formatSections(sections: readonly Section[], selection: Selection): string {
  const troubles = sections.flatMap((section) => {
    const text = describeTroubles(section);
    return text === '' ? [] : `${section.title}: ${text}\n`;
  });
  const tables = sections.flatMap((section) => formatSection(section, selection));
  return [
    troubles.join('') || 'No problems.\n',
    ...(tables.length > 0 ? tables : ['No row matches.\n']),
  ].join('\n');
}
