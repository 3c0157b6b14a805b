// Turns an Ingress into Routes, one for each path, so that both kinds share the claims on hosts and the template.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { textAt } from '#libs/json';
import { checkValue, formatPath, lenient } from '#libs/manifests';
import { oneOf } from '#libs/service';
import { parseInsecurePolicy } from '../settings/route-settings.js';
import type { RouterSettings } from '../settings/settings.js';
import {
  annotationReader,
  DESTINATION_CA_SECRET,
  HAPROXY,
  readAnnotations,
  unusedAnnotations,
} from './annotations.js';
import { foreignAccessRules } from './foreign-access-rules.js';
import { ANY_HOST, parentOf } from './hosts.js';
import type { PathMatch, RouteInput, Verdict } from './route.js';

export const INGRESS_CONTROLLER = 'fleetport.io/router';

const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';
const TERMINATION = 'route.openshift.io/termination';
const INSECURE_POLICY = 'fleetport.io/insecure-policy';
export const MOST_PATHS = 1000;
/** Each path gets the Ingress's annotations and labels, in the configuration and in the saved Routes. */
const MOST_COPIED_MIB = 4;

export interface IngressClass {
  readonly name: string;
  readonly isDefault: boolean;
}

export interface ServicePort {
  readonly name: string;
  readonly port: number;
}

export interface IngressRoutes {
  readonly inputs: readonly RouteInput[];
  /** What is wrong with the Ingress as a whole, or with the parts that became no Route. */
  readonly warnings: readonly string[];
}

export interface IngressProblem {
  /** Set if a rule is rejected. */
  readonly reason?: Verdict['reason'];
  readonly message: string;
}

export interface IngressOutcome {
  /** Whether any of its rules is served. */
  readonly isServed: boolean;
  readonly problems: readonly IngressProblem[];
}

const BACKEND = z.object({
  service: z
    .object({
      name: lenient.text,
      port: z.object({ name: lenient.text.optional(), number: lenient.integer(0, 65_535).optional() }),
    })
    .optional(),
});

const PATH = z.object({
  path: lenient.text.default(''),
  pathType: lenient.word(['Exact', 'Prefix', 'ImplementationSpecific']).default('Prefix'),
  backend: BACKEND,
});

const INGRESS_SPEC = z.object({
  defaultBackend: BACKEND.optional(),
  tls: z
    .array(z.object({ hosts: z.array(lenient.text).default([]), secretName: lenient.text.optional() }))
    .default([]),
  rules: z
    .array(z.object({ host: lenient.text.default(''), http: z.object({ paths: z.array(PATH) }).optional() }))
    .default([]),
});

type IngressSpec = z.infer<typeof INGRESS_SPEC>;

interface Rule {
  readonly host: string;
  readonly path: string;
  readonly match: PathMatch;
  readonly backend: z.infer<typeof BACKEND>;
}

export function classNameOf({ annotations, spec }: RouteInput): string {
  return annotations[CLASS_ANNOTATION] ?? textAt(spec, 'ingressClassName');
}

/** `classes` are those of this router. An Ingress that names no class belongs to the default class. */
export function isOfClass(ingress: RouteInput, classes: readonly IngressClass[]): boolean {
  const asked = classNameOf(ingress);
  return classes.some(({ name, isDefault }) => (asked === '' ? isDefault : asked === name));
}

function rulesOf({ rules, defaultBackend }: IngressSpec): Rule[] {
  const hostOf = (host: string): string => host.toLowerCase() || ANY_HOST;
  const paths = rules.flatMap(({ host, http }) =>
    (http?.paths ?? []).map(({ path, pathType, backend }): Rule =>
      pathType === 'Exact'
        ? { host: hostOf(host), path, match: 'exact', backend }
        : // A final slash means nothing in a prefix. `ImplementationSpecific` is the path of a Route, where it counts.
          {
            host: hostOf(host),
            path: pathType === 'Prefix' || path === '/' ? path.replace(/(?<!\/)\/+$/, '') : path,
            match: 'prefix',
            backend,
          },
    ),
  );
  if (!defaultBackend) return paths;
  // A tenant's page for unknown paths must not get the requests for other tenants' hosts, as while a Route is made again.
  const hosts = new Set(rules.length > 0 ? rules.map(({ host }) => hostOf(host)) : [ANY_HOST]);
  return paths.concat(
    [...hosts].map((host) => ({ host, path: '', match: 'fallback', backend: defaultBackend })),
  );
}

