import { haproxyMetricsSettings } from '#libs/haproxy';
import { kubeSettings } from '#libs/kube/settings';
import {
  fileSetting,
  integerFrom,
  parseByteSize,
  parseText,
  parseTimeoutMs,
  repeated,
  setting,
  type SettingsOf,
} from '#libs/service';
import { parseTargetFlag } from './targets/target.js';

export const settings = {
  target: repeated({
    description:
      'A source of metrics: http(s)://, grpc(s)://, haproxy+http(s):// or haproxy+unix:///PATH. With dns+ in front, every address of the host is read.',
    placeholder: 'NAME=URL',
    // A URL may hold commas, so in the variable only one that is followed by NAME=SCHEME:// parts two targets.
    separator: /[\s,]+(?=[\w.-]+=[\w+]+:\/\/|$)/,
    parse: parseTargetFlag,
  }),
  config: setting({
    description:
      'A YAML file of targets and of jobs that discover them, with their labels, credentials and limits. It is read again when it changes.',
    placeholder: 'FILE',
    parse: parseText,
  }),
  scrapeTimeout: setting({
    description: "The longest that reading a target may take. A scraper's own timeout shortens it.",
    placeholder: 'DURATION',
    parse: parseTimeoutMs,
    default: '10s',
  }),
  bodySizeLimit: setting({
    description:
      "The most that a target's page may hold after decompression, unless the target says otherwise; 0 for no limit.",
    placeholder: 'SIZE',
    parse: parseByteSize,
    default: '64MiB',
  }),
  sampleLimit: setting({
    description: 'The most samples that a target may give, unless the target says otherwise; 0 for no limit.',
    placeholder: 'COUNT',
    parse: integerFrom(0, 2 ** 31 - 1),
    default: '2000000',
  }),
  pageMemory: setting({
    description: 'How much the pages that are being sent may hold. Past it, a scrape is refused with 429.',
    placeholder: 'SIZE',
    parse: (text) => Math.max(1, parseByteSize(text)),
    default: '256MiB',
  }),
  credentialsKey: fileSetting(
    "The key that encrypts stored targets' credentials. On SQLite the default is metrics-gateway.key in --data-dir, which is made at the first start.",
  ),
  ...kubeSettings,
  ...haproxyMetricsSettings,
};

export type GatewaySettings = SettingsOf<typeof settings>;
