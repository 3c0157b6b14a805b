import { clbDriver } from './clb/definition.js';
import type { DriverDefinition } from './definition.js';
import { localDriver } from './local/definition.js';
import { nlbDriver } from './nlb/definition.js';
import { routerDriver } from './router/definition.js';

/** A load balancer's ID picks the first driver that owns it. */
export const DRIVERS: readonly DriverDefinition[] = [localDriver, routerDriver, nlbDriver, clbDriver];
