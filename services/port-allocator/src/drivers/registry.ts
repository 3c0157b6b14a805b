import type { DriverDefinition } from './definition.js';

/** A load balancer's ID picks the first driver that owns it. */
export const DRIVERS: readonly DriverDefinition[] = [];
