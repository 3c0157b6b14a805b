import type { status } from '@grpc/grpc-js';
import { isJsonObject } from '#libs/json';

/** The number of that status. Importing gRPC's enum would load all of gRPC. */
const UNIMPLEMENTED = 12;

/** A failed gRPC call, as a client sees it. */
export interface CallError {
  readonly code: status;
  readonly details: string;
}

export function isCallError(error: unknown): error is CallError {
  return isJsonObject(error) && typeof error.code === 'number' && 'details' in error;
}

/** Whether the server answered that it has no such API. */
export function isUnimplemented(error: unknown): boolean {
  return isCallError(error) && error.code.valueOf() === UNIMPLEMENTED;
}

/** Extracts the network error from gRPC's long message about an unreachable server. The result is only for display. */
export function unreachableCause(details: string): string {
  return /Last error: (?:Error: )?(.*?)[.\s]*(?:Resolution note|\(\d{4}-|$)/s.exec(details)?.[1] ?? details;
}
