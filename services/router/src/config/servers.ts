import { hash, randomUUID } from 'node:crypto';
import { compareText } from '#libs/text';
import type { PemFile } from '../routes/certificates.js';
import type { Route } from '../routes/route.js';
import type { WeightedEndpoint } from '../routes/weights.js';
import type { RouterSettings } from '../settings/settings.js';
import { pathOfPem } from './layout.js';
import type { ConfigPlan } from './plan.js';

/** A shuffled order must stay the same within one agent, or every render would differ from the last. */
const SHUFFLE_SEED = randomUUID();

/** An HAProxy server. Both the template and the runtime commands are made from this, so the two always agree. */
export interface Server extends WeightedEndpoint {
  readonly name: string;
  readonly address: string;
  /** The words that follow the weight on the `server` line. */
  readonly options: readonly string[];
  /** Whether health checks are on. A Route's only server is not checked, since no other server could take over. */
  readonly checked: boolean;
}

function protocolOptions(
  route: Route,
  endpoint: WeightedEndpoint,
  settings: RouterSettings,
  defaultCa?: PemFile,
): string[] {
  if (route.termination === 'passthrough') return [];
  if (route.termination !== 'reencrypt') return endpoint.h2c ? ['proto', 'h2'] : [];
  const tls = settings.disableHttp2 ? ['ssl'] : ['ssl', 'alpn', 'h2,http/1.1'];
  const authority = route.destinationCa ?? defaultCa;
  if (!authority) return [...tls, 'verify', 'none'];
  // The default CA signs every tenant's certificates, so the name in the pod's certificate must be checked too.
  const name = route.destinationCa ? [] : ['verifyhost', `${endpoint.service}.${route.namespace}.svc`];
  return [...tls, 'verify', 'required', 'ca-file', pathOfPem(authority), ...name];
}

export function serversOf(
  route: Route,
  endpoints: readonly WeightedEndpoint[],
  settings: RouterSettings,
  { tls, runtimeUpdates }: ConfigPlan,
): Server[] {
  const { checkInterval = settings.checkInterval, podConnections } = route.options;
  const hasSeveral = endpoints.filter(({ weight }) => weight > 0).length > 1;
  // Runtime commands can switch a health check on and off but cannot add one, so every server is given a check.
  const check = hasSeveral || runtimeUpdates ? ['check', 'inter', `${checkInterval}ms`] : [];
  const limit = podConnections ? ['maxconn', String(podConnections)] : [];
  // The fields are listed one by one, because a spread would make each server several times larger.
  const servers = endpoints.map((endpoint) => {
    const { pod, service, portName, ip, port, h2c, weight, idled } = endpoint;
    // A health check would wake an idled Service.
    const checked = hasSeveral && !idled;
    const name = [pod ? `pod:${pod}` : 'ept', service, portName, ip, port].join(':');
    const options = protocolOptions(route, endpoint, settings, tls?.destinationCa).concat(
      idled ? [] : check,
      limit,
    );
    const address = `${ip}:${port}`;
    return { name, address, weight, options, checked, ip, port, portName, pod, service, h2c };
  });
  if (settings.endpointOrder === 'sorted') return servers;
  const placeOf = ({ name }: Server): string => hash('sha256', SHUFFLE_SEED + name);
  return servers.sort((a, b) => compareText(placeOf(a), placeOf(b)));
}
