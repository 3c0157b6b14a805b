export * from './ranges.js';
export * from './parse.js';
export * from './port-spans.js';
