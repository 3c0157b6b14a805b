// When a policy reaches a binding. Only stored state is read, never an event, so a restart releases nothing.
import type { View } from '#libs/store';
import { whySkipped } from '../matching/skipped.js';
import type { Binding } from '../model/binding.js';
import { type Applied, appliedOf, type Moment, type Policy, strategyOf } from '../model/policy.js';
import { policyIdOf } from '../model/refs.js';
import { isUnderway } from '../model/rollout.js';
import type { Rules } from '../model/rules.js';
import { rollouts } from '../model/tables.js';
import { isEditedSince, type Template } from '../model/template.js';
import { holderOf, missingOverrideOf } from './owner.js';

export interface Case {
  readonly view: View;
  readonly rules: Rules;
  readonly template: Template;
  readonly owner: Policy;
  /** The template's own binding. */
  readonly binding: Binding | undefined;
  /** Someone has asked for a reconcile, or has just edited the template. */
  readonly requested: boolean;
}

function isLater(a: Moment | null, b: Moment | null): boolean {
  return a !== null && b !== null && (a.atMs - b.atMs || a.version - b.version) > 0;
}

/** Lazy binds a template that came after the policy, and one that has been edited since it was claimed. */
function wakesLazy({ template, owner }: Case): boolean {
  if (template.unboundHash === null) return isLater(template.edited, owner.edited);
  return isEditedSince(template.unboundHash, template);
}

/** Karmada does not hold a template that passes to a successor of its policy. */
function slipsPastKarmada({ view, rules, template }: Case): boolean {
  return rules.besideKarmada && template.claim !== null && holderOf(view, template) === undefined;
}

function isActivated(given: Case): boolean {
  const { template, owner, binding, requested } = given;
  const strategy = strategyOf(owner);
  if (strategy === 'all' || requested || slipsPastKarmada(given)) return true;
  if (!binding?.applied) return strategy === 'incremental' || wakesLazy(given);
  return binding.applied.revision === owner.applied.revision || isEditedSince(binding.templateHash, template);
}

/**
 * What a binding ran before a rollout, if it is coming back from that rollout's staged policy. An edit made to the
 * policy meanwhile stays held, unless its strategy holds nothing.
 */
function restoredFor({ view, template, owner, binding }: Case): Applied | undefined {
  if (strategyOf(owner) === 'all') return undefined;
  const rollout = view.get(rollouts, owner.id);
  if (!rollout || !(isUnderway(rollout) || rollout.phase === 'undoing')) return undefined;
  if (!binding?.claim || policyIdOf(binding.claim) !== policyIdOf(rollout.staged)) return undefined;
  const revision = rollout.earlier.revisionByTemplate[template.id];
  return rollout.earlier.appliedByRevision[revision ?? ''] ?? appliedOf(rollout.original.spec);
}

/** What to give the binding now, along with the template's current content; undefined to hold both back. */
export function appliedNow(given: Case): Applied | undefined {
  const { view, rules, template, owner, binding } = given;
  if (whySkipped(template, rules) || missingOverrideOf(view, owner, template) !== undefined) return undefined;
  // A malformed policy has nothing to give, but must not keep an owner's new image from the clusters.
  if (owner.problem !== null) return binding?.applied ?? undefined;
  return restoredFor(given) ?? (isActivated(given) ? owner.applied : undefined);
}
