import { status } from '@grpc/grpc-js';
import { type CallError, isCallError, unreachableCause } from '#libs/contracts/call-error';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { HaproxyReadError } from '#libs/haproxy';
import { causesOf, errorCodeOf } from '#libs/retry';
import { messageOf } from '#libs/service';
import { type FailureReason, ScrapeFailure } from '../exposition/failure.js';
import { MAX_GATEWAYS_IN_CHAIN } from './requester.js';

const LONGEST_MESSAGE = 500;

const HAPROXY_REASONS = {
  malformed: 'PARSE_ERROR',
  'too-large': 'BODY_SIZE_LIMIT',
  'too-slow': 'TIMEOUT',
} satisfies Record<HaproxyReadError['kind'], FailureReason>;

export function loopFailure(): ScrapeFailure {
  const message = `it is this gateway, or a gateway that reads this one, or more than ${MAX_GATEWAYS_IN_CHAIN} gateways are chained`;
  return new ScrapeFailure('LOOP', message);
}

function failureOfCall(error: CallError): ScrapeFailure {
  if (errorDetailsOf(error)?.reason === 'GATEWAY_LOOP') return loopFailure();
  const { code, details } = error;
  const text = details.slice(0, LONGEST_MESSAGE);
  const name = status[code];
  if (name === 'DEADLINE_EXCEEDED') return new ScrapeFailure('TIMEOUT', 'no full answer before the deadline');
  if (name !== 'UNAVAILABLE') return new ScrapeFailure('BAD_STATUS', `the answer is gRPC ${name}: ${text}`);
  return new ScrapeFailure('UNREACHABLE', unreachableCause(text));
}

/** Converts any error of a scrape to a ScrapeFailure with the right reason. */
export function failureOf(error: unknown): ScrapeFailure {
  for (const cause of causesOf(error)) {
    if (cause instanceof ScrapeFailure) return cause;
    if (cause instanceof HaproxyReadError)
      return new ScrapeFailure(HAPROXY_REASONS[cause.kind], cause.message);
  }
  // These codes come from loading our own certificate and key. A failed handshake has other codes.
  if (errorCodeOf(error)?.startsWith('ERR_OSSL_')) {
    const message = `cert_file and key_file must hold a PEM certificate and its key: ${messageOf(error)}`;
    return new ScrapeFailure('BAD_CREDENTIALS_FILE', message);
  }
  return isCallError(error)
    ? failureOfCall(error)
    : new ScrapeFailure('UNREACHABLE', messageOf(error).trim().slice(0, LONGEST_MESSAGE));
}
