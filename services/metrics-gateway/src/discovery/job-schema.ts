// An entry of `scrape_configs`, with Prometheus' keys.
import path from 'node:path';
import { z } from 'zod';
import { lenient } from '#libs/manifests';
import { parseDurationMs } from '#libs/service';
import { relabelerOf } from '../relabeling/schema.js';
import { settingsOf, settingsSchema } from '../targets/scrape-settings.js';
import { checkRelabeledTarget } from '../targets/target.js';
import { groupOf, groupsSchema } from './group-file.js';
import { type Job, JOB_DEFAULTS, KUBERNETES_ROLES, SELECTOR_ROLES } from './job.js';
import { SCHEMES } from './relabel-target.js';

const filePattern = lenient.named((pattern) =>
  /^[^*]*(\*[^*/]*)?\.(json|ya?ml)$/i.test(pattern)
    ? undefined
    : 'must end in .json, .yml or .yaml, and may have one * in its last part.',
);

const kubernetesSchema = z.strictObject({
  role: lenient.word(KUBERNETES_ROLES),
  namespaces: z
    .strictObject({
      names: z.array(lenient.dnsSubdomain).optional(),
      own_namespace: lenient.boolean.optional(),
    })
    .optional(),
  selectors: z
    .array(
      z.strictObject({
        role: lenient.word(SELECTOR_ROLES),
        label: lenient.text.optional(),
        field: lenient.text.optional(),
      }),
    )
    .refine(
      (all) => new Set(all.map(({ role }) => role)).size === all.length,
      'must have each role only once.',
    )
    .optional(),
});

const paramValue = z.union([z.string(), z.number(), z.boolean()], 'must be text.').transform(String);

export const jobSchema = z.strictObject({
  job_name: lenient.named((name) =>
    /^[^\p{Cc}]{1,128}$/u.test(name) ? undefined : 'must have 1 to 128 printable characters.',
  ),
  scheme: lenient.word(SCHEMES).optional(),
  metrics_path: lenient.text.optional(),
  params: z.record(z.string(), z.array(paramValue)).optional(),
  // The gateway reads when it is asked. This is allowed so that a job can be copied from a Prometheus as it is.
  scrape_interval: lenient.parsed(parseDurationMs).optional(),
  target_limit: lenient.integer(0, Number.MAX_SAFE_INTEGER).optional(),
  prometheus_io_annotations: lenient.boolean.optional(),
  static_configs: groupsSchema.default([]),
  file_sd_configs: z
    .array(
      z.strictObject({
        files: z.array(filePattern).min(1),
        refresh_interval: lenient.parsed(parseDurationMs).optional(),
      }),
    )
    .default([]),
  kubernetes_sd_configs: z.array(kubernetesSchema).default([]),
  ...settingsSchema.shape,
});

/** Throws an InvalidTargetError if the job's settings would suit no target. */
export function jobOf(entry: z.infer<typeof jobSchema>, file: string): Job {
  const folder = path.dirname(file);
  const { scheme = JOB_DEFAULTS.scheme, target_limit: targetLimit = JOB_DEFAULTS.targetLimit } = entry;
  const settings = settingsOf(entry, folder);
  // Relabeling may yet turn TLS on, so the settings are checked as if it were.
  checkRelabeledTarget({ ...settings, name: entry.job_name, url: `${scheme.replace(/s?$/, 's')}://host:1` });
  return {
    name: entry.job_name,
    scheme,
    metricsPath: entry.metrics_path ?? JOB_DEFAULTS.metricsPath,
    params: entry.params ?? {},
    settings,
    relabeling: relabelerOf(entry.relabel_configs),
    usesAnnotations: entry.prometheus_io_annotations ?? false,
    targetLimit: targetLimit === 0 ? Infinity : targetLimit,
    staticGroups: entry.static_configs.map((group) => groupOf(group, file)),
    filePatterns: entry.file_sd_configs.flatMap(({ files }) =>
      files.map((pattern) => path.resolve(folder, pattern)),
    ),
    kubernetes: entry.kubernetes_sd_configs.map(({ role, namespaces, selectors = [] }) => ({
      role,
      namespaces: namespaces?.names ?? [],
      ownNamespace: namespaces?.own_namespace ?? false,
      selectors,
    })),
  };
}
