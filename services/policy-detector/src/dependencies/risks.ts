import { flatMapInSteps, type Work } from '#libs/service/pacer';
import type { View } from '#libs/store';
import { bindingOf, pendingPolicyOf } from '../claims/standing.js';
import { clustersOf } from '../model/binding.js';
import { propagatesDependencies } from '../model/policy.js';
import { describeObject, templateIdOf } from '../model/refs.js';
import type { Rules } from '../model/rules.js';
import { lookUp, templates, templatesByReference } from '../model/tables.js';
import type { Template } from '../model/template.js';
import type { ResourceChange } from '../preview/changes.js';
import { type Warning, warningOf } from '../preview/warnings.js';

/** Every cluster makes its own. */
const ROOT_CA = 'kube-root-ca.crt';

/** The clusters among `wanted` that a dependency does not reach. A placement that names none may reach any. */
function unreached(view: View, dependency: Template, wanted: readonly string[]): string[] {
  const binding = bindingOf(view, dependency);
  const clusters = clustersOf(binding);
  return binding?.applied && clusters.length === 0 ? [] : wanted.filter((name) => !clusters.includes(name));
}

function missingFor(view: View, workload: Template, added: readonly string[], takesAlong: boolean): string[] {
  if (added.length === 0) return [];
  return (workload.references ?? []).flatMap(({ name, ...type }) => {
    if (name === undefined || name === ROOT_CA) return [];
    const dependency = view.get(templates, templateIdOf({ ...type, name }));
    if (dependency && takesAlong) return [];
    const where = dependency ? unreached(view, dependency, added) : added;
    const what = `${type.kind} ${name}${dependency ? '' : ', which does not exist'}`;
    return where.length > 0
      ? [`${describeObject(workload.ref)} would be on ${where.join(', ')} without ${what}`]
      : [];
  });
}

function lostBy(view: View, { resource, removed }: ResourceChange): string[] {
  if (removed.length === 0) return [];
  return lookUp(view, templates, templatesByReference, templateIdOf(resource)).flatMap((user) => {
    const where = clustersOf(bindingOf(view, user)).filter((name) => removed.includes(name));
    const what = `${resource.kind} ${resource.name}`;
    return where.length > 0 ? [`${describeObject(user.ref)} would lose ${what} on ${where.join(', ')}`] : [];
  });
}

/**
 * Where changes part a workload from what it needs. The view is the state after `changes`. Each of `held` is judged
 * as if it alone were released, as its owner's next edit would do.
 */
export function* dependencyRisks(
  view: View,
  rules: Rules,
  changes: readonly ResourceChange[],
  held: readonly ResourceChange[],
): Work<Warning[]> {
  const all = [...changes, ...held];
  const missing = yield* flatMapInSteps(all.entries(), ([position, { resource, added }]) => {
    const workload = view.get(templates, templateIdOf(resource));
    if (!workload) return [];
    const isHeld = position >= changes.length;
    const applied =
      (isHeld ? pendingPolicyOf(view, workload, rules) : bindingOf(view, workload))?.applied ?? null;
    return missingFor(view, workload, added, rules.propagateDeps && propagatesDependencies(applied));
  });
  const lost = yield* flatMapInSteps(all, (change) => lostBy(view, change));
  const fix =
    'Set spec.propagateDeps: true, or reconcile each application whole, by a label that all its resources share.';
  return [
    ...warningOf('DEPENDENCY_MISSING', missing, `Make sure that each exists. ${fix}`),
    ...warningOf('DEPENDENCY_LOST', lost, fix),
  ];
}
