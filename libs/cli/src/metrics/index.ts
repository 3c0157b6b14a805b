import type { Extension } from '../extension.js';
import { addAddTarget } from './add-target.js';
import { addStatus } from './status.js';
import { targets } from './targets.js';

export const metrics: Extension = {
  resources: [targets],
  addCommands(program, sessionOf) {
    addStatus(program, sessionOf);
    addAddTarget(program, sessionOf);
  },
};
