import type { Listener as AwsListener } from '@aws-sdk/client-elastic-load-balancing-v2';
import { groupBy } from '../cloud/batches.js';
import type { Forward, Present } from '../cloud/plan.js';
import type { Listener } from '../driver.js';
import { allPages, type NlbCall } from './api.js';
import type { NlbId } from './id.js';
import { markOf } from './names.js';
import { awsProtocolOf, spanOf } from './spans.js';

export interface NlbListener extends Present {
  /** Empty unless it forwards to exactly one target group. */
  readonly groupArn: string;
  readonly groupName: string;
}

function groupArnOf({ DefaultActions = [] }: AwsListener): string {
  const named = DefaultActions.flatMap((action) => [action, ...(action.ForwardConfig?.TargetGroups ?? [])]);
  const [only = '', ...others] = new Set(named.flatMap(({ TargetGroupArn }) => TargetGroupArn ?? []));
  return others.length === 0 ? only : '';
}

export async function listenersOn(call: NlbCall, id: NlbId): Promise<NlbListener[]> {
  const pages = await allPages((paging) => call('DescribeListeners', { LoadBalancerArn: id.arn, ...paging }));
  return pages
    .flatMap(({ Listeners = [] }) => Listeners)
    .map((listener) => {
      const { ListenerArn = '', Protocol } = listener;
      const span = spanOf(listener);
      const groupArn = groupArnOf(listener);
      const groupName = groupArn.split('/')[1] ?? '';
      // A TLS or QUIC listener takes the port too, but is never ours.
      const mark = Protocol === awsProtocolOf(span) ? markOf(id, span, groupName) : 'none';
      return { ...span, id: ListenerArn, mark, groupArn, groupName };
    });
}

/** An NLB has no range listeners, and TCP and UDP on one port are one listener. */
export function forwardsOf(listeners: readonly Listener[]): Forward[] {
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
