import type { Work } from '#libs/service/pacer';
import type { Draft } from '../claims/draft.js';
import { dependencyRisks } from '../dependencies/risks.js';
import { changesIn, heldIn, type ResourceChange } from './changes.js';
import { collisionWarnings } from './collisions.js';
import type { Warning } from './warnings.js';

/** What a call does. A preview and the real thing are the same draft. */
export interface Effects {
  readonly changes: readonly ResourceChange[];
  readonly held: readonly ResourceChange[];
  readonly warnings: readonly Warning[];
}

export function* effectsOf(draft: Draft, otherWarnings: readonly Warning[] = []): Work<Effects> {
  const changes = yield* changesIn(draft);
  const held = yield* heldIn(draft);
  const risks = yield* dependencyRisks(draft.view, draft.rules, changes, held);
  return { changes, held, warnings: [...otherWarnings, ...risks, ...(yield* collisionWarnings(draft))] };
}
