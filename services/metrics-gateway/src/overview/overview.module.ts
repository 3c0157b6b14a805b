import { Module } from '@nestjs/common';
import { ScrapingModule } from '../scraping/scraping.module.js';
import { TargetsModule } from '../targets/targets.module.js';
import { OverviewCollector } from './overview-collector.js';
import { OverviewController } from './overview.controller.js';
import { ServiceCaller } from './service-caller.js';

/** Serves the state of the whole installation as a web page. */
@Module({
  imports: [ScrapingModule, TargetsModule],
  controllers: [OverviewController],
  providers: [OverviewCollector, ServiceCaller],
})
export class OverviewModule {}
