export * from './runtime/command.js';
export * from './runtime/session.js';
export * from './settings.js';
export { readStatsCsv, type StatsRow } from './stats/csv.js';
export * from './stats/errors.js';
export * from './stats/exporter.js';
export type { SampleLines } from './stats/sample-lines.js';
export * from './stats/sources.js';
export * from './stats/totals.js';
