// What /metrics gives, where, and to whom.
import { haproxyMetricsSettings } from '#libs/haproxy';
import {
  type Address,
  oneOf,
  parseAddress,
  parseBoolean,
  parseText,
  setting,
  type SettingsOf,
} from '#libs/service';
import { fileSetting, type IpMode, nameSetting, onEveryInterface, parsePort, settingKind } from './values.js';

const listSetting = settingKind('LIST', parseText);

export const metricsSettings = {
  metrics: setting({
    description: "What /metrics gives: prometheus, csv (HAProxy's own statistics) or none.",
    placeholder: 'MODE',
    variables: ['ROUTER_METRICS_TYPE'],
    parse: (text) => oneOf(['prometheus', 'csv', 'none'])(text.replace(/^haproxy$/i, 'prometheus')),
    default: 'prometheus',
  }),
  listenAddr: setting({
    description: 'Another name for --http-addr.',
    placeholder: 'ADDR',
    variables: ['ROUTER_LISTEN_ADDR'],
    parse: parseAddress,
  }),
  statsPort: setting({
    description:
      "A port on every interface: for HAProxy's stats page with --metrics csv, else for --http-addr.",
    placeholder: 'PORT',
    variables: ['STATS_PORT'],
    parse: (text) => (text === '0' || text === '-1' ? undefined : parsePort(text)),
  }),
  statsUsername: nameSetting('The user that /metrics and the stats page require.', 'STATS_USERNAME'),
  statsPassword: setting({
    description: "That user's password.",
    placeholder: 'PASSWORD',
    variables: ['STATS_PASSWORD'],
    parse: parseText,
    secret: true,
  }),
  statsUsernameFile: fileSetting('A file that holds --stats-username.', 'STATS_USERNAME_FILE'),
  statsPasswordFile: fileSetting('A file that holds --stats-password.', 'STATS_PASSWORD_FILE'),
  metricsClusterAuth: setting({
    description:
      "Whether /metrics takes a cluster's token that may get routers/metrics. If true, it is never open to all. Default: whenever --stats-username is set, or --stats-port or --listen-addr is beyond loopback.",
    placeholder: 'BOOL',
    parse: parseBoolean,
  }),
  metricsTlsCert: fileSetting(
    'Serves --listen-addr or --stats-port over TLS, as a listener beside --http-addr.',
    'ROUTER_METRICS_TLS_CERT_FILE',
  ),
  metricsTlsKey: fileSetting('The key of --metrics-tls-cert.', 'ROUTER_METRICS_TLS_KEY_FILE'),
  metricsTlsMinVersion: setting({
    description: 'The oldest TLS version there: TLSv1.2 or TLSv1.3.',
    placeholder: 'VERSION',
    variables: ['ROUTER_METRICS_TLS_MIN_VERSION'],
    parse: (text) => oneOf(['TLSv1.2', 'TLSv1.3'])(text.replace(/^VersionTLS1/i, 'TLSv1.')),
    default: 'TLSv1.2',
  }),
  metricsTlsCiphers: listSetting('The ciphers there, separated by colons.', 'ROUTER_METRICS_TLS_CIPHERS'),
  metricsTlsCurves: listSetting(
    'The curves there, separated by colons or commas.',
    'ROUTER_METRICS_TLS_CURVES',
  ),
  ...haproxyMetricsSettings,
};

/** Where the OpenShift router's variables put /metrics and the probes. */
export function metricsAddressOf({
  listenAddr,
  statsPort,
  metrics,
  ipMode,
}: SettingsOf<typeof metricsSettings> & { ipMode: IpMode | undefined }): Address | undefined {
  return listenAddr ?? (metrics === 'csv' ? undefined : onEveryInterface(statsPort, ipMode));
}
