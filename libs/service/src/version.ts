import { createRequire } from 'node:module';

export const VERSION = (createRequire(import.meta.url)('fleetport/package.json') as { version: string })
  .version;
