import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { LIMITS } from '../limits.js';
import type { Passage } from '../passages.js';
import { ManifestError, overLimit } from '../problems.js';

export const TOO_DEEP = `is nested more than ${LIMITS.depth} levels deep. Flatten it.`;

const FIXES: readonly (readonly [RegExp, string])[] = [
  [/^(?:<{7}|={7}|>{7})/, 'Resolve the merge conflict.'],
  [/^ *\t/, 'Indent with spaces, not tabs.'],
  [/^ *\u00a0/, 'Replace the non-breaking spaces with plain ones.'],
  [/\{\{/, 'If this is a template, render it first.'],
];
const USUAL_FIX = 'Check the indentation, quotes and brackets here and just above.';

function syntaxError(passage: Passage, { reason, mark }: YAMLException): ManifestError {
  const place = { file: passage.file, line: passage.line + (mark?.line ?? 0) };
  if (reason.includes('maxDepth')) return overLimit({ ...place, text: TOO_DEEP });
  const source = passage.text.split('\n', (mark?.line ?? 0) + 1).at(-1) ?? '';
  const fix = FIXES.find(([pattern]) => pattern.test(source))?.[1] ?? USUAL_FIX;
  // After a colon or a double quote the parser repeats the input, which may be a secret.
  const cause = reason.replace(/(?:: | ?").*/s, '');
  return new ManifestError([{ ...place, text: `is not valid YAML or JSON (${cause}). ${fix}` }]);
}

export function eventsOf(passage: Passage): Event[] {
  try {
    // The parser counts scalars as levels too. The exact limit is kept where values are built.
    return parseEvents(passage.text, { maxDepth: LIMITS.depth + 10 });
  } catch (error) {
    throw error instanceof YAMLException ? syntaxError(passage, error) : error;
  }
}
