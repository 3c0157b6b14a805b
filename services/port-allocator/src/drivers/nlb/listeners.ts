import { createHash } from 'node:crypto';
import { isIPv6 } from 'node:net';
import type { Listener as AwsListener, ProtocolEnum } from '@aws-sdk/client-elastic-load-balancing-v2';
import { groupBy } from '../cloud/batches.js';
import type { InstallationIds } from '../cloud/installation.js';
import type { DesiredListener, ExistingListener, PortSpan } from '../cloud/plan.js';
import type { Listener, Protocol } from '../driver.js';
import { readAllPages, type NlbCall } from './api.js';
import type { NlbId } from './id.js';

/** An NLB as this installation sees it. */
export interface OurNlb extends NlbId {
  readonly installation: InstallationIds;
}

export interface NlbListener extends ExistingListener {
  /** Empty unless the listener forwards to exactly one target group. */
  readonly groupArn: string;
  readonly groupName: string;
}

function protocolsIn(awsProtocol: string | undefined): Protocol[] {
  if (awsProtocol === 'TCP_UDP' || awsProtocol === 'TCP_QUIC') return ['TCP', 'UDP'];
  return awsProtocol === 'UDP' || awsProtocol === 'QUIC' ? ['UDP'] : ['TCP'];
}

/** The port that a listener or a target group is for. */
export function spanOf({ Protocol, Port: port = 0 }: { Protocol?: string; Port?: number }): PortSpan {
  return { protocols: protocolsIn(Protocol), port, lastPort: port };
}

export function awsProtocolOf({ protocols }: PortSpan): ProtocolEnum {
  return protocols.join('_') as ProtocolEnum;
}

/**
 * AWS requires the name to have at most 32 characters, and to be unique in the region. One hash therefore stands for
 * both the NLB and the installation.
 */
function groupNameAt(
  arn: string,
  installationId: string | undefined,
  { protocols, port }: PortSpan,
  ipv6: boolean,
): string {
  const hash = createHash('sha256')
    .update(arn)
    .update(installationId ?? '')
    .digest('hex')
    .slice(0, 8);
  return `fleetport-${hash}-${protocols.join('').toLowerCase()}${ipv6 ? '6' : ''}-${port}`;
}

export function groupNameFor({ arn, installation }: OurNlb, desired: DesiredListener): string {
  return groupNameAt(arn, installation.current, desired, isIPv6(desired.targetAddress));
}

/** Whether this installation made the group, for these ports and for targets of this IP version. */
export function isOurGroup(
  { arn, installation }: OurNlb,
  groupName: string,
  span: PortSpan,
  ipv6: boolean,
): boolean {
  return installation.ours.some((id) => groupName === groupNameAt(arn, id, span, ipv6));
}

/** NLB listeners have no names, so the name of a listener's target group shows who created the listener. */
export function creatorOf(id: OurNlb, span: PortSpan, groupName: string): ExistingListener['creator'] {
  if ([false, true].some((ipv6) => isOurGroup(id, groupName, span, ipv6))) return 'fleetport';
  return groupName === `${id.name}-${awsProtocolOf(span)}-${span.port}` ? 'bcs' : 'other';
}

function groupArnOf({ DefaultActions = [] }: AwsListener): string {
  const named = DefaultActions.flatMap((action) => [action, ...(action.ForwardConfig?.TargetGroups ?? [])]);
  const [only = '', ...others] = new Set(named.flatMap(({ TargetGroupArn }) => TargetGroupArn ?? []));
  return others.length === 0 ? only : '';
}

export async function readListeners(call: NlbCall, id: OurNlb): Promise<NlbListener[]> {
  const pages = await readAllPages((paging) =>
    call('DescribeListeners', { LoadBalancerArn: id.arn, ...paging }),
  );
  return pages
    .flatMap(({ Listeners = [] }) => Listeners)
    .map((listener) => {
      const { ListenerArn = '', Protocol } = listener;
      const span = spanOf(listener);
      const groupArn = groupArnOf(listener);
      const groupName = groupArn.split('/')[1] ?? '';
      // A TLS or QUIC listener also occupies its port, but is never ours.
      const creator = Protocol === awsProtocolOf(span) ? creatorOf(id, span, groupName) : 'other';
      return { ...span, id: ListenerArn, creator, groupArn, groupName };
    });
}

/** An NLB needs one listener for each port of a segment, and that listener serves both TCP and UDP. */
export function desiredListenersOf(listeners: readonly Listener[]): DesiredListener[] {
  return [...groupBy(listeners, ({ port }) => String(port)).values()].flatMap((slot) => {
    const [{ port, length, targetAddress, targetPort, attribute }] = slot;
    const protocols = slot.map(({ protocol }) => protocol).sort();
    return Array.from({ length }, (_, i) => ({
      protocols,
      port: port + i,
      lastPort: port + i,
      targetAddress,
      targetPort: targetPort + i,
      attribute,
    }));
  });
}
