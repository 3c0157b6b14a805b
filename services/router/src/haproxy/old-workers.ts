export interface OldWorker {
  readonly bytes: number;
  readonly hasPoolSessions: boolean;
}

/**
 * Chooses the replaced processes that must end early for the rest to fit the limit. `workers` is oldest first, and the
 * newest always stays. Players on pool ports cannot just connect again, so the processes that serve them go last.
 */
export function workersOverLimit<T extends OldWorker>(workers: readonly T[], limitBytes: number): T[] {
  let bytes = workers.reduce((sum, worker) => sum + worker.bytes, 0);
  const ending: T[] = [];
  const inTurn = workers.slice(0, -1).sort((a, b) => Number(a.hasPoolSessions) - Number(b.hasPoolSessions));
  for (const worker of inTurn) {
    if (bytes <= limitBytes) break;
    ending.push(worker);
    bytes -= worker.bytes;
  }
  return ending;
}
