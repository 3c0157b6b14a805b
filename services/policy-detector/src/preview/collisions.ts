import { flatMapInSteps, type Work } from '#libs/service/pacer';
import type { Draft } from '../claims/draft.js';
import { standingOf, templateOf } from '../claims/standing.js';
import { bindingIdOf, describeObject, type ObjectRef } from '../model/refs.js';
import type { Rules } from '../model/rules.js';
import { type Lookup, templates, templatesByBinding } from '../model/tables.js';
import type { Template } from '../model/template.js';
import { type Warning, warningOf } from './warnings.js';

const describe = (ref: ObjectRef): string => `${describeObject(ref)} (${ref.apiVersion})`;

/** A binding whose template is gone is about to be collected, which is no news. */
export function collisionOf(view: Lookup, template: Template, rules: Rules): string | undefined {
  const standing = standingOf(view, template, rules);
  const holder = standing.state === 'name-taken' ? templateOf(view, standing.by) : undefined;
  return holder && `${describe(template.ref)} gets no binding, as ${describe(holder.ref)} has its name`;
}

/** Resources that a policy selects in vain: a binding's name has no API group, so another resource may have it. */
export function* collisionWarnings({ view, rules, touched }: Draft): Work<Warning[]> {
  const sharers = view.index(templatesByBinding);
  const cases = yield* flatMapInSteps(touched, (id) => {
    const template = view.get(templates, id);
    if (!template || sharers.get(bindingIdOf(template.ref)).size < 2) return [];
    return [collisionOf(view, template, rules)].filter((collision) => collision !== undefined);
  });
  return warningOf('BINDING_NAME_TAKEN', cases, 'Rename one of the two.');
}
