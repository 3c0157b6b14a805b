// With passthrough, a target listens on the public port's number. It cannot listen on one number twice.
import type { View } from '#libs/store';
import { type Item, protocolsOf } from '../pools/pool.js';
import { arrivalPortOf, type BoundPort } from './binding.js';
import { itemOf } from './hold.js';
import type { PortRequest } from './match-ports.js';

/** Gives a test of whether a slot would lead to a port of the target that one of the binding's `others` leads to. */
export function clashTestFor(
  view: View,
  request: PortRequest,
  others: readonly BoundPort[],
): (item: Item, slot: number) => boolean {
  if (!request.passthrough) return () => false;
  const taken = others
    .filter(({ protocol }) => protocolsOf(request.protocol).includes(protocol))
    .map((port) => ({ first: arrivalPortOf(port), length: itemOf(view, port)?.segmentLength ?? 1 }));
  return ({ startPort, segmentLength }, slot) => {
    const port = startPort + slot * segmentLength;
    return taken.some(({ first, length }) => first < port + segmentLength && port < first + length);
  };
}
