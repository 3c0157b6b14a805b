import { isDeepStrictEqual } from 'node:util';
import { type Metadata, ServerInterceptingCall, type ServerInterceptor, status } from '@grpc/grpc-js';
import { FleetError } from '../errors.js';
import type { Logger } from '../logger.js';
import type { Authenticator } from '../security/authenticator.js';
import { checkNamespaces, checkRole } from '../security/permissions.js';
import type { RateLimit } from '../security/rate-limit.js';
import type { Caller } from '../security/tokens.js';
import { currentSpan, type Span } from '../tracing/spans.js';
import { CALLERS } from './incoming-call.js';
import type { RpcCatalog } from './rpc-catalog.js';
import { statusOf } from './status-filter.js';

const LONGEST_LOGGED_NAME = 253;

/** The name and namespace in a request, or in the one object that it carries. The audit log has no other field of it. */
function subjectOf(request: unknown): Record<string, string | boolean> {
  const fields = request as Record<string, unknown>;
  const carried = Object.values(fields).find((value) => value instanceof Object && 'name' in value);
  const subject: Record<string, string | boolean> = fields.dryRun === true ? { dryRun: true } : {};
  for (const key of ['namespace', 'name']) {
    const value = fields[key] ?? (carried as typeof fields | undefined)?.[key];
    if (typeof value === 'string' && value !== '') subject[key] = value.slice(0, LONGEST_LOGGED_NAME);
  }
  return subject;
}

function checkRate({ name }: Caller, rateLimit: RateLimit): void {
  if (rateLimit.admits(name)) return;
  const message = `"${name}" made more than ${rateLimit.perSecond} calls a second. Slow down, or raise --max-call-rate.`;
  throw new FleetError('RESOURCE_EXHAUSTED', 'RATE_LIMITED', message, { caller: name });
}

function tokenChanged(): FleetError {
  const message = "This stream's token has been given another role or other namespaces. Call again.";
  return new FleetError('UNAVAILABLE', 'TOKEN_CHANGED', message);
}

/**
 * Checks the caller's identity, role and rate before the request is read, and its namespaces afterwards. It logs every
 * call that changes state, and ends a stream whose token is removed.
 */
export function accessControl(
  allRules: RpcCatalog['rules'],
  authenticator: Authenticator,
  rateLimit: RateLimit,
  logger: Logger,
): ServerInterceptor {
  return ({ path, responseStream }, call) => {
    // Kubernetes' probes cannot send a token.
    if (path.startsWith('/grpc.health.v1.Health/')) return new ServerInterceptingCall(call);
    const method = path.slice(1);
    const rules = allRules.get(path);
    const mutates = rules !== undefined && rules.access !== 'read';
    let authorization = '';
    let caller: Caller | undefined;
    let subject = {};
    let peer = '';
    let span: Span | undefined;
    let logged = false;
    const audit = (code: status): void => {
      if (mutates && caller && !logged)
        logger.info(
          { method, caller: caller.name, peer, ...subject, code: status[code], ...span?.logFields },
          'mutation',
        );
      logged = true;
    };
    /** Ends the call if the check throws. */
    const passes = (check: () => void): boolean => {
      try {
        check();
        return true;
      } catch (error) {
        const refusal = statusOf(error as FleetError);
        audit(refusal.code);
        call.sendStatus(refusal);
        return false;
      }
    };
    const identify = (): Caller =>
      authenticator.identify(authorization, () => call.getAuthContext().sslPeerCertificate);
    const identifyAgain = (): void =>
      void passes(() => {
        if (!isDeepStrictEqual(identify(), caller)) throw tokenChanged();
      });

    const onReceiveMetadata = (metadata: Metadata, next: (metadata: Metadata) => void): void => {
      span = currentSpan();
      authorization = String(metadata.get('authorization')[0] ?? '');
      const isAllowed = passes(() => {
        caller = identify();
        CALLERS.set(metadata, caller);
        if (mutates) peer = call.getPeer();
        // Reflection has no rules, and is open to every role.
        if (rules) checkRole(caller, method, rules.access, rules.namespacesOf !== undefined);
        checkRate(caller, rateLimit);
      });
      if (!isAllowed) return;
      if (responseStream) authenticator.reloadListeners.add(identifyAgain);
      next(metadata);
    };
    const onReceiveMessage = (request: unknown, next: (request: unknown) => void): void => {
      if (mutates) subject = subjectOf(request);
      const isAllowed = passes(() => {
        if (caller?.namespaces && rules?.namespacesOf)
          checkNamespaces(caller, rules.namespacesOf(request as never));
      });
      if (isAllowed) next(request);
    };
    const onCancel = (): void => {
      authenticator.reloadListeners.delete(identifyAgain);
      audit(status.CANCELLED);
    };
    return new ServerInterceptingCall(call, {
      start: (next) => next({ onReceiveMetadata, onReceiveMessage, onCancel }),
      sendStatus: (result, next) => {
        audit(result.code);
        next(result);
      },
    });
  };
}
