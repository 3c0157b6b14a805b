import { isIP } from 'node:net';
import type { Labels } from '#libs/manifests/selectors';
import { integerFrom, messageOf, oneOf, parseBoolean, type Parser, quote } from '#libs/service';
import { parseBalance, parseForwardedMode } from '../settings/template-settings.js';
import { parseCookieName, parseHaproxyTimeMs } from '../settings/values.js';

export const HAPROXY = 'haproxy.router.openshift.io/';
const ROUTER = 'router.openshift.io/';

export const UNVERIFIED_REENCRYPT = 'fleetport.io/unverified-reencrypt';
export const DESTINATION_CA_SECRET = 'route.openshift.io/destination-ca-certificate-secret';

const parseCount = integerFrom(0, 2 ** 31 - 1);

function parseRewriteTarget(text: string): string {
  if (!/^\/[^\p{Cc}#]{0,4095}$/u.test(text))
    throw new Error('expected one line that begins with "/" and has no "#"');
  // Targets that were written for HAProxy's log format have each "%" doubled, and OpenShift takes both forms.
  return text
    .replace(/%+/g, (run) => (run.length % 2 === 0 ? run.slice(run.length / 2) : run))
    .replaceAll(' ', '%20');
}

function parseHsts(text: string): string {
  const directives = text.replace(/;$/, '').split(';');
  const others = directives.filter((directive) => !/^ *(includeSubDomains|preload) *$/i.test(directive));
  if (others.length === 1 && /^ *max-age *= *(\d+|"\d+") *$/i.test(others.join())) return text;
  throw new Error('expected max-age=SECONDS, and optionally ;includeSubDomains and ;preload');
}

export function isAddressOrCidr(entry: string): boolean {
  const [, address = '', bits = '0'] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(entry) ?? [];
  const version = isIP(address);
  return version !== 0 && Number(bits) <= (version === 4 ? 32 : 128);
}

type AnnotationLookup = (key: string) => string | undefined;

/** Gives a function that parses one annotation. An invalid annotation counts as absent, and adds a warning. */
export function annotationReader(textOf: AnnotationLookup, warnings: string[]) {
  return <T>(key: string, parse: Parser<T>): T | undefined => {
    const text = textOf(key);
    if (!text) return undefined;
    try {
      return parse(text.trim());
    } catch (error) {
      warnings.push(`The annotation ${key} is ignored: ${messageOf(error)}.`);
      return undefined;
    }
  };
}

function optionsIn(textOf: AnnotationLookup, warnings: string[]) {
  const read = annotationReader(textOf, warnings);
  const parseAllowlist = (text: string): string[] => {
    const entries = text.match(/[^\s,]+/g) ?? [];
    const invalid = entries.find((entry) => !isAddressOrCidr(entry));
    if (invalid)
      warnings.push(`${quote(invalid)} in the allowlist is no address or CIDR, and admits nobody.`);
    return entries.filter(isAddressOrCidr);
  };
  const limit = `${HAPROXY}rate-limit-connections`;
  return {
    balance: read(`${HAPROXY}balance`, parseBalance),
    timeout: read(`${HAPROXY}timeout`, parseHaproxyTimeMs),
    tunnelTimeout: read(`${HAPROXY}timeout-tunnel`, parseHaproxyTimeMs),
    disableCookies: read(`${HAPROXY}disable_cookies`, parseBoolean),
    cookieName: read(`${ROUTER}cookie_name`, parseCookieName),
    cookieSameSite: read(`${ROUTER}cookie-same-site`, oneOf(['Lax', 'Strict', 'None'])),
    /** The addresses and CIDRs that may connect. An empty list admits nobody. */
    allowlist:
      read(`${HAPROXY}ip_allowlist`, parseAllowlist) ?? read(`${HAPROXY}ip_whitelist`, parseAllowlist),
    rateLimit: read(limit, parseBoolean)
      ? {
          concurrentTcp: read(`${limit}.concurrent-tcp`, parseCount),
          rateTcp: read(`${limit}.rate-tcp`, parseCount),
          rateHttp: read(`${limit}.rate-http`, parseCount),
        }
      : undefined,
    podConnections: read(`${HAPROXY}pod-concurrent-connections`, parseCount),
    rewriteTarget: read(`${HAPROXY}rewrite-target`, parseRewriteTarget),
    hsts: read(`${HAPROXY}hsts_header`, parseHsts),
    forwardedHeaders: read(`${HAPROXY}set-forwarded-headers`, parseForwardedMode),
    adjustHeaderCase: read(`${HAPROXY}h1-adjust-case`, parseBoolean),
    unverifiedReencrypt: read(UNVERIFIED_REENCRYPT, parseBoolean),
    checkInterval: read(`${ROUTER}haproxy.health.check.interval`, parseHaproxyTimeMs),
  };
}

/** What a Route's annotations ask for. Undefined leaves the default. Times are in milliseconds. */
export type RouteOptions = Readonly<ReturnType<typeof optionsIn>>;

/** An invalid annotation is ignored with a warning. An allowlist with invalid entries stays in force without them. */
export function readAnnotations(annotations: Labels): { options: RouteOptions; warnings: string[] } {
  const warnings: string[] = [];
  return { options: optionsIn((key) => annotations[key], warnings), warnings };
}

/** The annotations that are meant for a router or an ingress controller, and that do nothing here. */
export function unusedAnnotations(annotations: Labels): string[] {
  const forRouters =
    /^((haproxy\.)?router\.openshift\.io|(\w+\.)?ingress\.kubernetes\.io|haproxy\.org|haproxy-ingress\.github\.io|nginx\.(org|com)|konghq\.com)\//;
  const unused = new Set(Object.keys(annotations).filter((key) => forRouters.test(key)));
  optionsIn((key) => (unused.delete(key) ? annotations[key] : undefined), []);
  return [...unused];
}
