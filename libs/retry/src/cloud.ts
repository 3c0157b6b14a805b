import type { Backoff } from './backoff.js';
import type { Action } from './classify.js';

/**
 * - `busy`: the request was not carried out, and may be sent again as it is.
 * - `unsure`: the request may or may not have been carried out.
 * - `denied`: the credentials or their permissions are at fault, and every such call will fail alike.
 * - `refused`: something in this request is at fault.
 */
export type CloudFault = 'busy' | 'unsure' | 'denied' | 'refused';

/** Before port-allocator asks a driver again after a failed pass. */
export const DRIVER_BACKOFF: Backoff = { initialMs: 200, maxMs: 30_000, jitter: 0.2 };
/** Between attempts at one call to a cloud, within a driver's pass. */
export const CLOUD_BACKOFF: Backoff = { initialMs: 100, maxMs: 3000, jitter: 0.3 };
export const CLOUD_RETRIES = 6;
/** Between polls of a cloud's task that is still running. */
export const CLOUD_TASK_BACKOFF: Backoff = { initialMs: 100, maxMs: 2000 };

/** Between polls of targets that a cloud is still putting into service. */
export const CLOUD_TARGET_BACKOFF: Backoff = { initialMs: 1000, maxMs: 10_000 };

/** The code is absent if the API gave no answer of its own. */
export function classifyTencentError(code: string | undefined): CloudFault {
  if (code === undefined || /^(?:InternalError|ServiceUnavailable)/.test(code)) return 'unsure';
  if (/^(?:RequestLimitExceeded|FailedOperation\.ResourceInOperating)/.test(code)) return 'busy';
  return /^(?:AuthFailure|UnauthorizedOperation)/.test(code) ? 'denied' : 'refused';
}

const AWS_DENIALS =
  /^(?:AccessDenied|CredentialsProviderError|ExpiredToken|IncompleteSignature|InvalidClientTokenId|NotAuthorized|SignatureDoesNotMatch|UnrecognizedClient)/;

/** The status is absent if the API gave no answer. */
export function classifyAwsError(code: string, status: number | undefined): CloudFault {
  if (status === 401 || status === 403 || AWS_DENIALS.test(code)) return 'denied';
  // A target group counts as in use for a moment after its listener is deleted.
  if (status === 429 || /^(?:Throttling|PriorRequestNotComplete|ResourceInUse)/.test(code)) return 'busy';
  return status !== undefined && status >= 400 && status < 500 ? 'refused' : 'unsure';
}

/** A write that may have happened and is not safe to repeat is not retried. The next pass reads what became of it. */
export function cloudAction(fault: CloudFault, repeatable: boolean): Action {
  return fault === 'busy' || (fault === 'unsure' && repeatable) ? 'retry' : 'stop';
}
