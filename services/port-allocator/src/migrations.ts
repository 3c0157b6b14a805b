import type { Migration } from '#libs/store';

/** Oldest first. A driver that has tables adds its migration at the end. */
export const MIGRATIONS: readonly Migration[] = [];
