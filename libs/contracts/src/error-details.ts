import { Metadata } from '@grpc/grpc-js';
import { ErrorInfo } from './generated/google/rpc/error_details.js';
import { Status } from './generated/google/rpc/status.js';

export { descriptors } from './generated/descriptors/rpc.js';

const TRAILER = 'grpc-status-details-bin';
const ERROR_INFO_TYPE = 'type.googleapis.com/google.rpc.ErrorInfo';
const DOMAIN = 'fleetport.io';

export interface ErrorDetails {
  readonly reason: string;
  readonly metadata: Readonly<Record<string, string>>;
}

export function errorTrailers(code: number, message: string, { reason, metadata }: ErrorDetails): Metadata {
  const value = Buffer.from(ErrorInfo.encode({ reason, domain: DOMAIN, metadata }).finish());
  const status = Status.encode({ code, message, details: [{ typeUrl: ERROR_INFO_TYPE, value }] });
  const trailers = new Metadata();
  trailers.set(TRAILER, Buffer.from(status.finish()));
  return trailers;
}

/** The stable reason of a failed call, and the facts that its message mentions. */
export function errorDetailsOf(error: unknown): ErrorDetails | undefined {
  if (typeof error !== 'object' || error === null || !('metadata' in error)) return undefined;
  const [encoded] = error.metadata instanceof Metadata ? error.metadata.get(TRAILER) : [];
  if (encoded === undefined || typeof encoded === 'string') return undefined;
  const detail = Status.decode(encoded).details.find(({ typeUrl }) => typeUrl === ERROR_INFO_TYPE);
  if (!detail) return undefined;
  const { reason, metadata } = ErrorInfo.decode(detail.value);
  return { reason, metadata };
}
