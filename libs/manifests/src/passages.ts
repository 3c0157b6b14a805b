import { endOfEntries } from './json-scan.js';

/** A stretch of a file that can be parsed alone. Parsing passage by passage keeps memory flat. */
export interface Passage {
  readonly file: string;
  /** The line of the file on which the text begins. */
  readonly line: number;
  readonly text: string;
}

// As in kubectl, "---" at the start of a line always begins a document. Directives belong to the one that follows.
const DOCUMENT_START = /(?<=^|\n)(?:%.*\n){0,4}---(?=\s|$)/g;

function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

function* cutAt({ file, line, text }: Passage, offsets: Iterable<number>): Generator<Passage> {
  let start = 0;
  let startLine = line;
  for (const end of offsets) {
    const piece = text.slice(start, end);
    if (piece !== '') yield { file, line: startLine, text: piece };
    start = end;
    startLine += countLines(piece);
  }
  yield { file, line: startLine, text: text.slice(start) };
}

function* documentStarts(text: string): Generator<number> {
  // The pattern is slow on a long text that has no match, such as JSON.
  if (!text.includes('---')) return;
  for (const match of text.matchAll(DOCUMENT_START)) yield match.index;
}

/** Where each JSON value after the first begins: `jq` prints them one after another, which is not YAML. */
function* laterJsonStarts(text: string): Generator<number> {
  const opening = /\s*(?=(?:\[\s*)?\{\s*")/y;
  for (let at = text.startsWith('---') ? 3 : 0, first = true; ; first = false) {
    opening.lastIndex = at;
    if (!opening.test(text)) return;
    const start = opening.lastIndex;
    if (!first) yield start;
    at = endOfEntries(text, start + 1) + 1;
  }
}

export function* splitPassages(whole: Passage): Generator<Passage> {
  for (const document of cutAt(whole, documentStarts(whole.text))) {
    yield* cutAt(document, laterJsonStarts(document.text));
  }
}

/** Gives a function from an offset in the passage to its line in the file. */
export function lineFinder({ line, text }: Passage): (offset: number) => number {
  const ends: number[] = [];
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) ends.push(at);
  return (offset) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((ends[middle] ?? Infinity) < offset) low = middle + 1;
      else high = middle;
    }
    return line + low;
  };
}
