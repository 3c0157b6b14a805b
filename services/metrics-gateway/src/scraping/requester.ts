import { VERSION } from '#libs/service';
import { negotiate, type OutputFormat } from '../exposition/formats.js';

/** Carries `via` in an HTTP request. */
export const VIA_HEADER = 'x-fleetport-via';
/** Gateways that all read each other would otherwise try every path between them. */
export const MAX_GATEWAYS_IN_CHAIN = 4;

/** On whose behalf a target is read. */
export interface Requester {
  readonly output: OutputFormat;
  /** The IDs of the gateways that the request has passed through. */
  readonly via: readonly string[];
}

/** For reads that only update a target's status. */
export const NO_REQUESTER: Requester = { output: negotiate(), via: [] };

/** Keeps only what can be a gateway's ID, because the list is sent on in a header. */
export function parseVia(entries: readonly string[]): string[] {
  return entries.map((entry) => entry.trim()).filter((entry) => /^[\w-]{1,36}$/.test(entry));
}

/** Names the Prometheus at the head of the chain, for a source that is another gateway. */
export function userAgentFor({ output: { prometheusVersion } }: Requester): string {
  return `fleetport/${VERSION}${prometheusVersion === undefined ? '' : ` (for Prometheus/${prometheusVersion})`}`;
}

/**
 * Requesters with one key send sources the same request, and may share a read. The key includes `via`, or else two
 * gateways that read each other could each join the read that waits for the other.
 */
export function requestKeyOf({ output, via }: Requester): string {
  return [output.accepted, output.prometheusVersion, via].join(' ');
}
