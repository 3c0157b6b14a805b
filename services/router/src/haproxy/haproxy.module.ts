import { Module } from '@nestjs/common';
import { ConfigModule } from '../config/config.module.js';
import { MetricsModule } from '../metrics/metrics.module.js';
import { OldServers } from './old-servers.js';
import { ReloadQueue } from './reload-queue.js';
import { ServerSync } from './server-sync.js';
import { Supervisor } from './supervisor.js';

/** Runs the HAProxy processes, changes their servers at run time, and collects requests for a reload. */
@Module({
  imports: [ConfigModule, MetricsModule],
  providers: [OldServers, ReloadQueue, ServerSync, Supervisor],
  exports: [ConfigModule, MetricsModule, ReloadQueue, ServerSync, Supervisor],
})
export class HaproxyModule {}
