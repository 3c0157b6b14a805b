export const MIB = 1024 * 1024;

/** What one input may hold: one text, or all the files of one command. */
export const LIMITS = {
  bytes: 48 * MIB,
  documents: 200_000,
  /** Fields and list entries. */
  entries: 4_000_000,
  depth: 100,
  /** Aliases may repeat this much data, plus `aliasFactor` times the input's own size. */
  aliasBytes: MIB,
  aliasFactor: 4,
} as const;

/** What is left for the work that a small text could multiply. All the passages of one input share it. */
export interface Budget {
  aliasBytes: number;
  reparseBytes: number;
}

export function budgetFor(inputBytes: number): Budget {
  return {
    aliasBytes: LIMITS.aliasBytes + LIMITS.aliasFactor * inputBytes,
    reparseBytes: 16 * MIB + 8 * inputBytes,
  };
}
