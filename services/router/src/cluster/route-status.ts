import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type JsonObject, listAt, textAt, valueAt } from '#libs/json';
import type { KnownClaim } from '../routes/host-claim.js';
import { hostKeyOf } from '../routes/hosts.js';
import type { Verdict } from '../routes/route.js';
import type { RouterSettings } from '../settings/settings.js';

/** The condition whose time says when a Route claimed its host, if that was later than the Route was created. */
const HOST_CLAIMED = 'HostClaimed';

const isHostClaimed = (condition: unknown): boolean => valueAt(condition, 'type') === HOST_CLAIMED;
const timeOf = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');

/** What a Route's status says of its claim. Until this router has an entry, the entries of other routers count. */
export function recordedClaimOf(status: unknown, routerName: string, hostKey: string): KnownClaim {
  const entries = listAt(status, 'ingress');
  const ours = entries.filter((entry) => valueAt(entry, 'routerName') === routerName);
  const matching = (ours.length > 0 ? ours : entries).filter(
    (entry) => hostKeyOf(textAt(entry, 'host'), textAt(entry, 'wildcardPolicy') === 'Subdomain') === hostKey,
  );
  if (matching.length === 0) return ours.length > 0 ? 'had other hosts' : undefined;
  const claimed = matching.flatMap((entry) => listAt(entry, 'conditions')).find(isHostClaimed);
  return { changedMs: Date.parse(textAt(claimed, 'lastTransitionTime')) || undefined };
}

/** Gives a Route's `status.ingress` without this router's entry, or undefined if it has none. */
export function ingressWithout(status: unknown, routerName: string): unknown[] | undefined {
  const ingress = listAt(status, 'ingress');
  const others = ingress.filter((entry) => valueAt(entry, 'routerName') !== routerName);
  return others.length < ingress.length ? others : undefined;
}

/**
 * Gives a Route's `status.ingress` with this router's entry brought up to date, or undefined if nothing changes.
 * Other routers' entries are kept, and so are conditions that other programs added to this router's entry.
 */
export function ingressWith(
  status: unknown,
  { host, wildcard, reason, message, hostChangedMs }: Verdict,
  { name, canonicalHostname }: Pick<RouterSettings, 'name' | 'canonicalHostname'>,
  nowMs: number,
): unknown[] | undefined {
  const ingress = listAt(status, 'ingress');
  const isOurs = (entry: unknown): boolean => valueAt(entry, 'routerName') === name;
  const isAdmitted = (condition: unknown): boolean => valueAt(condition, 'type') === 'Admitted';
  const conditions = listAt(ingress.find(isOurs), 'conditions').filter((each) => !isHostClaimed(each));
  const claimed =
    hostChangedMs === undefined
      ? []
      : [{ type: HOST_CLAIMED, status: 'True', lastTransitionTime: timeOf(hostChangedMs) }];
  const before = conditions.find(isAdmitted);
  const state = reason ? 'False' : 'True';
  const since = isJsonObject(before) && before.status === state ? before.lastTransitionTime : undefined;
  const admitted: JsonObject = {
    type: 'Admitted',
    status: state,
    ...(reason && { reason }),
    ...(message && { message }),
    lastTransitionTime: since ?? timeOf(nowMs),
  };
  const entry: JsonObject = {
    routerName: name,
    ...(host && { host }),
    wildcardPolicy: wildcard ? 'Subdomain' : 'None',
    ...(canonicalHostname && { routerCanonicalHostname: canonicalHostname }),
    conditions: [
      ...(before ? conditions.map((each) => (each === before ? admitted : each)) : [admitted, ...conditions]),
      ...claimed,
    ],
  };
  const position = ingress.findIndex(isOurs);
  const after = ingress
    .filter((each) => !isOurs(each))
    .toSpliced(position < 0 ? ingress.length : position, 0, entry);
  return isDeepStrictEqual(after, ingress) ? undefined : after;
}
