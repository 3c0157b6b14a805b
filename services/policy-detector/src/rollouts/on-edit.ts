import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../claims/draft.js';
import { inWavesTo } from '../dependencies/waves.js';
import type { Policy } from '../model/policy.js';
import { isComparable, isEditedSince, type Template } from '../model/template.js';
import { movesTo, rememberEarlier, remainingOf, save, type Situation, stagedPolicyOf } from './members.js';
import { interferenceWith } from './staging.js';

export function baselinesOf(members: readonly Template[]): Record<string, string> {
  return Object.fromEntries(members.map(({ id, hash }) => [id, hash]));
}

/** The policy to which an edit or a reconcile moves a resource now, if the rollout is of that sort. */
export function onEditTargetOf(situation: Situation): Policy | undefined {
  const { phase, options } = situation.rollout;
  const isOpen = phase === 'running' && options.onEdit;
  return isOpen && interferenceWith(situation) === undefined ? stagedPolicyOf(situation) : undefined;
}

export function stagesToMove(situation: Situation, staged: Policy, moving: readonly Template[]): Intent[][] {
  const { view, rollout } = situation;
  const earlier = rememberEarlier(situation, moving);
  const moves = inWavesTo(view, moving, staged.applied).map((wave) => movesTo(staged, wave));
  return isDeepStrictEqual(earlier, rollout.earlier) ? moves : [save(rollout, { earlier }), ...moves];
}

/** Moves the resources that their owners have edited. A hash that cannot be checked is taken anew, and moves nothing. */
export function followEdits(situation: Situation, staged: Policy): Intent[][] {
  const { rollout } = situation;
  const remaining = remainingOf(situation);
  const edited = remaining.filter((template) => isEditedSince(rollout.baselines[template.id], template));
  if (edited.length > 0) return stagesToMove(situation, staged, edited);
  const known = remaining.every(({ id, hash }) => isComparable(rollout.baselines[id], hash));
  return known ? [] : [save(rollout, { baselines: baselinesOf(remaining) })];
}
