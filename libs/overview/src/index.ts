// The state of a whole installation, as the gateway's page and `fleetport status` both show it.
export * from './gather.js';
export * from './sections.js';
