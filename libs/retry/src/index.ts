export * from './backoff.js';
export * from './classify.js';
export * from './clock.js';
export * from './cloud.js';
export * from './in-parallel.js';
export * from './kubernetes.js';
export * from './neuvector.js';
export * from './retry.js';
