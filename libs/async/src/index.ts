export * from './clock.js';
export * from './in-parallel.js';
export * from './run-in.js';
export * from './signals.js';
export * from './wakeup.js';
export * from './yielding.js';
