function closingQuoteOf(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}

/**
 * Scans JSON from a place between the entries of an object or array. Gives the offset of the bracket that closes it,
 * or of the first comma between its entries from `commaFrom` on. Gives the text's length if there is neither.
 */
export function endOfEntries(text: string, start: number, commaFrom = text.length): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    // Indentation is most of what kubectl prints.
    if (character === ' ') continue;
    if (character === '"') at = closingQuoteOf(text, at);
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth < 0) return at;
    else if (depth === 0 && character === ',' && at >= commaFrom) return at;
  }
  return text.length;
}
