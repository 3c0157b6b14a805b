import type { Extension } from './extension.js';

export const EXTENSIONS: readonly Extension[] = [];
