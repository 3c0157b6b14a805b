import {
  integerFrom,
  parseDurationMs,
  parseTimeoutMs,
  setting,
  type SettingsOf,
  toggle,
} from '#libs/service';
import { DEFAULT_COLUMNS, parseColumnNumbers } from './stats/columns.js';

/** Spread these into the settings of a service that reports HAProxy's statistics. */
export const haproxyMetricsSettings = {
  haproxyServerThreshold: setting({
    description: 'With more HAProxy servers than this, backends are reported and servers are not.',
    placeholder: 'COUNT',
    variables: ['ROUTER_METRICS_HAPROXY_SERVER_THRESHOLD'],
    parse: integerFrom(0, 2 ** 31 - 1),
    default: '500',
  }),
  haproxyScrapeInterval: setting({
    description:
      'How long a reading of HAProxy is reused, and as long again for every 1,000 rows. 0s reads on every scrape.',
    placeholder: 'DURATION',
    variables: ['ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL'],
    parse: parseDurationMs,
    default: '5s',
  }),
  haproxyTimeout: setting({
    description: 'How long HAProxy gets to give its statistics.',
    placeholder: 'DURATION',
    variables: ['ROUTER_METRICS_HAPROXY_TIMEOUT'],
    parse: parseTimeoutMs,
    default: '5s',
  }),
  haproxyExported: setting({
    description: "The columns of HAProxy's CSV to export, by number or by name, separated by commas.",
    placeholder: 'COLUMNS',
    variables: ['ROUTER_METRICS_HAPROXY_EXPORTED'],
    parse: parseColumnNumbers,
    default: DEFAULT_COLUMNS,
  }),
  haproxyFullBackends: toggle({
    description: 'Export every backend metric even while servers are reported, as the OpenShift router does.',
    variables: ['ROUTER_METRICS_HAPROXY_FULL_BACKENDS'],
  }),
};

export type HaproxyMetricsSettings = SettingsOf<typeof haproxyMetricsSettings>;
