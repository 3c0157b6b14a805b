import type { Extension } from './extension.js';
import { ports } from './ports/extension.js';
import { metrics } from './metrics/index.js';

export const EXTENSIONS: readonly Extension[] = [ports, metrics];
