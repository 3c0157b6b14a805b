import type { CloudFault } from '#libs/retry';

/** Its message is fit to show on a pool or a binding. */
export class CloudError extends Error {
  constructor(
    readonly fault: CloudFault,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** Whether the cloud found fault with one request, so that others may well succeed. */
export function isRefusal(error: unknown, code?: RegExp): error is CloudError {
  return error instanceof CloudError && error.fault === 'refused' && (code?.test(error.code) ?? true);
}

/** Whether asking again is of no use until somebody changes something. */
export function isLasting(error: unknown): error is CloudError {
  return error instanceof CloudError && (error.fault === 'denied' || error.fault === 'refused');
}
