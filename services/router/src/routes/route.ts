import type { Labels } from '#libs/manifests/selectors';
import type { HeaderAction } from '../settings/values.js';
import type { RouteOptions } from './annotations.js';
import type { Certificate, PemFile } from './certificates.js';
import type { RejectionReason } from './route-error.js';

/** How a path is matched: as a prefix, whole, or only by the requests that no other path of the host takes. */
export type PathMatch = 'prefix' | 'exact' | 'fallback';

/** What a Route that was made from one path of an Ingress has beyond the spec of a Route. */
export interface IngressOrigin {
  /** The name of the Ingress. */
  readonly name: string;
  readonly match: PathMatch;
  /** The name or number of the endpoints' port. The name of a Service's only port may be empty. */
  readonly targetPort: string | number;
  /** The name of the Secret with the CA that the pods of a reencrypt Ingress are verified against. */
  readonly destinationCaSecret?: string | undefined;
}

/** The kind of object that holds each `hostKey`, be it served or rejected. */
export type HeldHosts = ReadonlyMap<string, 'Route' | 'Ingress'>;

/** The fields of a Route object that affect how the Route is served. */
export interface RouteInput {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly createdMs: number;
  /** Counts the versions of the spec. OpenShift's own API server may not set it. */
  readonly generation?: number | undefined;
  readonly ingress?: IngressOrigin | undefined;
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly spec: unknown;
  /** Set if the object is past a limit, and says which. The spec then has only the host, which stays claimed. */
  readonly tooLarge?: string | undefined;
}

/** A Route that is valid by itself. It may still lose its host to an older Route. */
export interface Route extends Omit<RouteInput, 'spec' | 'generation' | 'tooLarge'> {
  /** `NAMESPACE/NAME`. */
  readonly key: string;
  readonly host: string;
  readonly wildcard: boolean;
  /** What the Route claims: its host or, for a wildcard, the host's domain, such as `.example.com`. */
  readonly hostKey: string;
  readonly path: string;
  readonly match: PathMatch;
  /** The name of the Route's backend in HAProxy. */
  readonly backend: string;
  readonly termination: 'none' | 'edge' | 'reencrypt' | 'passthrough';
  /** How the Route's requests are treated on the HTTP port. */
  readonly insecurePolicy: 'Allow' | 'Redirect' | 'None';
  readonly certificate: Certificate | undefined;
  readonly destinationCa: PemFile | undefined;
  readonly services: readonly { readonly name: string; readonly weight: number }[];
  readonly targetPort: string | number | undefined;
  readonly requestHeaders: readonly HeaderAction[];
  readonly responseHeaders: readonly HeaderAction[];
  readonly options: RouteOptions;
  /** One message for each annotation that is invalid, and for a certificate that is not used. */
  readonly warnings: readonly string[];
}

/** The Services that a Route sends traffic to, each as `NAMESPACE/NAME`. */
export function serviceKeysOf({ namespace, services }: Route): string[] {
  return services.map(({ name }) => `${namespace}/${name}`);
}

export function routesByService(routes: readonly Route[]): ReadonlyMap<string, readonly Route[]> {
  const byService = new Map<string, Route[]>();
  for (const route of routes) {
    for (const service of serviceKeysOf(route)) {
      const known = byService.get(service);
      if (known) known.push(route);
      else byService.set(service, [route]);
    }
  }
  return byService;
}

/** What a Route's status should say. The Route is admitted if `reason` is undefined. */
export interface Verdict {
  readonly host: string;
  readonly wildcard: boolean;
  readonly reason?: RejectionReason;
  readonly message: string;
  /** When the host was claimed, if that was later than the Route was created. */
  readonly hostChangedMs?: number;
}
