import type { View } from '#libs/store';
import type { Intent } from '../claims/draft.js';
import { bindingOf } from '../claims/standing.js';
import { inWavesTo } from '../dependencies/waves.js';
import { selects } from '../matching/rank.js';
import { whySkipped } from '../matching/skipped.js';
import { compareText } from '../model/json.js';
import { type Applied, appliedOf, type Policy } from '../model/policy.js';
import { policyIdOf } from '../model/refs.js';
import type { Earlier, Rollout } from '../model/rollout.js';
import type { Rules } from '../model/rules.js';
import { type Lookup, lookUp, policies, rollouts, templates, templatesByClaim } from '../model/tables.js';
import type { Template } from '../model/template.js';

/** A rollout, and the state that it is judged in. */
export interface Situation {
  readonly view: View;
  readonly rules: Rules;
  readonly rollout: Rollout;
}

export function stagedPolicyOf({ view, rollout }: Situation): Policy | undefined {
  return view.get(policies, policyIdOf(rollout.staged));
}

/** The rollout of the policy that has claimed a template. */
export function rolloutOver(view: Lookup, { claim }: Template): Rollout | undefined {
  return claim ? view.get(rollouts, policyIdOf(claim)) : undefined;
}

/** Tells whether a template is still to be moved: the old policy has it, and the new version would change it. */
export function remainingTestOf({ view, rules, rollout }: Situation): (template: Template) => boolean {
  const { revision } = appliedOf(rollout.target.spec);
  return (template) =>
    template.claim !== null &&
    policyIdOf(template.claim) === rollout.id &&
    bindingOf(view, template)?.applied?.revision !== revision &&
    selects(rollout.target, template) &&
    whySkipped(template, rules) === undefined;
}

export function remainingOf(situation: Situation): Template[] {
  const { view, rollout } = situation;
  return lookUp(view, templates, templatesByClaim, rollout.id).filter(remainingTestOf(situation));
}

export function movedCountOf({ view, rollout }: Situation): number {
  return view.index(templatesByClaim).get(policyIdOf(rollout.staged)).size;
}

function compareByLabel(label: string, a: Template, b: Template): number {
  const [first, second] = [a, b].map(({ labels }) =>
    Object.hasOwn(labels, label) ? labels[label] : undefined,
  );
  if (first === undefined || second === undefined)
    return Number(first === undefined) - Number(second === undefined);
  // So that wave=2 comes before wave=10.
  const areNumbers = /^\d+$/.test(first) && /^\d+$/.test(second);
  return areNumbers ? Number(first) - Number(second) : compareText(first, second);
}

/** What is left, in the order in which it moves. No batch spans two waves. */
export function remainingWavesOf(situation: Situation): Template[][] {
  const { view, rollout } = situation;
  const ordered = remainingOf(situation).sort(
    (a, b) =>
      compareByLabel(rollout.options.orderByLabel, a, b) ||
      compareText(a.ref.namespace, b.ref.namespace) ||
      compareText(a.id, b.id),
  );
  return inWavesTo(view, ordered, appliedOf(rollout.target.spec));
}

/** Notes what templates run before they move, where the old policy alone could not bring that back. */
export function rememberEarlier({ view, rollout }: Situation, moving: readonly Template[]): Earlier {
  const usual = appliedOf(rollout.original.spec).revision;
  const revisionByTemplate = { ...rollout.earlier.revisionByTemplate };
  const appliedByRevision: Record<string, Applied> = { ...rollout.earlier.appliedByRevision };
  for (const template of moving) {
    const applied = bindingOf(view, template)?.applied;
    if (!applied || applied.revision === usual) continue;
    revisionByTemplate[template.id] = applied.revision;
    appliedByRevision[applied.revision] = applied;
  }
  return { revisionByTemplate, appliedByRevision };
}

export function movesTo(to: Policy, moving: readonly Template[]): Intent[] {
  return moving.map((template) => ({ type: 'move', template, to }));
}

export function save(rollout: Rollout, change: Partial<Rollout> = {}): Intent[] {
  return [{ type: 'save-rollout', rollout: { ...rollout, ...change } }];
}
