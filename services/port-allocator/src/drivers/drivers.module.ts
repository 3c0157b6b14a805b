import { Module } from '@nestjs/common';
import { StoreModule } from '#libs/store/nest';
import { BindingsModule } from '../bindings/bindings.module.js';
import { ClbApi } from './clb/api.js';
import { ClbDriver } from './clb/clb-driver.js';
import { CloudCaller } from './cloud/calls.js';
import { INSTALLATION_IDS_MAPPING } from './cloud/installation.entity.js';
import { Installation } from './cloud/installation.js';
import { DriverLoop } from './driver-loop.js';
import { DriverMetrics } from './driver-metrics.js';
import { DriverSet } from './driver-set.js';
import type { Driver } from './driver.js';
import { LocalDriver } from './local/local-driver.js';
import { NlbApi } from './nlb/api.js';
import { NlbDriver } from './nlb/nlb-driver.js';
import { AgentController } from './router/agent.controller.js';
import { AGENTS_MAPPING, ROUTERS_MAPPING } from './router/agent.entity.js';
import { AGENTS_BY_ROUTER } from './router/agents.js';
import { AgentLiveness } from './router/liveness.js';
import { NodeAddresses } from './router/node-addresses.js';
import { RouterDriver } from './router/router-driver.js';
import { RouterMetrics } from './router/router-metrics.js';
import { RoutersController } from './router/routers.controller.js';
import { ServiceDriver } from './service/service-driver.js';
import { SyncRequests } from './sync-requests.js';

/** A load balancer belongs to the first driver that owns its ID. A driver must load its SDK only on first use. */
const DRIVERS = [LocalDriver, RouterDriver, ServiceDriver, NlbDriver, ClbDriver];

@Module({
  imports: [
    BindingsModule,
    StoreModule.forFeature({
      tables: [ROUTERS_MAPPING, AGENTS_MAPPING, INSTALLATION_IDS_MAPPING],
      indexes: [AGENTS_BY_ROUTER],
    }),
  ],
  controllers: [AgentController, RoutersController],
  providers: [
    ...DRIVERS,
    { provide: DriverSet, useFactory: (...drivers: Driver[]) => new DriverSet(drivers), inject: DRIVERS },
    AgentLiveness,
    ClbApi,
    CloudCaller,
    DriverLoop,
    DriverMetrics,
    Installation,
    NlbApi,
    NodeAddresses,
    RouterMetrics,
    SyncRequests,
  ],
  exports: [DriverLoop, DriverSet, NodeAddresses],
})
export class DriversModule {}
