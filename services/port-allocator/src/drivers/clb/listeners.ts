import type { Present, Span } from '../cloud/plan.js';
import type { ClbRegion, Models } from './api.js';

export interface ClbListener extends Present {
  readonly settings: Models.Listener;
}

function portsIn({ port, lastPort }: Span): string {
  return lastPort > port ? `${port}-${lastPort}` : String(port);
}

/** The name is what marks a listener as ours, so that we know it without a database. */
export function listenerName(span: Span): string {
  return `fleetport-${span.protocols.join().toLowerCase()}-${portsIn(span)}`;
}

function markOf(
  lb: string,
  span: Span,
  { Protocol = '', ListenerName = '' }: Models.Listener,
): Present['mark'] {
  if (Protocol !== 'TCP' && Protocol !== 'UDP') return 'none';
  if (ListenerName === listenerName(span)) return 'fleetport';
  // Older releases of BCS leave out the protocol.
  const namesByBcs = [`${lb}-${Protocol.toLowerCase()}-${portsIn(span)}`, `${lb}-${portsIn(span)}`];
  return namesByBcs.includes(ListenerName) ? 'bcs' : 'none';
}

export async function listenersOn(api: ClbRegion, lb: string): Promise<ClbListener[]> {
  const { Listeners } = await api.read('DescribeListeners', { LoadBalancerId: lb });
  return (Listeners ?? []).map((listener) => {
    const port = listener.Port ?? 0;
    const overUdp = listener.Protocol === 'UDP' || listener.Protocol === 'QUIC';
    const span: Span = {
      protocols: [overUdp ? 'UDP' : 'TCP'],
      port,
      lastPort: Math.max(port, listener.EndPort ?? 0),
    };
    return { ...span, id: listener.ListenerId ?? '', mark: markOf(lb, span, listener), settings: listener };
  });
}
