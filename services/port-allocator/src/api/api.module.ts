import { Module } from '@nestjs/common';
import { BindingsModule } from '../bindings/bindings.module.js';
import { DriversModule } from '../drivers/drivers.module.js';
import { HistoryModule } from '../history/history.module.js';
import { BindingsController } from './bindings.controller.js';
import { ForwardingWaiter } from './forwarding-waiter.js';
import { HistoryController } from './history.controller.js';
import { PoolsController } from './pools.controller.js';

@Module({
  imports: [BindingsModule, DriversModule, HistoryModule],
  controllers: [PoolsController, BindingsController, HistoryController],
  providers: [ForwardingWaiter],
})
export class ApiModule {}
