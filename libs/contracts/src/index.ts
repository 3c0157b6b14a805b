// What other programs get from `import … from 'fleetport'`. Our own code imports one API at a time, which loads less.
export { type CallOptions, type ConnectOptions, pagesOf, type RpcClient } from './client.js';
export { type ErrorDetails, errorDetailsOf } from './error-details.js';
export { type ClientSecurity, secured } from './security.js';
export type { TlsOptions } from './tls.js';

export * as federation from './federation.js';
export * as ports from './ports.js';
export * as policy from './policy.js';
export * as router from './router.js';
export * as telemetry from './telemetry.js';
export * as metrics from './metrics.js';
