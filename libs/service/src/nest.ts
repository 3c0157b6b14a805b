// What a service's modules, providers and controllers import. It loads Nest, so it is kept out of the index.
export { Access, GrpcController, InNamespaces, LargeRequest } from './grpc/decorators.js';
export type { RpcCall } from './grpc/incoming-call.js';
export { Readiness } from './health/readiness.js';
export { HttpListeners } from './http/http-listeners.js';
export { Public, ServedOn, ServedWhileStarting } from './http/route-access.js';
export { MetricsPage } from './metrics/metrics-page.js';
export { MetricsController } from './metrics/metrics.controller.js';
export { ENVIRONMENT, InjectEnvironment, InjectSettings, ProgramInfo, SETTINGS } from './program.js';
export { BackgroundTasks } from './tasks/background-tasks.js';
export { FileWatcher } from './tasks/file-watcher.js';
export { Authenticator } from './security/authenticator.js';
