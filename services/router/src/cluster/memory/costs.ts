// Estimates what an object costs in the agent and in HAProxy together, and says what is kept of one that has no room.
import { listAt, textAt, valueAt } from '#libs/json';
import { HAPROXY } from '../../routes/annotations.js';
import { classNameOf, MOST_PATHS } from '../../routes/ingress.js';
import type { RouteInput } from '../../routes/route.js';

const KIB = 1024;
/** A Route's entries in the tables, its verdict and its part of a configuration. */
const ROUTE_BYTES = 4 * KIB;
/** HAProxy parses each entry of an allowlist, and each sample in a header's value, into structures of its own. */
const PARSED_WORD_BYTES = 512;
/** A Route that adds a chain to a Secret's certificate has its own copy of both. */
const OWN_COPY_BYTES = 128 * KIB;
const LONGEST_NAME = 253;
const MOST_HOSTS_OF_STUB = 4;
const ONE_EMPTY_PATH = { paths: [{ backend: {} }] };

const NO_ROOM =
  "The Routes and Ingresses of this namespace have more than their share of the router's memory, so this one is not served. Remove or shorten some, or raise --object-memory.";

/** Text counts twice, as most of it is also rendered or encoded again. Keys count, since tenants choose those of labels. */
export function bytesOfData(data: unknown): number {
  if (typeof data === 'string') return 32 + 2 * data.length;
  if (typeof data !== 'object' || data === null) return 8;
  if (Array.isArray(data)) return data.reduce((sum: number, item) => sum + bytesOfData(item), 32);
  return Object.entries(data).reduce((sum, [key, value]) => sum + 16 + key.length + bytesOfData(value), 32);
}

/** What every Route that is made from an object pays for the object's labels and annotations. */
function bytesOfMetadata({ labels, annotations }: RouteInput): number {
  const allowlist = `${annotations[`${HAPROXY}ip_allowlist`] ?? ''} ${annotations[`${HAPROXY}ip_whitelist`] ?? ''}`;
  const entries = allowlist.match(/[^\s,]+/g)?.length ?? 0;
  return bytesOfData([labels, annotations]) + entries * PARSED_WORD_BYTES;
}

export function bytesOfRoute(route: RouteInput): number {
  const { spec } = route;
  const samples = JSON.stringify(valueAt(spec, 'httpHeaders') ?? '').split('%').length - 1;
  const hasOwnCopy =
    textAt(spec, 'tls', 'externalCertificate', 'name') && textAt(spec, 'tls', 'caCertificate');
  const extra = samples * PARSED_WORD_BYTES + (hasOwnCopy ? OWN_COPY_BYTES : 0);
  return ROUTE_BYTES + bytesOfMetadata(route) + bytesOfData(spec) + extra;
}

export function bytesOfIngress(ingress: RouteInput): number {
  const { spec } = ingress;
  const rules = listAt(spec, 'rules');
  const fallbacks = valueAt(spec, 'defaultBackend') ? rules.length + 1 : 0;
  const paths = rules.reduce((sum: number, rule) => sum + listAt(rule, 'http', 'paths').length, fallbacks);
  const routes = Math.min(Math.max(paths, rules.length, 1), MOST_PATHS);
  return bytesOfData(spec) + routes * (ROUTE_BYTES + bytesOfMetadata(ingress));
}

/** The text is copied, because a slice of a string keeps the whole string alive. */
function shortened(text: string): string {
  return text.length > LONGEST_NAME ? structuredClone(text.slice(0, LONGEST_NAME + 1)) : text;
}

function stubWith(input: RouteInput, spec: object): RouteInput {
  return { ...input, labels: {}, annotations: {}, spec, tooLarge: NO_ROOM };
}

export function stubOfRoute(route: RouteInput): RouteInput {
  const [host, subdomain, wildcardPolicy] = ['host', 'subdomain', 'wildcardPolicy'].map((field) =>
    shortened(textAt(route.spec, field)),
  );
  return stubWith(route, { host, subdomain, wildcardPolicy });
}

/** A rule claims its host only if it has a path or a default backend, so the stub gives each such host an empty path. */
export function stubOfIngress(ingress: RouteInput): RouteInput {
  const defaultBackend = valueAt(ingress.spec, 'defaultBackend') ? {} : undefined;
  const claiming = listAt(ingress.spec, 'rules').filter(
    (rule) => defaultBackend !== undefined || listAt(rule, 'http', 'paths').length > 0,
  );
  const hosts = [...new Set(claiming.map((rule) => textAt(rule, 'host')))].slice(0, MOST_HOSTS_OF_STUB);
  const rules = hosts.map((host) => ({ host, http: ONE_EMPTY_PATH }));
  return stubWith(ingress, { ingressClassName: shortened(classNameOf(ingress)), defaultBackend, rules });
}
