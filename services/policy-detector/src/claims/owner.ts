import type { View } from '#libs/store';
import { preempts, rankPolicies, selects } from '../matching/rank.js';
import { whySkipped } from '../matching/skipped.js';
import type { Claim } from '../model/claim.js';
import type { Policy } from '../model/policy.js';
import { POLICY_API, policyIdOf, templateIdOf } from '../model/refs.js';
import type { Rules } from '../model/rules.js';
import { type Lookup, policies, templates } from '../model/tables.js';
import type { Template } from '../model/template.js';

/** The policy that a claim names, unless it is gone, going, or a namesake with another ID. */
function claimantOf(view: Lookup, claim: Claim | null): Policy | undefined {
  const policy = claim ? view.get(policies, policyIdOf(claim)) : undefined;
  return policy && policy.permanentId === claim?.permanentId && !policy.deleting ? policy : undefined;
}

/** The policy whose claim on a template still counts. A malformed one keeps what it has. */
export function holderOf(view: Lookup, template: Template): Policy | undefined {
  const claimant = claimantOf(view, template.claim);
  return claimant && (claimant.problem !== null || selects(claimant, template)) ? claimant : undefined;
}

/** The policy that a template must carry. Claims stick: a better policy takes one only by preemption. */
export function ownerOf(view: View, template: Template, rules: Rules): Policy | undefined {
  if (whySkipped(template, rules)) return claimantOf(view, template.claim);
  const holder = holderOf(view, template);
  if (!holder) return rankPolicies(view, template)[0];
  if (!rules.preemption || holder.problem !== null) return holder;
  return rankPolicies(view, template).find((policy) => preempts(policy, holder, template)) ?? holder;
}

/** The first of a policy's dependentOverrides that does not exist. Override policies are kept as skipped templates. */
export function missingOverrideOf(view: Lookup, { spec }: Policy, { ref }: Template): string | undefined {
  const exists = (kind: string, namespace: string, name: string): boolean =>
    view.get(templates, templateIdOf({ apiVersion: POLICY_API, kind, namespace, name })) !== undefined;
  return spec.dependentOverrides?.find(
    (name) => !exists('OverridePolicy', ref.namespace, name) && !exists('ClusterOverridePolicy', '', name),
  );
}
