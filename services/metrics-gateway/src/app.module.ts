import { type DynamicModule, Module } from '@nestjs/common';
import { wantsCluster } from '#libs/kube/settings';
import { StoreModule } from '#libs/store/nest';
import { GatewayController } from './api/gateway.controller.js';
import { MergeModule } from './merge/merge.module.js';
import { STORE_ROOT } from './migrations/index.js';
import { OverviewModule } from './overview/overview.module.js';
import { ScrapingModule } from './scraping/scraping.module.js';
import type { GatewaySettings } from './settings.js';
import { TargetsModule } from './targets/targets.module.js';

@Module({
  imports: [StoreModule.forRoot(STORE_ROOT), TargetsModule, ScrapingModule, OverviewModule, MergeModule],
  controllers: [GatewayController],
})
export class AppModule {
  static async register(settings: GatewaySettings): Promise<DynamicModule> {
    if (!wantsCluster(settings)) return { module: AppModule };
    const { KubernetesModule } = await import('./discovery/kubernetes/kubernetes.module.js');
    return { module: AppModule, imports: [KubernetesModule] };
  }
}
