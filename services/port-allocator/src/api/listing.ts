import { EventType, type WatchPoolsRequest } from '#libs/contracts/ports';
import { matchesSelector, parseSelector } from '#libs/manifests/selectors';
import { type Page, pageOf, type PageRequest } from '#libs/service';
import type { Ordered } from '#libs/store';
import { type Labels, nameOf } from '../names.js';

interface Listed {
  readonly id: string;
  readonly labels: Labels | null;
}

/** What a list or watch covers. */
export interface Scope<R extends Listed = Listed> {
  /** What every ID in the scope starts with. */
  readonly prefix: string;
  /** Identifies the scope in page tokens, so that a token cannot be used with another scope. */
  readonly text: string;
  readonly includes: (row: R) => boolean;
}

type ScopeRequest = Pick<WatchPoolsRequest, 'namespace' | 'labelSelector'> & { name?: string };

/** For `@InNamespaces`: a list or watch with no namespace covers them all. */
export const listedIn = ({ namespace }: { namespace: string }): string[] => [namespace];

/** For `@InNamespaces`: an object with no namespace is in `default`. */
export const namedIn = ({ namespace }: { namespace: string }): string[] => [namespace || 'default'];

export function decodeScope(kind: 'pools' | 'bindings' | 'history', request: ScopeRequest): Scope {
  const { namespace, name = '', labelSelector } = request;
  const selector = parseSelector(labelSelector);
  const prefix = namespace === '' ? '' : `${namespace}/${name}`;
  return {
    prefix,
    text: `${kind} ${namespace} ${labelSelector}`,
    includes: ({ id, labels }) =>
      id.startsWith(prefix) &&
      (name === '' || nameOf(id).name === name) &&
      matchesSelector(selector, labels ?? {}),
  };
}

export function* rowsIn<R extends Listed>(rows: Ordered<R>, scope: Scope<R>, after?: string): Generator<R> {
  for (const row of rows.range({ prefix: scope.prefix, after })) if (scope.includes(row)) yield row;
}

export function pageIn<R extends Listed>(rows: Ordered<R>, scope: Scope<R>, request: PageRequest): Page<R> {
  return pageOf(request, {
    scope: scope.text,
    after: (key) => rowsIn(rows, scope, key),
    keyOf: ({ id }) => id,
  });
}

/** To a watch, an object that enters its scope is added, and an object that leaves its scope is deleted. */
export function eventTypeOf(wasInScope: boolean, isInScope: boolean): EventType | undefined {
  if (isInScope) return wasInScope ? EventType.EVENT_TYPE_MODIFIED : EventType.EVENT_TYPE_ADDED;
  return wasInScope ? EventType.EVENT_TYPE_DELETED : undefined;
}
