import { formatEnum } from '#libs/contracts/enums';
import type { Target } from '#libs/contracts/metrics';
import type { Overview } from './gather.js';
import { policySectionsOf } from './policy-sections.js';
import { portSectionsOf } from './port-sections.js';
import { storeSectionOf } from './store-section.js';
import { type Field, type Section, sectionFor, stateCell, textField } from './table.js';
import { problemsFirst } from './view.js';

export const TARGET_FIELDS: readonly Field<Target>[] = [
  textField('Name', ({ name }) => name),
  { header: 'Health', cell: ({ health }) => stateCell(formatEnum(health, 'TARGET_HEALTH_')) },
  textField('Up', ({ instances }) =>
    instances.length === 0
      ? ''
      : `${instances.filter(({ lastError }) => !lastError).length}/${instances.length}`,
  ),
  textField('Samples', ({ instances }) => instances.reduce((sum, { samples }) => sum + samples, 0)),
  textField('Origin', ({ origin }) => formatEnum(origin, 'TARGET_ORIGIN_').toLowerCase()),
  textField('URL', ({ url }) => url),
  textField('Last error', ({ lastError }) => lastError),
];

/** The tables of the services that are installed. Those with a problem come first. */
export function sectionsOf({ targets, pools, propagation, join }: Overview): Section[] {
  return problemsFirst([
    ...storeSectionOf(join),
    ...portSectionsOf(pools),
    ...policySectionsOf(propagation),
    ...sectionFor(targets, {
      id: 'targets',
      title: 'Targets',
      itemsOf: (all) => all,
      fields: TARGET_FIELDS,
      whenEmpty: 'There are no targets.',
    }),
  ]);
}
