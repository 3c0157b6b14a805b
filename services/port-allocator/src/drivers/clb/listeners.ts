import type { SyncPass } from '../cloud/cloud-driver.js';
import type { InstallationIds } from '../cloud/installation.js';
import type { ExistingListener, PortSpan } from '../cloud/plan.js';
import type { ClbCall, Models } from './api.js';

export interface ClbListener extends ExistingListener {
  readonly settings: Models.Listener;
}

export interface ClbSync extends SyncPass<ClbListener> {
  readonly call: ClbCall;
  readonly lb: string;
  readonly installation: InstallationIds;
  readonly isIpv6: boolean;
}

function portsIn({ port, lastPort }: PortSpan): string {
  return lastPort > port ? `${port}-${lastPort}` : String(port);
}

/** This name marks a listener as one installation's, so that no record of each listener is needed. */
export function listenerName(span: PortSpan, installationId: string | undefined): string {
  const prefix = installationId === undefined ? 'fleetport' : `fleetport-${installationId}`;
  return `${prefix}-${span.protocols.join().toLowerCase()}-${portsIn(span)}`;
}

function creatorOf(
  lb: string,
  { ours }: InstallationIds,
  span: PortSpan,
  { Protocol = '', ListenerName = '' }: Models.Listener,
): ExistingListener['creator'] {
  if (Protocol !== 'TCP' && Protocol !== 'UDP') return 'other';
  if (ours.some((id) => ListenerName === listenerName(span, id))) return 'fleetport';
  // Older releases of BCS leave out the protocol.
  const namesByBcs = [`${lb}-${Protocol.toLowerCase()}-${portsIn(span)}`, `${lb}-${portsIn(span)}`];
  return namesByBcs.includes(ListenerName) ? 'bcs' : 'other';
}

export async function readListeners(
  call: ClbCall,
  lb: string,
  installation: InstallationIds,
): Promise<ClbListener[]> {
  const { Listeners } = await call('DescribeListeners', { LoadBalancerId: lb });
  return (Listeners ?? []).map((listener) => {
    const port = listener.Port ?? 0;
    const overUdp = listener.Protocol === 'UDP' || listener.Protocol === 'QUIC';
    const span: PortSpan = {
      protocols: [overUdp ? 'UDP' : 'TCP'],
      port,
      lastPort: Math.max(port, listener.EndPort ?? 0),
    };
    const creator = creatorOf(lb, installation, span, listener);
    return { ...span, id: listener.ListenerId ?? '', creator, settings: listener };
  });
}
