export type RejectionReason =
  | 'ExtendedValidationFailed'
  | 'ExternalCertificateGetFailed'
  | 'ExternalCertificateValidationFailed'
  | 'HostAlreadyClaimed'
  | 'InvalidHost'
  | 'NoHostValue'
  | 'RouteNotAdmitted'
  | 'TooManyEndpoints'
  | 'TooManyRoutes';

/** Rejects one Route. The message and the reason are written into the Route's status. */
export class RouteError extends Error {
  override readonly name = 'RouteError';

  constructor(
    message: string,
    readonly reason: RejectionReason = 'ExtendedValidationFailed',
  ) {
    super(message);
  }
}
