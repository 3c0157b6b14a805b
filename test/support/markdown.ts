import fs from 'node:fs';
import path from 'node:path';
import { PROJECT_ROOT } from './find-tool.js';

/** The `sh` blocks under a heading of one of our pages, up to the next heading of that level or above. */
export function shellBlocksOf(page: string, heading: string) {
  const text = fs.readFileSync(path.join(PROJECT_ROOT, page), 'utf8');
  const [, section] = text.split(`\n## ${heading}\n`);
  if (section === undefined) throw new Error(`${page} has no section "${heading}".`);
  return [...section.split('\n## ')[0].matchAll(/^```sh\n([^]*?)^```$/gm)].map(([, block]) => block);
}

/** Every fenced block of one of our pages, in order. */
export function codeBlocksOf(page: string) {
  const blocks = fs.readFileSync(path.join(PROJECT_ROOT, page), 'utf8').matchAll(/^```(\w*)\n([^]*?)^```$/gm);
  return [...blocks].map(([, language, text]) => ({ language, text }));
}
