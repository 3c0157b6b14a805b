import type { Work } from '#libs/service/pacer';
import type { Draft } from '../claims/draft.js';
import { pendingPolicyOf } from '../claims/standing.js';
import { clustersNamedBy, appliedOf, propagatesDependencies } from '../model/policy.js';
import { describePolicy, policyIdOf } from '../model/refs.js';
import { isUnderway, type Rollout } from '../model/rollout.js';
import { policies, rollouts, templatesByReference } from '../model/tables.js';
import { type Effects, effectsOf } from '../preview/effects.js';
import { counted } from '../preview/summary.js';
import { policyWarnings, type Warning } from '../preview/warnings.js';
import { remainingOf, type Situation, stagedPolicyOf } from './members.js';
import { movesTo, save } from './moves.js';
import { stagedManifestOf } from './staging.js';
import { nextStep } from './step.js';

const MOST_OUTRANKED = 3;

/** Policies that would win new resources over the policy itself, and lose them to the staged one. */
function outrankedWarnings({ view, rollout }: Situation): Warning[] {
  const { spec } = stagedManifestOf(rollout);
  const kinds = new Set(spec.resourceSelectors.map(({ kind }) => kind));
  const outranked = [...view.rows(policies)].filter(
    (other) =>
      other.id !== rollout.id &&
      other.id !== policyIdOf(rollout.staged) &&
      other.ref.namespace === rollout.staged.namespace &&
      other.spec.priority >= rollout.target.spec.priority &&
      other.spec.priority <= spec.priority &&
      other.spec.resourceSelectors.some(({ kind }) => kinds.has(kind)),
  );
  return outranked.slice(0, MOST_OUTRANKED).map(({ ref }) => ({
    reason: 'STAGED_POLICY_OUTRANKS',
    message: `While the rollout lasts, new resources may go to ${describePolicy(rollout.staged)} (priority ${spec.priority}) and not to ${describePolicy(ref)}. Raise that policy's priority above it if this matters.`,
  }));
}

function openHoldWarnings(situation: Situation): Warning[] {
  const { view, rules } = situation;
  const held = rules.besideKarmada
    ? remainingOf(situation).filter((one) => pendingPolicyOf(view, one, rules))
    : [];
  if (held.length === 0) return [];
  const message = `Karmada is holding an earlier edit of this policy back from ${counted(held.length, 'resource')}. An undo, or a restart of Karmada, gives them that edit.`;
  return [{ reason: 'EARLIER_EDIT_HELD', message }];
}

/** No order is safe when owners choose it, or when clusters are both added and removed. */
function partingWarnings(situation: Situation): Warning[] {
  const { view, rules, rollout } = situation;
  const [from, to] = [appliedOf(rollout.original.spec), appliedOf(rollout.target.spec)];
  const [before, after] = [clustersNamedBy(from), clustersNamedBy(to)];
  const gains = after.some((name) => !before.includes(name));
  const loses = before.some((name) => !after.includes(name));
  const keeps = (applied: typeof from): boolean => rules.propagateDeps && propagatesDependencies(applied);
  const isRisky = rollout.options.onEdit
    ? (gains && !keeps(to)) || (loses && !keeps(from))
    : gains && loses && !keeps(from);
  if (!isRisky) return [];
  const dependencies = remainingOf(situation).filter(
    ({ id }) => view.index(templatesByReference).get(id).size > 0,
  );
  if (dependencies.length === 0) return [];
  const message = `Workloads need ${counted(dependencies.length, 'resource')} that this rollout moves apart from them, so for a time some will be on a cluster without what they need. Set spec.propagateDeps: true first, or add and remove clusters in two rollouts by batches.`;
  return [{ reason: 'DEPENDENCIES_MOVE_APART', message }];
}

/** Plays the rest of a rollout with every batch healthy. */
function* playOut(draft: Draft, rollout: Rollout): Work {
  const situation = { view: draft.view, rules: draft.rules, rollout };
  yield* draft.perform([{ type: 'put-policy', manifest: stagedManifestOf(rollout) }]);
  yield;
  const staged = stagedPolicyOf(situation);
  if (staged) yield* draft.perform(movesTo(staged, remainingOf(situation)));
  yield* draft.perform(save(rollout, { phase: 'promoting' }));
  for (;;) {
    const latest = draft.view.get(rollouts, rollout.id) ?? rollout;
    const stages = nextStep({ ...situation, rollout: latest }, rollout.startedAtMs);
    if (stages.length === 0) return;
    for (const stage of stages) yield* draft.perform(stage);
  }
}

/** What a rollout has yet to do if it succeeds, and its risks. The draft is left as it was. */
export function* forecast(draft: Draft, rollout: Rollout): Work<Effects> {
  const situation = { view: draft.view, rules: draft.rules, rollout };
  const warnings = [
    // The rollout is the hold here, so the risk of the policy's own strategy beside Karmada does not arise.
    ...policyWarnings(rollout.target, { ...draft.rules, besideKarmada: false }),
    ...outrankedWarnings(situation),
    ...openHoldWarnings(situation),
    ...partingWarnings(situation),
  ];
  return yield* draft.trial(function* (trial) {
    if (isUnderway(rollout)) yield* playOut(trial, rollout);
    return yield* effectsOf(trial, warnings);
  });
}
