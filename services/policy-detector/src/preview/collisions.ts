import { flatMapInSteps, type Work } from '#libs/service/pacer';
import type { Draft } from '../claims/draft.js';
import { standingOf, templateOf } from '../claims/standing.js';
import { bindingIdOf, describeObject, type ObjectRef } from '../model/refs.js';
import { templates, templatesByBinding } from '../model/tables.js';
import { type Warning, warningOf } from './warnings.js';

const describe = (ref: ObjectRef): string => `${describeObject(ref)} (${ref.apiVersion})`;

/** Resources that a policy selects in vain: a binding's name has no API group, so another resource may have it. */
export function* collisionWarnings({ view, rules, touched }: Draft): Work<Warning[]> {
  const sharers = view.index(templatesByBinding);
  const cases = yield* flatMapInSteps(touched, (id) => {
    const template = view.get(templates, id);
    if (!template || sharers.get(bindingIdOf(template.ref)).size < 2) return [];
    const standing = standingOf(view, template, rules);
    const holder = standing.state === 'name-taken' && templateOf(view, standing.by);
    return holder
      ? [`${describe(template.ref)} gets no binding, as ${describe(holder.ref)} has its name`]
      : [];
  });
  return warningOf('BINDING_NAME_TAKEN', cases, 'Rename one of the two.');
}
