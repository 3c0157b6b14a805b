import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '#libs/json';
import { NEUVECTOR_CODE } from '#libs/retry';
import { isRefusal } from '../neuvector/errors.js';
import { recordsOf } from '../neuvector/fields.js';
import type { Samples } from './samples.js';

/** A page of this many records is parsed quickly enough not to delay a health check. */
export const PAGE_SIZE = 10_000;

/** What a source uses to read the controller and to record samples. */
export interface SourceContext {
  readonly get: (path: string) => Promise<JsonObject>;
  /** Visits the items concurrently. If one item fails, the others are still read, and then the source fails. */
  readonly forEach: <T>(items: readonly T[], visit: (item: T) => Promise<void>) => Promise<void>;
  readonly add: Samples['add'];
  /** The controller's host, which is the `target` label of most samples. */
  readonly target: string;
  /** The IDs of the stores that should be members of this cluster's federation. */
  readonly expectedStores: readonly string[];
}

/** Treats "not found" as an empty response, for an object that may have been deleted since it was listed. */
export function emptyIfAbsent(error: unknown): JsonObject {
  if (isRefusal(error, 404, NEUVECTOR_CODE.objectNotFound)) return {};
  throw error;
}

/** Visits every record of a paged list. `pathWithQuery` ends in `?` or `&`. */
export async function forEachRecord(
  get: SourceContext['get'],
  pathWithQuery: string,
  field: string,
  visit: (record: JsonObject) => void,
): Promise<void> {
  let previousFirst: JsonObject | undefined;
  // A function of its own, so that a page is no longer in memory while the next one is awaited.
  const visitPage = async (start: number): Promise<boolean> => {
    const answer = await get(`${pathWithQuery}start=${start}&limit=${PAGE_SIZE}`);
    const records = recordsOf(answer, field);
    // A server that ignores the paging parameters would return the same page for ever.
    if (start > 0 && isDeepStrictEqual(records[0], previousFirst)) return false;
    previousFirst = records[0];
    records.forEach(visit);
    return (answer[field] as unknown[] | null | undefined)?.length === PAGE_SIZE;
  };
  let start = 0;
  while (await visitPage(start)) start += PAGE_SIZE;
}
