import { type ServerInterceptor, ServerInterceptingCall } from '@grpc/grpc-js';
import { FleetError } from '../errors.js';
import { statusOf } from './status-filter.js';

const SHUTTING_DOWN = new FleetError(
  'UNAVAILABLE',
  'SHUTTING_DOWN',
  'The service is shutting down. Call again.',
);

/** A watch never finishes by itself, so a drain ends it at once and tells the client to come back. */
export function endWatchesOnDrain(draining: AbortSignal): ServerInterceptor {
  return ({ path, responseStream }, call) => {
    if (!responseStream || !/\/Watch\w*$/.test(path)) return new ServerInterceptingCall(call);
    const end = (): void => call.sendStatus(statusOf(SHUTTING_DOWN));
    draining.addEventListener('abort', end, { once: true });
    // grpc-js reports every end of a call as a cancellation.
    const onCancel = (): void => draining.removeEventListener('abort', end);
    return new ServerInterceptingCall(call, { start: (next) => next({ onCancel }) });
  };
}
