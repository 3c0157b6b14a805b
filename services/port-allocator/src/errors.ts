import { FleetError, quote } from '#libs/service';
import type { Transaction } from '#libs/store';
import type { Origin } from './names.js';

/** `field` is a path in the Pool message, such as `items[0].endPort`. */
export function invalidPool(pool: string, field: string, fault: string): FleetError {
  const message = `Pool ${quote(pool)}, ${field}: ${fault}`;
  return new FleetError('INVALID_ARGUMENT', 'INVALID_POOL', message, { pool, field, fault });
}

/** The pool is well formed, but conflicts with a stored pool or binding. */
export function poolConflict(reason: string, pool: string, field: string, fault: string): FleetError {
  const { message, metadata } = invalidPool(pool, field, fault);
  return new FleetError('FAILED_PRECONDITION', reason, message, metadata);
}

export function invalidRequest(field: string, fault: string): FleetError {
  return new FleetError('INVALID_ARGUMENT', 'INVALID_REQUEST', `${field}: ${fault}`, { field });
}

export function poolNotFound(pool: string): FleetError {
  const message = `There is no pool ${quote(pool)}. Check its name and namespace, or apply it first.`;
  return new FleetError('NOT_FOUND', 'POOL_NOT_FOUND', message, { pool });
}

export class PoolNotReadyError extends FleetError {
  /** `awaitsLookup` is true if a load balancer has not been looked up yet, so a retry may succeed within moments. */
  constructor(
    pool: string,
    protocol: string,
    cause: string,
    readonly awaitsLookup = false,
  ) {
    const message = `Pool ${quote(pool)} has no item that is ready for ${protocol}. ${cause}`;
    super('FAILED_PRECONDITION', 'POOL_NOT_READY', message, { pool, protocol });
  }
}

/** A refusal that another commit may end within moments, so the caller's write is worth repeating. */
export class PassingRefusal extends FleetError {}

export function bindingReleased(binding: string): FleetError {
  const message = `Binding ${quote(binding)} was released, and its ports are only kept. Allocate it again first.`;
  return new FleetError('FAILED_PRECONDITION', 'BINDING_RELEASED', message, { binding });
}

export function bindingNotFound(binding: string): FleetError {
  const message = `There is no binding ${quote(binding)}. Check its name and namespace, or allocate it first.`;
  return new FleetError('NOT_FOUND', 'BINDING_NOT_FOUND', message, { binding });
}

export function bindingExists(binding: string, difference: string): FleetError {
  const message = `Binding ${quote(binding)} already exists, ${difference}. Release it first, or choose another name.`;
  return new FleetError('ALREADY_EXISTS', 'BINDING_EXISTS', message, { binding });
}

export function wrongOrigin(kind: 'Pool' | 'Binding', id: string, origin: Origin): FleetError {
  const where =
    origin === 'cluster'
      ? `comes from Kubernetes. Change its ${kind === 'Pool' ? 'PortPool' : 'pod'} there`
      : 'was made through the API. Change it there, or use another name';
  return new FleetError('FAILED_PRECONDITION', 'WRONG_ORIGIN', `${kind} ${quote(id)} ${where}.`, {
    [kind.toLowerCase()]: id,
  });
}

/**
 * Runs the part of a decision that concerns one object. If that part is refused, only its changes are undone and the
 * refusal is returned, so one bad object does not block the others.
 */
export function attempt<T>(tx: Transaction, work: () => T): T | FleetError {
  try {
    return tx.transact(work);
  } catch (error) {
    if (error instanceof FleetError) return error;
    throw error;
  }
}
