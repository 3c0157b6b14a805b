import { haproxyMetricsSettings } from '#libs/haproxy';
import { kubeSettings } from '#libs/kube/settings';
import { parseSelector } from '#libs/manifests/selectors';
import {
  type Address,
  formatAddress,
  oneOf,
  parseAddress,
  parseBoolean,
  parseDurationMs,
  parseText,
  repeated,
  setting,
  type SettingsOf,
  toggle,
} from '#libs/service';
import { templateSettings } from './template-settings.js';
import {
  parseAdvertisedAddress,
  parseDomain,
  parseIp,
  parseListenAddress,
  parsePort,
  parseRouterName,
  parseTimeoutMs,
} from './values.js';

function checkedSelector(text: string): string {
  parseSelector(text);
  return text;
}

const routeSettings = {
  canonicalHostname: setting({
    description: "The name that Routes' hosts should point to in DNS. It is written into their status.",
    placeholder: 'HOST',
    variables: ['ROUTER_CANONICAL_HOSTNAME'],
    parse: parseDomain,
  }),
  domain: setting({
    description: "What follows a Route's spec.subdomain.",
    placeholder: 'DOMAIN',
    variables: ['ROUTER_DOMAIN'],
    parse: parseDomain,
  }),
  hostTemplate: setting({
    description: 'The host of a Route that has none, such as ${name}-${namespace}.apps.example.com.',
    placeholder: 'TEMPLATE',
    variables: ['ROUTER_SUBDOMAIN'],
    parse: parseText,
  }),
  routeLabels: setting({
    description: 'Serves only the Routes with these labels.',
    placeholder: 'SELECTOR',
    variables: ['ROUTE_LABELS'],
    parse: checkedSelector,
  }),
  namespaceLabels: setting({
    description: 'Serves only the Routes of namespaces with these labels.',
    placeholder: 'SELECTOR',
    variables: ['NAMESPACE_LABELS'],
    parse: checkedSelector,
  }),
  allowedDomains: repeated({
    description: 'Admits only hosts in these domains.',
    placeholder: 'DOMAIN',
    variables: ['ROUTER_ALLOWED_DOMAINS'],
    parse: parseDomain,
  }),
  deniedDomains: repeated({
    description: 'Admits no host in these domains, even an allowed one.',
    placeholder: 'DOMAIN',
    variables: ['ROUTER_DENIED_DOMAINS'],
    parse: parseDomain,
  }),
  allowWildcardRoutes: toggle({
    description: 'Admits Routes whose wildcardPolicy is Subdomain.',
    variables: ['ROUTER_ALLOW_WILDCARD_ROUTES'],
  }),
  disableNamespaceOwnershipCheck: toggle({
    description: 'Lets namespaces share a host, by path.',
    variables: ['ROUTER_DISABLE_NAMESPACE_OWNERSHIP_CHECK'],
  }),
  extendedValidation: toggle({
    description: "Also checks a Route's certificate against its caCertificate, and for a weak signature.",
    variables: ['EXTENDED_VALIDATION'],
    default: 'true',
  }),
  updateStatus: toggle({
    description: "Writes each Route's status.ingress.",
    variables: ['ROUTER_UPDATE_STATUS'],
    default: 'true',
  }),
  listenHttp: setting({
    description: 'Where Routes are served over HTTP. With neither this nor --listen-https: 127.0.0.1:80.',
    placeholder: 'ADDR',
    parse: parseListenAddress,
  }),
  listenHttps: setting({
    description: 'Where Routes are served over TLS. With neither this nor --listen-http: 127.0.0.1:443.',
    placeholder: 'ADDR',
    parse: parseListenAddress,
  }),
  httpPort: setting({
    description: 'Short for --listen-http on every interface.',
    placeholder: 'PORT',
    variables: ['ROUTER_SERVICE_HTTP_PORT'],
    parse: parsePort,
  }),
  httpsPort: setting({
    description: 'Short for --listen-https on every interface.',
    placeholder: 'PORT',
    variables: ['ROUTER_SERVICE_HTTPS_PORT'],
    parse: parsePort,
  }),
  bindPortsAfterSync: toggle({
    description: 'Opens the HTTP and HTTPS ports only once the Routes have been read.',
    variables: ['ROUTER_BIND_PORTS_AFTER_SYNC'],
  }),
  defaultCertificate: setting({
    description: 'The certificate and key, in PEM, for Routes that have none. Default: a self-signed one.',
    placeholder: 'PEM',
    variables: ['DEFAULT_CERTIFICATE'],
    parse: parseText,
    secret: true,
  }),
  defaultCertificatePath: setting({
    description: 'The same in a file, which is read again when it changes.',
    placeholder: 'FILE',
    variables: ['DEFAULT_CERTIFICATE_PATH'],
    parse: parseText,
  }),
  defaultCertificateDir: setting({
    description: 'The same as tls.crt and tls.key in a folder, such as a mounted Secret.',
    placeholder: 'DIR',
    variables: ['DEFAULT_CERTIFICATE_DIR'],
    parse: parseText,
  }),
  defaultDestinationCaPath: setting({
    description: 'The authorities that pods are checked against when a reencrypt Route names none.',
    placeholder: 'FILE',
    variables: ['DEFAULT_DESTINATION_CA_PATH'],
    parse: parseText,
  }),
};

