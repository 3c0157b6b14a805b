// The keys that an entry of `targets` and one of `scrape_configs` share. They are those of Prometheus, where it has them.
import { z } from 'zod';
import { type Credential, credentialFile, httpClientKeys, lenient, tlsFilesOf } from '#libs/manifests';
import { parseByteSize, parseDurationMs } from '#libs/service';
import type { ScrapeSettings } from '../discovery/job.js';
import { relabelConfigsSchema, relabelerOf } from '../relabeling/schema.js';
import { inline, InvalidTargetError, type TlsSpec } from './target.js';

const text = lenient.text.optional();
const flag = lenient.boolean.optional();
const count = lenient.integer(0, Number.MAX_SAFE_INTEGER).optional();

export const settingsSchema = z.strictObject({
  honor_labels: flag,
  honor_timestamps: flag,
  prefer_openmetrics: flag,
  scrape_timeout: lenient.parsed(parseDurationMs).optional(),
  body_size_limit: lenient.parsed(parseByteSize).optional(),
  sample_limit: count,
  label_limit: count,
  label_name_length_limit: count,
  label_value_length_limit: count,
  ...httpClientKeys,
  authorization: z
    .strictObject({ type: lenient.word(['Bearer']).optional(), credentials: text, credentials_file: text })
    .optional(),
  own_metrics_only: flag,
  relabel_configs: relabelConfigsSchema,
  metric_relabel_configs: relabelConfigsSchema,
});

type Entry = z.infer<typeof settingsSchema>;

function onlyOne(
  field: 'bearerToken' | 'basicAuth',
  ...choices: (Credential | undefined)[]
): Credential | undefined {
  const given = choices.filter(Boolean);
  if (given.length > 1)
    throw new InvalidTargetError(field, 'expected the secret in one place only, inline or in a file');
  return given[0];
}

function tlsOf({ tls_config: tls }: Entry, folder: string): TlsSpec | undefined {
  return (
    tls && {
      ...tlsFilesOf(tls, folder),
      serverName: tls.server_name,
      insecureSkipVerify: tls.insecure_skip_verify,
    }
  );
}

/** Files are relative to `folder`. */
export function settingsOf(entry: Entry, folder: string): ScrapeSettings {
  const { authorization, basic_auth: basic } = entry;
  return {
    ownMetricsOnly: entry.own_metrics_only,
    metricRelabeling: relabelerOf(entry.metric_relabel_configs),
    honorLabels: entry.honor_labels,
    honorTimestamps: entry.honor_timestamps,
    preferOpenMetrics: entry.prefer_openmetrics,
    timeoutMs: entry.scrape_timeout,
    limits: {
      bodySizeLimit: entry.body_size_limit,
      sampleLimit: entry.sample_limit,
      labelLimit: entry.label_limit,
      labelNameLengthLimit: entry.label_name_length_limit,
      labelValueLengthLimit: entry.label_value_length_limit,
    },
    tls: tlsOf(entry, folder),
    bearerToken: onlyOne(
      'bearerToken',
      inline(entry.bearer_token),
      credentialFile(folder, entry.bearer_token_file),
      inline(authorization?.credentials),
      credentialFile(folder, authorization?.credentials_file),
    ),
    basicAuth: basic && {
      username: basic.username,
      password: onlyOne('basicAuth', inline(basic.password), credentialFile(folder, basic.password_file)),
    },
  };
}
