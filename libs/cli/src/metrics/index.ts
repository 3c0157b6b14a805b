import type { Extension } from '../extension.js';
import { addAddTarget } from './add-target.js';
import { targets } from './targets.js';

export const metrics: Extension = { resources: [targets], addCommands: addAddTarget };
