import path from 'node:path';
import { z } from 'zod';
import { checkEach, type Document, lenient, ManifestError, parseDocuments } from '#libs/manifests';
import { quote } from '#libs/service';
import { jobOf, jobSchema } from '../discovery/job-schema.js';
import type { Job } from '../discovery/job.js';
import { relabelListedTarget } from '../discovery/relabel-target.js';
import { relabelerOf } from '../relabeling/schema.js';
import { settingsOf, settingsSchema } from './scrape-settings.js';
import { checkTarget, InvalidTargetError, type TargetSpec } from './target.js';

export interface Config {
  readonly targets: readonly TargetSpec[];
  readonly jobs: readonly Job[];
}

export interface ConfigContext {
  /** The names of the targets that flags give. */
  readonly flagNames: readonly string[];
  readonly hasCluster: boolean;
}

const entrySchema = z.strictObject({
  name: lenient.text,
  url: lenient.text,
  labels: lenient.textMap.optional(),
  ...settingsSchema.shape,
});
const fileSchema = z
  .strictObject({ targets: z.array(entrySchema).optional(), scrape_configs: z.array(jobSchema).optional() })
  .refine(({ targets, scrape_configs: jobs }) => targets ?? jobs, {
    path: ['targets'],
    error: 'is required, unless there is scrape_configs. For no targets, write "targets: []".',
  });

type Entry = z.infer<typeof entrySchema>;

const KEY_OF_FIELD = {
  name: 'name',
  url: 'url',
  labels: 'labels',
  timeoutMs: 'scrape_timeout',
  limits: 'sample_limit',
  tls: 'tls_config',
  bearerToken: 'bearer_token',
  basicAuth: 'basic_auth',
} satisfies Record<InvalidTargetError['field'], keyof Entry>;

/** Returns nothing if the entry's own rules drop it. */
function specsOf(entry: Entry, folder: string): TargetSpec[] {
  const { name, url, labels } = entry;
  const spec = checkTarget({ name, url, labels, ...settingsOf(entry, folder) });
  const relabeling = relabelerOf(entry.relabel_configs);
  const relabeled = relabeling ? relabelListedTarget(spec, relabeling) : spec;
  return relabeled ? [relabeled] : [];
}

/** Converts each entry of a list, and reports an InvalidTargetError at the entry's line. */
function convertEach<T, Result>(
  document: Document,
  key: string,
  entries: readonly T[],
  convert: (entry: T, index: number) => Result,
): Result[] {
  return checkEach(entries.entries(), ([index, entry]) => {
    try {
      return convert(entry, index);
    } catch (error) {
      if (!(error instanceof InvalidTargetError)) throw error;
      throw document.fault([key, index, KEY_OF_FIELD[error.field]], `${error.message}.`);
    }
  });
}

/** Throws a ManifestError with the file, line and field. Paths are relative to the config file's folder. */
export function parseConfig(
  content: Uint8Array | string,
  file: string,
  { flagNames, hasCluster }: ConfigContext,
): Config {
  const documents = parseDocuments(content, file);
  // An editor or a copy empties a file before it writes it, and a reload may come just then.
  if (documents.length === 0)
    throw new ManifestError([{ file, text: 'is empty. For no targets, write "targets: []".' }]);
  const [targetNames, jobNames] = [new Set(flagNames), new Set<string>()];
  const configs = documents.map((document) => {
    const { targets = [], scrape_configs: jobs = [] } = document.check(fileSchema);
    return {
      targets: convertEach(document, 'targets', targets, (entry) => {
        if (targetNames.has(entry.name))
          throw new InvalidTargetError('name', `another target is named ${quote(entry.name)}; rename one`);
        targetNames.add(entry.name);
        return specsOf(entry, path.dirname(file));
      }).flat(),
      jobs: convertEach(document, 'scrape_configs', jobs, (entry, index) => {
        const fault = (key: string, text: string): Error =>
          document.fault(['scrape_configs', index, key], text);
        if (jobNames.has(entry.job_name))
          throw fault('job_name', `another job is named ${quote(entry.job_name)}; rename one.`);
        jobNames.add(entry.job_name);
        if (entry.kubernetes_sd_configs.length > 0 && !hasCluster)
          throw fault(
            'kubernetes_sd_configs',
            'needs a cluster. Start the gateway with --kubeconfig or --in-cluster.',
          );
        return jobOf(entry, file);
      }),
    };
  });
  return { targets: configs.flatMap(({ targets }) => targets), jobs: configs.flatMap(({ jobs }) => jobs) };
}
