import type { Intent } from '../claims/draft.js';
import type { Policy } from '../model/policy.js';
import { isComparable, isEditedSince, type Template } from '../model/template.js';
import { remainingOf, type Situation, stagedPolicyOf } from './members.js';
import { save, stagesToMove } from './moves.js';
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

/** Moves the resources that their owners have edited. A hash that cannot be checked is taken anew, and moves nothing. */
export function followEdits(situation: Situation, staged: Policy): Intent[][] {
  const { rollout } = situation;
  const remaining = remainingOf(situation);
  const edited = remaining.filter((template) => isEditedSince(rollout.baselines[template.id], template));
  if (edited.length > 0) return stagesToMove(situation, staged, edited);
  const known = remaining.every(({ id, hash }) => isComparable(rollout.baselines[id], hash));
  return known ? [] : [save(rollout, { baselines: baselinesOf(remaining) })];
}
