import type { Endpoint, EndpointIndex } from './endpoints.js';
import { type Route, serviceKeysOf } from './route.js';

const GREATEST_WEIGHT = 256;

export interface WeightedEndpoint extends Endpoint {
  readonly service: string;
  readonly weight: number;
}

/** Divides each Service's weight among its endpoints. Gives, for each Service, the HAProxy weight of one endpoint. */
export function endpointWeights(services: readonly { weight: number; endpointCount: number }[]): number[] {
  const shares = services.map(({ weight, endpointCount }) =>
    endpointCount > 0 ? weight / endpointCount : 0,
  );
  if (shares.filter((share) => share > 0).length <= 1) return shares.map((share) => Number(share > 0));
  const greatest = Math.max(...shares);
  // Adding 1e-9 keeps a floating-point error from rounding a whole number down.
  return shares.map((share) => share && Math.max(1, Math.floor((share / greatest) * GREATEST_WEIGHT + 1e-9)));
}

/**
 * The endpoints that a Route's traffic goes to. An endpoint of weight 0 is kept for the clients that have its sticky
 * cookie. A passthrough Route has no cookie, so its endpoints of weight 0 are dropped.
 */
export function endpointsOf(route: Route, index: EndpointIndex): WeightedEndpoint[] {
  const services = route.services.map(({ name, weight }) => {
    const endpoints = index.of(`${route.namespace}/${name}`, route.targetPort);
    return { name, weight, endpoints, endpointCount: endpoints.length };
  });
  const weights = endpointWeights(services);
  return services
    .flatMap(({ name, endpoints }, position) =>
      endpoints.map((endpoint) => ({ service: name, weight: weights[position] ?? 0, ...endpoint })),
    )
    .filter(({ weight }) => weight > 0 || route.termination !== 'passthrough');
}

/** A server with TLS takes about three times the memory of a plain one in HAProxy. */
const WEIGHT_OF_TLS_SERVER = 3;

/** What a Route's servers count against `--max-servers`, at most. */
export function serverCountOf(route: Route, index: EndpointIndex): number {
  const servers = serviceKeysOf(route).reduce(
    (sum, service) => sum + index.count(service, route.targetPort),
    0,
  );
  return route.termination === 'reencrypt' ? servers * WEIGHT_OF_TLS_SERVER : servers;
}
