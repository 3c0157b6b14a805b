import { z } from 'zod';
import { isJsonObject } from '#libs/json';
import { lenient, ManifestError, parseDocuments } from '#libs/manifests';
import type { TargetGroup } from './job.js';

/** Prometheus reads `store: 42` in a YAML file as text. */
function scalarsAsText(labels: unknown): unknown {
  if (!isJsonObject(labels)) return labels;
  const asText = (value: unknown): unknown =>
    Number.isSafeInteger(value) || typeof value === 'boolean' ? String(value) : value;
  return Object.fromEntries(Object.entries(labels).map(([name, value]) => [name, asText(value)]));
}

/** The value of `static_configs`, and the content of a file that `file_sd_configs` names. */
export const groupsSchema = z.array(
  z.strictObject({
    targets: z.array(lenient.text).default([]),
    labels: z.preprocess(scalarsAsText, lenient.textMap).optional(),
  }),
);

export function groupOf(
  { targets, labels }: z.infer<typeof groupsSchema>[number],
  source: string,
  metaLabels: Readonly<Record<string, string>> = {},
): TargetGroup {
  const shared = Object.entries({ ...labels, ...metaLabels });
  return { source, candidates: () => targets.map((address) => [...shared, ['__address__', address]]) };
}

/** Throws a ManifestError with the file, line and field. */
export function parseGroupFile(content: Uint8Array, file: string): TargetGroup[] {
  const documents = parseDocuments(content, file);
  // An editor or a copy empties a file before it writes it, and a reload may come just then.
  if (documents.length === 0)
    throw new ManifestError([{ file, text: 'is empty. For no targets, write "[]".' }]);
  return documents
    .flatMap((document) => document.check(groupsSchema))
    .map((group) => groupOf(group, file, { __meta_filepath: file }));
}
