// Nothing here loads Nest or gRPC, so a service's core and the CLI can import it. Providers use `#libs/service/nest`.
export * from './catalog.js';
export * from './definition.js';
export * from './errors.js';
export * from './http/respond.js';
export * from './http/server-name.js';
export * from './limits.js';
export { Logger } from './logger.js';
export * from './paging.js';
export * from './run-service.js';
export * from './security/tls-files.js';
export { type CommonSettings, parseDatabaseUrl } from './settings/common.js';
export { type Environment, readSettings } from './settings/read-settings.js';
export * from './settings/setting.js';
export * from './settings/values.js';
export {
  currentSpan,
  PendingCauses,
  runSpan,
  type Span,
  startChildSpan,
  tracer,
  withSpan,
} from './tracing/spans.js';
export * from './version.js';
export * from './watch-queue.js';
