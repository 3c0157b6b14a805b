import type { Extension } from '../extension.js';
import { addExplain } from './explain.js';
import { POLICY_KINDS } from './kinds.js';
import { printListing } from './listing.js';
import { policyManifests } from './manifests.js';
import { addReconcile } from './reconcile.js';
import { addRollout } from './rollout.js';
import { ROLLOUTS } from './rollout-status.js';

export const policy: Extension = {
  resources: [
    ...POLICY_KINDS,
    {
      names: ['rollouts', 'rollout'],
      get: (session, selection) => printListing(session, ROLLOUTS, selection),
    },
  ],
  manifests: policyManifests,
  addCommands(program, sessionOf) {
    addReconcile(program, sessionOf);
    addExplain(program, sessionOf);
    addRollout(program, sessionOf);
  },
};
