// The phases of a binding's life. docs/architecture.md has their state diagram. Their times are on the clock of
// uptime.ts, which stands still while the service is down.

export interface Addresses {
  readonly address: string;
  /** The address of a pod's node, if one of the binding's ports is a host port. */
  readonly hostAddress: string | null;
}

/** Where a binding's traffic goes, and what the load balancers have reported about forwarding it there. */
export interface Target extends Addresses {
  /** A dual-stack pod's addresses in the other IP version. */
  readonly other: Addresses | null;
  /** For each port of the binding, the load balancers that forward it. Null until one has reported. */
  readonly forwardedBy: readonly (readonly string[])[] | null;
  /** For each load balancer that has failed, its last failure. */
  readonly failures: Readonly<Record<string, string>> | null;
}

/** The webhook has given ports to a pod that the API server has not stored yet, and may never store. */
export interface Reserved {
  readonly kind: 'reserved';
  /** The value of the label by which the pod finds this reservation. */
  readonly token: string;
  readonly expiresAtMs: number;
  /** Set if two pods of one name were admitted with these ports. The first pod's binding takes the promise over. */
  readonly promisedUntilMs: number | null;
}

/** A pod or an API caller has the ports. */
export interface Live {
  readonly kind: 'live';
  /** Null until the owner has an address. Nothing listens on the ports until then. */
  readonly target: Target | null;
  /** The end of the time to live, which only a binding made through the API can have. */
  readonly expiresAtMs: number | null;
  /** Set if the next pod of this name was already admitted with these ports. A release then leads to `promised`. */
  readonly promisedUntilMs: number | null;
}

/** The binding was released, and its ports wait for the same name to come back. */
export interface Kept {
  readonly kind: 'kept';
  /** The end of the keep window. */
  readonly expiresAtMs: number;
}

/** The binding was released, and a pod was admitted with its ports, so they must wait for that pod to be stored. */
export interface Promised {
  readonly kind: 'promised';
  /** The end of the keep window or of the promise, whichever is later. */
  readonly expiresAtMs: number;
  readonly promisedUntilMs: number;
  /** Set if the binding is a reservation that expired before its promise did, as when `--reservation-ttl` is lowered. */
  readonly token: string | null;
}

export type Phase = Reserved | Live | Kept | Promised;

export function isReleased(phase: Phase): phase is Kept | Promised {
  return phase.kind === 'kept' || phase.kind === 'promised';
}

export function targetOf(phase: Phase): Target | null {
  return phase.kind === 'live' ? phase.target : null;
}

export function promisedUntilOf(phase: Phase): number | null {
  return phase.kind === 'kept' ? null : phase.promisedUntilMs;
}

/** The reservation's token, or null if the binding is no reservation. */
export function tokenOf(phase: Phase): string | null {
  return phase.kind === 'reserved' || phase.kind === 'promised' ? phase.token : null;
}

/** A target that no load balancer has reported on yet. */
export function newTarget(
  address: string | null,
  hostAddress: string | null = null,
  other: Addresses | null = null,
): Target | null {
  return address === null ? null : { address, hostAddress, other, forwardedBy: null, failures: null };
}

export function areSameAddresses(a: Addresses | null | undefined, b: Addresses | null | undefined): boolean {
  return a?.address === b?.address && a?.hostAddress === b?.hostAddress;
}

export function isSameTarget(a: Target | null, b: Target | null): boolean {
  return areSameAddresses(a, b) && areSameAddresses(a?.other, b?.other);
}

/** The phase after a release, given when the keep window ends. A promise that ends later extends the window. */
export function afterRelease(phase: Reserved | Live, keptUntilMs: number): Kept | Promised {
  const { promisedUntilMs } = phase;
  if (promisedUntilMs === null) return { kind: 'kept', expiresAtMs: keptUntilMs };
  const expiresAtMs = Math.max(keptUntilMs, promisedUntilMs);
  return { kind: 'promised', expiresAtMs, promisedUntilMs, token: tokenOf(phase) };
}

/** The phase after another pod was admitted with the binding's ports. A live binding goes on serving. */
export function afterPromise(phase: Phase, promisedUntilMs: number): Phase {
  if (!isReleased(phase)) return { ...phase, promisedUntilMs };
  const expiresAtMs = Math.max(phase.expiresAtMs, promisedUntilMs);
  return { kind: 'promised', expiresAtMs, promisedUntilMs, token: tokenOf(phase) };
}
