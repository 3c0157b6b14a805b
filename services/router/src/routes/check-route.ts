import { textAt } from '#libs/json';
import { checkValue, formatPath } from '#libs/manifests';
import type { RouterSettings } from '../settings/settings.js';
import { DESTINATION_CA_SECRET, readAnnotations, UNVERIFIED_REENCRYPT } from './annotations.js';
import { foreignAccessRules } from './foreign-access-rules.js';
import {
  bundleAuthorities,
  bundleKeyPair,
  type Certificate,
  type KeyPair,
  type PemFile,
} from './certificates.js';
import { hostFault, hostKeyOf, isInDomain } from './hosts.js';
import { remembered } from './remembered.js';
import type { Route, RouteInput, Verdict } from './route.js';
import { RouteError } from './route-error.js';
import { NAME_PART, ROUTE_SPEC, type RouteSpec, type TlsSpec } from './route-spec.js';

interface SecretProblem {
  readonly problem: string;
  readonly withdrawn?: true;
  /** The API server has not answered yet, so nothing may be wrong with the Secret itself. */
  readonly unread?: true;
}

/** The certificate in a Secret, with its key if it has one, or the reason why the router cannot use the Secret. */
export type SecretContent = KeyPair | SecretProblem;

/** What the Secrets that a Route names hold. */
export interface RouteSecrets {
  readonly secret?: SecretContent | undefined;
  /** The Secret with an Ingress's destination CA. */
  readonly caSecret?: SecretContent | undefined;
}

/** `withdrawn` means that the Secret's owner took it away, so not even an earlier version of it may be served. */
export const MISSING_SECRET = { problem: 'does not exist', withdrawn: true } as const;

export const KEEPS_LAST_CERTIFICATE = 'The last good certificate is still served.';

export type CheckResult = { readonly route: Route } | { readonly verdict: Verdict };

interface Candidate extends RouteSecrets {
  readonly input: RouteInput;
  readonly lastCertificate: Certificate | undefined;
}

const BACKEND_PREFIXES = {
  none: 'be_http',
  edge: 'be_edge_http',
  reencrypt: 'be_secure',
  passthrough: 'be_tcp',
};

/** A thousand paths may name one Secret. Each version of it is parsed once, and they share the result. */
const keyPairsOfSecrets = new WeakMap<KeyPair, Certificate>();
const authoritiesOfSecrets = new WeakMap<KeyPair, PemFile>();

function trimmedTextAt(spec: unknown, ...path: string[]): string | undefined {
  return textAt(spec, ...path).trim() || undefined;
}

export function secretNameOf({ spec }: RouteInput): string | undefined {
  return trimmedTextAt(spec, 'tls', 'externalCertificate', 'name');
}

/** The Route's own host, or else one made from the router's settings. Empty if there is neither. */
function hostOf(
  { namespace, name, spec, ingress }: RouteInput,
  { domain, hostTemplate = '', overrideHostname, overrideDomains }: RouterSettings,
): string {
  const normalize = (host: string): string => host.toLowerCase().replace(/\.$/, '');
  const subdomain = trimmedTextAt(spec, 'subdomain');
  const asked = normalize(
    trimmedTextAt(spec, 'host') ?? (subdomain && domain ? `${subdomain}.${domain}` : ''),
  );
  if (asked && !overrideHostname && !overrideDomains.some((each) => isInDomain(asked, each))) return asked;
  const label = (ingress?.name ?? name).replaceAll('.', '-');
  return normalize(hostTemplate.replaceAll('${name}', label).replaceAll('${namespace}', namespace));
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
): Certificate | undefined {
  const { certificate, key, caCertificate } = tls;
  const secretName = tls.externalCertificate?.name;
  if (secretName) {
    if (certificate ?? key)
      throw new RouteError('spec.tls has both a certificate and an externalCertificate. Keep one.');
    const content: SecretContent = secret ?? MISSING_SECRET;
    if ('problem' in content || !content.key) {
      const problem = 'problem' in content ? content.problem : 'needs both tls.crt and tls.key';
      const reason =
        'unread' in content ? 'ExternalCertificateGetFailed' : 'ExternalCertificateValidationFailed';
      throw new RouteError(`The Secret ${secretName} ${problem}.`, reason);
    }
    const bundle = (): Certificate =>
      bundleKeyPair({ ...content, caCertificate }, `Secret ${secretName}: the `, extendedValidation);
    return caCertificate ? bundle() : remembered(keyPairsOfSecrets, content, bundle);
  }
  if (certificate) return bundleKeyPair({ certificate, key, caCertificate }, 'spec.tls.', extendedValidation);
  if (key) throw new RouteError('spec.tls.key needs spec.tls.certificate.');
  if (caCertificate) bundleAuthorities(caCertificate, 'spec.tls.caCertificate');
  return undefined;
}

/**
 * A bad renewal does not take a Route down: it keeps its last good certificate. An Ingress that has none is served
 * with the default certificate, as its Secret is often issued only after the Ingress answers a challenge.
 */
