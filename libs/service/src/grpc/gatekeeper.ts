import {
  type Metadata,
  type ServerInterceptingCallInterface as Call,
  ServerInterceptingCall,
  type ServerInterceptor,
  status,
} from '@grpc/grpc-js';
import { FleetError } from '../errors.js';
import type { Logger } from '../logger.js';
import type { Authenticator } from '../security/authenticator.js';
import type { RateLimit } from '../security/rate-limit.js';
import type { Caller } from '../security/tokens.js';
import { accessOf } from './method-access.js';
import { statusOf } from './status-filter.js';

const LONGEST_LOGGED_NAME = 253;

/** What a request is about, from its own fields or those of the one object that it carries. Nothing else is logged. */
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

export interface Gate {
  readonly authenticator: Authenticator;
  readonly rateLimit: RateLimit;
  readonly logger: Logger;
}

function refusalOf(
  caller: Caller,
  method: string,
  mutates: boolean,
  rateLimit: RateLimit,
): FleetError | undefined {
  if (mutates && caller.role !== 'read-write') {
    const message = `${method} changes state, and "${caller.name}" is read-only. Use read-write credentials.`;
    return new FleetError('PERMISSION_DENIED', 'READ_ONLY', message, { caller: caller.name });
  }
  if (rateLimit.admits(caller.name)) return undefined;
  const message = `"${caller.name}" made more than ${rateLimit.perSecond} calls a second. Slow down, or raise --max-call-rate.`;
  return new FleetError('RESOURCE_EXHAUSTED', 'RATE_LIMITED', message, { caller: caller.name });
}

function identify(authenticator: Authenticator, metadata: Metadata, call: Call): Caller {
  const [authorization = ''] = metadata.get('authorization');
  return authenticator.identify(String(authorization), () => call.getAuthContext().sslPeerCertificate);
}

/** Admits a call by its caller's role and rate before its request is read, and logs every mutation. */
export function gatekeeper({ authenticator, rateLimit, logger }: Gate): ServerInterceptor {
  return ({ path }, call) => {
    // Kubernetes' probes cannot send a token.
    if (path === '/grpc.health.v1.Health/Check' || path === '/grpc.health.v1.Health/Watch') {
      return new ServerInterceptingCall(call);
    }
    const method = path.slice(1);
    // Reflection and the rest of the health service are the only methods that declare nothing.
    const mutates = accessOf(path) === 'write';
    let caller: Caller | undefined;
    let subject = {};
    let peer = '';
    let logged = false;
    const audit = (code: status): void => {
      if (mutates && caller && !logged)
        logger.info({ method, caller: caller.name, peer, ...subject, code: status[code] }, 'mutation');
      logged = true;
    };

    const onReceiveMetadata = (metadata: Metadata, next: (metadata: Metadata) => void): void => {
      let refusal: FleetError | undefined;
      try {
        caller = identify(authenticator, metadata, call);
        if (mutates) peer = call.getPeer();
        refusal = refusalOf(caller, method, mutates, rateLimit);
      } catch (error) {
        refusal = error as FleetError;
      }
      if (!refusal) return next(metadata);
      audit(status[refusal.code]);
      call.sendStatus(statusOf(refusal));
    };
    const onReceiveMessage = (request: unknown, next: (request: unknown) => void): void => {
      if (mutates) subject = subjectOf(request);
      next(request);
    };
    return new ServerInterceptingCall(call, {
      start: (next) => next({ onReceiveMetadata, onReceiveMessage, onCancel: () => audit(status.CANCELLED) }),
      sendStatus: (result, next) => {
        audit(result.code);
        next(result);
      },
    });
  };
}
