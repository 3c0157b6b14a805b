import { isIP } from 'node:net';
import { isForbiddenAddress } from '#libs/addresses';
import { errorCodeOf } from '#libs/retry';
import { formatAddress } from '#libs/service';
import { ScrapeFailure } from '../exposition/failure.js';
import type { Location } from '../targets/target-url.js';
import type { Origin } from '../targets/target.js';

const MAX_INSTANCES = 1000;

export type Resolver = (host: string) => Promise<string[]>;

/** One instance of a target. Transports connect only to `addresses`, so DNS cannot change them after the check. */
export interface Endpoint {
  readonly instance: string;
  readonly addresses: readonly string[];
}

export function instanceNameOf({ protocol, host, port }: Location): string {
  return protocol === 'haproxy+unix' ? host : formatAddress({ host, port });
}

async function addressesOf(host: string, resolve: Resolver): Promise<string[]> {
  if (isIP(host) !== 0) return [host];
  try {
    return [...new Set(await resolve(host))];
  } catch (error) {
    throw new ScrapeFailure('DNS_ERROR', `cannot resolve ${host}: ${errorCodeOf(error) ?? 'unknown cause'}`);
  }
}

/** Resolves the host at every call, so instances come and go with their DNS records. */
export async function findEndpoints(
  location: Location,
  origin: Origin,
  resolve: Resolver,
): Promise<Endpoint[]> {
  const { protocol, host, port, usesDiscovery } = location;
  if (protocol === 'haproxy+unix') return [{ instance: instanceNameOf(location), addresses: [] }];
  const addresses = await addressesOf(host, resolve);
  if (origin !== 'flag' && origin !== 'file' && addresses.some(isForbiddenAddress)) {
    throw new ScrapeFailure(
      'ADDRESS_NOT_ALLOWED',
      `${host} has a link-local or metadata address, which only a flag or the config file may name`,
    );
  }
  if (addresses.length === 0 || addresses.length > MAX_INSTANCES) {
    throw new ScrapeFailure(
      'DNS_ERROR',
      `${host} has ${addresses.length} addresses, and 1 to ${MAX_INSTANCES} are read`,
    );
  }
  if (!usesDiscovery) return [{ instance: instanceNameOf(location), addresses }];
  return preferIpv4(addresses)
    .sort()
    .map((address) => ({ instance: formatAddress({ host: address, port }), addresses: [address] }));
}

/** A dual-stack replica has an IPv4 and an IPv6 record, and must be scraped only once. */
export function preferIpv4(addresses: readonly string[]): string[] {
  const ipv4 = addresses.filter((address) => isIP(address) === 4);
  return ipv4.length > 0 ? ipv4 : [...addresses];
}
