// The state of a whole installation, as the gateway's page and `fleetport status` both show it.
export * from './gather.js';
export { rolloutDetailsOf, rolloutProgressOf } from './policy-sections.js';
export { bindingsSectionOf, poolDetailsOf } from './port-sections.js';
export * from './sections.js';
export { type Cell, isBad, qualifiedName, type Row, type Section, toneOf } from './table.js';
export * from './view.js';
