import { Module } from '@nestjs/common';
import { StoreModule } from '#libs/store/nest';
import { PoolsModule } from '../pools/pools.module.js';
import { AllocationBarrier } from './allocation-barrier.js';
import { BINDINGS_MAPPING } from './binding.entity.js';
import { BINDINGS_BY_EXPIRY, BINDINGS_IN_ORDER } from './binding.js';
import { BindingExpiry } from './expiry.js';
import { Heartbeat } from './heartbeat.js';
import { MISSING_BY_POOL } from './missing.js';
import { PENDING } from './pending.js';
import { UPTIME_MAPPING } from './uptime.entity.js';
import { NAMESPACE_COUNTS, SLOT_COUNTS } from './usage.js';
import { WAITING_BY_POOL } from './waiting.js';

export const BINDINGS_FEATURE = {
  tables: [BINDINGS_MAPPING, UPTIME_MAPPING],
  indexes: [
    BINDINGS_IN_ORDER,
    BINDINGS_BY_EXPIRY,
    SLOT_COUNTS,
    NAMESPACE_COUNTS,
    WAITING_BY_POOL,
    MISSING_BY_POOL,
    PENDING,
  ],
};

@Module({
  imports: [PoolsModule, StoreModule.forFeature(BINDINGS_FEATURE)],
  providers: [AllocationBarrier, BindingExpiry, Heartbeat],
  exports: [AllocationBarrier, BindingExpiry],
})
export class BindingsModule {}
