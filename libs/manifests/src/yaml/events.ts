import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { type Budget, LIMITS } from '../limits.js';
import type { Passage } from '../passages.js';
import { ManifestError, overLimit } from '../problems.js';

export const TOO_DEEP = `is nested more than ${LIMITS.depth} levels deep. Flatten it.`;

export const JSON_COMMENT = /(?:^|\s)\/[/*]/;

/** Looked for on the line at fault and the one above. */
const FIXES: readonly (readonly [RegExp, string])[] = [
  [/^(?:<{7}|={7}|>{7})/m, 'Resolve the merge conflict.'],
  [/^```/m, 'Remove the Markdown fence.'],
  [/\u00a0/, 'Replace the non-breaking spaces with plain ones.'],
  [/\{\{/, 'If this is a template, render it first.'],
  [JSON_COMMENT, 'Remove the comment, or begin it with "#".'],
  [/^ *\t/m, 'Indent with spaces, not tabs.'],
];
const USUAL_FIX = 'Check the indentation, quotes and brackets here and just above.';

const UNDER_INDENTED = 'deficient indentation';
const UNDER_INDENTED_FIX = 'Close the bracket or quote that is open above this line, or indent the line.';
/** What a parse costs on top of its text. */
const BYTES_PER_PARSE = 512;

function syntaxError(passage: Passage, { reason, mark }: YAMLException): ManifestError {
  const place = { file: passage.file, line: passage.line + (mark?.line ?? 0) };
  if (reason.includes('maxDepth')) return overLimit({ ...place, text: TOO_DEEP });
  const source = passage.text
    .split('\n', (mark?.line ?? 0) + 1)
    .slice(-2)
    .join('\n');
  const usualFix = reason === UNDER_INDENTED ? UNDER_INDENTED_FIX : USUAL_FIX;
  const fix = FIXES.find(([pattern]) => pattern.test(source))?.[1] ?? usualFix;
  // After a colon or a double quote the parser repeats the input, which may be a secret.
  const cause = reason.replace(/(?:: | ?").*/s, '');
  return new ManifestError([{ ...place, text: `is not valid YAML or JSON (${cause}). ${fix}` }]);
}

function tryParse(text: string): Event[] | YAMLException {
  try {
    // The parser counts scalars as levels too. The exact limit is kept where values are built.
    return parseEvents(text, { maxDepth: LIMITS.depth + 10 });
  } catch (error) {
    if (error instanceof YAMLException) return error;
    throw error;
  }
}

/** Deeper than any line of the text is indented. */
function deepIndentFor(text: string): string {
  let deepest = 0;
  for (const [indent] of text.matchAll(/^[ ?:-]+/gm)) deepest = Math.max(deepest, indent.length);
  return ' '.repeat(deepest + 1);
}

/** The parser also takes a tab beside a bracket or a comma for indentation. */
function withoutTabsBefore(text: string, position: number): string {
  let start = position;
  while (start > 0 && ' \t[{'.includes(text.charAt(start - 1))) start--;
  return text.slice(0, start) + text.slice(start, position).replaceAll('\t', ' ') + text.slice(position);
}

/** Only a line that goes on from the one above is indented: one that opens the bracket would move to another parent. */
function mend(text: string, position: number, indent: string): string {
  const lineStart = text.lastIndexOf('\n', position - 1) + 1;
  const before = text.slice(lineStart, position);
  if (before.trim() !== '') return withoutTabsBefore(text, position);
  return before.startsWith(indent) ? text : text.slice(0, lineStart) + indent + text.slice(lineStart);
}

/**
 * Inside brackets or quotes kubectl takes a line however it is indented, such as a `]` right under its key, and YAML
 * 1.2 does not. So each line that the parser stops at is indented, which changes no value and no line number, and the
 * passage is parsed again. The events' offsets are into the passage that is returned.
 */
export function parsePassage(written: Passage, budget: Budget): { passage: Passage; events: Event[] } {
  let { text } = written;
  let indent: string | undefined;
  /** The last run of lines that were indented, and its first error. */
  let run: { readonly first: YAMLException; readonly lastLine: number } | undefined;
  for (;;) {
    const result = tryParse(text);
    if (Array.isArray(result)) return { passage: { ...written, text }, events: result };
    const { line = 0, position = 0 } = result.mark ?? {};
    // A bracket or a quote that is never closed takes in every line after it. The fault is where that began.
    const first = run && line <= run.lastLine + 1 ? run.first : result;
    if (result.reason !== UNDER_INDENTED) throw syntaxError(written, first);
    indent ??= deepIndentFor(text);
    const mended = mend(text, position, indent);
    budget.reparseBytes -= text.length + BYTES_PER_PARSE;
    if (mended === text || budget.reparseBytes < 0) throw syntaxError(written, first);
    text = mended;
    run = { first, lastLine: line };
  }
}
