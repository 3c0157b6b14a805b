import { type DynamicModule, Module, type OnModuleInit, Optional } from '@nestjs/common';
import { FleetError, Logger } from '#libs/service';
import { CredentialFiles } from '../credentials/credential-files.js';
import { CredentialsModule } from '../credentials/credentials.module.js';
import { noController } from '../neuvector/errors.js';
import { NeuVectorModule } from '../neuvector/neuvector.module.js';
import { isStoreId } from '../stores/store-id.js';
import { StoresModule } from '../stores/stores.module.js';
import { Federation } from './federation.js';
import { JoinController } from './join.controller.js';
import { Joiner } from './joiner.js';
import { isJoinEnabled, planJoin } from './plan.js';
import { StatusTracker } from './status-tracker.js';

/** By itself, this module only reports the status. `connected` adds the providers that need a NeuVector controller. */
@Module({ imports: [CredentialsModule], controllers: [JoinController], providers: [StatusTracker] })
export class JoinModule implements OnModuleInit {
  constructor(
    private readonly files: CredentialFiles,
    private readonly tracker: StatusTracker,
    private readonly logger: Logger,
    @Optional() private readonly joiner?: Joiner,
  ) {}

  static connected(): DynamicModule {
    return { module: JoinModule, imports: [NeuVectorModule, StoresModule], providers: [Federation, Joiner] };
  }

  /** Schedules the join, if it is switched on. A wrong setting skips the join, and does not stop the service. */
  onModuleInit(): void {
    const { files, tracker, logger, joiner } = this;
    const settings = files.current();
    const storeId = settings.paasStoreId?.trim() ?? '';
    tracker.update({
      storeId: isStoreId(storeId) ? storeId : '',
      hasExpectedStores: !!joiner && settings.expectedStoresFile !== undefined,
    });
    if (!joiner)
      logger.info('No NeuVector controller is configured, so this service is idle. Set CTRL_API_SERVICE.');
    try {
      if (!isJoinEnabled(settings)) return;
      const plan = planJoin(files.forJoin());
      if (!joiner) throw noController();
      joiner.schedule(plan);
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      logger.error({ reason: error.reason }, `The federation join is skipped. ${error.message}`);
      tracker.update({
        state: 'skipped',
        isRequested: true,
        errorReason: error.reason,
        error: error.message,
      });
    }
  }
}
