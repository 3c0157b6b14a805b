import { textAt } from '#libs/json';
import { checkValue, formatPath } from '#libs/manifests';
import type { RouterSettings } from '../settings/settings.js';
import { readAnnotations, UNVERIFIED_REENCRYPT } from './annotations.js';
import { bundleAuthorities, bundleKeyPair, type KeyPair, type PemFile } from './certificates.js';
import { hostFault, hostKeyOf } from './hosts.js';
import type { Route, RouteInput, Verdict } from './route.js';
import { RouteError } from './route-error.js';
import { NAME_PART, ROUTE_SPEC, type RouteSpec, type TlsSpec } from './route-spec.js';

/** The certificate in a Secret, or the reason why the router cannot use the Secret. */
export type SecretContent = KeyPair | { readonly problem: string };

export type CheckResult = { readonly route: Route } | { readonly verdict: Verdict };

const BACKEND_PREFIXES = {
  none: 'be_http',
  edge: 'be_edge_http',
  reencrypt: 'be_secure',
  passthrough: 'be_tcp',
};

function trimmedTextAt(spec: unknown, ...path: string[]): string | undefined {
  return textAt(spec, ...path).trim() || undefined;
}

export function secretNameOf({ spec }: RouteInput): string | undefined {
  return trimmedTextAt(spec, 'tls', 'externalCertificate', 'name');
}

/** The Route's own host, or else one made from the router's settings. Empty if there is neither. */
function hostOf(
  { namespace, name, spec }: RouteInput,
  { domain, hostTemplate = '' }: RouterSettings,
): string {
  const subdomain = trimmedTextAt(spec, 'subdomain');
  const generated =
    subdomain && domain
      ? `${subdomain}.${domain}`
      : hostTemplate.replaceAll('${name}', name.replaceAll('.', '-')).replaceAll('${namespace}', namespace);
  return (trimmedTextAt(spec, 'host') ?? generated).toLowerCase().replace(/\.$/, '');
}

function parseSpec({ name, spec }: RouteInput): RouteSpec {
  if (!NAME_PART.test(name)) throw new RouteError('metadata.name must be letters, digits, "-", "_" and ".".');
  const result = checkValue(ROUTE_SPEC, spec);
  if ('value' in result) return result.value;
  throw new RouteError(
    result.findings.map(({ path, text }) => `${formatPath(['spec', ...path])} ${text}`).join(' '),
  );
}

function checkTermination({ tls, path, httpHeaders }: RouteSpec): void {
  if (tls?.destinationCACertificate && tls.termination !== 'reencrypt') {
    throw new RouteError('spec.tls.destinationCACertificate needs the termination reencrypt.');
  }
  if (tls?.termination !== 'passthrough') return;
  const given = {
    'a path': path,
    'certificates or keys': tls.certificate ?? tls.key ?? tls.caCertificate ?? tls.externalCertificate?.name,
    'header actions': httpHeaders?.actions?.request?.[0] ?? httpHeaders?.actions?.response?.[0],
    'the insecureEdgeTerminationPolicy Allow': tls.insecureEdgeTerminationPolicy === 'Allow',
  };
  const [what] = Object.entries(given).find(([, value]) => value) ?? [];
  if (what) throw new RouteError(`A passthrough Route is not decrypted, so it cannot have ${what}.`);
}

function certificateOf(
  tls: TlsSpec,
  secret: SecretContent | undefined,
  extendedValidation: boolean,
): PemFile | undefined {
  const { certificate, key, caCertificate } = tls;
  const secretName = tls.externalCertificate?.name;
  if (secretName) {
    if (certificate ?? key)
      throw new RouteError('spec.tls has both a certificate and an externalCertificate. Keep one.');
    const content = secret ?? { problem: 'does not exist' };
    if ('problem' in content)
      throw new RouteError(`The Secret ${secretName} of spec.tls.externalCertificate ${content.problem}.`);
    return bundleKeyPair({ ...content, caCertificate }, `Secret ${secretName}: the `, extendedValidation);
  }
  if (certificate) return bundleKeyPair({ certificate, key, caCertificate }, 'spec.tls.', extendedValidation);
  if (key) throw new RouteError('spec.tls.key needs spec.tls.certificate.');
  if (caCertificate) bundleAuthorities(caCertificate, 'spec.tls.caCertificate');
  return undefined;
}

function servicesOf({ to, alternateBackends = [] }: RouteSpec): Route['services'] {
  const weights = new Map([to, ...alternateBackends].map(({ name, weight = 1 }) => [name, weight]));
  return [...weights].map(([name, weight]) => ({ name, weight }));
}

function routeOf(
  input: RouteInput,
  host: string,
  secret: SecretContent | undefined,
  settings: RouterSettings,
): Route {
  const { namespace, name, uid, createdMs, labels, annotations } = input;
  const spec = parseSpec(input);
  const { tls, httpHeaders } = spec;
  const wildcard = spec.wildcardPolicy === 'Subdomain';
  const termination = tls?.termination ?? 'none';
  const fault = hostFault(host, wildcard, settings);
  if (fault) throw fault;
  checkTermination(spec);
  const { options, warnings } = readAnnotations(annotations);
  const hasAuthority = tls?.destinationCACertificate || settings.defaultDestinationCaPath;
  const maySkipCheck = options.unverifiedReencrypt ?? settings.allowUnverifiedReencrypt;
  if (termination === 'reencrypt' && !hasAuthority && !maySkipCheck)
    throw new RouteError(
      `The router has no CA with which to verify the pods. Set spec.tls.destinationCACertificate or, to skip the check, the annotation ${UNVERIFIED_REENCRYPT}: "true".`,
    );
  // The fields are listed one by one. With a spread, V8 would give each Route a hidden class of its own,
  // which doubles the Route's size and slows every loop over Routes.
  return {
    key: `${namespace}/${name}`,
    namespace,
    name,
    uid,
    createdMs,
    labels,
    annotations,
    host,
    wildcard,
    hostKey: hostKeyOf(host, wildcard),
    path: spec.path ?? '',
    backend: `${BACKEND_PREFIXES[termination]}:${namespace}:${name}`,
    termination,
    insecurePolicy: tls ? (tls.insecureEdgeTerminationPolicy ?? 'None') : 'Allow',
    certificate: tls && certificateOf(tls, secret, settings.extendedValidation),
    destinationCa: tls?.destinationCACertificate
      ? bundleAuthorities(tls.destinationCACertificate, 'spec.tls.destinationCACertificate')
      : undefined,
    services: servicesOf(spec),
    targetPort: spec.port?.targetPort,
    requestHeaders: httpHeaders?.actions?.request ?? [],
    responseHeaders: httpHeaders?.actions?.response ?? [],
    options,
    warnings,
  };
}

/** Gives the valid Route, or its rejection. It never throws, so that one bad Route cannot stop the others. */
export function checkRoute(
  input: RouteInput,
  secret: SecretContent | undefined,
  settings: RouterSettings,
): CheckResult {
  const host = hostOf(input, settings);
  try {
    return { route: routeOf(input, host, secret, settings) };
  } catch (error) {
    // OpenSSL throws on keys and certificates of kinds that it parses but cannot use.
    const { reason, message } =
      error instanceof RouteError ? error : new RouteError('spec.tls cannot be used.');
    const wildcard = trimmedTextAt(input.spec, 'wildcardPolicy')?.toLowerCase() === 'subdomain';
    return { verdict: { host: host.slice(0, 253), wildcard, reason, message } };
  }
}