function usableCertificateOf(
  tls: TlsSpec,
  { input, secret, lastCertificate }: Candidate,
  { extendedValidation }: RouterSettings,
  warnings: string[],
): Certificate | undefined {
  try {
    return certificateOf(tls, secret, extendedValidation);
  } catch (error) {
    if (!lastCertificate && !input.ingress) throw error;
    const outcome = lastCertificate ? KEEPS_LAST_CERTIFICATE : 'The default certificate is served.';
    warnings.push(`${asRouteError(error).message} ${outcome}`);
    return lastCertificate;
  }
}

/**
 * The Route's own destination CA. As on OpenShift, an Ingress whose Secret cannot be read has the default CA instead.
 * Without a default it is rejected, because pods for which a CA was named must never go unverified.
 */
function destinationCaOf(
  tls: TlsSpec,
  { input, caSecret = MISSING_SECRET }: Candidate,
  { extendedValidation, defaultDestinationCaPath }: RouterSettings,
  warnings: string[],
): PemFile | undefined {
  if (tls.destinationCACertificate)
    return bundleAuthorities(
      tls.destinationCACertificate,
      'spec.tls.destinationCACertificate',
      extendedValidation,
    );
  const secretName = input.ingress?.destinationCaSecret;
  if (!secretName) return undefined;
  if (!('problem' in caSecret))
    return remembered(authoritiesOfSecrets, caSecret, () =>
      bundleAuthorities(caSecret.certificate, `Secret ${secretName}: tls.crt`, extendedValidation),
    );
  const message = `The destination CA's Secret ${secretName} ${caSecret.problem}.`;
  if (!defaultDestinationCaPath) throw new RouteError(message);
  warnings.push(`${message} The default CA is used.`);
  return undefined;
}

/** OpenSSL throws on keys and certificates of kinds that it parses but cannot use. */
function asRouteError(error: unknown): RouteError {
  return error instanceof RouteError ? error : new RouteError('spec.tls cannot be used.');
}

function servicesOf({ to, alternateBackends = [] }: RouteSpec): Route['services'] {
  const weights = new Map([to, ...alternateBackends].map(({ name, weight = 1 }) => [name, weight]));
  return [...weights].map(([name, weight]) => ({ name, weight }));
}

function routeOf(candidate: Candidate, host: string, settings: RouterSettings): Route {
  const { input } = candidate;
  const { namespace, name, uid, createdMs, labels, annotations, ingress } = input;
  if (input.tooLarge) throw new RouteError(input.tooLarge, 'TooManyRoutes');
  const spec = parseSpec(input);
  const { tls, httpHeaders } = spec;
  const wildcard = spec.wildcardPolicy === 'Subdomain';
  const termination = tls?.termination ?? 'none';
  const fault = hostFault(host, wildcard, settings, ingress !== undefined);
  if (fault) throw fault;
  checkTermination(spec);
  const { options: asked, warnings } = readAnnotations(annotations);
  // Such an Ingress is closed and not rejected, because a rejected path would be served by the host's shorter paths.
  const options =
    ingress && foreignAccessRules(annotations, asked).length > 0 ? { ...asked, allowlist: [] } : asked;
  const destinationCa = tls && destinationCaOf(tls, candidate, settings, warnings);
  const hasAuthority = destinationCa ?? settings.defaultDestinationCaPath;
  const maySkipCheck = options.unverifiedReencrypt ?? settings.allowUnverifiedReencrypt;
  const caField = ingress ? `the annotation ${DESTINATION_CA_SECRET}` : 'spec.tls.destinationCACertificate';
  if (termination === 'reencrypt' && !hasAuthority && !maySkipCheck)
    throw new RouteError(
      `The router has no CA with which to verify the pods. Set ${caField} or, to skip the check, the annotation ${UNVERIFIED_REENCRYPT}: "true".`,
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
    match: ingress?.match ?? 'prefix',
    ingress,
    backend: `${BACKEND_PREFIXES[termination]}:${namespace}:${name}`,
    termination,
    insecurePolicy: tls ? (tls.insecureEdgeTerminationPolicy ?? 'None') : 'Allow',
    certificate: tls && usableCertificateOf(tls, candidate, settings, warnings),
    destinationCa,
    services: servicesOf(spec),
    targetPort: ingress?.targetPort ?? spec.port?.targetPort,
    requestHeaders: httpHeaders?.actions?.request ?? [],
    responseHeaders: httpHeaders?.actions?.response ?? [],
    options,
    warnings,
  };
}

/** Gives the valid Route, or its rejection. It never throws, so that one bad Route cannot stop the others. */
export function checkRoute(
  input: RouteInput,
  { secret, caSecret }: RouteSecrets,
  settings: RouterSettings,
  lastCertificate?: Certificate,
): CheckResult {
  const host = hostOf(input, settings);
  try {
    return { route: routeOf({ input, secret, caSecret, lastCertificate }, host, settings) };
  } catch (error) {
    const { reason, message } = asRouteError(error);
    const wildcard = trimmedTextAt(input.spec, 'wildcardPolicy')?.toLowerCase() === 'subdomain';
    return { verdict: { host: host.slice(0, 253), wildcard, reason, message } };
  }
}
