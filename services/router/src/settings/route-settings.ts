// Which Routes are served, where, and with which default certificate.
import { parseAdvertisedAddress, parseDomain } from '#libs/addresses';
import { dnsLabelFault } from '#libs/manifests/names';
import { parseSelector } from '#libs/manifests/selectors';
import {
  type Address,
  integerFrom,
  parseByteSize,
  oneOf,
  parseText,
  repeated,
  setting,
  type SettingsOf,
  toggle,
} from '#libs/service';
import { parseFieldSelector } from '../routes/selection.js';
import {
  fileSetting,
  nameSetting,
  onEveryInterface,
  parseIpMode,
  parseListenAddress,
  parsePort,
  settingKind,
} from './values.js';

const domainList = (description: string, variable: string) =>
  repeated({ description, placeholder: 'DOMAIN', variables: [variable], parse: parseDomain });
const listenSetting = settingKind('ADDR', parseListenAddress);
const portSetting = settingKind('PORT', parsePort);
const selectorSetting = settingKind('SELECTOR', (text) => {
  // In PROJECT_LABELS, a star stands for every namespace.
  if (text === '*') return undefined;
  parseSelector(text);
  return text;
});

export const parseInsecurePolicy = oneOf(['Allow', 'Redirect', 'None']);

function parseNamespace(text: string): string {
  if (dnsLabelFault(text)) throw new Error('expected the name of a namespace');
  return text;
}

function parseServiceKey(text: string): string {
  const parts = text.split('/');
  if (parts.length !== 2 || parts.some(dnsLabelFault)) throw new Error('expected NAMESPACE/NAME');
  return text;
}

export const routeSettings = {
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
  overrideHostname: toggle({
    description: 'Gives every Route the host of --host-template, whatever it asks for.',
    variables: ['ROUTER_OVERRIDE_HOSTNAME'],
  }),
  overrideDomains: domainList('The same, only for hosts in these domains.', 'ROUTER_OVERRIDE_DOMAINS'),
  namespace: setting({
    description: 'Serves only this namespace, and then needs no rights in any other.',
    placeholder: 'NAME',
    parse: parseNamespace,
  }),
  routeFields: setting({
    description: 'Serves only the Routes with these fields, such as spec.to.name!=admin.',
    placeholder: 'SELECTOR',
    variables: ['ROUTE_FIELDS'],
    parse: parseFieldSelector,
  }),
  routeLabels: selectorSetting('Serves only the Routes with these labels.', 'ROUTE_LABELS'),
  namespaceLabels: selectorSetting(
    'Serves only the Routes of namespaces with these labels.',
    'NAMESPACE_LABELS',
    'PROJECT_LABELS',
  ),
  allowedDomains: domainList('Admits only hosts in these domains.', 'ROUTER_ALLOWED_DOMAINS'),
  deniedDomains: domainList('Admits no host in these domains, even an allowed one.', 'ROUTER_DENIED_DOMAINS'),
  allowWildcardRoutes: toggle({
    description: 'Admits Routes whose wildcardPolicy is Subdomain, and wildcard hosts of Ingresses.',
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
  allowUnverifiedReencrypt: toggle({
    description:
      'Serves a reencrypt Route that has no CA, without checking its pods. Otherwise it is rejected.',
  }),
  maxRoutes: setting({
    description: 'The most Routes and Ingress paths that are served. For more, raise the memory limit too.',
    placeholder: 'N',
    parse: integerFrom(1, 100_000_000),
    default: '10000',
  }),
  maxServers: setting({
    description:
      'The most endpoints of all Routes together, with those of reencrypt Routes counted three times. For more, raise the memory limit too.',
    placeholder: 'N',
    parse: integerFrom(1, 100_000_000),
    default: '50000',
  }),
  objectMemory: setting({
    description:
      'How much the router holds of Routes and Ingresses, as much of Services and endpoints, and as much of Secrets. For more, raise the memory limit too.',
    placeholder: 'SIZE',
    parse: parseByteSize,
    default: '256MiB',
  }),
  updateStatus: toggle({
    description: 'Writes the status of Routes and Ingresses.',
    variables: ['ROUTER_UPDATE_STATUS'],
    default: 'true',
  }),
  ingressClass: nameSetting(
    'Serves only this IngressClass. Default: every class whose controller is fleetport.io/router.',
  ),
  ingressAddress: repeated({
    description:
      "An IP or DNS name for Ingresses' status. Default: that of --publish-service, or --canonical-hostname.",
    placeholder: 'ADDRESS',
    parse: parseAdvertisedAddress,
  }),
  publishService: setting({
    description: "The router's own Service, whose addresses go into Ingresses' status.",
    placeholder: 'NAMESPACE/NAME',
    parse: parseServiceKey,
  }),
  ingressInsecurePolicy: setting({
    description: "What happens to plain HTTP for an Ingress's TLS hosts: Allow, Redirect or None.",
    placeholder: 'POLICY',
    parse: parseInsecurePolicy,
    default: 'Allow',
  }),
  ipMode: setting({
    description: 'What "every interface" means for a port that is given alone: v4 (the default), v6 or v4v6.',
    placeholder: 'MODE',
    variables: ['ROUTER_IP_V4_V6_MODE'],
    parse: parseIpMode,
  }),
  listenHttp: listenSetting(
    'Where Routes are served over HTTP. With neither this nor --listen-https: 127.0.0.1:80.',
  ),
  listenHttps: listenSetting(
    'Where Routes are served over TLS. With neither this nor --listen-http: 127.0.0.1:443.',
  ),
  httpPort: portSetting('Short for --listen-http on every interface.', 'ROUTER_SERVICE_HTTP_PORT'),
  httpsPort: portSetting('Short for --listen-https on every interface.', 'ROUTER_SERVICE_HTTPS_PORT'),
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
  defaultCertificatePath: fileSetting(
    'The same in a file, which is read again when it changes.',
    'DEFAULT_CERTIFICATE_PATH',
  ),
  defaultCertificateDir: setting({
    description: 'The same as tls.crt and tls.key in a folder, such as a mounted Secret.',
    placeholder: 'DIR',
    variables: ['DEFAULT_CERTIFICATE_DIR'],
    parse: parseText,
  }),
  defaultDestinationCaPath: fileSetting(
    'The authorities that pods are checked against when a reencrypt Route names none.',
    'DEFAULT_DESTINATION_CA_PATH',
  ),
  mutualTlsCa: fileSetting(
    'The authorities of client certificates, for --mutual-tls. It is read again when it changes.',
    'ROUTER_MUTUAL_TLS_AUTH_CA',
  ),
  mutualTlsCrl: fileSetting(
    'Their revocation lists, in PEM. It is read again when it changes. Default: downloaded from their distribution points.',
    'ROUTER_MUTUAL_TLS_AUTH_CRL',
  ),
};

type RouteSettings = SettingsOf<typeof routeSettings>;

/** Where Routes are served. A port given without a host is opened on every interface, as the OpenShift router does. */
export function routeAddressesOf(settings: RouteSettings): { http?: Address; https?: Address } {
  const { listenHttp, listenHttps, httpPort, httpsPort, ipMode } = settings;
  if (listenHttp ?? listenHttps) {
    return {
      http: listenHttp ?? onEveryInterface(httpPort, ipMode),
      https: listenHttps ?? onEveryInterface(httpsPort, ipMode),
    };
  }
  const host =
    onEveryInterface(httpPort ?? httpsPort, ipMode)?.host ?? (ipMode === 'v6' ? '::1' : '127.0.0.1');
  return { http: { host, port: httpPort ?? 80 }, https: { host, port: httpsPort ?? 443 } };
}
