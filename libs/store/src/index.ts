export { lead, type Term } from './leadership.js';
export * from './memory/indexes.js';
export * from './memory/state.js';
export * from './memory/table.js';
export * from './open.js';
export type * from './schema.js';
export type * from './store.js';
