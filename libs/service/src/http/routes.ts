import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HttpHandler } from '../definition.js';
import { type ErrorCode, FleetError } from '../errors.js';
import type { Logger } from '../logger.js';
import type { Authenticator } from '../security/authenticator.js';
import { sendText } from './respond.js';

const STATUS_BY_CODE: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: 400,
  UNAUTHENTICATED: 401,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  RESOURCE_EXHAUSTED: 429,
  UNAVAILABLE: 503,
  DEADLINE_EXCEEDED: 504,
};

// The last is the router's, for probes written for the OpenShift router.
const PROBES = new Set(['/healthz', '/readyz', '/healthz/ready']);

/** The read-only pages of a service. A handler may throw a FleetError. */
export class Routes {
  private readonly handlers = new Map<string, HttpHandler>();
  private authenticator: Authenticator | undefined;

  constructor(private readonly logger: Logger) {}

  readonly add = (path: string, handler: HttpHandler): void => void this.handlers.set(path, handler);

  requireTokens(authenticator: Authenticator): void {
    this.authenticator = authenticator;
  }

  readonly serve = (request: IncomingMessage, response: ServerResponse): void => {
    response.setHeader('x-content-type-options', 'nosniff');
    this.dispatch(request, response).catch((err: unknown) => {
      if (response.destroyed) return;
      const known = err instanceof FleetError;
      if (!known) this.logger.error({ err }, 'an HTTP request failed');
      if (known && err.code === 'UNAUTHENTICATED')
        response.setHeader('www-authenticate', 'Basic realm="fleetport"');
      if (response.headersSent) response.destroy();
      else if (known) sendText(response, STATUS_BY_CODE[err.code] ?? 500, err.message);
      else sendText(response, 500, "Internal error. The service's log has the cause.");
    });
  };

  private async dispatch(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = URL.parse(`http://localhost${request.url ?? '/'}`);
    if (!PROBES.has(url?.pathname ?? '')) this.authenticator?.identify(request.headers.authorization ?? '');
    const handler = url && this.find(url.pathname);
    if (!handler) {
      sendText(response, 404, `Not found. Try ${[...this.handlers.keys()].join(', ')}.`);
    } else if (request.method !== 'GET' && request.method !== 'HEAD') {
      sendText(response.setHeader('allow', 'GET, HEAD'), 405, 'Only GET and HEAD are served here.');
    } else {
      await handler(request, response, url);
    }
  }

  private find(path: string): HttpHandler | undefined {
    const isBelow = (pattern: string): boolean =>
      pattern.endsWith('/*') && path.startsWith(pattern.slice(0, -1));
    return this.handlers.get(path) ?? [...this.handlers].find(([pattern]) => isBelow(pattern))?.[1];
  }
}