/** The entry of `spec.tls` for a host: the one that names it, else its wildcard, else one that names no host. */
function tlsEntryOf({ tls }: IngressSpec, host: string): IngressSpec['tls'][number] | undefined {
  const naming = (name: string) => tls.find(({ hosts }) => hosts.some((each) => each.toLowerCase() === name));
  return naming(host) ?? naming(`*${parentOf(host)}`) ?? tls.find(({ hosts }) => hosts.length === 0);
}

/** Plain HTTP would be a way around the check of client certificates. */
function usualInsecurePolicy({ ingressInsecurePolicy: policy, mutualTls }: RouterSettings): typeof policy {
  return policy === 'Allow' && mutualTls !== 'none' ? 'Redirect' : policy;
}

/** Gives the function that makes the `spec.tls` of a host's Routes, and the Secret with the pods' CA. */
function tlsOf({ annotations }: RouteInput, spec: IngressSpec, settings: RouterSettings, warnings: string[]) {
  const read = annotationReader((key) => annotations[key], warnings);
  const termination = read(TERMINATION, oneOf(['edge', 'reencrypt', 'passthrough']));
  const insecureEdgeTerminationPolicy =
    read(INSECURE_POLICY, parseInsecurePolicy) ?? (termination ? 'Redirect' : usualInsecurePolicy(settings));
  const caSecret = annotations[DESTINATION_CA_SECRET]?.trim() || undefined;
  if (caSecret && termination !== 'reencrypt')
    warnings.push(`The annotation ${DESTINATION_CA_SECRET} does nothing unless ${TERMINATION} is reencrypt.`);
  const tlsFor = (host: string): object | undefined => {
    const entry = tlsEntryOf(spec, host);
    if (!entry && !termination) return undefined;
    // A certificate is chosen by the host's name, so a rule without a host has the default certificate.
    const name = host === ANY_HOST || termination === 'passthrough' ? undefined : entry?.secretName;
    return {
      termination: termination ?? 'edge',
      insecureEdgeTerminationPolicy,
      ...(name && { externalCertificate: { name } }),
    };
  };
  return { tlsFor, termination, destinationCaSecret: termination === 'reencrypt' ? caSecret : undefined };
}

/** Passthrough chooses a backend by the host's name alone, so a host's own rule must not compete with the default. */
function passthroughRulesOf(rules: readonly Rule[], warnings: string[]): Rule[] {
  if (rules.some(({ host }) => host === ANY_HOST))
    warnings.push('Passthrough needs a host, so the hosts that no rule names are not served.');
  const withPaths = new Set(rules.filter(({ match }) => match !== 'fallback').map(({ host }) => host));
  return rules.filter(
    ({ host, match }) => host !== ANY_HOST && !(match === 'fallback' && withPaths.has(host)),
  );
}

function unusedTlsHosts({ tls }: IngressSpec, rules: readonly Rule[]): string[] {
  const used = new Set(rules.flatMap(({ host }) => [host, `*${parentOf(host)}`]));
  return tls.flatMap(({ hosts }) => hosts).filter((host) => !used.has(host.toLowerCase()));
}

function annotationWarnings({ annotations }: RouteInput): string[] {
  const accessRules = foreignAccessRules(annotations, readAnnotations(annotations).options);
  return unusedAnnotations(annotations).map((key) =>
    accessRules.includes(key)
      ? `This router cannot obey the annotation ${key}, so it refuses every client of the Ingress. Protect the Ingress in another way, such as ${HAPROXY}ip_allowlist, and remove that annotation.`
      : `The annotation ${key} does nothing in this router.`,
  );
}

function sizeFault({ annotations, labels }: RouteInput, paths: number): string | undefined {
  if (paths > MOST_PATHS) return `The Ingress has over ${MOST_PATHS} paths, and is not served. Split it.`;
  if (paths * Buffer.byteLength(JSON.stringify([annotations, labels])) <= MOST_COPIED_MIB * 2 ** 20)
    return undefined;
  return `The Ingress's annotations and labels, counted once for each path, are over ${MOST_COPIED_MIB} MiB, so it is not served. Shorten them, or split it.`;
}

/** No object's name has an underscore, so this name is never that of a real Route. */
function routeNameOf({ name }: RouteInput, { host, match, path }: Omit<Rule, 'backend'>): string {
  return `${name.slice(0, 200)}_${hash('sha256', `${name} ${host} ${match} ${path}`).slice(0, 10)}`;
}

