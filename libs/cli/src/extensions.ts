import type { Extension } from './extension.js';
import { federation } from './federation/index.js';
import { policy } from './policy/index.js';
import { ports } from './ports/extension.js';
import { metrics } from './metrics/index.js';

export const EXTENSIONS: readonly Extension[] = [federation, ports, policy, metrics];
