export const MIB = 1024 * 1024;

/** What one input may hold: one text, or all the files of one command. */
export const LIMITS = {
  bytes: 48 * MIB,
  /** Fields and list entries. */
  entries: 4_000_000,
  depth: 100,
  /** Aliases may repeat this much data, plus `aliasFactor` times the input's own size. */
  aliasBytes: MIB,
  aliasFactor: 4,
} as const;
