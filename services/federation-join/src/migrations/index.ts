import { CreateLoginsAndJoins } from './2-create-logins-and-joins.js';
import { PinnedCertificates } from './3-pinned-certificates.js';

/** Oldest first. A released migration is never edited; a new one goes at the end. */
export const MIGRATIONS = [CreateLoginsAndJoins, PinnedCertificates];

export const STORE_ROOT = { prefix: 'federation', migrations: MIGRATIONS };
