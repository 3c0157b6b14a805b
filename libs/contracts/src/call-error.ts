/** A failed gRPC call, as a client sees it. */
export interface CallError {
  readonly code: number;
  readonly details: string;
}

export function isCallError(error: unknown): error is CallError {
  return (
    typeof error === 'object' &&
    error !== null &&
    'code' in error &&
    typeof error.code === 'number' &&
    'details' in error
  );
}

/** What the network said, out of gRPC's long account of a server that it could not reach. */
export function unreachableCause(details: string): string {
  return /Last error: (?:Error: )?(.*?)[.\s]*(?:Resolution note|\(\d{4}-|$)/s.exec(details)?.[1] ?? details;
}
