// Selects bindings and history entries by pool, item and port.
import type { ListBindingsRequest } from '#libs/contracts/ports';
import type { View } from '#libs/store';
import type { Binding, BoundPort } from '../bindings/binding.js';
import { invalidRequest } from '../errors.js';
import { segmentLengthOf } from '../history/history.js';
import { nameOf } from '../names.js';
import type { Scope } from './listing.js';

export interface SlotFilter {
  /** Identifies the filter in page tokens. It is empty if the filter lets everything through. */
  readonly text: string;
  readonly includes: (slot: Pick<BoundPort, 'pool' | 'item' | 'port'>, lastPort: number) => boolean;
}

export function decodeSlotFilter(
  request: Pick<ListBindingsRequest, 'pool' | 'poolNamespace' | 'item' | 'port'>,
): SlotFilter {
  const { pool, poolNamespace, item, port } = request;
  if (port > 65_535) throw invalidRequest('port', `${port} is not a port. Give 1 to 65535.`);
  const fields = [pool, poolNamespace, item, port];
  return {
    text: fields.some(Boolean) ? JSON.stringify(fields) : '',
    includes: (slot, lastPort) =>
      (port === 0 || (port >= slot.port && port <= lastPort)) &&
      (item === '' || item === slot.item) &&
      (pool === '' || pool === nameOf(slot.pool).name) &&
      (poolNamespace === '' || poolNamespace === nameOf(slot.pool).namespace),
  };
}

/** The scope, narrowed to the bindings that have a slot which passes the filter. */
export function narrowed(view: View, scope: Scope, filter: SlotFilter): Scope<Binding> {
  if (filter.text === '') return scope;
  const passes = (port: BoundPort): boolean =>
    filter.includes(port, port.port + segmentLengthOf(view, port) - 1);
  return {
    prefix: scope.prefix,
    text: scope.text + filter.text,
    includes: (binding) => binding.ports.some(passes) && scope.includes(binding),
  };
}
