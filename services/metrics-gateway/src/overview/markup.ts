export function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The relative URL of a view. An empty value removes its parameter. */
export function hrefOf(
  query: URLSearchParams | undefined,
  changes: Record<string, string>,
  anchor = '',
): string {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    if (value === '') next.delete(name);
    else next.set(name, value);
  }
  return `?${next.toString()}${anchor && `#${anchor}`}`;
}

export function linkHtml(href: string, text: string, attributes = ''): string {
  return `<a href="${escapeHtml(href)}"${attributes && ` ${attributes}`}>${escapeHtml(text)}</a>`;
}

/** A form with one field. It keeps the parameters in `kept`, and drops the rest, such as page numbers. */
export function formHtml(
  query: URLSearchParams,
  kept: string[],
  name: string,
  label: string,
  attributes: string,
): string {
  const valueOf = (parameter: string): string =>
    `name="${parameter}" value="${escapeHtml(query.get(parameter) ?? '')}"`;
  return `<form role="search">${kept.map((parameter) => `<input type="hidden" ${valueOf(parameter)}>`).join('')}
<label>${label} <input ${valueOf(name)} ${attributes}></label> <button>Find</button></form>`;
}
