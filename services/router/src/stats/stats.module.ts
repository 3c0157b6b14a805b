import { Module } from '@nestjs/common';
import { HaproxyModule } from '../haproxy/haproxy.module.js';
import { StatsCollector } from './stats-collector.js';
import { StatsController } from './stats.controller.js';
import { TlsListener } from './tls-listener.js';

/** Reads HAProxy's statistics, and serves /metrics. */
@Module({
  imports: [HaproxyModule],
  controllers: [StatsController],
  providers: [StatsCollector, TlsListener],
})
export class StatsModule {}
