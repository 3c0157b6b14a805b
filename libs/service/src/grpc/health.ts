import type { Server } from '@grpc/grpc-js';
import { HealthImplementation } from 'grpc-health-check';
import type { Api } from '../definition.js';
import { serviceNameOf } from './api-names.js';

const HEALTH_POLL_MS = 250;

/** The health service follows readiness, for the server as a whole ('') and for each API. Gives its refresher. */
export function addHealth(
  server: Server,
  apis: readonly Api[],
  isReady: () => boolean,
  until: AbortSignal,
): () => void {
  const health = new HealthImplementation();
  let reported: boolean | undefined;
  const refresh = (): void => {
    const ready = isReady();
    if (ready === reported) return;
    reported = ready;
    for (const name of ['', ...apis.map(serviceNameOf)])
      health.setStatus(name, ready ? 'SERVING' : 'NOT_SERVING');
  };
  const timer = setInterval(refresh, HEALTH_POLL_MS).unref();
  until.addEventListener('abort', () => {
    clearInterval(timer);
    refresh();
  });
  refresh();
  health.addToServer(server);
  return refresh;
}
