import { type Cell, countsOf, type Row, type Section, selectRows, type TablePage } from '#libs/overview';
import { escapeHtml, hrefOf, linkHtml } from './markup.js';

const PAGE_SIZE = 25;
/** A cell with more characters than this may wrap. */
const LONG_TEXT = 28;
const MAX_FAILURES_SHOWN = 10;

function cellHtml(
  { text, tone, share, opens }: Cell,
  header: string,
  source: string,
  query: URLSearchParams,
): string {
  const classes = [tone, text.length > LONG_TEXT && 'long'].filter(Boolean).join(' ');
  const bar =
    share === undefined
      ? ''
      : `<progress value="${share.toFixed(4)}" aria-label="${escapeHtml(text)}"></progress>`;
  const content =
    opens && query.get(opens) !== text
      ? linkHtml(hrefOf(undefined, { [opens]: text, source }), text)
      : escapeHtml(text);
  return `<td class="${classes}" data-label="${escapeHtml(header)}">${text && `<span>${bar}${content}</span>`}</td>`;
}

function tableHtml(headers: readonly string[], rows: readonly Row[], query: URLSearchParams): string {
  const head = headers.map((header) => `<th scope="col">${escapeHtml(header)}</th>`).join('');
  const rowHtml = ({ cells, source }: Row): string =>
    `<tr>${cells.map((cell, column) => cellHtml(cell, headers[column] ?? '', source, query)).join('')}</tr>\n`;
  return `<table>\n<thead><tr>${head}</tr></thead>\n<tbody>\n${rows.map(rowHtml).join('')}</tbody>\n</table>`;
}

/** Each count is a link that shows only the rows in that state. */
function countsHtml(section: Section, query: URLSearchParams): string {
  const { id, title, rows } = section;
  const counts = countsOf(section);
  const chosen = query.get(`${id}-state`) ?? '';
  if (counts.length === 0 || (rows.length < 2 && chosen === '')) return '';
  const link = (state: string, text: string, tone = ''): string =>
    linkHtml(
      hrefOf(query, { [`${id}-state`]: state, [`${id}-page`]: '' }, id),
      text,
      `class="${tone}" aria-current="${String(state === chosen)}"`,
    );
  const links = [
    link('', `All ${rows.length}`),
    ...counts.map(({ text, count, tone }) => link(text, `${count} ${text}`, tone)),
  ];
  return `<nav class="counts" aria-label="${escapeHtml(title)} by state">${links.join(' ')}</nav>`;
}

function pagerHtml(
  { id, title }: Section,
  { page, pages, range }: TablePage,
  query: URLSearchParams,
): string {
  if (pages === 1) return '';
  const link = (text: string, to: number): string =>
    to === page || to < 1 || to > pages
      ? ''
      : linkHtml(hrefOf(query, { [`${id}-page`]: String(to) }, id), text);
  const parts = [
    `<span>${range}</span>`,
    link('First', 1),
    link('Previous', page - 1),
    link('Next', page + 1),
    link('Last', pages),
  ];
  return `<nav class="pages" aria-label="Pages of ${escapeHtml(title)}">${parts.join(' ')}</nav>`;
}

function frameHtml(
  { id, title, source, failures }: Section,
  isEmpty: boolean,
  whenEmpty: string,
  content: string,
): string {
  const unshown = failures.length - MAX_FAILURES_SHOWN;
  const notes = [...failures.slice(0, MAX_FAILURES_SHOWN), ...(unshown > 0 ? [`And ${unshown} more.`] : [])];
  return `<section id="${id}" aria-label="${escapeHtml(title)}">
<h2>${escapeHtml(title)}${source && ` <small>from ${escapeHtml(source)}</small>`}</h2>
${notes.map((note) => `<p class="bad">${escapeHtml(note)}</p>`).join('\n')}
${content}
${isEmpty && failures.length === 0 ? `<p>${escapeHtml(whenEmpty)}</p>` : ''}
</section>`;
}

/** One page of a table, as the query selects it. It is empty if a search finds nothing in the table. */
export function sectionHtml(section: Section, query: URLSearchParams): string {
  const { id, headers, failures } = section;
  const search = query.get('q')?.trim() ?? '';
  const state = query.get(`${id}-state`) ?? '';
  const page = Math.max(1, Number.parseInt(query.get(`${id}-page`) ?? '', 10) || 1);
  const selected = selectRows(section, { search, state, page, pageSize: PAGE_SIZE });
  const isEmpty = selected.matches === 0;
  if (isEmpty && search !== '' && state === '' && failures.length === 0) return '';
  const table = isEmpty ? '' : tableHtml(headers, selected.rows, query);
  const whenEmpty = section.rows.length === 0 ? section.whenEmpty : 'No row matches.';
  return frameHtml(
    section,
    isEmpty,
    whenEmpty,
    countsHtml(section, query) + table + pagerHtml(section, selected, query),
  );
}

/** A table that its service has already paged. `links` lead to its other pages. */
export function pagedSectionHtml(section: Section, query: URLSearchParams, links: readonly string[]): string {
  const { title, headers, rows, whenEmpty } = section;
  const table = rows.length === 0 ? '' : tableHtml(headers, rows, query);
  const pager =
    links.length === 0 ? '' : `<nav class="pages" aria-label="Pages of ${title}">${links.join(' ')}</nav>`;
  return frameHtml(section, rows.length === 0, whenEmpty, table + pager);
}
