export const code = (text) => `\`${text}\``;

/** Keeps `<name>` and `|` in a sentence from being read as HTML or as a cell's end. */
const cell = (text) =>
  String(text ?? '')
    .replace(/`[^`]*`|[<*]/g, (match) => (match.length === 1 ? `\\${match}` : match))
    .replaceAll('|', '\\|')
    .replace(/\s+/g, ' ');

export function table(headers, rows) {
  if (rows.length === 0) return '';
  return [headers, headers.map(() => '---'), ...rows]
    .map((row) => `| ${row.map(cell).join(' | ')} |`)
    .join('\n');
}

export function page(title, source, sections) {
  const notice = `<!-- Generated from ${source} by "npm run docs". -->`;
  return `${[notice, `# ${title}`, ...sections].filter(Boolean).join('\n\n')}\n`;
}
