// Decides what to do on a cloud's load balancer, from what is wanted and what is there. Ownership is decided only here.
import type { ListenerAttribute, ListenerFailure, PortRange, Protocol, Wanted } from '../driver.js';

/** The ports that a listener takes. */
export interface Span {
  readonly protocols: readonly Protocol[];
  readonly port: number;
  /** Inclusive. */
  readonly lastPort: number;
}

/** A listener that should exist. */
export interface Forward extends Span {
  readonly targetAddress: string;
  readonly targetPort: number;
  readonly attribute: ListenerAttribute;
}

/** A listener that exists. */
export interface Present extends Span {
  /** What the user can find it by. */
  readonly id: string;
  /** Whose way of naming it follows. */
  readonly mark: 'fleetport' | 'bcs' | 'none';
}

export interface Cloud<P extends Present> {
  /** Whether a TCP and a UDP listener on one port exclude each other. */
  readonly sharesPorts: boolean;
  readonly quota: number;
  /** Whether a listener on the right ports can be made to serve. If not, it is replaced. */
  readonly canServe?: (present: P, forward: Forward) => boolean;
}

export interface Plan<P extends Present> {
  readonly remove: readonly P[];
  readonly create: readonly Forward[];
  /** Listeners that stay. One without a `forward` must lead nowhere. */
  readonly keep: readonly { readonly present: P; readonly forward: Forward | undefined }[];
  readonly blocked: readonly { readonly forward: Forward; readonly by: P }[];
}

function rangesAround({ protocols, port, lastPort }: Span, ranges: readonly PortRange[]): PortRange[] {
  return ranges.filter(
    (range) =>
      port >= range.startPort &&
      lastPort < range.endPort &&
      protocols.some((one) => range.protocols.includes(one)),
  );
}

/**
 * The first port of the slot that a listener belongs to. A retired range may have other slots than the live one that
 * replaced it, and only the live one's say which listeners are wanted.
 */
function slotOf(span: Span, ranges: readonly PortRange[]): number {
  const around = rangesAround(span, ranges);
  const range = around.find(({ retired }) => !retired) ?? around[0];
  return range ? span.port - ((span.port - range.startPort) % range.segmentLength) : span.port;
}

/** A listener is ours to change if it lies in one of our ranges, and we made it or took its pool over from BCS. */
export function isOurs(present: Omit<Present, 'id'>, ranges: readonly PortRange[]): boolean {
  return (
    present.mark !== 'none' &&
    rangesAround(present, ranges).some(({ adopt }) => present.mark === 'fleetport' || adopt)
  );
}

/** What the quota leaves for our ranges. */
export function quotaLeft(
  quota: number,
  listeners: readonly Present[],
  ranges: readonly PortRange[],
): number {
  return Math.max(0, quota - listeners.filter((present) => !isOurs(present, ranges)).length);
}

/** The slots that suffer when something fails for a listener. */
export function failuresAt(span: Span, ranges: readonly PortRange[], message: string): ListenerFailure[] {
  const port = slotOf(span, ranges);
  return span.protocols.map((protocol) => ({ protocol, port, message }));
}

function* seatsOf({ protocols, port, lastPort }: Span, sharesPorts: boolean): Generator<string> {
  for (const protocol of sharesPorts ? ['any'] : protocols) {
    for (let at = port; at <= lastPort; at++) yield `${protocol} ${at}`;
  }
}

function sameSpan(a: Span, b: Span): boolean {
  return a.port === b.port && a.lastPort === b.lastPort && a.protocols.join() === b.protocols.join();
}

export function planChanges<P extends Present>(
  { ranges, ports }: Pick<Wanted, 'ranges' | 'ports'>,
  forwards: readonly Forward[],
  listeners: readonly P[],
  { sharesPorts, quota, canServe = () => true }: Cloud<P>,
): Plan<P> {
  const live = ranges.filter(({ retired }) => !retired);
  const slots = ports === 'all' ? undefined : new Set(ports);
  const inQuestion = (present: P): boolean => slots?.has(slotOf(present, ranges)) ?? true;
  const seated = new Map(
    listeners.flatMap((present) =>
      [...seatsOf(present, sharesPorts)].map((seat) => [seat, present] as const),
    ),
  );

  const unclaimed = new Set(listeners.filter((present) => isOurs(present, ranges) && inQuestion(present)));
  const remove = new Set<P>();
  const create: Forward[] = [];
  const keep: Plan<P>['keep'][number][] = [];
  const blocked: Plan<P>['blocked'][number][] = [];
  for (const forward of forwards) {
    const there = [...new Set([...seatsOf(forward, sharesPorts)].flatMap((seat) => seated.get(seat) ?? []))];
    const foreign = there.find((present) => !isOurs(present, ranges));
    const present = there.find(
      (one) => sameSpan(one, forward) && isOurs(one, live) && canServe(one, forward),
    );
    if (foreign) blocked.push({ forward, by: foreign });
    else if (present) {
      keep.push({ present, forward });
      unclaimed.delete(present);
    } else {
      for (const misfit of there) remove.add(misfit);
      create.push(forward);
    }
  }

  // BCS's spare listeners stay, as it expects to find them on the way back, until their share of the quota is needed.
  const isSpare = (present: P): boolean => present.mark === 'bcs' && isOurs(present, live);
  for (const present of unclaimed) if (!isSpare(present)) remove.add(present);
  for (const present of unclaimed) {
    if (remove.has(present)) continue;
    if (create.length > 0 && listeners.length - remove.size + create.length > quota) remove.add(present);
    else keep.push({ present, forward: undefined });
  }
  return { remove: [...remove], create, keep, blocked };
}

/** Whether the new listeners may fit only if spare ones go. Only a full pass knows which are spare. */
export function needsSpares<P extends Present>(
  plan: Plan<P>,
  listeners: readonly P[],
  quota: number,
): boolean {
  const overQuota =
    plan.create.length > 0 && listeners.length - plan.remove.length + plan.create.length > quota;
  return overQuota && listeners.some(({ mark }) => mark === 'bcs');
}
