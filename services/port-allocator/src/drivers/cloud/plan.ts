// Plans the changes to a cloud load balancer by comparing the desired listeners with the existing ones. Only this
// file decides which listeners are ours to change.
import { mergeSpans } from '#libs/addresses';
import { PROTOCOLS } from '../../pools/pool.js';
import type { ListenerAttribute, LoadBalancerFacts, PortRange, Protocol, Wanted } from '../driver.js';

/** The ports that a listener occupies. */
export interface PortSpan {
  readonly protocols: readonly Protocol[];
  readonly port: number;
  /** Inclusive. */
  readonly lastPort: number;
}

/** A listener that should exist. */
export interface DesiredListener extends PortSpan {
  readonly targetAddress: string;
  readonly targetPort: number;
  readonly attribute: ListenerAttribute;
}

/** A listener that exists. */
export interface ExistingListener extends PortSpan {
  /** The cloud's ID for the listener, which error messages show. */
  readonly id: string;
  /** Who created the listener, judging by its name. */
  readonly creator: 'fleetport' | 'bcs' | 'other';
}

export interface CloudRules<P extends ExistingListener> {
  /** True if a port cannot have both a TCP listener and a separate UDP listener. */
  readonly sharesPorts: boolean;
  readonly quota: number;
  /** Whether an existing listener on the right ports can be reused. If it cannot, it is replaced. */
  readonly canServe?: (existing: P, desired: DesiredListener) => boolean;
}

/** A listener that stays. If `desired` is undefined, the listener is a spare and must have no target. */
export type Kept<P extends ExistingListener> = P & { readonly desired: DesiredListener | undefined };

export interface Plan<P extends ExistingListener> {
  readonly remove: readonly P[];
  readonly create: readonly DesiredListener[];
  readonly keep: readonly Kept<P>[];
  readonly blocked: readonly { readonly desired: DesiredListener; readonly by: P }[];
  /** Set if BCS's listeners may hold quota that the new listeners need. Only a full pass can tell which are unused. */
  readonly needsFullPass: boolean;
}

function rangesContaining(
  { protocols, port, lastPort }: PortSpan,
  ranges: readonly PortRange[],
): PortRange[] {
  return ranges.filter(
    (range) =>
      port >= range.startPort &&
      lastPort < range.endPort &&
      protocols.some((one) => range.protocols.includes(one)),
  );
}

/**
 * Returns the first port of the slot that a listener belongs to. A retired range may be cut into different slots than
 * the live range that replaced it. The live range wins, because its slots say which listeners are wanted.
 */
export function slotOf(span: PortSpan, ranges: readonly PortRange[]): number {
  const containing = rangesContaining(span, ranges);
  const range = containing.find(({ retired }) => !retired) ?? containing[0];
  return range ? span.port - ((span.port - range.startPort) % range.segmentLength) : span.port;
}

/** A listener is ours to change if it lies in one of our ranges, and we made it or took its pool over from BCS. */
export function isOurs(existing: Omit<ExistingListener, 'id'>, ranges: readonly PortRange[]): boolean {
  return (
    existing.creator !== 'other' &&
    rangesContaining(existing, ranges).some(({ adopt }) => existing.creator === 'fleetport' || adopt)
  );
}

export type Room = Pick<LoadBalancerFacts, 'listenerQuota' | 'withheld'>;

/** What the listeners that are not ours leave to our ranges: the rest of the quota, and the other ports. */
export function roomAmong(
  listeners: readonly ExistingListener[],
  ranges: readonly PortRange[],
  { quota, sharesPorts }: Pick<CloudRules<ExistingListener>, 'quota' | 'sharesPorts'>,
): Room {
  const foreign = listeners.filter((existing) => !isOurs(existing, ranges));
  const inRanges = foreign.filter(({ port, lastPort }) =>
    ranges.some(({ startPort, endPort, retired }) => !retired && port < endPort && lastPort >= startPort),
  );
  const withheld = PROTOCOLS.flatMap((protocol) => {
    const inTheWay = inRanges.filter(({ protocols }) => sharesPorts || protocols.includes(protocol));
    const ports = mergeSpans(inTheWay.map(({ port, lastPort }) => [port, lastPort]));
    const [first] = ports;
    return first
      ? [{ protocol, ports, reason: `they have listeners that are not ours, as port ${first[0]} does.` }]
      : [];
  });
  return { listenerQuota: Math.max(0, quota - foreign.length), ...(withheld.length > 0 && { withheld }) };
}

function* portKeysOf({ protocols, port, lastPort }: PortSpan, sharesPorts: boolean): Generator<string> {
  for (const protocol of sharesPorts ? ['any'] : protocols) {
    for (let at = port; at <= lastPort; at++) yield `${protocol} ${at}`;
  }
}

function sameSpan(a: PortSpan, b: PortSpan): boolean {
  return a.port === b.port && a.lastPort === b.lastPort && a.protocols.join() === b.protocols.join();
}

export function planChanges<P extends ExistingListener>(
  { ranges, ports }: Pick<Wanted, 'ranges' | 'ports'>,
  desiredListeners: readonly DesiredListener[],
  listeners: readonly P[],
  { sharesPorts, quota, canServe = () => true }: CloudRules<P>,
): Plan<P> {
  const live = ranges.filter(({ retired }) => !retired);
  const slots = ports === 'all' ? undefined : new Set(ports);
  const isInScope = (existing: P): boolean => slots?.has(slotOf(existing, ranges)) ?? true;
  const keysOf = (span: PortSpan): string[] => [...portKeysOf(span, sharesPorts)];
  const listenerByPort = new Map(
    listeners.flatMap((existing) => keysOf(existing).map((key) => [key, existing] as const)),
  );

  const unwanted = new Set(listeners.filter((existing) => isOurs(existing, ranges) && isInScope(existing)));
  const remove = new Set<P>();
  const create: DesiredListener[] = [];
  const keep: Kept<P>[] = [];
  const blocked: Plan<P>['blocked'][number][] = [];
  for (const desired of desiredListeners) {
    const overlapping = [...new Set(keysOf(desired).flatMap((key) => listenerByPort.get(key) ?? []))];
    const foreign = overlapping.find((existing) => !isOurs(existing, ranges));
    const existing = overlapping.find(
      (one) => sameSpan(one, desired) && isOurs(one, live) && canServe(one, desired),
    );
    if (foreign) blocked.push({ desired, by: foreign });
    else if (existing) {
      keep.push({ ...existing, desired });
      unwanted.delete(existing);
    } else {
      for (const mismatched of overlapping) remove.add(mismatched);
      create.push(desired);
    }
  }

  // The unused listeners that BCS created are kept, because BCS expects to find them if the user moves back to it.
  // They are removed only when new listeners need their share of the quota.
  const isSpare = (existing: P): boolean => existing.creator === 'bcs' && isOurs(existing, live);
  const isOverQuota = (): boolean =>
    create.length > 0 && listeners.length - remove.size + create.length > quota;
  for (const existing of unwanted) if (!isSpare(existing)) remove.add(existing);
  for (const existing of unwanted) {
    if (remove.has(existing)) continue;
    if (isOverQuota()) remove.add(existing);
    else keep.push({ ...existing, desired: undefined });
  }
  const needsFullPass =
    ports !== 'all' && isOverQuota() && listeners.some(({ creator }) => creator === 'bcs');
  return { remove: [...remove], create, keep, blocked, needsFullPass };
}
