// A bundle carries chosen manifests to a service as the user's own text, each passage under a line that says where
// it came from. The service's errors then name the user's file and line.
import { z } from 'zod';
import type { Document } from './document.js';
import type { Locator } from './locator.js';
import type { Manifest } from './manifest.js';
import type { Passage } from './passages.js';
import { ManifestError } from './problems.js';

const MARK = '--- #fleetport-source ';

const HEADER = z.object({
  file: z.string().max(4096),
  line: z.int().min(1),
  length: z.int().min(0),
  /** The chosen objects, since a list may hold some that are meant for another service. */
  objects: z.array(z.string()),
  namespace: z
    .string()
    .regex(/^[a-z\d-]{1,63}$/)
    .optional(),
});

export interface BundlePart {
  readonly passage: Passage;
  readonly objects?: ReadonlySet<string>;
  readonly namespace?: string | undefined;
}

export function placeOf({ origin }: Document): string {
  return origin.path.join('.');
}

/** Text from which `parseManifests` gives back these manifests, with their files, lines and namespaces. */
export function bundleManifests(manifests: readonly Manifest[]): string {
  const groups = new Map<Locator, Manifest[]>();
  for (const manifest of manifests) {
    const group = groups.get(manifest.origin.locator) ?? [];
    group.push(manifest);
    groups.set(manifest.origin.locator, group);
  }
  const parts = [...groups].map(([{ passage }, group]) => {
    const { file, line, text } = passage;
    const header = {
      file,
      line,
      length: text.length,
      objects: group.map(placeOf),
      namespace: group[0]?.askedNamespace,
    };
    return `${MARK}${JSON.stringify(header)}\n${text}\n`;
  });
  return parts.join('');
}

export function isBundle(text: string): boolean {
  return text.startsWith(MARK);
}

function headerOf(line: string): z.infer<typeof HEADER> | undefined {
  try {
    return isBundle(line) ? HEADER.parse(JSON.parse(line.slice(MARK.length))) : undefined;
  } catch {
    return undefined;
  }
}

export function* bundleParts({ file: bundleName, text }: Passage): Generator<BundlePart> {
  for (let at = 0; at < text.length;) {
    const start = text.indexOf('\n', at) + 1;
    const header = headerOf(text.slice(at, start));
    if (!header || text[start + header.length] !== '\n') {
      const fix = 'has a "fleetport-source" line that does not fit the text under it. Remove those lines.';
      throw new ManifestError([{ file: bundleName, text: fix }]);
    }
    const { file, line, length, objects, namespace } = header;
    yield {
      passage: { file, line, text: text.slice(start, start + length) },
      objects: new Set(objects),
      namespace,
    };
    at = start + length + 1;
  }
}
