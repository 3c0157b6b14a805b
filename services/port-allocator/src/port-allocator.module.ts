import { descriptors, PortAllocatorServiceService } from '#libs/contracts/ports';
import type { Composition, ServiceContext } from '#libs/service';
import { openStore, runAsLeader } from '#libs/store';
import { BindingApi } from './api/binding-api.js';
import { OutcomeWaiter } from './api/outcome-waiter.js';
import { PoolApi } from './api/pool-api.js';
import { PortsController } from './api/ports.controller.js';
import { expireApiBindings } from './bindings/expiry.js';
import { startDrivers } from './drivers/start-drivers.js';
import { addPoolMetrics } from './metrics.js';
import { SCHEMA } from './schema.js';
import type { Settings } from './settings.js';

export async function composePortAllocator(context: ServiceContext<Settings>): Promise<Composition> {
  const { clock, settings } = context;
  const store = await openStore(context, SCHEMA);
  const { drivers, compositions, drive } = await startDrivers(context, store);
  addPoolMetrics(context, store);
  runAsLeader(context, store, 'drivers', drive);
  runAsLeader(context, store, 'expiry', (term) => expireApiBindings(store, term, clock));

  return {
    apis: [
      { service: PortAllocatorServiceService, descriptors },
      ...compositions.flatMap(({ apis }) => apis),
    ],
    controllers: [PortsController, ...compositions.flatMap(({ controllers }) => controllers ?? [])],
    providers: [
      { provide: PoolApi, useValue: new PoolApi(store, drivers, clock, settings) },
      { provide: BindingApi, useValue: new BindingApi(store, new OutcomeWaiter(store, drivers), clock) },
      ...compositions.flatMap(({ providers }) => providers ?? []),
    ],
  };
}
