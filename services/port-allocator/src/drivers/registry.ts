import type { DriverDefinition } from './definition.js';
import { localDriver } from './local/definition.js';

/** A load balancer's ID picks the first driver that owns it. */
export const DRIVERS: readonly DriverDefinition[] = [localDriver];