function hostSpecOf(host: string): object {
  return host.startsWith('*.')
    ? { host: `wildcard${parentOf(host)}`, wildcardPolicy: 'Subdomain' }
    : { host, wildcardPolicy: 'None' };
}

/** An Ingress that is past a limit becomes one rejected Route for each host, so that no other namespace takes the host. */
function claimsOf(ingress: RouteInput, rules: readonly Rule[], tooLarge: string): IngressRoutes {
  const hosts = new Set(rules.map(({ host }) => host));
  const inputs = [...hosts].slice(0, MOST_PATHS).map((host): RouteInput => ({
    ...ingress,
    name: routeNameOf(ingress, { host, match: 'prefix', path: '' }),
    labels: {},
    annotations: {},
    ingress: { name: ingress.name, match: 'prefix', targetPort: 0 },
    spec: hostSpecOf(host),
    tooLarge,
  }));
  return { inputs, warnings: [tooLarge] };
}

/** `portsOf` gives the ports of a Service of the Ingress's namespace, or undefined if they are not known. */
export function routesOfIngress(
  ingress: RouteInput,
  portsOf: (service: string) => readonly ServicePort[] | undefined,
  settings: RouterSettings,
): IngressRoutes {
  const checked = checkValue(INGRESS_SPEC, ingress.spec);
  if (!('value' in checked))
    return {
      inputs: [],
      warnings: checked.findings.map(({ path, text }) => `${formatPath(['spec', ...path])} ${text}`),
    };
  const rules = rulesOf(checked.value);
  const tooLarge = ingress.tooLarge ?? sizeFault(ingress, rules.length);
  if (tooLarge) return claimsOf(ingress, rules, tooLarge);
  const warnings = annotationWarnings(ingress);
  const [unusedHost] = unusedTlsHosts(checked.value, rules);
  if (unusedHost !== undefined)
    warnings.push(
      `spec.tls does nothing for ${unusedHost}, because no rule has that host. Add a rule for it.`,
    );
  const { tlsFor, termination, destinationCaSecret } = tlsOf(ingress, checked.value, settings, warnings);
  const inputs = new Map<string, RouteInput>();
  for (const {
    host,
    path,
    match,
    backend: { service },
  } of termination === 'passthrough' ? passthroughRulesOf(rules, warnings) : rules) {
    if (!service) {
      warnings.push(`The backend of ${describeRule(host, path)} is no Service, and is not served.`);
      continue;
    }
    const name = routeNameOf(ingress, { host, match, path });
    if (inputs.has(name)) continue;
    // An Ingress names a port of the Service. Endpoints have that port's name, but the pod's number.
    const { name: portName = '', number = 0 } = service.port;
    const targetPort =
      portName || (portsOf(service.name)?.find(({ port }) => port === number)?.name ?? number);
    const tls = tlsFor(host);
    inputs.set(name, {
      ...ingress,
      name,
      ingress: { name: ingress.name, match, targetPort, destinationCaSecret },
      spec: {
        ...hostSpecOf(host),
        path,
        to: { name: service.name },
        ...(tls && { tls }),
      },
    });
  }
  return { inputs: [...inputs.values()], warnings };
}

/** Sums up the verdicts on an Ingress's Routes. `verdictOf` gives undefined for a Route that is not decided yet. */
export function outcomeOf(
  { inputs, warnings }: IngressRoutes,
  verdictOf: (input: RouteInput) => Verdict | undefined,
): IngressOutcome | undefined {
  const problems = new Map<string, IngressProblem>(warnings.map((message) => [message, { message }]));
  let isServed = false;
  for (const input of inputs) {
    const verdict = verdictOf(input);
    if (!verdict) return undefined;
    // The warnings say it once for the whole Ingress.
    if (input.tooLarge) continue;
    const { host, wildcard, reason } = verdict;
    const rule = describeRule(wildcard ? `*${parentOf(host)}` : host, textAt(input.spec, 'path'));
    const message = reason ? `${rule} is not served. ${verdict.message}` : verdict.message;
    if (message) problems.set(message, { reason, message });
    isServed ||= !reason;
  }
  return { isServed, problems: [...problems.values()] };
}

function describeRule(host: string, path: string): string {
  return `${host === ANY_HOST ? '*' : host}${path || '/'}`;
}
