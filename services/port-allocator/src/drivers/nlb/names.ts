// An NLB's listeners have no names, so it is the name of a listener's target group that says whose it is.
import { createHash } from 'node:crypto';
import { isIPv6 } from 'node:net';
import type { Forward, Present, Span } from '../cloud/plan.js';
import type { Protocol } from '../driver.js';

export interface NlbId {
  readonly arn: string;
  readonly region: string;
  readonly name: string;
}

const ARN =
  /^arn:aws[a-z-]*:elasticloadbalancing:([a-z\d-]{1,32}):\d{12}:loadbalancer\/(net|app|gwy)\/([a-zA-Z\d-]{1,32})\/[a-z\d]{1,32}$/;

export function parseNlbId(arn: string): NlbId {
  const [, region, type, name] = ARN.exec(arn) ?? [];
  if (region === undefined || name === undefined) {
    throw new Error('expected arn:aws:elasticloadbalancing:REGION:ACCOUNT:loadbalancer/net/NAME/ID');
  }
  if (type !== 'net') throw new Error('expected the ARN of a Network Load Balancer, which has /net/ in it');
  return { arn, region, name };
}

export function protocolsIn(awsProtocol: string | undefined): Protocol[] {
  if (awsProtocol === 'TCP_UDP' || awsProtocol === 'TCP_QUIC') return ['TCP', 'UDP'];
  return awsProtocol === 'UDP' || awsProtocol === 'QUIC' ? ['UDP'] : ['TCP'];
}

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
  return groupName === `${id.name}-${span.protocols.join('_')}-${span.port}` ? 'bcs' : 'none';
}
