import type { EndpointIndex } from './endpoints.js';
import { type Route, serviceKeysOf } from './route.js';

/** How many HAProxy servers a Route needs at most. */
export function serverCountOf(route: Route, index: EndpointIndex): number {
  return serviceKeysOf(route).reduce((sum, service) => sum + index.count(service, route.targetPort), 0);
}

/**
 * Gives the Routes that must be left out for the others to have at most `limit` of what `countOf` counts. Namespaces take equal shares,
 * and what one does not need goes to the others, so a namespace cannot crowd out a smaller one. Within a namespace, a
 * Route that comes earlier in `routes` goes first.
 */
export function routesOverLimit(
  routes: readonly Route[],
  countOf: (route: Route) => number,
  limit: number,
): Set<Route> {
  const namespaces = new Map<string, { wanted: number; counts: Map<Route, number> }>();
  for (const route of routes) {
    const { wanted = 0, counts = new Map<Route, number>() } = namespaces.get(route.namespace) ?? {};
    const count = countOf(route);
    namespaces.set(route.namespace, { wanted: wanted + count, counts: counts.set(route, count) });
  }
  const over = new Set<Route>();
  let left = limit;
  const smallestFirst = [...namespaces.values()].sort((a, b) => a.wanted - b.wanted);
  for (const [position, { counts }] of smallestFirst.entries()) {
    let share = Math.floor(left / (smallestFirst.length - position));
    for (const [route, count] of counts) {
      if (count > share) over.add(route);
      else [share, left] = [share - count, left - count];
    }
  }
  return over;
}
