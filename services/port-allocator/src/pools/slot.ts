/** A slot that is held now or was held before. The primary key of its row is what gives a port one owner. */
export interface Slot {
  /** `namespace/pool/item/protocol/number` */
  readonly id: string;
  /** The ID of the binding that holds the slot, or null if the slot is free. */
  readonly holder: string | null;
  /** A free slot's place in the queue for reuse, lowest first. Null while it is held or `awaiting` is not empty. */
  readonly rank: number | null;
  /** Null if no client was ever sent to the slot. A holder that never gets traffic leaves it as it was. */
  readonly vacancy: Vacancy | null;
}

/** What a slot's last user left behind. */
export interface Vacancy {
  /** That user's namespace. Its clients may go on sending to the slot for a while. */
  readonly namespace: string;
  /** When its traffic was stopped. */
  readonly sinceMs: number;
  /** The load balancers that have yet to confirm that the slot forwards nothing. */
  readonly awaiting: readonly string[];
}
