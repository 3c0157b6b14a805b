import { Module } from '@nestjs/common';
import { TargetDiscovery } from './target-discovery.js';

/** Finds the targets of the jobs in `scrape_configs`: in lists, in files and in Kubernetes. */
@Module({ providers: [TargetDiscovery], exports: [TargetDiscovery] })
export class DiscoveryModule {}
