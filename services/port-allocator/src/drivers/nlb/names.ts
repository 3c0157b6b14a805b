// An NLB's listeners have no names, so it is the name of a listener's target group that says whose it is.
import { createHash } from 'node:crypto';
import { isIPv6 } from 'node:net';
import type { Forward, Present, Span } from '../cloud/plan.js';
import type { NlbId } from './id.js';
import { awsProtocolOf } from './spans.js';

/** At most 32 characters, and unique in the region. */
function groupNameAt({ arn }: NlbId, { protocols, port }: Span, ipv6: boolean): string {
  const balancer = createHash('sha256').update(arn).digest('hex').slice(0, 8);
  return `fleetport-${balancer}-${protocols.join('').toLowerCase()}${ipv6 ? '6' : ''}-${port}`;
}

export function groupNameFor(id: NlbId, forward: Forward): string {
  return groupNameAt(id, forward, isIPv6(forward.targetAddress));
}

export function markOf(id: NlbId, span: Span, groupName: string): Present['mark'] {
  if ([false, true].some((ipv6) => groupName === groupNameAt(id, span, ipv6))) return 'fleetport';
  return groupName === `${id.name}-${awsProtocolOf(span)}-${span.port}` ? 'bcs' : 'none';
}
