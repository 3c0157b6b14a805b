import { Module } from '@nestjs/common';
import { StoreModule } from '#libs/store/nest';
import { DiscoveryModule } from '../discovery/discovery.module.js';
import { TargetCatalog } from './target-catalog.js';
import { TARGETS_MAPPING } from './target.entity.js';

/** Knows which targets there are: those from flags, from the config file, from the API and from discovery. */
@Module({
  imports: [StoreModule.forFeature({ tables: [TARGETS_MAPPING] }), DiscoveryModule],
  providers: [TargetCatalog],
  exports: [TargetCatalog],
})
export class TargetsModule {}
