// The settings that only shape HAProxy's configuration. A template sees them as `settings`.
import path from 'node:path';
import { integerFrom, oneOf, parseText, type Setting, setting, toggle } from '#libs/service';
import { httpSettings } from './http-settings.js';
import {
  fileSetting,
  parseCiphers,
  parseConfigText,
  parseCookieName,
  parseHaproxyTimeMs,
  settingKind,
} from './values.js';

export const parseBalance = oneOf(['roundrobin', 'leastconn', 'source', 'random']);
export const parseForwardedMode = oneOf(['append', 'replace', 'if-none', 'never']);

const parseTlsVersion = oneOf(['TLSv1.0', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3']);
const timeSetting = settingKind('TIME', parseHaproxyTimeMs);
const balanceSetting = settingKind('ALGORITHM', parseBalance);

const timeout = (description: string, variable: string, time: string): Setting<number> =>
  setting({
    description,
    placeholder: 'TIME',
    variables: [variable],
    parse: parseHaproxyTimeMs,
    default: time,
  });

const errorFile = (status: number, description: string): Setting<string | undefined> => ({
  ...fileSetting(description, `ROUTER_ERRORFILE_${status}`),
  flag: `errorfile-${status}`,
  parse: (file) => path.resolve(file),
});

export const templateSettings = {
  useProxyProtocol: toggle({
    description: 'Expects the PROXY protocol on the HTTP and HTTPS ports.',
    variables: ['ROUTER_USE_PROXY_PROTOCOL'],
  }),
  maxConnections: setting({
    description: 'How many connections HAProxy takes at once, or auto to go by the limit on open files.',
    placeholder: 'N',
    variables: ['ROUTER_MAX_CONNECTIONS'],
    parse: (text) => (/^(auto|-1)$/i.test(text) ? undefined : integerFrom(1, 100_000_000)(text)),
    default: '50000',
  }),
  threads: setting({
    description: "HAProxy's threads. Default: one for each CPU.",
    placeholder: 'N',
    variables: ['ROUTER_THREADS'],
    parse: integerFrom(1, 4096),
  }),
  balance: balanceSetting(
    'How a Route with one service balances: roundrobin, leastconn, source or random (the default).',
    'ROUTER_LOAD_BALANCE_ALGORITHM',
  ),
  tcpBalance: balanceSetting(
    'The same for passthrough Routes. Default: --balance if given, else source.',
    'ROUTER_TCP_BALANCE_SCHEME',
  ),
  cookieName: setting({
    description: 'The sticky cookie of Routes that name none. Default: a name for each Route.',
    placeholder: 'NAME',
    variables: ['ROUTER_COOKIE_NAME'],
    parse: parseCookieName,
  }),
  setForwardedHeaders: setting({
    description: 'Forwarded and X-Forwarded-* for Routes that do not say: append, replace, if-none or never.',
    placeholder: 'MODE',
    variables: ['ROUTER_SET_FORWARDED_HEADERS'],
    parse: parseForwardedMode,
    default: 'append',
  }),
  idleCloseOnResponse: toggle({
    description: 'After a reload, lets an idle connection send one more request before it is closed.',
    variables: ['ROUTER_IDLE_CLOSE_ON_RESPONSE'],
    default: 'true',
  }),
  strictSni: toggle({
    description: 'Refuses TLS handshakes that do not name the host of a Route.',
    variables: ['ROUTER_STRICT_SNI'],
  }),
  disableHttp2: toggle({
    description: 'Offers no HTTP/2 over TLS, to clients or to pods.',
    variables: ['ROUTER_DISABLE_HTTP2'],
  }),
  sslMinVersion: setting({
    description: 'The oldest TLS version that clients may use.',
    placeholder: 'VERSION',
    variables: ['SSL_MIN_VERSION'],
    parse: parseTlsVersion,
    default: 'TLSv1.2',
  }),
  sslMaxVersion: setting({
    description: 'The newest TLS version that clients may use.',
    placeholder: 'VERSION',
    variables: ['SSL_MAX_VERSION'],
    parse: parseTlsVersion,
  }),
  curves: setting({
    description: 'The curves for key exchange with clients, as an OpenSSL list.',
    placeholder: 'CURVES',
    variables: ['ROUTER_CURVES'],
    parse: parseText,
  }),
  mutualTls: setting({
    description:
      'Whether clients of edge and reencrypt Routes show a certificate: none, optional or required.',
    placeholder: 'MODE',
    variables: ['ROUTER_MUTUAL_TLS_AUTH'],
    parse: oneOf(['none', 'optional', 'required']),
    default: 'none',
  }),
  mutualTlsFilter: setting({
    description:
      "A regular expression that a client certificate's subject, such as /O=Shop/CN=till, must match.",
    placeholder: 'PATTERN',
    variables: ['ROUTER_MUTUAL_TLS_AUTH_FILTER'],
    parse: parseConfigText,
  }),
  mutualTlsHeaderFilter: toggle({
    description:
      'Removes the X-SSL headers that clients send. Turn it off only behind a proxy that sets them.',
    variables: ['ROUTER_MUTUAL_TLS_HEADER_FILTER'],
    default: 'true',
  }),
  ciphers: setting({
    description: 'The ciphers up to TLS 1.2: modern, intermediate, old, or an OpenSSL list.',
    placeholder: 'CIPHERS',
    variables: ['ROUTER_CIPHERS'],
    parse: parseCiphers,
    default: 'intermediate',
  }),
  ciphersuites: setting({
    description: 'The cipher suites of TLS 1.3, as an OpenSSL list.',
    placeholder: 'SUITES',
    variables: ['ROUTER_CIPHERSUITES'],
    parse: parseText,
  }),
  connectTimeout: timeout('How long connecting to a pod may take.', 'ROUTER_DEFAULT_CONNECT_TIMEOUT', '5s'),
  clientTimeout: timeout('How long a client may be silent.', 'ROUTER_DEFAULT_CLIENT_TIMEOUT', '30s'),
  serverTimeout: timeout('How long a pod may be silent.', 'ROUTER_DEFAULT_SERVER_TIMEOUT', '30s'),
  clientFinTimeout: timeSetting(
    'How long a client may be silent on a half-closed connection. Default: --client-timeout.',
    'ROUTER_CLIENT_FIN_TIMEOUT',
  ),
  serverFinTimeout: timeSetting(
    'The same for a pod. Default: --server-timeout.',
    'ROUTER_DEFAULT_SERVER_FIN_TIMEOUT',
  ),
  tunnelTimeout: timeout(
    'How long a WebSocket, a passthrough connection or one to a pool port may be idle.',
    'ROUTER_DEFAULT_TUNNEL_TIMEOUT',
    '1h',
  ),
  slowlorisTimeout: timeout("How long a request's headers may take.", 'ROUTER_SLOWLORIS_TIMEOUT', '10s'),
  keepAliveTimeout: timeout(
    'How long a client may wait between requests.',
    'ROUTER_SLOWLORIS_HTTP_KEEPALIVE',
    '300s',
  ),
  inspectDelay: timeout('How long a client may take to begin TLS.', 'ROUTER_INSPECT_DELAY', '5s'),
  checkInterval: timeout(
    "The time between a pod's health checks.",
    'ROUTER_BACKEND_CHECK_INTERVAL',
    '5000ms',
  ),
  errorfile503: errorFile(503, 'The whole HTTP response for a Route with no pod to serve it.'),
  errorfile404: errorFile(404, 'The whole HTTP response, in place of a 503, when no Route matches.'),
  syslogAddress: setting({
    description: "Where HAProxy's log goes: HOST:PORT, a socket's path, or stdout.",
    placeholder: 'ADDR',
    variables: ['ROUTER_SYSLOG_ADDRESS'],
    parse: parseText,
  }),
  syslogLevel: setting({
    description: 'The least that goes there. Requests are logged at info.',
    placeholder: 'LEVEL',
    variables: ['ROUTER_LOG_LEVEL'],
    parse: oneOf(['emerg', 'alert', 'crit', 'err', 'warning', 'notice', 'info', 'debug']),
    default: 'warning',
  }),
  ...httpSettings,
};
