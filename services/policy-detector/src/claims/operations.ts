// What Apply, Delete and Reconcile ask of a draft.
import { isDeepStrictEqual } from 'node:util';
import { flatMapInSteps, type Work } from '#libs/service/pacer';
import { inWaves } from '../dependencies/waves.js';
import type { Put } from '../fleet.js';
import { manifestOf } from '../model/policy.js';
import { isPolicyKind, type ObjectRef, policyIdOf, policyObjectOf, templateIdOf } from '../model/refs.js';
import { type Lookup, policies, rollouts, rowsOf, templates } from '../model/tables.js';
import type { Template } from '../model/template.js';
import { type Effects, effectsOf } from '../preview/effects.js';
import { policyWarnings } from '../preview/warnings.js';
import { remainingTestOf, type Situation } from '../rollouts/members.js';
import { stagesToMove } from '../rollouts/moves.js';
import { onEditTargetOf, stagesToMoveEdited } from '../rollouts/on-edit.js';
import { awaitingWarnings, interferenceWarnings } from '../rollouts/warnings.js';
import { type Draft, hasSameContent } from './draft.js';
import { pendingPolicyOf } from './standing.js';

export type Action = 'created' | 'configured' | 'unchanged' | 'deleted' | 'not-found';

export interface Outcome extends Effects {
  readonly objects: readonly { readonly ref: ObjectRef; readonly action: Action }[];
}

function resultOf(view: Lookup, put: Put): { ref: ObjectRef; action: Action } {
  if (put.type === 'put-template') {
    const stored = view.get(templates, put.template.id);
    const action = stored && (hasSameContent(stored, put.template) ? 'unchanged' : 'configured');
    return { ref: put.template.ref, action: action ?? 'created' };
  }
  const stored = view.get(policies, policyIdOf(put.manifest.ref));
  const action = stored && (isDeepStrictEqual(manifestOf(stored), put.manifest) ? 'unchanged' : 'configured');
  return { ref: policyObjectOf(put.manifest.ref), action: action ?? 'created' };
}

function situationsIn({ view, rules }: Draft): Situation[] {
  return [...view.rows(rollouts)].map((rollout) => ({ view, rules, rollout }));
}

export function* applyObjects(draft: Draft, puts: readonly Put[]): Work<Outcome> {
  const objects = yield* flatMapInSteps(puts, (put) => [resultOf(draft.view, put)]);
  yield* draft.perform(puts);
  for (const situation of situationsIn(draft)) {
    const staged = onEditTargetOf(situation);
    if (!staged) continue;
    const ids = new Set(puts.flatMap((put) => (put.type === 'put-template' ? [put.template.id] : [])));
    const remaining = rowsOf(draft.view, templates, ids).filter(remainingTestOf(situation));
    for (const stage of stagesToMoveEdited(situation, staged, remaining)) yield* draft.perform(stage);
  }
  const written = puts.flatMap((put) =>
    put.type === 'put-policy' ? policyWarnings(put.manifest, draft.rules) : [],
  );
  const changed = objects.filter(({ action }) => action === 'configured').map(({ ref }) => ref);
  const effects = yield* effectsOf(draft, [
    ...written,
    ...interferenceWarnings(situationsIn(draft), changed),
  ]);
  return { objects, ...effects };
}

export function* deleteObjects(draft: Draft, refs: readonly ObjectRef[]): Work<Outcome> {
  const exists = (ref: ObjectRef): boolean =>
    (isPolicyKind(ref)
      ? draft.view.get(policies, policyIdOf(ref))
      : draft.view.get(templates, templateIdOf(ref))) !== undefined;
  const objects = refs.map((ref) => ({
    ref,
    action: exists(ref) ? ('deleted' as const) : ('not-found' as const),
  }));
  const warnings = interferenceWarnings(situationsIn(draft), refs);
  yield* draft.perform(refs.map((ref) => ({ type: 'delete', ref })));
  return { objects, ...(yield* effectsOf(draft, warnings)) };
}

/** Gives templates what is held back from them, by a policy's strategy or by a rollout that waits for edits. */
export function* reconcile(draft: Draft, chosen: readonly Template[]): Work<Effects> {
  const { view, rules } = draft;
  const moved = new Set<string>();
  for (const situation of situationsIn(draft)) {
    const staged = onEditTargetOf(situation);
    if (!staged) continue;
    const moving = chosen.filter(remainingTestOf(situation));
    for (const stage of stagesToMove(situation, staged, moving)) yield* draft.perform(stage);
    for (const { id } of moving) moved.add(id);
  }
  const wanted = new Map(
    yield* flatMapInSteps(chosen, (template) => {
      const policy = moved.has(template.id) ? undefined : pendingPolicyOf(view, template, rules);
      return policy ? [[template, policy.applied] as const] : [];
    }),
  );
  for (const wave of inWaves(view, wanted))
    yield* draft.perform(wave.map((template) => ({ type: 'release', template })));
  return yield* effectsOf(draft, awaitingWarnings(situationsIn(draft), chosen));
}