const poolSettings = {
  allocator: setting({
    description: 'The gRPC address of port-allocator. With it, the router serves the pools on router:NAME.',
    placeholder: 'ADDR',
    parse: (text) => formatAddress(parseAddress(text)),
  }),
  allocatorTokenFile: setting({
    description: 'A file with a read-write token of the allocator. It is read for every call.',
    placeholder: 'FILE',
    parse: parseText,
  }),
  allocatorTls: toggle({
    description: "Calls the allocator over TLS, trusting the system's authorities. The next four imply it.",
  }),
  allocatorCaFile: setting({
    description: "The authority that signed the allocator's certificate, in PEM.",
    placeholder: 'FILE',
    parse: parseText,
  }),
  allocatorCertFile: setting({
    description: 'A client certificate, for mutual TLS with the allocator.',
    placeholder: 'FILE',
    parse: parseText,
  }),
  allocatorKeyFile: setting({
    description: 'The key of --allocator-cert-file.',
    placeholder: 'FILE',
    parse: parseText,
  }),
  allocatorServerName: setting({
    description: "The name in the allocator's certificate, where it is not the address's.",
    placeholder: 'NAME',
    parse: parseText,
  }),
  bindAddress: setting({
    description: 'Where the ports of pools listen.',
    placeholder: 'IP',
    parse: parseIp,
    default: '127.0.0.1',
  }),
  advertiseAddress: setting({
    description:
      'The IP or DNS name that pods are told. Default: --bind-address, unless that is 0.0.0.0 or ::.',
    placeholder: 'ADDRESS',
    parse: parseAdvertisedAddress,
  }),
  udpMode: setting({
    description:
      'How UDP is forwarded: masquerade, keep-client-address (replies must pass this router), or off.',
    placeholder: 'MODE',
    parse: oneOf(['masquerade', 'keep-client-address', 'off']),
    default: 'masquerade',
  }),
};

const haproxySettings = {
  haproxy: setting({
    description: 'The HAProxy program, 2.6 or later.',
    placeholder: 'FILE',
    parse: parseText,
    default: 'haproxy',
  }),
  template: setting({
    description: 'Replaces the built-in template, which "fleetport router template" prints.',
    placeholder: 'FILE',
    variables: ['TEMPLATE_FILE'],
    parse: parseText,
  }),
  runtimeUpdates: setting({
    description: 'Whether servers change without a reload. Default: true, but false with --template.',
    placeholder: 'BOOL',
    variables: ['ROUTER_HAPROXY_CONFIG_MANAGER'],
    parse: parseBoolean,
  }),
  reloadInterval: setting({
    description: 'The least time from the start of one reload to the next.',
    placeholder: 'DURATION',
    variables: ['RELOAD_INTERVAL'],
    parse: parseDurationMs,
    default: '5s',
  }),
  hardStopAfter: setting({
    description: 'How long a replaced HAProxy may go on serving its connections. Default: until they end.',
    placeholder: 'TIME',
    variables: ['ROUTER_HARD_STOP_AFTER'],
    parse: parseTimeoutMs,
  }),
  shutdownDelay: setting({
    description: 'How long the router goes on serving after SIGTERM, while it reports that it is not ready.',
    placeholder: 'DURATION',
    variables: ['ROUTER_GRACEFUL_SHUTDOWN_DELAY'],
    parse: parseDurationMs,
    default: '0s',
  }),
};

const metricsSettings = {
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
  statsUsername: setting({
    description: 'The user that /metrics and the stats page require.',
    placeholder: 'NAME',
    variables: ['STATS_USERNAME'],
    parse: parseText,
  }),
  statsPassword: setting({
    description: "That user's password.",
    placeholder: 'PASSWORD',
    variables: ['STATS_PASSWORD'],
    parse: parseText,
    secret: true,
  }),
  statsUsernameFile: setting({
    description: 'A file that holds --stats-username.',
    placeholder: 'FILE',
    variables: ['STATS_USERNAME_FILE'],
    parse: parseText,
  }),
  statsPasswordFile: setting({
    description: 'A file that holds --stats-password.',
    placeholder: 'FILE',
    variables: ['STATS_PASSWORD_FILE'],
    parse: parseText,
  }),
  ...haproxyMetricsSettings,
};

export const routerSettings = {
  name: setting({
    description: "The router's name in Routes' status, and in the load balancer ID router:NAME.",
    placeholder: 'NAME',
    variables: ['ROUTER_SERVICE_NAME'],
    parse: parseRouterName,
    default: 'public',
  }),
  allowLoopback: toggle({
    description: 'Accepts loopback addresses as endpoints and as targets of bindings.',
  }),
  ...kubeSettings,
  ...poolSettings,
  ...routeSettings,
  ...haproxySettings,
  ...templateSettings,
  ...metricsSettings,
};

export type RouterSettings = SettingsOf<typeof routerSettings>;

export function onEveryInterface(port: number | undefined): Address | undefined {
  return port === undefined ? undefined : { host: '0.0.0.0', port };
}

/** Where Routes are served. A port that is asked for by number is opened everywhere, as the OpenShift router does. */
export function routeAddressesOf(settings: RouterSettings): { http?: Address; https?: Address } {
  const { listenHttp, listenHttps, httpPort, httpsPort } = settings;
  if (listenHttp ?? listenHttps) {
    return {
      http: listenHttp ?? onEveryInterface(httpPort),
      https: listenHttps ?? onEveryInterface(httpsPort),
    };
  }
  const host = (httpPort ?? httpsPort) ? '0.0.0.0' : '127.0.0.1';
  return { http: { host, port: httpPort ?? 80 }, https: { host, port: httpsPort ?? 443 } };
}

/** Runtime commands bypass the template, so a template of the user's own must ask for them. */
export function usesRuntimeUpdates({ runtimeUpdates, template }: RouterSettings): boolean {
  return runtimeUpdates ?? template === undefined;
}
