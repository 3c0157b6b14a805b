import { randomUUID } from 'node:crypto';
import { isIP } from 'node:net';
import { defineOrderedTable, orderedIndex, type View } from '#libs/store';
import type { Labels, Origin } from '../names.js';
import type { ListenerAttribute, Protocol } from '../pools/pool.js';
import { isSameTarget, type Live, type Phase, type Target, targetOf } from './phase.js';

/** One slot of a binding. */
export interface BoundPort {
  /** The pool's ID. */
  readonly pool: string;
  readonly item: string;
  readonly protocol: Protocol;
  /** The slot's first port on the load balancers. */
  readonly port: number;
  readonly targetPort: number;
  /** If set, traffic goes to this port of the target's `hostAddress`, and not to `targetPort`. */
  readonly hostPort?: number;
  /** If set, the target listens on `port` itself, and `targetPort` only tells this request from the binding's others. */
  readonly passthrough?: true;
  /** If set, it replaces the pool's listener attribute for this port. */
  readonly attribute?: ListenerAttribute;
  /**
   * Set if a pod was given this port and does not hold the slot, as when its pool was lost with the database. The pod
   * cannot be told another port, so it takes the slot as soon as it can.
   */
  readonly missing?: true;
}

/** The port that the slot's traffic arrives at. */
export function arrivalPortOf({ port, targetPort, hostPort, passthrough }: BoundPort): number {
  return passthrough ? port : (hostPort ?? targetPort);
}

export function heldPortsOf({ ports }: Pick<Binding, 'ports'>): readonly BoundPort[] {
  return ports.some(({ missing }) => missing) ? ports.filter(({ missing }) => !missing) : ports;
}

export function isSameSlot(a: BoundPort, b: Omit<BoundPort, 'targetPort'>): boolean {
  return a.port === b.port && a.protocol === b.protocol && a.pool === b.pool && a.item === b.item;
}

/** Those of `ports` whose slots are not among `others`. */
export function portsNotIn(ports: readonly BoundPort[], others: readonly BoundPort[]): BoundPort[] {
  const keyOf = ({ pool, item, protocol, port }: BoundPort): string => `${pool}/${item}/${protocol}/${port}`;
  const keys = new Set(others.map(keyOf));
  return ports.filter((port) => !keys.has(keyOf(port)));
}

/** A set of ports that one name holds. */
export interface Binding<P extends Phase = Phase> {
  /** `namespace/name`. A pod's binding has the pod's name. */
  readonly id: string;
  /** New each time the binding is made or reclaimed. A pod's binding has the pod's UID, which outlasts the database. */
  readonly uid: string;
  readonly origin: Origin;
  /** The pod's UID for a pod's binding, the pod's name for a reservation, and otherwise whatever the caller gave. */
  readonly owner: string;
  readonly labels: Labels | null;
  readonly ports: readonly BoundPort[];
  /** How long the ports are kept for this name after a release. */
  readonly keepMs: number;
  /** Whether the last SetTarget call removed the target. */
  readonly targetCleared: boolean;
  /** The last time to live that it was given, or 0. */
  readonly ttlMs: number;
  /** Null while it takes new sessions. Otherwise, the load balancers that have confirmed that they take none. */
  readonly closedBy: readonly string[] | null;
  readonly pod: { readonly ready: boolean; readonly terminating: boolean } | null;
  /** The store's revision at its last change, by which a watch resumes. */
  readonly revision: number;
  readonly createdAtMs: number;
  readonly phase: P;
}

export const RESERVATION_MARKER = '/reservation~';

/** Reservations share the table with other bindings, under a name that no pod or caller can have, as it has a `~`. */
export function reservationIdOf(namespace: string, token: string): string {
  return `${namespace}${RESERVATION_MARKER}${token}`;
}

export const [BINDINGS, BINDINGS_IN_ORDER] = defineOrderedTable<Binding>('ports_bindings');

type BindingFields = Pick<Binding, 'id' | 'uid' | 'origin' | 'owner' | 'ports' | 'createdAtMs'> &
  Partial<Pick<Binding, 'labels' | 'keepMs' | 'closedBy' | 'pod'>> & {
    readonly targetCleared?: true | null;
    readonly ttlMs?: number | null;
    readonly revision?: number | null;
  };

/** Lists the fields one by one, so that all bindings have the same compact layout in V8. */
export function newBinding(fields: BindingFields, phase: Phase): Binding {
  const { id, uid, origin, owner, labels = null, ports, keepMs = 0, createdAtMs } = fields;
  return {
    id,
    uid,
    origin,
    owner,
    labels,
    ports,
    keepMs,
    targetCleared: fields.targetCleared === true,
    ttlMs: fields.ttlMs ?? 0,
    closedBy: fields.closedBy ?? null,
    pod: fields.pod ?? null,
    revision: fields.revision ?? 0,
    createdAtMs,
    phase,
  };
}

/** A reservation, or the kept ports of a pod that is gone, with a new uid. */
export function newClusterBinding(fields: Omit<BindingFields, 'uid' | 'origin'>, phase: Phase): Binding {
  return newBinding({ ...fields, uid: randomUUID(), origin: 'cluster' }, phase);
}

export function isLive(binding: Binding | undefined): binding is Binding<Live> {
  return binding?.phase.kind === 'live';
}

export function withTarget(binding: Binding<Live>, target: Target | null): Binding<Live> {
  return { ...binding, phase: { ...binding.phase, target } };
}

export function withExpiry<P extends Phase>(binding: Binding<P>, expiresAtMs: P['expiresAtMs']): Binding<P> {
  return { ...binding, phase: { ...binding.phase, expiresAtMs } };
}

/** Whether two versions of a binding need the same listeners. */
export function sameForwarding(a: Binding, b: Binding): boolean {
  return (
    a.uid === b.uid &&
    isSameTarget(targetOf(a.phase), targetOf(b.phase)) &&
    (a.closedBy === null) === (b.closedBy === null) &&
    heldPortsOf(a).length === heldPortsOf(b).length
  );
}

/** The binding, closed to new sessions or open to them. It is the same object if it already was. */
export function withClosed<P extends Phase>(binding: Binding<P>, isClosed: boolean): Binding<P> {
  return isClosed === (binding.closedBy !== null) ? binding : { ...binding, closedBy: isClosed ? [] : null };
}

/** Where one of a target's ports leads. `family` chooses among a dual-stack pod's addresses. */
export function addressFor(target: Target, { hostPort }: BoundPort, family?: number): string | null {
  const [first, second] = [target, target.other].map((addresses) =>
    hostPort === undefined ? addresses?.address : addresses?.hostAddress,
  );
  return (second && isIP(second) === family ? second : first) ?? null;
}

/** The bindings that expire, ordered by origin and then by time. */
export const BINDINGS_BY_EXPIRY = orderedIndex(BINDINGS, ({ id, origin, phase: { expiresAtMs } }) =>
  expiresAtMs === null ? undefined : `${origin} ${String(expiresAtMs).padStart(16, '0')} ${id}`,
);

export function expiringBindings(view: View, origin: Origin): Iterable<Binding> {
  return view.index(BINDINGS_BY_EXPIRY).range({ prefix: `${origin} ` });
}
