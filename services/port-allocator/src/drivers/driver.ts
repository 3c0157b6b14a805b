// What the allocator asks of a kind of load balancer. The allocator decides what should listen; a driver makes it so.

export type Protocol = 'TCP' | 'UDP';

/** A PortPool's `listenerAttribute`, as the user wrote it. Each driver reads the fields that it knows. */
export type ListenerAttribute = Readonly<Record<string, unknown>>;

/** A slot that should forward: port `port + i` leads to `targetPort + i`, for each `i` below `length`. */
export interface Listener {
  readonly protocol: Protocol;
  readonly port: number;
  readonly length: number;
  /** An IPv4 or IPv6 address. */
  readonly targetAddress: string;
  readonly targetPort: number;
  readonly attribute: ListenerAttribute;
  /** The binding's uid. When it changes, the slot has a new holder, and the old one's sessions should end. */
  readonly holder: string;
}

/** A pool item's ports on one load balancer. A driver touches nothing outside its ranges. */
export interface PortRange {
  readonly startPort: number;
  /** Exclusive, and cut to whole slots. */
  readonly endPort: number;
  readonly segmentLength: number;
  readonly protocols: readonly Protocol[];
  /** The pool came from BCS: the listeners that BCS made in this range, used or not, now count as ours. */
  readonly adopt: boolean;
  /** No pool has it any more: remove our listeners in it, unless wanted. It is passed until a full pass succeeds. */
  readonly retired: boolean;
}

/** Everything that is wanted on some ports of one load balancer. */
export interface Wanted {
  readonly ranges: readonly PortRange[];
  /**
   * The slots in question, by first port, each for both protocols: a slot here with no listener below must forward
   * nothing. `all` is a full pass over the ranges, which trusts nothing remembered and so repairs drift.
   */
  readonly ports: readonly number[] | 'all';
  readonly listeners: readonly Listener[];
}

/** A slot that is not as wanted, be it one to set up or one to remove. It is asked for again after a backoff. */
export interface ListenerFailure {
  readonly protocol: Protocol;
  readonly port: number;
  /** Shown on the binding: the cause and the fix, and no secret. */
  readonly message: string;
}

/** A load balancer's addresses and abilities. It is stored, so that allocating never waits for a driver. */
export interface LoadBalancerFacts {
  readonly name: string;
  /** The provider's own ID, without the region. */
  readonly providerId: string;
  readonly region: string;
  readonly type: string;
  /** With no IP and no DNS name, its items allocate nothing. */
  readonly ips: readonly string[];
  readonly dnsName?: string;
  readonly scheme?: string;
  readonly awsLBType?: string;
  /** How many listeners our ranges may have in all: the quota, less the listeners of others. Absent means no limit. */
  readonly listenerQuota?: number;
  /** Whether a segment of N ports costs one listener, costs N, or cannot be had. */
  readonly segments: 'one-listener' | 'listener-per-port' | 'unsupported';
  /**
   * `separate`: TCP and UDP on one number are two listeners, and may belong to two bindings. `shared`: they are one
   * listener, so a number goes to one binding, and has one target port.
   */
  readonly portSpace: 'separate' | 'shared';
  /** The protocols that cannot be served now, each with the cause and the fix. */
  readonly unavailable?: Readonly<Partial<Record<Protocol, string>>>;
}

/** `problem` is for a lasting cause, such as an ID that does not exist or a driver that is not configured. */
export type Description = { readonly facts: LoadBalancerFacts } | { readonly problem: string };

/**
 * `describe` and `sync` run on the leading replica, and never during admission. The allocator repeats what fails,
 * with backoff, so a driver retries only what is worth retrying within a call.
 */
export interface Driver {
  /** The one spelling of an ID that all other calls use. Does no I/O; throws an Error that says what was expected. */
  canonicalId(id: string): string;
  /** Does no I/O; throws an Error that names the field at fault. */
  checkAttribute?(attribute: ListenerAttribute): void;
  /**
   * Called for new load balancers, after `DriverHost.changed`, and before each periodic full pass. An ID that is left
   * out of the answer keeps its last facts and is asked for again, as all are if this throws.
   */
  describe(
    loadBalancers: readonly { readonly id: string; readonly ranges: readonly PortRange[] }[],
    signal: AbortSignal,
  ): Promise<ReadonlyMap<string, Description>>;
  /**
   * Makes the slots in question forward as wanted, and gives those that do not. The others count as done, which makes
   * their bindings ready. Throwing fails the whole batch, but leaves ready what was ready.
   *
   * A load balancer has one call at a time, and changes made meanwhile form its next batch. The first call after
   * taking the lead is a full pass. Any other should cost in proportion to `wanted.ports`. A listener that we neither
   * created nor adopted is never changed: where one is in the way, report a failure.
   */
  sync(id: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]>;
  /** This replica no longer leads, or is stopping. No call is running. Drop what is held or remembered. */
  standDown?(): void | Promise<void>;
}
