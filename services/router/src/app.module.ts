import { type DynamicModule, Module, type OnModuleInit } from '@nestjs/common';
import { wantsCluster } from '#libs/kube/settings';
import { type CommonSettings, type Environment, invalidSetting, Logger } from '#libs/service';
import { InjectEnvironment } from '#libs/service/nest';
import { ReloadModule } from './reload/reload.module.js';
import { ignoredVariablesIn } from './settings/ignored-variables.js';
import { checkSettings, type RouterSettings, takesClusterTokens } from './settings/settings.js';
import { CLUSTER_TOKENS } from './stats/stats-login.guard.js';
import { StatsModule } from './stats/stats.module.js';

/** The agent that runs beside HAProxy. Its only gRPC API is telemetry, which every service has. */
@Module({})
export class AppModule implements OnModuleInit {
  constructor(
    @InjectEnvironment() private readonly env: Environment,
    private readonly logger: Logger,
  ) {}

  static async register(settings: RouterSettings & CommonSettings): Promise<DynamicModule> {
    checkSettings(settings);
    const sources = [];
    if (wantsCluster(settings)) sources.push((await import('./cluster/cluster.module.js')).ClusterModule);
    if (settings.allocator !== undefined) sources.push((await import('./pools/pools.module.js')).PoolsModule);
    const reloads = { module: ReloadModule, imports: sources };
    const providers = takesClusterTokens(settings)
      ? [{ provide: CLUSTER_TOKENS, useClass: (await import('./stats/cluster-tokens.js')).ClusterTokens }]
      : [];
    if (sources.length > 0)
      return { module: AppModule, imports: [{ module: StatsModule, providers }, reloads] };
    throw invalidSetting(
      'The router has nothing to serve. Give --kubeconfig or --in-cluster for Routes, --allocator for port pools, or both.',
    );
  }

  onModuleInit(): void {
    const message =
      'this variable of the OpenShift router does nothing here; see docs/router-from-openshift.md';
    for (const variable of ignoredVariablesIn(this.env)) this.logger.warn({ variable }, message);
  }
}
